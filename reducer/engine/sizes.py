"""The search over shapes: everything at once, then one class of extents at a time."""

from __future__ import annotations

from collections.abc import Container, Hashable
from dataclasses import dataclass
from functools import partial

from reducer.dialects.shapes import Guessing
from reducer.engine.faults import guarded
from reducer.engine.steps import Move, Search, Step, Then, deferred
from reducer.ir import Program
from reducer.passes.shapes import Dial, capped, dials

PASS_NAME = "shrink shapes"


def _dials(program: Program, guessing: Guessing) -> list[Dial]:
    return guarded(PASS_NAME, lambda: dials(program, guessing)) or []


def cap_shapes(
    caps: tuple[int, ...], guessing: Guessing, known: Container[Hashable] = ()
) -> Search:
    """Tries each cap on all extents, until one holds."""

    def start(index: int, program: Program, then: Then) -> Step | None:
        if index == len(caps) or not _dials(program, guessing):
            return then(program)
        cap, onward = caps[index], partial(start, index + 1, program, then)
        move = Move(PASS_NAME, key=("cap", cap, guessing))
        if move.key in known:
            return onward()
        return Step(program, partial(capped, program, guessing, cap), move, then, onward, 0.55)

    return partial(start, 0)


@dataclass(frozen=True)
class _Turn:
    dial: Dial
    known: Container[Hashable]
    precision: int
    then: Then

    def next_limit(self, floor: int, size: int, nudged: bool) -> int | None:
        """`floor` is the largest size that was rejected.

        Small sizes and powers of two come before bisection, since a bug may need a multiple.
        """
        if floor + 1 >= size:
            return None
        if floor < 2:
            return floor + 1
        powers = [1 << n for n in range(size.bit_length()) if floor < 1 << n < size]
        if powers:
            return powers[(len(powers) - 1) // 2]
        slack = max(size // self.precision, 1)
        if size - floor <= slack:
            return None
        return (floor + size) // 2 if nudged else size - slack

    def step(self, floor: int, nudged: bool, program: Program) -> Step | None:
        size = self.dial.size(program)
        limit = self.next_limit(floor, size, nudged)
        if limit is None:
            return deferred(program, partial(self.then, program))
        what = self.dial.description
        turn = partial(self.dial.turned, limit=limit)
        move = Move(PASS_NAME, f"with {what} at {limit}", ("size", self.dial.key, limit), redo=turn)
        rejected = partial(self.step, limit, nudged, program)
        if move.key in self.known:
            return rejected()
        kept = partial(self.step, floor, nudged or limit & (limit - 1) != 0)
        return Step(program, partial(turn, program), move, kept, rejected, 0.45)


def shrink_extents(guessing: Guessing, known: Container[Hashable], precision: int) -> Search:
    """A size that the bug needs is found to within one part in `precision`."""

    def start(then: Then, done: frozenset[Hashable], program: Program) -> Step | None:
        dial = next((each for each in _dials(program, guessing) if each.key not in done), None)
        if not dial:
            return then(program)
        turn = _Turn(dial, known, precision, partial(start, then, done | {dial.key}))
        return turn.step(dial.low - 1, False, program)

    return lambda program, then: start(then, frozenset(), program)
