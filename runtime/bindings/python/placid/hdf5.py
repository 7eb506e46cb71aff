"""Checkpoints: saves arrays to HDF5 files, and loads them. On ranks, each makes the same calls."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from placid import _core
from placid._components import component

__all__ = ["extents_of", "load", "save"]

_File: TypeAlias = str | os.PathLike[str]
_Arrays: TypeAlias = Mapping[str, _core.Array | _core.Region]
_Value: TypeAlias = str | float | Sequence[float] | NDArray[Any] | np.number[Any]


def save(
    runtime: _core.Runtime,
    file: _File,
    arrays: _Arrays,
    attributes: Mapping[str, _Value] | None = None,
) -> None:
    """Saves the values that the arrays have at this point in the order, without waiting.

    An attribute is text, a number, or a list of numbers. The new file replaces an older one only
    once it is whole and on disk. If it cannot be, the next wait() raises.
    """
    plain = {name: _plain(name, value) for name, value in (attributes or {}).items()}
    component("hdf5").save(runtime, os.fsencode(file), _accesses(arrays), plain)


def load(
    runtime: _core.Runtime,
    file: _File,
    arrays: _Arrays,
    *,
    place: int | str | _core.Grid | None = None,
    partitioner: _core.Partitioner | None = None,
) -> dict[str, Any]:
    """Overwrites the arrays, and returns the attributes. Each place gets only its own piece."""
    if place is None and partitioner is not None:
        raise _core.UsageError("a partitioner needs a grid as its place")
    grid = place if place is None or isinstance(place, _core.Grid) else _core.Grid([place])
    found = component("hdf5").load(
        runtime, os.fsencode(file), _accesses(arrays), grid, partitioner or _core.blocked()
    )
    return {_text(name): _value(*plain) for name, plain in found.items()}


def extents_of(runtime: _core.Runtime, file: _File, name: str) -> tuple[int, ...]:
    """The shape of a dataset, for making an array to load it into."""
    return tuple(component("hdf5").extents_of(runtime, os.fsencode(file), name))


def _accesses(arrays: _Arrays) -> dict[str, _core.Access]:
    if not isinstance(arrays, Mapping):
        raise _core.UsageError('the arrays go in a dict, by their names in the file: {"u": u}')
    for name, cells in arrays.items():
        if not isinstance(name, str) or not isinstance(cells, _core.Array | _core.Region):
            raise _core.UsageError(f"dataset {name!r} needs a name, and an Array or slices of one")
    accesses = {name: cells.read() for name, cells in arrays.items()}
    for each in accesses.values():
        each._catch_up()
    return accesses


def _plain(name: str, value: _Value) -> tuple[str | list[Any], bool]:
    """Text or numbers, and whether it is a list."""
    if isinstance(value, str):
        return value, False
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
        raise _core.UsageError(f"attribute {name!r} is not text, a number or a list of numbers")
    as_stored = numbers.astype(np.int64) if numbers.dtype.kind == "b" else numbers
    return as_stored.ravel().tolist(), numbers.ndim == 1


def _text(stored: bytes) -> str:
    return stored.decode(errors="replace")


def _value(held: bytes | list[Any] | None, is_list: bool) -> Any:
    if isinstance(held, bytes):
        return _text(held)
    return held if held is None or is_list else held[0]
