"""Bodies that enqueue GPU work on their task's stream."""

from collections.abc import Callable
from importlib import import_module

from placid._core import Body


def on_stream(function: Callable[..., object]) -> Body:
    """The function takes a cudaStream_t as an int, then a DLPack object for each access."""
    return Body(lambda stream, _gpu, *views: function(stream, *views))


def with_cupy(function: Callable[..., object]) -> Body:
    """The function takes CuPy arrays, and runs with its task's device and stream current."""
    cupy = import_module("cupy")

    def body(stream: int, gpu: int, *views: object) -> None:
        with cupy.cuda.Device(gpu), cupy.cuda.Stream.from_external(_Stream(stream)):
            function(*map(cupy.from_dlpack, views))

    return Body(body)


def with_torch(function: Callable[..., object]) -> Body:
    """The function takes tensors, and runs with its task's device and stream current."""
    torch = import_module("torch")

    def body(stream: int, gpu: int, *views: object) -> None:
        with torch.cuda.device(gpu), torch.cuda.stream(torch.cuda.ExternalStream(stream, gpu)):
            function(*map(torch.from_dlpack, views))

    return Body(body)


class _Stream:
    """A handle, in CUDA's stream protocol."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle
