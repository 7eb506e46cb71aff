"""The types of a loop's call, which choose its code. loops.cpp writes them as bytes."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # by DLPack's numbers
_ARGUMENT_BYTES, _LOOP_BYTES = 6, 8


class Role(IntEnum):
    NUMBER = 0
    READ = 1
    WRITTEN = 2
    ACCUMULATED = 3
    REDUCED = 4


class Operator(IntEnum):
    SUM = 0
    PRODUCT = 1
    MIN = 2
    MAX = 3


@dataclass(frozen=True)
class Argument:
    role: Role
    dtype: np.dtype[Any]
    rank: int = 0
    unit: int = -1  # a dimension whose stride is known to be 1
    operator: Operator = Operator.SUM

    @property
    def own_words(self) -> int:
        """For a number's value, or an array's shape."""
        return -(-self.dtype.itemsize // 8) if self.role == Role.NUMBER else self.rank

    @property
    def view_words(self) -> int:
        """The address, the origin, the bounds, the strides, and a word for checks."""
        return 0 if self.role == Role.NUMBER else 3 + 3 * max(self.rank, 1)


ROW_LIST = Argument(Role.READ, np.dtype(np.int64), rank=1, unit=0)
"""What the runtime adds to a scattered loop and to a merge. It may be empty."""


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Argument, ...]
    indices: int  # that the kernel takes
    is_scattered: bool  # a part is a list of iterations, and no box
    is_reversed: bool  # the first index is the fastest
    for_host: bool
    is_checked: bool
    for_gpus: bool
    starts_early: bool  # the GPUs can start a kernel while the one before it runs
    is_large: bool  # and names no array that it writes twice

    @staticmethod
    def read(packed: bytes) -> "Signature":
        arguments = []
        for first in range(0, len(packed) - _LOOP_BYTES, _ARGUMENT_BYTES):
            role, kind, size, rank, unit, operator = packed[first : first + _ARGUMENT_BYTES]
            dtype = np.dtype(f"{_KINDS[kind]}{size}")
            arguments.append(Argument(Role(role), dtype, rank, unit - 1, Operator(operator)))
        indices, *flags = packed[-_LOOP_BYTES:]
        return Signature(tuple(arguments), indices, *map(bool, flags))

    @property
    def rank(self) -> int:
        """Of the box that the runtime divides."""
        return 1 if self.is_scattered else max(self.indices, 1)

    @property
    def reductions(self) -> list[Argument]:
        return [each for each in self.arguments if each.role == Role.REDUCED]

    @property
    def is_unrolled(self) -> bool:
        return self.is_large and not self.reductions

    @property
    def own_words(self) -> int:
        return sum(each.own_words for each in self.arguments)

    @property
    def mapped_dimensions(self) -> int:
        return self.indices if self.is_scattered else 0

    @property
    def body_words(self) -> int:
        """Its own, then five for each dimension of the part's map."""
        return max(self.own_words + 5 * self.mapped_dimensions, 1)

    @property
    def view_words(self) -> int:
        listed = ROW_LIST.view_words if self.is_scattered else 0
        return sum(each.view_words for each in self.arguments) + listed
