"""Finds a recorded function that changes which array a variable names.

A recording repeats its calls, and not its Python, so `u, v = v, u` would take effect only once.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from placid._core import Array, UsageError
from placid._kernels import Kernel

_MOST_HOLDERS = 4096  # the objects that are looked into, nearest first
_LEAVES = (
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    np.generic,
    np.ndarray,
    type,
    ModuleType,
    Kernel,
)
_LONG = 256  # a longer container is taken to be of one kind, and is skipped if that holds no arrays


def _parts_of(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, FunctionType):
        code = value.__code__
        for each, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # if it has no value yet
                yield each, cell.cell_contents
        yield from ((x, value.__globals__[x]) for x in code.co_names if x in value.__globals__)
        yield name, value.__defaults__
    elif isinstance(value, MethodType):
        yield from (("self", value.__self__), (name, value.__func__))
    elif isinstance(value, partial):
        yield from ((name, value.func), (name, value.args), (name, value.keywords))
    elif isinstance(value, list | tuple | dict | deque):
        values = value.values() if isinstance(value, dict) else value
        if len(value) <= _LONG or not isinstance(next(iter(values)), _LEAVES):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}[{key!r}]", each) for key, each in items)
    else:
        slots = {x: getattr(value, x, None) for x in getattr(type(value), "__slots__", ())}
        members = {**getattr(value, "__dict__", {}), **slots}
        yield from ((f"{name}.{key}", each) for key, each in members.items())


def _arrays_by_variable(function: Callable[[], object]) -> dict[tuple[str, ...], Array]:
    """By the names on the way to each."""
    found: dict[tuple[str, ...], Array] = {}
    waiting: deque[tuple[tuple[str, ...], Any]] = deque([(("",), function)])
    seen: dict[int, object] = {}
    while waiting:
        path, holder = waiting.popleft()
        for name, value in _parts_of(holder, path[-1]):
            if isinstance(value, Array):
                found[(*path, name)] = value
            elif (
                len(seen) < _MOST_HOLDERS
                and id(value) not in seen
                and not isinstance(value, _LEAVES)
            ):
                seen[id(value)] = value
                waiting.append(((*path, name), value))
    return found


def without_swaps(function: Callable[[], object], call: str) -> Callable[[], None]:
    """The same function, which raises UsageError at its end if a variable names another array."""

    def checked() -> None:
        before = _arrays_by_variable(function)
        function()
        for path, array in _arrays_by_variable(function).items():
            if before.get(path, array) is not array:
                raise UsageError(
                    f"the function that {call} was given leaves {path[-1]} naming another array, "
                    "which later rounds would not see. After a swap, record two steps"
                )

    return checked
