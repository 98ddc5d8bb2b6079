"""Runs the schedule to a fixpoint, and remembers the way."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from oracles import Outcome
from reducer.engine.search import schedule
from reducer.engine.search.chains import isolate_copies, repeat_ops, trim_copies
from reducer.engine.search.explore import Inline, Verdict, Workers, explore
from reducer.engine.search.known import KnownMoves, NearMiss, Retry
from reducer.engine.search.order import is_smaller, op_count
from reducer.engine.search.steps import Move, Search, finish, sequence
from reducer.engine.search.windows import small_ops
from reducer.faults import guarded
from reducer.ir import Program
from reducer.passes.private import leftovers

FINE_PRECISION = 64
"""Sizes are exact below 128, and above that close enough to show where the threshold lies."""
ROUGH_PRECISION = 4
"""For a bug that fades gradually, and so has no exact threshold."""
TRAIL = 40
"""How many earlier programs are kept to fall back on. Each can be as large as the input."""
RECENT_OTHERS = 16
"""How many other failures are kept across a step, to notice a stall on them."""
STUCK_OPS = 16
"""A result this large may be stuck."""
PATIENCE_SECONDS = 0.15
"""Nothing beside a slow compile, and enough to find an answer that a search before this one got."""
NEAREST_TRIES = 3
"""A near miss nearly always compiles again, unless scrubbing has changed the program."""


class Gate(Protocol):
    """Says whether a candidate still shows the bug."""

    @property
    def rough(self) -> bool:
        """The bug fades gradually, as a hang does, so an exact threshold is not worth finding."""
        ...

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        """With `hurry`, a run may be stopped once it looks like passing."""
        ...

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        """The candidate is the best so far."""
        ...

    def review(self, best: Program) -> None:
        """Once halving has stalled. Raises if there turns out to be no bug."""
        ...

    def reconsider(self, trail: Sequence[Program], others: Sequence[Outcome]) -> Program | None:
        """Between rounds. If the verdicts so far were unsound, the program to go on from.

        `others` are the other failures that were met lately.
        """
        ...


@dataclass
class Reduction:
    best: Program
    gate: Gate
    workers: Workers = field(default_factory=Inline)
    stop: threading.Event = field(default_factory=threading.Event)
    on_step: Callable[[Move, Program | None], None] = lambda move, improved: None
    on_other_failure: Callable[[Program, Outcome], None] = lambda program, outcome: None
    trail: list[Program] = field(default_factory=list)
    """The last few programs that were best."""
    known: KnownMoves = field(default_factory=KnownMoves)
    copies: Set[int] = frozenset()
    """The uids of the ops that were put in the place of a chain."""
    is_slow: bool = False
    """The input is dear to compile, so calls are spent on keeping candidates small.

    It is a yes or a no, so that noise in a timing hardly ever changes a choice, and so that a
    search can start before the input's own compile has ended.
    """
    _others: list[Outcome] = field(default_factory=list)

    def run(self, suspects: Sequence[int] = ()) -> Program:
        """Raises `Stopped` if told to stop; `best` is then still a valid result."""
        self.trail.append(self.best)
        small = small_ops(self.best, self.is_slow)
        self._explore(schedule.opening(suspects, small), hurry=True)
        self.gate.review(self.best)
        self._coarse(suspects)
        if self.best.graph.derived(op_count) >= STUCK_OPS and self._reconsider():
            self._coarse(suspects)
        self._thin()
        before = self.best
        self._repeat_ops()
        if self.best is not before:
            self._thin()
        while self._explore(schedule.simplifying(self.known.keys(Retry.NONE)), hurry=True):
            self._thin()
        self._thin_out()
        while self._polish():
            self._thin_out()
        self._explore(schedule.merging(), hurry=False)
        return self.best

    def _coarse(self, suspects: Sequence[int]) -> None:
        self._explore(schedule.descending(), hurry=True)
        if not (schedule.has_stalled(self.best) and self._repeat_ops()):
            self._explore(schedule.narrowing(suspects[:2]), hurry=True)

    def _repeat_ops(self) -> bool:
        """Tries copies of one op in the place of a long chain. They stay while the rest goes."""
        # Copies could make a compile slow, or add up rounding errors, where there is no bug.
        if self.gate.rough or self.copies:
            return False
        before = self.best.graph.op_by_uid.keys()
        self._explore(repeat_ops(), hurry=True)
        self.copies = self.best.graph.op_by_uid.keys() - before
        if self.copies:
            rest = [isolate_copies(self.copies), schedule.narrowing(self.copies), schedule.fine(())]
            self._explore(sequence(rest), hurry=True, spared=self.copies)
            self._explore(trim_copies(self.copies), hurry=True)
        return bool(self.copies)

    def _thin(self) -> None:
        """Tries the moves that are new."""
        while self._round(Retry.NONE) or self._reconsider():
            pass

    def _thin_out(self) -> None:
        """Retries moves until none holds. The unlikely ones wait until no other is left."""
        while self._round(Retry.LIKELY) or self._round(Retry.ALL) or self._reconsider():
            pass

    def _round(self, retry: Retry) -> bool:
        search = schedule.fine(self.known.keys(retry), exhaustive=retry > Retry.NONE)
        return self._explore(search, hurry=retry is Retry.NONE)

    def _polish(self) -> bool:
        precision = ROUGH_PRECISION if self.gate.rough else FINE_PRECISION
        return self._explore(schedule.polishing(self.known.keys(Retry.ALL), precision), hurry=False)

    def scrub(self) -> list[str]:
        """Removes the user's names. Returns what the bug would not let go of."""
        self._explore(schedule.scrubbing(), hurry=False)
        return leftovers(self.best)

    def keeps(self, move: Move, candidate: Program) -> bool:
        """Whether a candidate from elsewhere shows the bug. If so, it is the best from then on."""
        verdict = self.gate.decide(candidate, move, None, hurry=False)
        self._commit(move, candidate, verdict)
        return verdict.kept

    def polish_roughly(self) -> None:
        """For when other data may allow smaller sizes."""
        self._explore(schedule.polishing((), ROUGH_PRECISION), hurry=False)

    def _reconsider(self) -> bool:
        program = self.gate.reconsider(self.trail, self._others)
        if program:
            self.known = KnownMoves()
            if program is not self.best:
                self.best = program
                del self.trail[self.trail.index(program) + 1 :]
                self.on_step(Move("back off"), program)
        return program is not None

    def _explore(self, search: Search, hurry: bool, spared: Set[int] = frozenset()) -> bool:
        """Returns whether anything was kept. The ops with `spared` uids stay."""

        def decide(candidate: Program, move: Move, cancel: threading.Event) -> Verdict:
            if spared and not spared <= candidate.graph.op_by_uid.keys():
                return Verdict(False, guess=True)
            return self.gate.decide(candidate, move, cancel, hurry)

        before, patience = self.best, PATIENCE_SECONDS if self.is_slow else 0.0
        explore(search(before, finish), decide, self._commit, self.workers, self.stop, patience)
        return self.best is not before

    def _commit(self, move: Move, candidate: Program, verdict: Verdict) -> None:
        for outcome in verdict.others:
            self.on_other_failure(candidate, outcome)
        self._others += verdict.others
        if verdict.kept:
            has_other_ops = candidate.graph.derived(op_count) != self.best.graph.derived(op_count)
            if has_other_ops:  # A rejected move is remembered for longer than this.
                del self._others[:-RECENT_OTHERS]
            self.known.kept(move, candidate, has_other_ops)
            self.best = candidate
            self.trail[:] = [*self.trail[-TRAIL:], candidate]
            self.gate.accept(candidate, verdict)
        else:
            self.known.rejected(move, verdict, self.best)
        self.on_step(move, candidate if verdict.kept else None)


def nearest_passing(best: Program, misses: Iterable[NearMiss], gate: Gate) -> Program | None:
    """A program that compiles and is one edit away from `best`.

    The edit is made again on `best`, which may have been scrubbed since.
    """
    move = Move("nearest passing", renames=True)
    edits = (miss.move.redo for miss in misses if miss.compiles)
    redone = (guarded(move.pass_name, partial(redo, best)) for redo in edits if redo)
    candidates = [each for each in redone if each and is_smaller(each, best)][::-1]
    candidates.sort(key=lambda each: -each.graph.derived(op_count))
    for candidate in candidates[:NEAREST_TRIES]:
        outcome = gate.decide(candidate, move, None, hurry=False).outcome
        if outcome and outcome.status == "passed":
            return candidate
    return None
