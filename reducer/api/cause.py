"""The stage that ties the result to the input, and searches again if it has gone astray."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oracles import Outcome
from reducer.api.clock import Clock
from reducer.api.search import Blocker, Cause, Found, Watcher, search
from reducer.engine.judging import controls
from reducer.engine.judging.baseline import Baseline
from reducer.engine.judging.cause import PURPOSE, Removal, culprit, tie
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.guard import GuardedGate
from reducer.engine.search.order import size_of
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.ir import Program
from reducer.passes.cutting.likeness import key_ops, without

MOST_SEARCHES = 4
"""Each further one bars another edit. A failure that still slips away is reported as untied."""
MOST_KINDS_NAMED = 4

CURED = {
    "hang": "compiles in time",
    "mismatch": "gives the right result",
    "accepted": "no longer shows the failure",
}
LIMITS = {"timeout": "time limit", "memory": "memory limit"}
NOT_CHECKED = "The run ended before the result could be checked against the input."
NOT_TIED = "This may not be the bug in your model: "
STILL_FAILS = (
    "without these ops, the input still fails in the same way. "
    "Either many of its ops have this bug, or the reduction has made the failure"
)
MASKED = "The gap that they leave makes it fail in another way, before it gets this far."
NO_OP = "the result has no op that can be taken out of the input"
ONLY_TOGETHER = (
    "The model still fails with only these ops taken out. That may be a second cause with the "
    "same words, or one of the two may come from the gap that taking ops out leaves."
)
FAR_FROM_CONTEXT = (
    "These ops do not fail as the input has them, among their neighbours there. "
    "So the reduction may have helped to bring the failure about."
)


def tied(
    found: Found, start: Baseline, original: Program, first: Outcome, clock: Clock, watcher: Watcher
) -> Found:
    """`found` or a sounder result, with its cause. `first` is a failing run of `original`."""
    if not found.finished:
        return replace(found, cause=Cause(False, NOT_CHECKED))
    runner = replace(found.gate.runner, abort=clock.stop_search)
    gate = replace(found.gate, runner=runner, outcome=first)
    check = _Check(found, start, original, gate, clock, watcher)
    try:
        cause = check.cause()
    except Stopped:
        return replace(check.found, cause=Cause(False, NOT_CHECKED), finished=False)
    return replace(check.found, cause=cause)


@dataclass
class _Check:
    found: Found
    start: Baseline
    original: Program
    gate: OracleGate
    """For programs as large as the input."""
    clock: Clock
    watcher: Watcher

    def cause(self) -> Cause:
        whole, suspects = self.start.program, self.start.suspects
        bars: tuple[controls.Bar, ...] = ()
        guilty: Removal | None = None
        for searches in range(1, MOST_SEARCHES + 1):
            self.watcher.step(Move(PURPOSE))
            own = removal = tie(self.found.program, whole, self.gate, suspects)
            if own and not (own.cures or own.persists):
                return _unchecked(own)
            if not own or own.persists:
                removal = guilty or culprit(whole, self.gate, suspects, own.ops if own else ())
            if not (removal and removal.cures):
                second = self._second_cause(own) if own and removal else None
                return second or _untied(STILL_FAILS if own else NO_OP)
            if self._needs_none_of(removal):
                trouble = f"the input needs {_listed(removal)} to fail, and the result does not"
                guilty, suspects = removal, [op.uid for op in removal.ops]
            elif bar := self._suspect_edit(removal, suspects):
                trouble = f"{bar.description} makes healthy ops of the input fail in the same way"
                bars += (bar,)
            else:
                return self._confirmed(removal)
            if searches < MOST_SEARCHES:
                self.watcher.note(f"Searching again, since {trouble}.")
                self._search_again(bars, guilty, suspects)
        return _untied(trouble)

    def _search_again(
        self, bars: tuple[controls.Bar, ...], guilty: Removal | None, suspects: list[int]
    ) -> None:
        gate = replace(self.gate, runner=self.found.gate.runner)
        self.watcher.step(Move("back off"), self.start.program)
        start = replace(self.start, gate=gate, suspects=suspects)
        self.found = search(start, self.clock, self.watcher, GuardedGate(gate, bars, guilty))
        if not self.found.finished:
            raise Stopped

    def _needs_none_of(self, removal: Removal) -> bool:
        control = removal.control(self.found.program)
        return control is not None and self.found.gate.shows_bug(control, controls.PURPOSE)

    def _suspect_edit(self, removal: Removal, suspects: Sequence[int]) -> controls.Bar | None:
        result, whole = self.found.program, self.start.program
        key = next(iter(key_ops(result, whole, suspects)), None)
        if not key or removal.outcome.status != "passed":
            return None
        return controls.suspect_edit(result, key, whole, removal.rest, self.gate)

    def _second_cause(self, removal: Removal) -> Cause | None:
        """Reduces what is left of the input, to learn what fails there."""
        whole, gate = self.start.program, replace(self.gate, runner=self.found.gate.runner)
        start = replace(self.start, program=removal.rest, gate=gate)
        other = search(start, self.clock, _Aside(self.watcher))
        if not other.finished:
            raise Stopped
        alone = tie(other.program, whole, self.gate)
        if alone and alone.cures:
            return self._instead(other, alone)
        both = tie(other.program, removal.rest, self.gate)
        if not (alone and alone.persists and both and both.cures):
            return None
        if self._is_far():
            return self._instead(other, replace(both, ops=[*both.ops, *removal.ops]))
        explanation = (
            f"The model seems to fail in this way for two reasons. Without these ops, and without "
            f"{_listed(both)}, it {self._fate(both)}."
        )
        return Cause(
            True, explanation, (ONLY_TOGETHER,), Blocker(other.program, other.gate.outcome)
        )

    def _instead(self, other: Found, removal: Removal) -> Cause:
        self.watcher.note("The first result was not the input's failure, so this is another.")
        self.watcher.step(Move("back off"), other.program)
        self.found = other
        return self._confirmed(removal)

    def _confirmed(self, removal: Removal) -> Cause:
        explanation = (
            f"Without these ops ({_listed(removal)}) the whole model {self._fate(removal)}."
        )
        is_far = self._is_far()
        blocker = None
        if removal.outcome.status == "failed":
            # With its locations, so that the next reduction can name source lines too.
            rest = without(self.original, removal.origins, removal.mode) or removal.rest
            blocker = Blocker(rest, removal.outcome)
        return Cause(True, explanation, (FAR_FROM_CONTEXT,) * is_far, blocker)

    def _is_far(self) -> bool:
        """In the input, the bug may need ops that the last steps merged or bypassed."""
        result, most = self.found.program, 2 * size_of(self.found.program).ops
        earlier = next(each for each in self.found.trail if size_of(each).ops <= most)
        return all(
            controls.passes_in_context(each, self.start.program, self.gate)
            for each in (result, earlier)
        )

    def _fate(self, removal: Removal) -> str:
        if removal.outcome.status == "failed":
            return "no longer fails in this way, but in another"
        if removal.outcome.status == "timeout":
            return (
                f"had not failed when it was stopped after {removal.outcome.seconds:.0f} s; "
                f"with them it fails after {self.gate.outcome.seconds:.1f} s"
            )
        runs = "compiles and runs" if self.gate.runner.oracle.runs else "compiles"
        return CURED.get(self.gate.target.signature.kind, runs)


def _unchecked(removal: Removal) -> Cause:
    outcome = removal.outcome
    reason = outcome.advice or f"It was stopped at its {LIMITS.get(outcome.status, 'limit')}."
    reason = MASKED if removal.is_masked else reason
    return Cause(False, f"The input could not be checked without these ops. {reason}")


def _untied(trouble: str) -> Cause:
    return Cause(False, f"{NOT_TIED}{trouble}.")


def _listed(removal: Removal) -> str:
    kinds = removal.kinds
    named = ", ".join(kinds[:MOST_KINDS_NAMED]) + " and others" * (len(kinds) > MOST_KINDS_NAMED)
    return f"{len(removal.ops):,} of {named}" if len(kinds) > 1 else f"{len(removal.ops):,} {named}"


@dataclass(frozen=True)
class _Aside:
    """Shows the progress of a search whose programs are not the result."""

    watcher: Watcher

    @property
    def jobs(self) -> int:
        return self.watcher.jobs

    def note(self, text: str) -> None:
        self.watcher.note(text)

    def step(self, move: Move, improved: Program | None = None) -> None:
        self.watcher.step(Move(f"{PURPOSE}: {move.pass_name}"))

    def other_failure(self, program: Program, outcome: Outcome) -> None:
        self.watcher.other_failure(program, outcome)
