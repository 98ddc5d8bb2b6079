"""The one gate that accepts a candidate."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from oracles import Outcome
from reducer.engine.compiling import limits
from reducer.engine.compiling.budget import until
from reducer.engine.compiling.request import Build, Request, Subject
from reducer.engine.compiling.runner import INVALID, Runner
from reducer.engine.judging import variation
from reducer.engine.judging.fate import Fate, Standard, Trial, fate_of
from reducer.engine.judging.hangs import refuse_if_merely_large
from reducer.engine.judging.target import (
    HURRIED_MISS_RISK,
    LAST_MISS_RISK,
    MEMORY_FAULTS,
    MISS_RISK,
    Target,
)
from reducer.engine.search.explore import Verdict
from reducer.engine.search.order import op_count
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.ir import Program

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


class NothingFailed(Exception):
    """No candidate had the bug, so our printing of the input may have lost it."""


@dataclass
class OracleGate:
    """A bug under one build. `decide` serves the search, and `fate` every claim."""

    runner: Runner
    build: Build
    target: Target
    outcome: Outcome
    """Of the best program."""
    assumed: bool = False
    """The target was widened on a guess."""
    stalled_on: str = ""
    """A failure of smaller programs that was nearly the target, and was not taken for it."""
    unproven: Program | None = None
    """The input as we print it, if that has not been seen to fail."""
    _back_offs: int = 0
    _met: frozenset[str] = frozenset()
    """The other failures so far."""

    def under(self, build: Build) -> OracleGate:
        """A gate of its own for the same bug."""
        return OracleGate(self.runner, build, self.target, self.outcome)

    def with_flags(self, flags: Sequence[str]) -> OracleGate:
        return self.under(self.build.with_flags(flags))

    @property
    def rough(self) -> bool:
        return self.target.signature.kind in ("hang", "mismatch")

    @property
    def _hurry(self) -> float | None:
        """None where a run's time says nothing of how far it has come."""
        if self.build.oracle.smaller_is_faster and not self.build.policy.hang:
            return limits.past_the_failure(self.outcome)
        return None

    @property
    def _testing(self) -> Build:
        """Whether a program still crashes or hangs when run is seen without any reference."""
        return replace(self.build, compares=False) if self.target.signature.running else self.build

    def fate(self, subject: Subject, purpose: str, patience: float | None = None) -> Trial:
        """What becomes of the bug in `subject`. `patience` is a shorter limit than the build's."""
        compares = self.target.signature.kind == "mismatch" and self.build.oracle.runs
        standard = Standard(self.build.policy.hang, compares, self.outcome.uncompared)
        request = Request(subject, purpose, self._testing, hurry=patience)
        runs = [self.runner.run(request).outcome]
        while not (tried := fate_of(runs, self.target, standard)):
            # After one whole pass, a repeat has done its work once it is past the failure.
            passed = next((each for each in runs if each.status == "passed"), None)
            hurry = self._hurry if passed and not self.build.oracle.runs else None
            run = self.runner.run(replace(request, repeat=len(runs), hurry=hurry or patience))
            runs.append(passed if passed and hurry and run.guess else run.outcome)
        return tried

    def fails(self, subject: Subject, purpose: str) -> bool:
        """Whether it has the bug. A no is as sure as `fate` makes it."""
        return self.fate(subject, purpose).fate is Fate.SAME

    def shows_bug(self, candidate: Program, purpose: str) -> bool:
        """As the search would decide. A no is cheaper than that of `fails`, and backs no claim."""
        return self.decide(candidate, Move(purpose), None, hurry=False).kept

    def failing_run(self, request: Request, tries: int) -> Outcome | None:
        """The first of so many runs that shows the bug itself, and no mere sign of it."""
        runs = (self.runner.run(replace(request, repeat=index)).outcome for index in range(tries))
        return next(filter(self.target.matches, runs), None)

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        try:
            with until(cancel):
                return self._decide(candidate, move, hurry)
        except Stopped:
            if cancel and cancel.is_set():
                return Verdict(False, guess=True)
            raise

    def _decide(self, candidate: Program, move: Move, hurry: bool) -> Verdict:
        data = self.build.files.data
        if data and self.target.signature.kind == "mismatch" and not data.has_one_answer(candidate):
            return Verdict(False)
        seconds = self._hurry if hurry else None
        request = Request(candidate, move.pass_name, self._testing, 0, seconds, move.renames)
        samples: list[Outcome] = []
        excused: list[Outcome] = []
        guess = hurry and self.target.is_flaky and move.about is not None
        risk = MISS_RISK if move.about is None else HURRIED_MISS_RISK if hurry else LAST_MISS_RISK
        while True:
            run = self.runner.run(replace(request, repeat=len(samples) + len(excused)))
            if run.outcome is INVALID:
                return Verdict(False)
            if self._is_new(run.outcome):
                excused.append(run.outcome)
                continue
            samples.append(run.outcome)
            guess |= run.guess
            if (kept := self.target.verdict(samples, risk)) is not None:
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

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        if verdict.outcome and self.target.matches(verdict.outcome):
            self.outcome = verdict.outcome
        if self.target.is_flaky:
            self.target = self.target.with_by_products(verdict.others)

    def review(self, best: Program) -> None:
        if best is self.unproven:
            raise NothingFailed
        if self.build.policy.hang:
            refuse_if_merely_large(best, self.runner, self.build)

    def samples(self, program: Program, count: int, enough: float = math.inf) -> list[Outcome]:
        """`count` runs, or fewer once `enough` of them have shown the bug."""
        outcomes: list[Outcome] = []
        while len(outcomes) < count and sum(map(self.target.matches, outcomes)) < enough:
            request = Request(program, "sample", self.build, len(outcomes))
            outcomes.append(self.runner.run(request).outcome)
        return outcomes

    def reconsider(
        self, trail: Sequence[Program], others: Sequence[Outcome] = ()
    ) -> Program | None:
        """`others` are the other failures that the search has met and may not try again."""
        return trail[-1] if self._unstall(trail[-1], others) else self._reconsider_rate(trail)

    def _unstall(self, best: Program, others: Sequence[Outcome]) -> bool:
        """Widens the target if the search is stuck on failures that are only worded otherwise."""
        before, self.stalled_on = self.target, ""
        distinct = {each.signature: each for each in others}.values()
        variants = [each for each in distinct if variation.is_variant(before, each, best)]
        if not variants or best.graph.derived(op_count) <= FEW_OPS:
            return False
        self.target = variation.remeasured(before, best, self.runner, self.build)
        if self.target != before:
            return True
        for variant in variants:
            wider = variation.allowing(before, variant, best)
            # Where a use after free ends depends on the heap, so even on ops that do not matter.
            if wider.frames_vary and before.signature.code in MEMORY_FAULTS:
                self.target = wider
                return True
            if sum(map(wider.matches, variants)) >= MANY_VARIANTS:
                self.target, self.assumed = wider, True
                return True
        self.stalled_on = next(each.signature.exact for each in variants if each.signature)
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
