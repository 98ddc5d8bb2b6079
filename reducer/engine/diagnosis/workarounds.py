"""Flags under which the whole input passes. They are sought on the result, where that is cheap."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from oracles import SetupError
from oracles.diagnosis import Trace
from oracles.flags import group_flags
from reducer.engine.compiling.runner import Runner
from reducer.engine.diagnosis.flags import NeededFlags
from reducer.engine.diagnosis.guilt import GuiltyPass, PassesRun
from reducer.engine.diagnosis.inquiry import WHOLE_INPUT, Finding, Inquiry
from reducer.engine.diagnosis.probe import SetupProbe
from reducer.engine.diagnosis.remedies import Bench, Breadth, Remedy, flag_name
from reducer.engine.diagnosis.trial import Fate, Trial
from reducer.engine.search.steps import Move
from reducer.errors import Stopped

PURPOSE, WHOLE_PURPOSE = "workaround", "workaround on the whole input"
MOST_CURES, MOST_TRIES = 3, 6
"""Of the whole input. Most of the result's cures are the input's too."""
ENOUGH_SECONDS = 15.0
"""Once the whole input has taken this long, one cure will do."""
RUN_FACTOR, RUN_SLACK = 2, 20.0
"""The limit for checking results, from the compile's time. An interpreter can take for ever."""

NONE_FOUND = "No workaround was found."
OUT_OF_TIME = "No workaround was found in the time that there was."
NO_INPUT = "It cures the reduced program. The whole input was not there to try."


@dataclass(frozen=True)
class Workaround:
    remedy: Remedy
    line: str
    """To paste."""
    cures_input: bool | None
    note: str
    results_checked: bool = False


@dataclass(frozen=True)
class Workarounds(Finding):
    tried: tuple[Workaround, ...]
    """Narrowest first."""
    note: str

    def facts(self) -> Mapping[str, Any]:
        entries = [
            {
                "add": list(each.remedy.add),
                "remove": [word for group in each.remedy.remove for word in group],
                "cures_input": each.cures_input,
                "results_checked": each.results_checked,
                "line": each.line,
                "note": each.note,
            }
            for each in self.tried
        ]
        return {"workarounds": entries, "workaround_note": self.note}


def workarounds(inquiry: Inquiry) -> Workarounds:
    inquiry.on_step(Move(PURPOSE))
    bench, proof = Bench(inquiry.given, PURPOSE, inquiry.jobs), _Proof(inquiry)
    traced = inquiry.latest(PassesRun)
    trace, note = traced.trace if traced else Trace(), NONE_FOUND
    try:
        for remedy in _cures_of_the_result(inquiry, bench, trace, proof):
            proof.add(remedy)
            if proof.is_enough:
                break
    except Stopped:
        note = OUT_OF_TIME
    ordered = sorted(proof.tried, key=lambda each: each.remedy.breadth)
    return Workarounds(tuple(ordered), "" if proof.cures else note)


def _cures_of_the_result(
    inquiry: Inquiry, bench: Bench, trace: Trace, proof: _Proof
) -> Iterator[Remedy]:
    """The likeliest first."""
    setup, diagnoser = inquiry.given, inquiry.given.oracle.diagnoser()
    guilty = inquiry.latest(GuiltyPass)
    blamed = [run.name for run in guilty.runs[:1]] if guilty else []
    passes = list(bench.curing_passes(blamed))
    yield from filter(None, (bench.without([name]) for name in passes))
    yield from bench.curing_switches(diagnoser.switches(SetupProbe(setup, inquiry.folder, PURPOSE)))
    if not proof.cures:
        for name in bench.curing_passes([n for n in trace.changers[::-1] if n not in blamed]):
            passes.append(name)
            yield from filter(None, [bench.without([name])])
    if not proof.cures and not passes and (names := bench.curing_set(trace, bench.cures)):
        passes = names
        yield from filter(None, [bench.without(names)])
    levels = (bench.switching(each) for each in diagnoser.lower_levels(setup.oracle.flags))
    for level in filter(bench.cures, levels):
        yield replace(level, breadth=Breadth.LEVEL)
        if proof.tried and proof.tried[-1].cures_input is not False:
            break
    yield from filter(bench.cures, _dropped_flags(inquiry, proof))
    if (
        passes
        and not proof.cures
        and (names := bench.curing_set(trace, proof.compiles, passes[:1]))
    ):
        yield from filter(None, [bench.without(names)])


def _dropped_flags(inquiry: Inquiry, proof: _Proof) -> Iterator[Remedy]:
    oracle, found = inquiry.given.oracle, inquiry.latest(NeededFlags)
    needed = group_flags((found.setup.oracle if found else oracle).flags)
    switched = {flag_name(word) for each in proof.cures for word in each.remedy.add}
    for group in filter(oracle.diagnoser().may_drop, needed):
        if flag_name(group[0]) not in switched:
            yield Remedy(remove=(group,), breadth=Breadth.USER_FLAG)


@dataclass
class _Proof:
    """Tries the result's cures on the whole input."""

    inquiry: Inquiry
    tried: list[Workaround] = field(default_factory=list)
    _count: int = 0
    _seconds: float = 0.0
    _can_run: bool = True

    @property
    def cures(self) -> list[Workaround]:
        return [each for each in self.tried if each.cures_input is not False]

    @property
    def is_enough(self) -> bool:
        wanted = 1 if self._seconds > ENOUGH_SECONDS else MOST_CURES
        return len(self.cures) >= wanted or self._count >= MOST_TRIES

    def compiles(self, remedy: Remedy) -> bool:
        """For a bisection on the whole input. If that is slow to compile, its time does count."""
        inquiry, runner = self.inquiry, self._runner(remedy)
        if self._seconds > ENOUGH_SECONDS and (file := inquiry.surroundings.whole_input()):
            return inquiry.trial_of(file, WHOLE_INPUT, runner, WHOLE_PURPOSE).fate is Fate.PASSES
        tried = inquiry.on_whole_input(runner, WHOLE_PURPOSE)
        return tried is not None and tried.fate is Fate.PASSES

    def add(self, remedy: Remedy) -> None:
        inquiry, runner = self.inquiry, self._runner(remedy)
        runs = runner.oracle.runs or inquiry.given.gate.target.signature.kind == "mismatch"
        line = _line(remedy, runner)
        is_known = any(each.line == line for each in self.tried)
        if is_known or not (remedy.is_harmless or runs or self._can_run):
            return
        inquiry.on_step(Move(WHOLE_PURPOSE))
        if not (tried := inquiry.on_whole_input(runner, WHOLE_PURPOSE)):
            self.tried += [Workaround(remedy, line, None, NO_INPUT)] * remedy.is_harmless
            return
        self._count, self._seconds = self._count + 1, self._seconds + tried.outcome.seconds
        if tried.fate is not Fate.PASSES:
            note = f"It cures the reduced program, but the whole input {tried.words}."
            self.tried += [Workaround(remedy, line, False, note)] * remedy.is_harmless
            return
        ran = tried if runs else self._run(runner, tried)
        if ran and ran.fate is Fate.PASSES and not ran.outcome.advice:
            note = "The whole input compiles with it, and its results are right."
            self.tried.append(Workaround(remedy, line, True, note, results_checked=True))
        elif remedy.is_harmless and ran and ran.outcome.signature:
            note = f"The whole input compiles with it, but when run it {ran.words}."
            self.tried.append(Workaround(remedy, line, False, note))
        elif remedy.is_harmless:
            note = "The whole input passes with it. Its results could not be checked here."
            self.tried.append(Workaround(remedy, line, True, note))

    def _runner(self, remedy: Remedy) -> Runner:
        runner = self.inquiry.given.gate.runner
        return runner.with_flags(remedy.applied(runner.oracle.flags))

    def _run(self, runner: Runner, compiled: Trial) -> Trial | None:
        """Runs the whole input against a reference. A run that none could judge has advice."""
        inquiry, ran = self.inquiry, None
        limit = RUN_FACTOR * compiled.outcome.seconds + RUN_SLACK
        file = inquiry.surroundings.whole_input()
        if file and self._can_run:
            with (
                contextlib.suppress(SetupError),
                inquiry.allowance.paused(),
                inquiry.surroundings.oracle_with(run=True) as oracle,
            ):
                oracle.prepare(file, runner.files.form)
                running = replace(
                    runner.with_oracle(oracle.with_flags(runner.oracle.flags)),
                    policy=replace(runner.policy, hang=None, match=None, timeout=limit),
                )
                ran = inquiry.on_whole_input(running, WHOLE_PURPOSE)
        self._seconds += ran.outcome.seconds if ran else 0
        self._can_run = bool(ran and ran.fate is not Fate.UNKNOWN and not ran.outcome.advice)
        return ran


def _line(remedy: Remedy, runner: Runner) -> str:
    removed = shlex.join(word for group in remedy.remove for word in group)
    if not remedy.add:
        return f"leave out {removed}"
    if variable := runner.oracle.diagnoser().variable:
        return f"{variable}={shlex.quote(shlex.join(runner.oracle.flags))}"
    return shlex.join(remedy.add) + f"  # in place of {removed}" * bool(removed)
