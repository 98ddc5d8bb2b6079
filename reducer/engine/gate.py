"""The one gate that accepts a candidate."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from oracles import Outcome, Signature
from reducer.engine.explore import Verdict
from reducer.engine.hangs import refuse_if_merely_large
from reducer.engine.order import op_count
from reducer.engine.steps import Move
from reducer.engine.target import Target
from reducer.engine.trials import Trials
from reducer.ir import Program

DEADLINE_FACTOR, DEADLINE_SLACK = 1.5, 0.3
MEMORY_FAULTS = ("SIGSEGV", "SIGBUS")
SPOT_SAMPLES, RATE_SAMPLES = 4, 12
UNRELIABLE = 0.25
MOST_BACK_OFFS = 3
MOST_OTHER_FAILURES = 20


@dataclass
class OracleGate:
    trials: Trials
    target: Target
    outcome: Outcome
    """Of the best program."""
    on_other_failure: Callable[[Signature, Program, Outcome], None] = lambda *_: None
    """Called when a failure is new, or has been seen on a smaller program."""
    _other_sizes: dict[str, int] = field(default_factory=dict)
    _back_offs: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def rough(self) -> bool:
        return self.target.signature.kind in ("hang", "mismatch")

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        deadline = None
        if hurry and self.trials.oracle.smaller_is_faster and not self.trials.rules.hang:
            deadline = DEADLINE_FACTOR * self.outcome.seconds + DEADLINE_SLACK
        samples: list[Outcome] = []
        guess = False
        while True:
            run = self.trials.program(
                candidate,
                move.pass_name,
                len(samples),
                cancel=cancel,
                deadline=deadline,
                names_matter=move.renames,
            )
            if not run:
                return Verdict(False)
            samples.append(run.outcome)
            guess |= run.guess
            self._note_other_failure(candidate, run.outcome)
            kept = False if run.outcome.status == "cancelled" else self.target.verdict(samples)
            if kept is not None:
                return Verdict(kept, run.outcome, guess and not kept)

    def shows_bug(self, candidate: Program, purpose: str) -> bool:
        return self.decide(candidate, Move(purpose), None, hurry=False).kept

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        self.outcome = verdict.outcome or self.outcome

    def review(self, best: Program) -> None:
        if self.trials.rules.hang:
            refuse_if_merely_large(best, self.trials)

    def samples(self, program: Program, count: int) -> list[Outcome]:
        runs = (self.trials.program(program, "sample", index) for index in range(count))
        return [run.outcome for run in runs if run]

    def reconsider(self, trail: Sequence[Program]) -> Program | None:
        """A memory bug can turn flaky as the program shrinks; other bugs pay nothing here."""
        was_flaky = self.target.is_flaky
        if not was_flaky and (
            self.target.signature.code not in MEMORY_FAULTS
            or all(map(self.target.matches, self.samples(trail[-1], SPOT_SAMPLES)))
        ):
            return None
        floor = min(UNRELIABLE, self.target.rate / 2)
        for program in reversed(trail):
            target = self.target.flaky(self.samples(program, RATE_SAMPLES))
            if target.rate >= floor or program is trail[0] or self._back_offs >= MOST_BACK_OFFS:
                break
        if program is not trail[-1]:
            self._back_offs += 1
            target = replace(target, hits_needed=target.hits_needed + 1)
        self.target = target
        return program if program is not trail[-1] or not was_flaky else None

    def _note_other_failure(self, program: Program, outcome: Outcome) -> None:
        signature = outcome.signature
        if (
            not signature
            or signature.exact == self.target.signature.exact
            or self.target.matches(outcome)
        ):
            return
        size = program.graph.derived(op_count)
        with self._lock:
            if (
                signature.exact not in self._other_sizes
                and len(self._other_sizes) >= MOST_OTHER_FAILURES
            ):
                return
            if size < self._other_sizes.get(signature.exact, size + 1):
                self._other_sizes[signature.exact] = size
                self.on_other_failure(signature, program, outcome)
