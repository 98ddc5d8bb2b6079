"""Finds sizes that satisfy every relation, none of them larger than it is now.

The relations are few and local, so a depth-first search over a handful of likely sizes does.
"""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from reducer.dialects.shapes.extents import Extent, Relation

Sizes = dict[Extent, int]
STEPS_PER_EXTENT = 200


def _now(extent: Extent) -> int:
    assert extent.size is not None
    return extent.size


class Solver:
    """Takes relations between the roots of classes, all of which hold at the present sizes."""

    def __init__(self, relations: Iterable[Relation]) -> None:
        self.relations: dict[Extent, list[Relation]] = defaultdict(list)
        for relation in relations:
            for extent in dict.fromkeys(relation.extents):
                self.relations[extent].append(relation)

    def component(self, start: Extent) -> list[Extent]:
        """What can move with `start`: nearest first, and attributes before dimensions."""
        order, queue = {start: None}, deque([start])
        while queue:
            for relation in self.relations[queue.popleft()]:
                for extent in sorted(relation.extents, key=lambda each: each.is_dimension):
                    if extent not in order and not extent.pinned:
                        order[extent] = None
                        queue.append(extent)
        return list(order)

    def solve(
        self, order: Sequence[Extent], wish: Callable[[Extent], int], limit: int | None = None
    ) -> Sizes | None:
        """Sizes for a component, each as near its wish as may be. The first is at most `limit`."""
        sizes: Sizes = {}
        stack = [(order[0], self._choices(order[0], sizes, wish(order[0]), limit))]
        for _ in range(STEPS_PER_EXTENT * (len(order) + 10)):
            extent, choices = stack[-1]
            sizes.pop(extent, None)
            size = next(choices, None)
            if size is None:
                stack.pop()
                if not stack:
                    break
                continue
            sizes[extent] = size
            if len(sizes) == len(order):
                return sizes
            following = self._forced(extent, sizes) or next(e for e in order if e not in sizes)
            stack.append((following, self._choices(following, sizes, wish(following), None)))
        return None

    def _forced(self, last: Extent, sizes: Sizes) -> Extent | None:
        for relation in self.relations[last]:
            if len(unknown := _unknown(relation, sizes)) == 1:
                return unknown[0]
        return None

    def _choices(self, extent: Extent, sizes: Sizes, wish: int, limit: int | None) -> Iterator[int]:
        high = _now(extent) if limit is None else limit
        likely = {wish, wish - 1, high, *range(5), *_divisors(_now(extent))}
        for relation in self.relations[extent]:
            for other in relation.extents:
                known = sizes.get(other, _now(other) if other.pinned else 0)
                likely |= {known - 1, known, 2 * known}
            if relation.monotone and _unknown(relation, sizes) == [extent]:
                likely.add(_root(relation, sizes, extent))
            elif not relation.monotone:
                likely.update(range(wish - 16, wish + 16))
        for size in sorted(likely, key=lambda size: (abs(size - wish), size)):
            if extent.low <= size <= high:
                sizes[extent] = size
                fits = all(_can_hold(relation, sizes) for relation in self.relations[extent])
                del sizes[extent]
                if fits:
                    yield size


def _divisors(number: int) -> list[int]:
    small = [d for d in range(1, min(math.isqrt(number), 256) + 1) if number % d == 0]
    return small + [number // d for d in small]


def _unknown(relation: Relation, sizes: Sizes) -> list[Extent]:
    return [e for e in dict.fromkeys(relation.extents) if e not in sizes and not e.pinned]


def _gap(relation: Relation, sizes: Sizes, trial: Sizes) -> int:
    return relation.gap(*(trial.get(e, sizes.get(e, _now(e))) for e in relation.extents))


def _root(relation: Relation, sizes: Sizes, extent: Extent) -> int:
    """The smallest size at which the gap reaches zero or crosses it."""
    low, high = extent.low, _now(extent)
    start = _gap(relation, sizes, {extent: low})
    while start and low < high:
        middle = (low + high) // 2
        if _gap(relation, sizes, {extent: middle}) * start > 0:
            low = middle + 1
        else:
            high = middle
    return low


def _can_hold(relation: Relation, sizes: Sizes) -> bool:
    unknown = _unknown(relation, sizes)
    gap = _gap(relation, sizes, {})
    if not unknown or gap == 0:
        return gap == 0
    if not relation.monotone:
        return True
    # Push every unknown the way that closes the gap. If that falls short, nothing will do.
    helpful = {e: e.low for e in unknown if (_gap(relation, sizes, {e: e.low}) - gap) * gap <= 0}
    return _gap(relation, sizes, helpful) * gap <= 0
