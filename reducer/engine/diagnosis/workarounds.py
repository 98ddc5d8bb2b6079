"""Flags under which the whole input passes. They are sought on the result, where that is cheap."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

from oracles import Oracle, Outcome, SetupError
from oracles.diagnosis import Trace
from oracles.flags import group_flags
from oracles.results import INPUTS_FILE
from reducer.engine.compiling import limits
from reducer.engine.compiling.request import Build, Request
from reducer.engine.diagnosis.flags import NeededFlags
from reducer.engine.diagnosis.guilt import GuiltyPass, PassesRun
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Tracer, WholeInput
from reducer.engine.diagnosis.remedies import Bench, Breadth, Remedy, flag_name
from reducer.engine.judging.fate import Fate, Obstacle, Trial
from reducer.errors import Stopped
from reducer.passes.probes import entry_block

PURPOSE, WHOLE_PURPOSE = "workaround", "workaround on the whole input"
MOST_CURES, MOST_TRIES = 3, 6
"""Of the whole input. Most of the result's cures are the input's too."""
ENOUGH_SECONDS = 15.0
"""Once the whole input has taken this long, one cure will do."""


@dataclass(frozen=True)
class FlagTrial:
    """A remedy that cures the result, and what it did for the whole input."""

    remedy: Remedy
    oracle: Oracle
    """With the remedy's flags."""
    whole: Trial | None
    """None if the input was not there to try."""
    ran: Outcome | None = None
    """The whole input, run against a reference."""

    @property
    def results_checked(self) -> bool:
        return self.ran is not None and self.ran.status == "passed" and self.ran.compared > 0

    @property
    def cures_input(self) -> bool | None:
        if not self.whole or self.whole.obstacle is Obstacle.NOT_COMPARED:
            return None
        return self.whole.fate is Fate.CURED and not (self.ran and self.ran.signature)


@dataclass(frozen=True)
class Workarounds(Finding):
    tried: tuple[FlagTrial, ...]
    """Narrowest first."""
    is_finished: bool


def workarounds(inquiry: Inquiry) -> Workarounds:
    inquiry.announce(PURPOSE)
    bench, proof = Bench(inquiry.given, PURPOSE), _Proof(inquiry)
    traced, is_finished = inquiry.latest(PassesRun), False
    remedies = _cures_of_the_result(inquiry, bench, traced.trace if traced else Trace(), proof)
    with (
        contextlib.suppress(Stopped),
        inquiry.context.runner.ahead(_try_next_level, bench, proof),
        contextlib.closing(remedies),
    ):
        for remedy in remedies:
            proof.add(remedy)
            if proof.is_enough:
                break
        is_finished = True
    ordered = sorted(proof.tried, key=lambda each: each.remedy.breadth)
    return Workarounds(tuple(ordered), is_finished)


def _levels(bench: Bench) -> list[Remedy]:
    oracle = bench.setup.oracle
    switches = oracle.diagnoser().lower_levels(oracle.flags)
    return [replace(bench.switching(each), breadth=Breadth.LEVEL) for each in switches]


def _try_next_level(bench: Bench, proof: _Proof) -> None:
    """It comes late for being broad, but is the likeliest to cure a model that is slow to try."""
    whole = proof.inquiry.whole_input()
    if not (whole and limits.is_slow(whole.gate.outcome)):
        return
    if level := next(filter(bench.cures, _levels(bench)), None):
        proof.on_whole_input(level)


def _cures_of_the_result(
    inquiry: Inquiry, bench: Bench, trace: Trace, proof: _Proof
) -> Generator[Remedy, None, None]:
    """The likeliest first."""
    setup, diagnoser = inquiry.given, inquiry.given.oracle.diagnoser()
    guilty = inquiry.latest(GuiltyPass)
    blamed = [run.name for run in guilty.runs[:1]] if guilty else []
    passes = list(bench.curing_passes(blamed))
    yield from filter(None, (bench.without([name]) for name in passes))
    yield from bench.curing_switches(
        diagnoser.switches(Tracer(setup, inquiry.context.folder, PURPOSE))
    )
    if not proof.cures:
        for name in bench.curing_passes([n for n in trace.changers[::-1] if n not in blamed]):
            passes.append(name)
            yield from filter(None, [bench.without([name])])
    if not proof.cures and not passes and (names := bench.curing_set(trace, bench.cures)):
        passes = names
        yield from filter(None, [bench.without(names)])
    for level in filter(bench.cures, _levels(bench)):
        yield level
        if proof.tried and proof.tried[-1].cures_input is not False:
            break
    yield from filter(bench.cures, _dropped_flags(inquiry, proof))
    if passes and not proof.cures:
        width = inquiry.context.runner.whole_jobs
        if names := bench.curing_set(trace, proof.compiles, passes[:1], width):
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
    tried: list[FlagTrial] = field(default_factory=list)
    _count: int = 0
    _seconds: float = 0.0
    _can_run: bool = True
    _has_reference: bool = False

    @property
    def cures(self) -> list[FlagTrial]:
        return [each for each in self.tried if each.cures_input is not False]

    @property
    def is_enough(self) -> bool:
        wanted = 1 if self._seconds > ENOUGH_SECONDS else MOST_CURES
        return len(self.cures) >= wanted or self._count >= MOST_TRIES

    def on_whole_input(self, remedy: Remedy) -> Trial | None:
        return self.inquiry.on_whole_input(self._build(remedy), WHOLE_PURPOSE)

    def compiles(self, remedy: Remedy) -> bool:
        """For a bisection on the whole input. If that is slow to compile, its time does count."""
        whole = self.inquiry.whole_input()
        if whole and self._seconds > ENOUGH_SECONDS:
            gate = whole.gate.with_flags(self._build(remedy).oracle.flags)
            return gate.fate(whole.file, WHOLE_PURPOSE).fate is Fate.CURED
        tried = self.on_whole_input(remedy)
        return tried is not None and tried.fate is Fate.CURED

    def add(self, remedy: Remedy) -> None:
        """One that may change the program's meaning is kept only if its results are right."""
        build = self._build(remedy)
        compares = self.inquiry.given.gate.target.signature.kind == "mismatch"
        is_known = any(each.oracle.flags == build.oracle.flags for each in self.tried)
        if is_known or not (remedy.is_harmless or compares or self._can_run):
            return
        self.inquiry.announce(WHOLE_PURPOSE)
        whole, ran = self.on_whole_input(remedy), None
        if whole:
            self._count, self._seconds = self._count + 1, self._seconds + whole.outcome.seconds
            if whole.fate is Fate.CURED:
                ran = whole.outcome if compares else self._run(build, whole)
        tried = FlagTrial(remedy, build.oracle, whole, ran)
        if remedy.is_harmless or tried.results_checked:
            self.tried.append(tried)

    def _build(self, remedy: Remedy) -> Build:
        build = self.inquiry.given.gate.build
        return build.with_flags(remedy.applied(build.oracle.flags))

    def _run(self, build: Build, compiled: Trial) -> Outcome | None:
        """Runs the whole input against a reference."""
        inquiry, ran = self.inquiry, None
        whole = inquiry.whole_input()
        if whole and self._can_run:
            with (
                contextlib.suppress(SetupError),
                inquiry.share.paused(),
                self._running(build, whole) as running,
            ):
                runner, limit = whole.gate.runner, limits.for_checking_results(compiled.outcome)
                running = running.with_policy(hang=None, match=None, timeout=limit)
                # Compiling and running the model is wasted unless a reference can run it too.
                if self._has_reference or runner.evaluate(running, whole.file.path, WHOLE_PURPOSE):
                    self._has_reference = True
                    ran = runner.run(Request(whole.file, WHOLE_PURPOSE, running)).outcome
                    ran = ran if build.oracle.runs else replace(ran, seeded=self._takes_arguments)
        self._seconds += ran.seconds if ran else 0
        self._can_run = bool(ran and (ran.compared or ran.signature))
        return ran

    @property
    def _takes_arguments(self) -> bool:
        return bool(entry_block(self.inquiry.original).arguments)

    @contextlib.contextmanager
    def _running(self, build: Build, whole: WholeInput) -> Iterator[Build]:
        """`build`, made to run the input and to compare its results."""
        if build.oracle.runs:  # Its runs so far only looked for the crash.
            yield replace(build, variant=f"{build.variant} compared")
            return
        from oracles.standalone import arrays  # numpy is slow to import.
        from reducer.engine.compiling.data import seeded_indices

        with self.inquiry.oracle_with(run=True) as oracle:
            whole.gate.runner.prepare(oracle, whole.file.path, build.files.form, WHOLE_PURPOSE)
            if indices := seeded_indices(self.inquiry.original):
                arrays.save(whole.file.path.with_name(INPUTS_FILE), indices)
            yield build.with_oracle(oracle.with_flags(build.oracle.flags))
