"""The one gate that accepts a candidate."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from oracles import Outcome
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging import variation
from reducer.engine.judging.hangs import refuse_if_merely_large
from reducer.engine.judging.target import HURRIED_MISS_RISK, LAST_MISS_RISK, MISS_RISK, Target
from reducer.engine.search.explore import Verdict
from reducer.engine.search.order import op_count
from reducer.engine.search.steps import Move
from reducer.ir import Program

DEADLINE_FACTOR, DEADLINE_SLACK = 1.5, 0.3
"""A run that takes this much longer than the last failing one has most likely passed the bug."""
MEMORY_FAULTS = ("SIGSEGV", "SIGBUS")
"""These depend on what lies in memory, so they may come in some runs only."""
SPOT_SAMPLES = 4
"""Runs that must all fail, to trust that a memory fault is steady."""
RATE_HITS, RATE_SAMPLES = 3, 12
"""Failing runs to trust that a failure comes often, and the most runs to spend on seeing them."""
UNRELIABLE = 0.25
"""A maintainer who must run a repro more than four times will think that it is fixed."""
MOST_BACK_OFFS = 3
"""Then an unreliable result is accepted, so that the search ends."""
FEW_OPS = 4
"""A program this small has not stalled: its neighbours are bound to fail in similar ways."""
MANY_VARIANTS = 3
"""This many failures that differ in one place, and not by an op's kind, are taken for one."""


@dataclass
class OracleGate:
    runner: Runner
    target: Target
    outcome: Outcome
    """Of the best program."""
    _back_offs: int = 0
    _assumed: bool = False
    """The target was widened on a guess."""
    _stalled_on: str = ""
    _met: frozenset[str] = frozenset()
    """The other failures so far."""

    def under(self, runner: Runner) -> OracleGate:
        """A gate of its own for the same bug."""
        return OracleGate(runner, self.target, self.outcome)

    @property
    def rough(self) -> bool:
        return self.target.signature.kind in ("hang", "mismatch")

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        deadline = None
        if hurry and self.runner.oracle.smaller_is_faster and not self.runner.policy.hang:
            deadline = DEADLINE_FACTOR * self.outcome.seconds + DEADLINE_SLACK
        samples: list[Outcome] = []
        excused: list[Outcome] = []
        guess = hurry and self.target.is_flaky and move.about is not None
        risk = MISS_RISK if move.about is None else HURRIED_MISS_RISK if hurry else LAST_MISS_RISK
        while True:
            run = self.runner.program(
                candidate,
                move.pass_name,
                len(samples) + len(excused),
                cancel=cancel,
                deadline=deadline,
                names_matter=move.renames,
            )
            if not run:
                return Verdict(False)
            if self._is_new(run.outcome):
                excused.append(run.outcome)
                continue
            samples.append(run.outcome)
            guess |= run.guess
            is_cancelled = run.outcome.status == "cancelled"
            kept = False if is_cancelled else self.target.verdict(samples, risk)
            if kept is not None:
                others = tuple(filter(self.target.is_other_failure, excused + samples))
                is_sure = not run.guess and self.target.verdict(samples, LAST_MISS_RISK) is not None
                return Verdict(kept, run.outcome, guess and not (kept or is_sure), others)

    def _is_new(self, outcome: Outcome) -> bool:
        """A failure that is met for the first time may be one more face of a bug that varies."""
        if not outcome.signature or self.target.matches(outcome):
            return False
        codes = {self.target.signature.code, outcome.signature.code}
        if not (self.target.is_flaky or codes.issubset(MEMORY_FAULTS)):
            return False
        is_new = outcome.signature.exact not in self._met | self.target.by_products
        self._met |= {outcome.signature.exact}
        return is_new

    def shows_bug(self, candidate: Program, purpose: str) -> bool:
        return self.decide(candidate, Move(purpose), None, hurry=False).kept

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        if verdict.outcome and self.target.matches(verdict.outcome):
            self.outcome = verdict.outcome
        if self.target.is_flaky:
            self.target = self.target.with_by_products(verdict.others)

    def review(self, best: Program) -> None:
        if self.runner.policy.hang:
            refuse_if_merely_large(best, self.runner)

    def samples(self, program: Program, count: int, enough: float = math.inf) -> list[Outcome]:
        """`count` runs, or fewer once `enough` of them have shown the bug."""
        outcomes: list[Outcome] = []
        while len(outcomes) < count and sum(map(self.target.matches, outcomes)) < enough:
            if not (run := self.runner.program(program, "sample", len(outcomes))):
                break
            outcomes.append(run.outcome)
        return outcomes

    def doubts(self) -> Iterator[str]:
        if self._assumed:
            yield (
                "Smaller programs failed in several ways that were nearly the same, and these were "
                "taken for one bug. If they are not, say what must stay with --match."
            )
        if self._stalled_on:
            yield (
                f"The result may be larger than it need be. Smaller programs failed in nearly the "
                f"same way: {self._stalled_on}. If that is the same bug, use --match."
            )

    def reconsider(
        self, trail: Sequence[Program], others: Sequence[Outcome] = ()
    ) -> Program | None:
        """`others` are the other failures that the search has met and may not try again."""
        return trail[-1] if self._unstall(trail[-1], others) else self._reconsider_rate(trail)

    def _unstall(self, best: Program, others: Sequence[Outcome]) -> bool:
        """Widens the target if the search is stuck on failures that are only worded otherwise."""
        before, self._stalled_on = self.target, ""
        distinct = {each.signature: each for each in others}.values()
        variants = [each for each in distinct if variation.is_variant(before, each, best)]
        if not variants or best.graph.derived(op_count) <= FEW_OPS:
            return False
        self.target = variation.remeasured(before, best, self.runner)
        if self.target != before:
            return True
        for variant in variants:
            wider = variation.allowing(before, variant, best)
            # Where a use after free ends depends on the heap, so even on ops that do not matter.
            if wider.frames_vary and before.signature.code in MEMORY_FAULTS:
                self.target = wider
                return True
            if sum(map(wider.matches, variants)) >= MANY_VARIANTS:
                self.target, self._assumed = wider, True
                return True
        self._stalled_on = next(each.signature.exact for each in variants if each.signature)
        return False

    def _reconsider_rate(self, trail: Sequence[Program]) -> Program | None:
        """A memory bug can turn flaky as the program shrinks; other bugs pay nothing here."""
        was_flaky = self.target.is_flaky
        if not was_flaky and (
            self.target.signature.code not in MEMORY_FAULTS
            or all(map(self.target.matches, self.samples(trail[-1], SPOT_SAMPLES)))
        ):
            return None
        floor = min(UNRELIABLE, self.target.rate / 2)
        for program in reversed(trail):
            target = self.target.flaky(self.samples(program, RATE_SAMPLES, RATE_HITS))
            if target.rate >= floor or program is trail[0] or self._back_offs >= MOST_BACK_OFFS:
                break
        if program is not trail[-1]:
            self._back_offs += 1
            target = replace(target, hits_needed=target.hits_needed + 1)
        self.target = target
        return program if program is not trail[-1] or not was_flaky else None
