"""What a task's body may take, and what it may leave behind."""

from collections.abc import Callable
from dis import get_instructions
from enum import Enum
from functools import lru_cache
from gc import get_referrers
from inspect import signature
from math import prod
from sys import getrefcount
from traceback import clear_frames
from types import CellType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from placid._core import UsageError


def takes_piece(function: Callable[..., object], arguments: int) -> bool:
    """Whether it needs one argument more than that."""
    try:
        parameters = signature(function).parameters.values()
    except ValueError:
        return False
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return sum(each.default is each.empty for each in positional) == arguments + 1


def require_plain(value: object) -> None:
    """A body runs later, by when anything else might have changed."""
    if isinstance(value, tuple):
        for each in value:
            require_plain(each)
    elif not isinstance(value, int | float | complex | str | bytes | np.generic | Enum | None):
        raise UsageError(
            "a task takes accesses, such as x.read(), and numbers, text and tuples of those, "
            f"not {type(value).__name__}"
        )


def has_not_run(result: object) -> bool:
    return isinstance(result, CoroutineType | GeneratorType)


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


def give_own_memory(array: NDArray[Any]) -> bool:
    """Copies its values, in place, so that every reference to it sees the copy.

    Returns False if something has also taken its old address, as as_strided() and memoryview() do.
    """
    holders = get_referrers(array)
    array.__setstate__(array.__reduce__()[2])  # type: ignore[arg-type]
    return not any(map(_holds_an_address, holders))


def _holds_an_address(holder: object) -> bool:
    members = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
    return "__array_interface__" in members or type(holder).__name__ in ("managedbuffer", "_ctypes")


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
