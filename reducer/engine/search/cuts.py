"""The first, largest cuts: around an op that the error names, and by halves."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from reducer.engine.search.groups import NONE
from reducer.engine.search.narrowing import Narrow
from reducer.engine.search.order import op_count
from reducer.engine.search.places import BlockSearch, Place
from reducer.engine.search.steps import SKIP, Move, Odds, Position, Proposal, Search, searching
from reducer.ir import Op, Program
from reducer.passes.cutting.hints import surroundings
from reducer.passes.heavy import DOMINANT, weights_of

MANY = 16
"""Up to this many ops in a block are left to narrowing, since a bug may well span half of them."""
RADII = (3, 16, 96)
"""How many ops to keep around a suspect: its operands, its layer, its block of layers."""
HINT_MISSES = 4
"""An error often names an innocent op, and halving finds the guilty one in about ten calls."""
HALVING_ODDS = (Odds.TOSS_UP, Odds.NEARLY_SURE, Odds.EVEN)
"""Where the first half does not hold the bug, the second mostly does."""


def _windows(place: Place, program: Program) -> list[list[Op]]:
    """The halves of the block and its middle, by the ops that each op holds or calls."""
    ops, weights = place.units(program), program.graph.derived(weights_of)
    ends = list(itertools.accumulate(weights[op] for op in ops))
    if len(ops) < 2 or ends[-1] <= MANY:
        return []
    heaviest = max(ops, key=weights.__getitem__)
    if weights[heaviest] > DOMINANT * ends[-1]:
        is_worth_it = ends[-1] - weights[heaviest] > MANY or weights[heaviest] > MANY
        return [[heaviest], [op for op in ops if op is not heaviest]] * is_worth_it
    low, half, high = (bisect.bisect(ends, ends[-1] * share) for share in (0.25, 0.5, 0.75))
    return [ops[:half], ops[half:], ops[low:high]]


def _narrow(suspects: Collection[int], place: Place, program: Program) -> Narrow:
    """For a block none of whose windows shows the bug."""
    ops, rejections = {op.uid for op in place.units(program)}, NONE
    graph = program.graph
    if [place.block(program)] == [block for each in graph.entries for block in each.blocks]:
        rejections = rejections.plus(ops)
    for window in _windows(place, program):
        rejections = rejections.plus(ops.difference(op.uid for op in window))
    return Narrow(place, program, suspects, rejections)


@dataclass(frozen=True)
class Halve:
    """Keeps one window of the block, for as long as that works."""

    place: Place
    program: Program
    onward: BlockSearch | None = None
    """Takes over once no window shows the bug."""
    misses: int = 0
    is_late: bool = False
    """The last cut kept a second half. A bug near the end of a model is in one time after time."""

    @cached_property
    def windows(self) -> list[list[Op]]:
        found = _windows(self.place, self.program)
        if self.is_late and len(found) > 2:
            found[:2] = found[1], found[0]
        return found[self.misses :]

    def candidate(self) -> Proposal | None:
        if not self.windows:
            return SKIP if self.onward else None
        build = self.place.keeping(self.program, self.windows[0])
        return Proposal(Move("halve"), build, HALVING_ODDS[self.misses])

    def after(self, kept: Program | None) -> Position | None:
        if self.onward and not self.windows:
            return self.onward(self.place, self.program)
        if not kept:
            return replace(self, misses=self.misses + 1)
        is_late = self.windows[0][-1] is self.place.units(self.program)[-1]
        return replace(self, program=kept, misses=0, is_late=is_late)


def narrowing(suspects: Collection[int], place: Place, program: Program) -> Position:
    """The outermost blocks have been halved already."""
    graph = program.graph
    if graph.op_by_uid[place.owner] in (graph.root, *graph.entries):
        return _narrow(suspects, place, program)
    return Halve(place, program, partial(_narrow, suspects))


@dataclass(frozen=True)
class Hints:
    """Keeps only the surroundings of an op that the error points at."""

    tries: tuple[tuple[int, int], ...]
    """Each a suspect's uid and a radius."""
    program: Program

    def candidate(self) -> Proposal | None:
        if not self.tries:
            return None
        uid, radius = self.tries[0]
        op = self.program.graph.op_by_uid.get(uid)
        if not op or self.program.graph.derived(op_count) <= 2 * radius:
            return SKIP
        return Proposal(
            Move("hint"), partial(surroundings, self.program, op, radius), Odds.OVER_EVEN
        )

    def after(self, kept: Program | None) -> Hints | None:
        return None if kept else replace(self, tries=self.tries[1:])


def follow_hints(suspects: Sequence[int]) -> Search:
    """Tries the surroundings of each suspect at growing radius, until a few tries have failed."""
    tries = [
        (uid, radius)
        for radii in (RADII[:2], RADII[2:])
        for uid in suspects[:2]
        for radius in radii
    ]
    return searching(partial(Hints, tuple(tries[:HINT_MISSES])))
