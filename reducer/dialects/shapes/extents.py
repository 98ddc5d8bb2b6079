"""The unknowns of a program's shapes, and the relations between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


class Extent:
    """One dimension of one value, or a number in an attribute. Tied extents form a class."""

    __slots__ = ("is_dimension", "is_static", "key", "low", "parent", "pinned", "rigid", "size")

    def __init__(
        self, key: tuple[int, ...], size: int | None, low: int, is_dimension: bool
    ) -> None:
        self.key = key
        """Stays the same across edits."""
        self.size = size
        """None while all of its class is dynamic."""
        self.is_static = size is not None
        self.low = low
        self.is_dimension = is_dimension
        self.pinned = size is not None and size <= 0
        self.rigid = False
        """Whether the axis must stay even when its size is 1."""
        self.parent = self

    @property
    def root(self) -> Extent:
        extent = self
        while extent.parent is not extent:
            extent.parent = extent.parent.parent
            extent = extent.parent
        return extent

    def pin(self) -> None:
        self.root.pinned = self.root.rigid = True

    def tie(self, other: Extent) -> None:
        first, second = sorted((self.root, other.root), key=lambda extent: extent.key)
        if first is second:
            return
        if None not in (first.size, second.size) and first.size != second.size:
            first.pin()
            second.pin()
            return
        second.parent = first
        first.size = second.size if first.size is None else first.size
        first.low = max(first.low, second.low)
        first.is_dimension |= second.is_dimension
        first.pinned |= second.pinned
        first.rigid |= second.rigid


@dataclass(frozen=True, eq=False)
class Relation:
    """Holds when `gap` of the extents' sizes is zero."""

    gap: Callable[..., int]
    extents: tuple[Extent, ...]
    monotone: bool
    """In each extent alone, so that bisection can solve for it."""


Dims = list[Extent]
