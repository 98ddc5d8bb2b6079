"""Answers requests: verified first, from the journal if it can, under limits, and counted."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles import Form, Limits, Oracle, Outcome, Preparation, process
from oracles.errors import DiskFull, Unreadable
from oracles.process import Finished
from oracles.results import INPUTS_FILE
from oracles.signatures import RUNNING
from reducer.digests import digest, file_digest
from reducer.engine.compiling.budget import TICK_SECONDS, deadline, stop_if_told
from reducer.engine.compiling.journal import Journal, Run
from reducer.engine.compiling.limits import Costs
from reducer.engine.compiling.pool import LocalPool, Pool
from reducer.engine.compiling.request import Build, Command, Request, Written
from reducer.engine.compiling.threads import Threads
from reducer.engine.search.order import Size, size_of
from reducer.errors import Stopped
from reducer.faults import guarded
from reducer.formats.loading import format_of

ENDLESS = "The reference does not finish it either, so the program itself may loop for ever."
INVALID = Outcome("setup", advice="it does not verify", calls=0)
"""The outcome of a program that was not worth a compile."""


@dataclass
class PassCost:
    calls: int = 0
    seconds: float = 0.0


@dataclass
class Tally:
    """What a reduction has spent. Calls of earlier, resumed runs are in the journal only."""

    cache_hits: int = 0
    invalid: int = 0
    early_stops: int = 0
    passes: dict[str, PassCost] = field(default_factory=lambda: defaultdict(PassCost))

    @property
    def calls(self) -> int:
        return sum(cost.calls for cost in list(self.passes.values()))


class Runner(Threads):
    """Every method raises `Stopped` if the caller's deadline comes before its answer."""

    def __init__(self, jobs: int | None = None, pool: Pool | None = None) -> None:
        """Without `jobs`, the pool says how many once the oracle is known."""
        super().__init__(jobs or 1)
        self.journal, self.tally, self.pool = Journal(), Tally(), pool or LocalPool()
        self.whole_ops = 1
        """Of the input, once it has been read."""
        self.watch: Callable[[Request], contextlib.AbstractContextManager[object]]
        self.watch = contextlib.nullcontext
        """Entered for as long as a compile of about the whole input runs."""
        self._has_own_jobs = jobs is not None
        self._costs = Costs()
        self._locks: dict[str, threading.Lock] = {}
        self._invalid: set[str] = set()
        self._executed: dict[str, Finished] = {}
        self._counting = threading.Lock()

    def run(self, request: Request) -> Run:
        """Equal requests that overlap share one compile."""
        if (content := _content(request)) is None:
            return Run(INVALID)
        build, size = request.build, self._size(request)
        key = digest(f"{content} {build.oracle.flags} {build.policy.hang}{build.variant}")
        policy = build.policy
        seconds = policy.cold_seconds if build.cold else self._costs.seconds(size, policy)
        with self._alone(key):
            run = self._recorded(key, request, seconds)
            if not run and (file := self._file(request, content)):
                run = self._compile(request, file, key, seconds)
        if run:
            self._costs.learn(size, run.outcome)
        return run or Run(INVALID)

    def all(self, requests: Sequence[Request]) -> list[Outcome]:
        return [run.outcome for run in self.each(self.run, requests)]

    def prepare(self, oracle: Oracle, file: Path, form: Form, purpose: str) -> Preparation:
        preparation = oracle.prepare(file, form)
        self.count(purpose, preparation.calls)
        return preparation

    def suit(self, oracle: Oracle) -> None:
        """Takes as many jobs as the pool holds of this oracle, unless the user chose a number."""
        if not self._has_own_jobs:
            self.jobs = self.pool.jobs(oracle)

    def evaluate(
        self, build: Build, file: Path, purpose: str, seconds: float | None = None
    ) -> Sequence[Any] | None:
        """The reference's results, if there are any."""
        with self._job(build, seconds) as limits:
            results, calls = build.oracle.evaluate(file, limits)
        self.count(purpose, calls)
        stop_if_told()
        return results

    def split(self, build: Build, file: Path, folder: Path) -> Sequence[tuple[Path, Oracle]]:
        with self._job(build) as limits:
            parts = build.oracle.split(file, folder, limits)
        self.count("split", 1)
        stop_if_told()
        return parts

    def run_pipeline(self, build: Build, file: Path, passes: str, target: Path) -> None:
        """Raises `Unreadable` if they fail."""
        with self._job(build):
            self.count("pipeline", 1)
            build.files.toolchain.run_pipeline(file, passes, target)

    def execute(self, command: Command, purpose: str, build: Build) -> Finished:
        if finished := self._executed.get(command.content):
            return finished
        with self._job(build, command.seconds) as limits:
            finished = process.run(command.argv, cwd=command.cwd, limits=limits, env=command.env)
        self.count(purpose, command.calls(finished), finished.seconds)
        if finished.stopped == "cancelled":
            raise Stopped
        if command.content:
            self._executed[command.content] = finished
        return finished

    def count(self, purpose: str, calls: int, seconds: float = 0.0) -> None:
        """Runs of the compiler that the journal does not record."""
        if calls:
            self.journal.count(calls)
            self._charge(purpose, calls, seconds)

    def _charge(self, purpose: str, calls: int, seconds: float) -> None:
        with self._counting:
            self.tally.passes[purpose].calls += calls
            self.tally.passes[purpose].seconds += seconds

    def _size(self, request: Request) -> Size | None:
        """None for the whole input."""
        if isinstance(request.subject, Written):
            return None if request.subject.is_whole else Size(0, 0)
        return size_of(request.subject)

    @contextlib.contextmanager
    def _alone(self, key: str) -> Iterator[None]:
        lock = self._locks.setdefault(key, threading.Lock())
        while not lock.acquire(timeout=TICK_SECONDS):
            stop_if_told()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def _job(
        self, build: Build, seconds: float | None = None, size: Size | None = None
    ) -> Iterator[Limits]:
        with self.pool.room(self.jobs, self._costs.memory(size, self.whole_ops)):
            policy = build.policy
            yield Limits(
                seconds or policy.seconds, policy.memory, deadline(), build.cold, build.compares
            )

    def _recorded(self, key: str, request: Request, seconds: float) -> Run | None:
        def is_answer(run: Run) -> bool:
            if run.guess:
                return request.hurry is not None
            # Under a much higher limit than it had, it may well end.
            return not (run.outcome.status == "timeout" and 0 < 2 * run.outcome.seconds < seconds)

        runs = list(filter(is_answer, self.journal.runs(key)))
        if request.keeps_output or request.repeat >= len(runs):
            return None
        self.tally.cache_hits += 1
        return runs[request.repeat]

    def _file(self, request: Request, content: str) -> Path | None:
        if isinstance(request.subject, Written):
            return request.subject.path
        if content in self._invalid:
            return None
        stop_if_told()
        try:
            return request.build.files.file(request.subject)
        except Unreadable:
            self._invalid.add(content)
            self.tally.invalid += 1
            return None

    def _compile(self, request: Request, file: Path, key: str, seconds: float) -> Run:
        build, size = request.build, self._size(request)
        is_hurried = request.hurry is not None and request.hurry < seconds
        is_large = size is None or 2 * size.ops > self.whole_ops
        with (
            self._job(build, request.hurry if is_hurried else seconds, size) as limits,
            self.watch(request) if is_large else contextlib.nullcontext(),
        ):
            outcome = self.pool.run(build, file, limits)
            if build.policy.hang and outcome.status == "timeout" and RUNNING in outcome.output:
                outcome = _unless_endless(outcome, build.oracle, file, limits)
        if build.files.data and build.files.data.is_seeded:
            outcome = replace(outcome, seeded=True)
        if outcome.shortage == "disk":
            raise DiskFull
        is_early = is_hurried and outcome.status == "timeout"
        is_cancelled = outcome.status == "cancelled"
        run = Run(outcome if is_early else build.policy.judged(outcome), is_early or is_cancelled)
        if request.keeps_output:
            self.journal.count(outcome.calls)
        else:
            self.journal.record(key, run)
        self.tally.early_stops += is_early
        self._charge(request.purpose, outcome.calls, outcome.seconds)
        if is_cancelled:
            raise Stopped
        return run


def _content(request: Request) -> str | None:
    """What stands for the subject in the journal. Checkpoints hold these, so they must stay."""
    subject, build = request.subject, request.build
    if isinstance(subject, Written):
        inputs = subject.path.with_name(INPUTS_FILE)
        content = subject.content
        if build.oracle.runs and inputs.exists():
            content += file_digest(inputs)
    else:
        program, format = subject, format_of(subject)
        text = guarded(request.purpose, lambda: format.digest(program, names=request.names_matter))
        if text is None:
            return None
        content = f"{text}:{build.files.custom:d}"
        if build.files.data:
            content += build.files.data.digest(program)
    return f"{content}:cold" if build.cold else content


def _unless_endless(hung: Outcome, oracle: Oracle, file: Path, limits: Limits) -> Outcome:
    """A run hangs only if the reference finishes, which it does not for an endless loop."""
    if hung.advice:
        return hung
    results, calls = oracle.evaluate(file, limits)
    if deadline().is_set():
        return Outcome("cancelled")
    return replace(hung, advice=ENDLESS if results is None else "", calls=hung.calls + calls)
