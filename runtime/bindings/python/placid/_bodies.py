"""Bodies that enqueue GPU work on their task's stream, and the exceptions of any body."""

from collections.abc import Callable
from importlib import import_module
from traceback import clear_frames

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


def forget_views(raised: BaseException) -> None:
    """An exception outlives its task, so it must not lead to the memory of that task's views."""
    waiting: list[BaseException | None] = [raised]
    seen = set()
    while waiting:
        each = waiting.pop()
        if each is None or id(each) in seen:
            continue
        seen.add(id(each))
        clear_frames(each.__traceback__)
        if isinstance(each, AttributeError):
            each.obj = None
        each.args = tuple(repr(x) if hasattr(x, "__dlpack__") else x for x in each.args)
        waiting += [each.__cause__, each.__context__, *getattr(each, "exceptions", ())]


class _Stream:
    """A handle, in CUDA's stream protocol."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle
