"""Bodies that enqueue GPU work on their task's stream."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any, ClassVar

from placid._core import Body, UsageError

_Writable = list[bool | None]  # for each argument; None if it is no array


def on_stream(function: Callable[..., object]) -> Body:
    """The function takes a cudaStream_t as an int, then a DLPack object for each access."""

    def body(stream: int, _gpu: int, _writable: _Writable, *arguments: object) -> object:
        return function(stream, *arguments)

    return _body_for(body, partial(function, 0))


def with_cupy(function: Callable[..., object]) -> Body:
    """The function takes CuPy arrays, and runs with its task's device and stream current."""
    cupy = import_module("cupy")

    def body(stream: int, gpu: int, writable: _Writable, *arguments: object) -> object:
        with cupy.cuda.Device(gpu), cupy.cuda.Stream.from_external(_Stream(stream)):
            return function(*_converted(cupy, writable, arguments))

    return _body_for(body, function)


def with_torch(function: Callable[..., object]) -> Body:
    """The function takes tensors, and runs with its task's device and stream current."""
    torch = import_module("torch")

    def body(stream: int, gpu: int, writable: _Writable, *arguments: object) -> object:
        with torch.cuda.device(gpu), torch.cuda.stream(torch.cuda.ExternalStream(stream, gpu)):
            tensors = _converted(torch, writable, arguments)
            result = function(*tensors)
        # PyTorch has no read-only tensors, but it counts the changes of each.
        for number, (tensor, may_change) in enumerate(zip(tensors, writable, strict=True)):
            if may_change is False and not tensor.is_inference() and tensor._version > 0:
                raise UsageError(f"the body changed tensor {number}, which is a read(); use rw()")
        return result

    return _body_for(body, function)


def kernel_task(
    raw_kernel: Any, grid: int | Sequence[int], block: int | Sequence[int], shared_mem: int = 0
) -> Body:
    """Launches a cupy.RawKernel, which gets each access as the address of its first cell.

    It runs without the GIL, and is replayed like a loop.
    """
    return Body(RawLaunch(raw_kernel, grid, block, shared_mem), is_raw=True)


class RawLaunch:
    """What raw_launch.cpp needs of a kernel task."""

    _kept: ClassVar[dict[int, object]] = {}  # by address, since graphs point to them for good

    def __init__(
        self, kernel: Any, grid: int | Sequence[int], block: int | Sequence[int], shared_bytes: int
    ) -> None:
        if not hasattr(type(kernel), "kernel"):
            raise UsageError(f"a kernel task takes a cupy.RawKernel, not {type(kernel).__name__}")
        if not 0 <= shared_bytes < 2**31:
            raise UsageError(f"a kernel cannot have {shared_bytes} bytes of shared memory")
        self._kernel, self.shared_bytes = kernel, shared_bytes
        self.grid, self.block = _three_sizes("grid", grid), _three_sizes("block", block)
        self._functions: dict[int, int] = {}

    def functions_on(self, gpus: list[int]) -> list[int]:
        for gpu in set(gpus) - self._functions.keys():
            with import_module("cupy").cuda.Device(gpu):
                function = self._kernel.kernel
            self._kept[function.ptr], self._functions[gpu] = function, function.ptr
        return [self._functions[gpu] for gpu in gpus]


def _three_sizes(what: str, given: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(given) if isinstance(given, Sequence) else (given,)
    if not 1 <= len(sizes) <= 3 or not all(
        isinstance(x, Integral) and 0 <= x < 2**31 for x in sizes
    ):
        raise UsageError(f"a kernel's {what} is 1 to 3 sizes, not {given!r}")
    return (*map(int, sizes), 1, 1)[:3]


def _body_for(body: Callable[..., object], users: Callable[..., object]) -> Body:
    """`users` has the parameters that the task's arguments go to."""
    body.__wrapped__ = users  # type: ignore[attr-defined]
    return Body(body)


def _converted(library: Any, writable: _Writable, arguments: Sequence[object]) -> list[Any]:
    pairs = zip(arguments, writable, strict=True)
    return [each if may_change is None else library.from_dlpack(each) for each, may_change in pairs]


class _Stream:
    """A handle, in CUDA's stream protocol."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle
