"""Small candidates first: what is distinct in a model, narrow windows that overlap, and last gaps.

Halving would wait for half a model at least once, and for several halves that pass.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from reducer.engine.search.groups import NONE, Rejections
from reducer.engine.search.order import op_count
from reducer.engine.search.steps import Move, Odds, Proposal, Search, searching
from reducer.faults import guarded
from reducer.ir import Op, Program
from reducer.passes.cutting.outline import Outline

SMALL_SHARE, LEAST_SMALL = 1 / 32, 16
"""So much of a model takes a slow compiler about as long as starting up does."""
LEAST_OPS = 128
"""A smaller program has few layers, and is halved in a few calls."""
LARGEST_SHARE = 0.5
"""A larger window gains less than a halving does."""
NEAR, FAR = 3, 6
"""Steps upstream. Most bugs reach no further than the first, and few further than the second."""
FEWEST_WINDOWS, MOST_WINDOWS = 4, 8
"""With fewer, halves do as well. With more, the overlaps and the calls cost more than is saved."""
SHORTEST_GAP = 1 / 10
"""With only shorter ones left, the bug needs much of the program, as a long chain does."""
IN_SOME_WINDOW = 0.85
"""The share of bugs that are not too wide or too scattered."""


def small_ops(program: Program, is_slow: bool) -> float:
    """The size up to which a candidate costs one call, and its ops hardly add to the wait."""
    if not is_slow:
        return math.inf
    return max(SMALL_SHARE * program.graph.derived(op_count), LEAST_SMALL)


@dataclass(frozen=True)
class Window:
    pass_name: str
    pieces: set[Op]
    odds: float


def _distinct(outline: Outline, small: float) -> Iterator[Window]:
    """One op of each kind and surroundings. They hold even a bug whose ops lie far apart."""

    def sample(depth: int, exact: bool = False) -> set[Op] | None:
        pieces = outline.with_sources(outline.firsts(depth, exact), depth)
        return pieces if outline.share(pieces) <= LARGEST_SHARE else None

    is_dear = outline.whole > small  # Otherwise a second guess would not save the call it costs.
    if near := sample(NEAR):
        yield Window("distinct ops", near, Odds.LIKELY)
        second = sample(FAR, exact=True) if is_dear else None
    else:
        second = sample(depth=1) if is_dear else None
    if second:
        yield Window("distinct ops", second, Odds.EVEN)


def _stretches(outline: Outline, small: float) -> Iterator[Window]:
    """Those with the most that is new for their cost come first."""
    count = min(int(outline.whole / small), MOST_WINDOWS)
    firsts, found = outline.firsts(depth=1), []
    for stretch in outline.stretches(count):
        pieces = outline.with_sources(stretch, NEAR)
        if outline.share(pieces) <= LARGEST_SHARE:
            found.append((1 + len(firsts.intersection(stretch)), pieces))
    found.sort(key=lambda each: (small + outline.weight(each[1])) / each[0])
    left = sum(news for news, _ in found) / IN_SOME_WINDOW
    for news, pieces in found:
        yield Window("windows", pieces, news / left)
        left -= news


def _is_large(outline: Outline, small: float) -> bool:
    return outline.whole >= max(FEWEST_WINDOWS * small, LEAST_OPS)


@dataclass(frozen=True)
class Gaps:
    """For a bug that fits no window: deletes the longest run that may go, wherever it lies.

    So all parts of the program shrink alike. A search block by block would compile most of it
    again for every step within one.
    """

    small: float
    program: Program
    rejections: Rejections[int]

    @cached_property
    def gap(self) -> set[int]:
        outline = self.program.graph.derived(Outline)
        if not _is_large(outline, self.small):
            return set()
        run = set(self.rejections.longest_run([op.uid for op in outline.pieces]))
        if len(run) < SHORTEST_GAP * len(outline.pieces):
            return set()
        # A wide bug often reaches far back in the text, as from a gradient to its forward pass.
        rest = outline.with_sources((op for op in outline.pieces if op.uid not in run), FAR)
        unused = run.difference(op.uid for op in rest)
        return unused if 2 * len(unused) > len(run) else run

    def candidate(self) -> Proposal | None:
        if not self.gap:
            return None
        outline = self.program.graph.derived(Outline)
        rest = [op for op in outline.pieces if op.uid not in self.gap]
        return Proposal(Move("gaps"), partial(outline.keeping, self.program, rest), Odds.TOSS_UP)

    def after(self, kept: Program | None) -> Gaps:
        if not kept:
            return replace(self, rejections=self.rejections.plus(self.gap))
        return _gaps(self.small, kept, self.rejections)


def _gaps(small: float, program: Program, rejections: Rejections[int] = NONE) -> Gaps:
    uids = {op.uid for op in program.graph.derived(Outline).pieces}
    return Gaps(small, program, rejections.among(uids).plus(uids))


@dataclass(frozen=True)
class SmallFirst:
    """Keeps the first window that shows the bug, and goes on within it."""

    small: float
    program: Program
    windows: tuple[Window, ...]

    def candidate(self) -> Proposal | None:
        if not self.windows:
            return None
        window, outline = self.windows[0], self.program.graph.derived(Outline)
        build = partial(outline.keeping, self.program, window.pieces)
        return Proposal(Move(window.pass_name), build, window.odds)

    def after(self, kept: Program | None) -> SmallFirst | Gaps:
        if kept:
            return _first(self.small, kept, has_layers=False)
        if self.windows[1:]:
            return replace(self, windows=self.windows[1:])
        return _gaps(self.small, self.program)


def _first(small: float, program: Program, has_layers: bool = True) -> SmallFirst:
    def windows() -> Iterator[Window]:
        outline = program.graph.derived(Outline)
        if has_layers and outline.whole >= LEAST_OPS:
            yield from _distinct(outline, small)
        if _is_large(outline, small):
            yield from _stretches(outline, small)

    return SmallFirst(small, program, guarded("windows", lambda: tuple(windows())) or ())


def small_first(small: float) -> Search:
    """No window is made much smaller than `small` ops, which would save no time."""
    return searching(partial(_first, small))
