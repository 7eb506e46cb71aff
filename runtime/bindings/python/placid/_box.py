"""Boxes of indices."""

from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias

Interval: TypeAlias = tuple[SupportsIndex, SupportsIndex] | range
BoxLike: TypeAlias = Sequence[Interval] | Interval


class Box(tuple[tuple[int, int], ...]):
    """A (start, stop) for each dimension. The stop is not among the indices."""

    __slots__ = ()

    @property
    def lo(self) -> tuple[int, ...]:
        """The start in each dimension."""
        return tuple(start for start, _ in self)

    @property
    def hi(self) -> tuple[int, ...]:
        """The stop in each dimension."""
        return tuple(stop for _, stop in self)

    def shrunk(self, margin: int) -> "Box":
        """Without that many cells on each side. It is empty if none are left."""
        return Box((lo + margin, max(hi - margin, lo + margin)) for lo, hi in self)
