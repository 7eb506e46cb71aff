"""Bodies that enqueue GPU work on their task's stream, and what any body may leave behind."""

from collections.abc import Callable
from dis import get_instructions
from functools import lru_cache
from importlib import import_module
from math import prod
from sys import getrefcount
from traceback import clear_frames
from types import CellType, CodeType, FunctionType
from typing import Any

from numpy.typing import NDArray

from placid._core import Body, UsageError


def on_stream(function: Callable[..., object]) -> Body:
    """The function takes a cudaStream_t as an int, then a DLPack object for each access."""
    return Body(lambda stream, _gpu, _writable, *views: function(stream, *views))


def with_cupy(function: Callable[..., object]) -> Body:
    """The function takes CuPy arrays, and runs with its task's device and stream current."""
    cupy = import_module("cupy")

    def body(stream: int, gpu: int, _writable: list[bool], *views: object) -> object:
        with cupy.cuda.Device(gpu), cupy.cuda.Stream.from_external(_Stream(stream)):
            return function(*map(cupy.from_dlpack, views))

    return Body(body)


def with_torch(function: Callable[..., object]) -> Body:
    """The function takes tensors, and runs with its task's device and stream current."""
    torch = import_module("torch")

    def body(stream: int, gpu: int, writable: list[bool], *views: object) -> object:
        with torch.cuda.device(gpu), torch.cuda.stream(torch.cuda.ExternalStream(stream, gpu)):
            tensors = [torch.from_dlpack(each) for each in views]
            result = function(*tensors)
        # PyTorch has no read-only tensors, but it counts the changes of each.
        for number, (tensor, may_change) in enumerate(zip(tensors, writable, strict=True)):
            if not may_change and not tensor.is_inference() and tensor._version > 0:
                raise UsageError(f"the body changed tensor {number}, which is a read(); use rw()")
        return result

    return Body(body)


def with_cells(function: FunctionType, values: dict[int, object]) -> FunctionType:
    """A copy with these values in its closure, but for the variables that it assigns to."""
    code = function.__code__
    cells = list(function.__closure__ or ())
    for number, value in values.items():
        if code.co_freevars[number] not in _assigned_cells(code):
            cells[number] = CellType(value)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, tuple(cells))
    made.__kwdefaults__ = function.__kwdefaults__
    made.__dict__ = function.__dict__
    return made


@lru_cache(maxsize=1024)
def _assigned_cells(code: CodeType) -> frozenset[str]:
    """The variables of closures that this code, or a function inside it, sets or deletes."""
    changes = ("STORE_DEREF", "DELETE_DEREF")
    own = frozenset(each.argval for each in get_instructions(code) if each.opname in changes)
    return own.union(*(_assigned_cells(x) for x in code.co_consts if isinstance(x, CodeType)))


def is_meant_as_output(result: Any, written: list[list[int]]) -> bool:
    """Whether a body's result is an array, or a number that suits one of these shapes, if any."""
    if isinstance(result, list) and len(result) > 1 and isinstance(result[0], float | complex):
        return True
    if isinstance(result, tuple | list):
        return any(is_meant_as_output(each, written) for each in result)
    is_array = hasattr(result, "shape") and hasattr(result, "dtype")
    if not (is_array or isinstance(result, float | complex)):
        return False
    if not _has_values_of_its_own(result):
        return False
    is_number = prod(getattr(result, "shape", ())) == 1
    return not is_number or not written or any(prod(wanted) == 1 for wanted in written)


def _has_values_of_its_own(result: Any) -> bool:
    """False for a view of what something else refers to, such as the `out` of a NumPy call."""
    if getattr(result, "_base", None) is not None:
        return False
    base, unshared = getattr(result, "base", None), object()
    return base is None or getrefcount(base) == getrefcount(unshared) + 1


def give_own_memory(array: NDArray[Any]) -> None:
    """Copies its values, in place, so that every reference to it sees the copy."""
    array.__setstate__(array.__reduce__()[2])  # type: ignore[arg-type]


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
