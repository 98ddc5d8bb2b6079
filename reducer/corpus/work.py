"""What a worker does with a task."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles import Form, Oracle, Outcome, SetupError
from oracles.errors import DiskFull
from oracles.scratch import scratch_folder
from reducer import api, inputs
from reducer.api import Options, Result
from reducer.corpus.cases import Variant, compiler_settings
from reducer.corpus.records import CASE_MARK, Triage
from reducer.corpus.tasks import Failed, OutOfTime, ReductionDone, Refused, Reply, Task, Triaged
from reducer.corpus.warm import OtherCompiler, WarmOracles
from reducer.digests import file_digest
from reducer.engine.compiling.journal import trimmed
from reducer.engine.judging.fate import Obstacle, Standard, fate_of
from reducer.errors import DoesNotFail, MachineTrouble, ReduceError, StaleCheckpoint
from reducer.formats.loading import format_of, load
from reducer.output.folder import OutputFolder
from reducer.output.result import FILE_NAME
from reducer.passes.attributes import without_locations

UNDECIDED = {
    Obstacle.LATE: "It compiles now, but still takes longer than --hang.",
    Obstacle.NOT_COMPARED: "It runs now, but no reference could check its results.",
}


def perform(task: Task, warm: WarmOracles, stop: threading.Event) -> Reply:
    """Never raises: one bad case must not stop the rest."""
    work = _Work(task, warm, stop)
    try:
        with scratch_folder() as scratch:
            return work.reduce(task.folder, scratch) if task.folder else work.triage(scratch)
    except OtherCompiler as error:
        return Refused(str(error))
    except (ReduceError, SetupError) as error:
        if stop.is_set() or work.is_late:
            return OutOfTime(work.calls)
        is_the_machines = isinstance(error, MachineTrouble | DiskFull)
        return Failed(work.marked(str(error)), work.calls, not is_the_machines)
    except Exception as error:
        return Failed(f"Internal error, which is a bug in reduce: {error!r:.500}", work.calls)


@dataclass
class _Work:
    task: Task
    warm: WarmOracles
    stop: threading.Event
    _start: float = field(default_factory=time.monotonic)
    calls: int = 0

    @property
    def _seconds_left(self) -> float | None:
        allowed = self.task.seconds
        return None if allowed is None else allowed - (time.monotonic() - self._start)

    @property
    def is_late(self) -> bool:
        return (left := self._seconds_left) is not None and left <= 0

    def marked(self, message: str) -> str:
        return message.replace(str(self.task.path), CASE_MARK)

    def _timed(self, options: Options, **changes: Any) -> Options:
        left = self._seconds_left
        budget = None if left is None else max(left, 1e-3)
        return replace(options, budget=budget, **changes)

    def _subject(self, variant: Variant, scratch: Path) -> tuple[Path, Options]:
        path, recipe = self.task.path, self.task.recipe
        given = replace(
            recipe.options, inputs=recipe.inputs, jobs=self.task.jobs, resume=False, overwrite=False
        )
        origin = variant.origin
        if variant.source is not None or variant.names_files:
            source = inputs.find_sources(path, scratch)[variant.source or 0]
            path = path if variant.source is None else source.file
            origin = origin or source
        return path, origin.options_for(recipe.compiler.oracle, given) if origin else given

    def triage(self, scratch: Path) -> Reply:
        message = ""
        for number, variant in enumerate(self.task.recipe.variants):
            try:
                found = self._failure(variant, scratch)
            except DoesNotFail as error:
                if any(outcome.status == "timeout" for outcome in error.outcomes):
                    raise
                if any(outcome.status == "failed" for outcome in error.outcomes):
                    message = self.marked(str(error))
                continue
            output = trimmed(self.marked(found.output))
            verdict = Triage("fails", "", found.signature, output, found.ops, found.seconds, number)
            return Triaged(replace(verdict, rate=found.failure_rate), self.calls)
        return Triaged(Triage("passes", message), self.calls)

    def _failure(self, variant: Variant, scratch: Path) -> api.Check:
        """Raises `DoesNotFail` only once a bug that it had is known to be gone."""
        subject, options = self._subject(variant, scratch)
        bug, passes = self.task.earlier_bug, list[Outcome]()
        with self.warm.lend(self.task.recipe.compiler, compiler_settings(options)) as oracle:
            while True:
                try:
                    found = self._check(subject, oracle, options)
                    rate = 1 / (len(passes) + 1)
                    return replace(found, failure_rate=min(found.failure_rate, rate))
                except DoesNotFail as error:
                    runs = error.outcomes
                    if options.hang and any(each.signature for each in runs):
                        # A hang that has turned into a crash is not fixed.
                        return self._check(subject, oracle, replace(options, hang=None))
                    if not (bug and runs and all(each.status == "passed" for each in runs)):
                        raise
                    if len(inputs.find_sources(subject, scratch)) > 1:
                        # One run of each program, of which the slowest was nearest to a hang.
                        runs = (max(runs, key=lambda each: each.seconds),)
                    passes += runs
                    compares = bug.signature.kind == "mismatch" and oracle.runs
                    trial = fate_of(passes, bug, Standard(options.hang, compares))
                    if trial and trial.obstacle:
                        raise ReduceError(UNDECIDED[trial.obstacle]) from None
                    if trial:
                        raise

    def _check(self, subject: Path, oracle: Oracle, options: Options) -> api.Check:
        with self._counting():
            found = api.check(subject, oracle, options=self._timed(options), stop=self.stop)
        self.calls += found.oracle_calls
        return found

    @contextlib.contextmanager
    def _counting(self) -> Iterator[None]:
        try:
            yield
        except ReduceError as error:
            self.calls += error.calls
            raise

    def reduce(self, folder: Path, scratch: Path) -> Reply:
        recipe, verdict = self.task.recipe, self.task.verdict
        assert verdict is not None and verdict.signature is not None
        variant = recipe.variants[verdict.variant]
        subject, options = self._subject(variant, scratch)
        if verdict.signature.kind != "hang":
            options = replace(options, hang=None)
        with self.warm.lend(recipe.compiler, compiler_settings(options)) as oracle:
            try:
                result = self._turn(subject, oracle, folder, self._timed(options, resume=True))
            except StaleCheckpoint:
                OutputFolder(folder).clear()
                result = self._turn(subject, oracle, folder, self._timed(options))
            if result.status != "reduced":
                return OutOfTime(self.calls)
            return ReductionDone(_shape(folder / result.readable, oracle, scratch), self.calls)

    def _turn(self, subject: Path, oracle: Oracle, folder: Path, options: Options) -> Result:
        earlier = Result.load(folder) if (folder / FILE_NAME).exists() else None
        with self._counting():
            result = api.reduce(subject, oracle, out=folder, options=options, stop=self.stop)
        if result != earlier:
            self.calls += sum(int(cost["calls"]) for cost in result.passes.values())
        return result


def _shape(file: Path, oracle: Oracle, scratch: Path) -> str:
    forms: dict[str, Form] = {".hlo": "hlo", ".fx": "fx"}
    form = forms.get(file.suffix, "mlir")
    try:
        program = without_locations(load(file, form, file.name, oracle.toolchain, scratch)[0])
    except ReduceError:
        return file_digest(file)
    return format_of(program).digest(program)
