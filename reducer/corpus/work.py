"""What a worker does with a task."""

from __future__ import annotations

import json
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from oracles import Form, Limits, Oracle, Outcome, Preparation, SetupError
from oracles.errors import DiskFull
from oracles.scratch import scratch_folder
from reducer import api, inputs
from reducer.api import Options, Result
from reducer.corpus.cases import Variant, compiler_settings
from reducer.corpus.records import CASE_MARK, Triage
from reducer.corpus.tasks import Failed, OutOfTime, Reduced, Refused, Reply, Task, Triaged
from reducer.corpus.warm import OtherCompiler, WarmOracles
from reducer.digests import file_digest
from reducer.errors import DoesNotFail, MachineTrouble, ReduceError, StaleCheckpoint
from reducer.formats.loading import format_of, load
from reducer.output.folder import OutputFolder
from reducer.output.result import FILE_NAME
from reducer.passes.attributes import without_locations

KEPT_OUTPUT = 8_000


class _Watched:
    """An oracle that keeps its outcomes, of which `check` tells nothing when it raises."""

    def __init__(self, oracle: Oracle, outcomes: list[Outcome]) -> None:
        self._oracle, self._outcomes = oracle, outcomes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._oracle, name)

    def prepare(self, file: Path, form: Form) -> Preparation:
        preparation = self._oracle.prepare(file, form)
        self._outcomes += [Outcome("passed")] * preparation.calls
        return preparation

    def run(self, file: Path, limits: Limits) -> Outcome:
        outcome = self._oracle.run(file, limits)
        self._outcomes.append(outcome)
        return outcome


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
    _outcomes: list[Outcome] = field(default_factory=list)
    _reduction_calls: int = 0

    @property
    def calls(self) -> int:
        return sum(each.calls for each in self._outcomes) + self._reduction_calls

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
                found = self._check(variant, scratch)
            except DoesNotFail as error:
                if any(outcome.status == "timeout" for outcome in self._outcomes):
                    raise
                if any(outcome.status == "failed" for outcome in self._outcomes):
                    message = self.marked(str(error))
                continue
            output = _shortened(self.marked(found.output))
            verdict = Triage("fails", "", found.signature, output, found.ops, found.seconds, number)
            return Triaged(verdict, self.calls)
        return Triaged(Triage("passes", message), self.calls)

    def _check(self, variant: Variant, scratch: Path) -> api.Check:
        subject, options = self._subject(variant, scratch)
        with self.warm.lend(self.task.recipe.compiler, compiler_settings(options)) as oracle:
            watched = cast(Oracle, _Watched(oracle, self._outcomes))
            try:
                return api.check(subject, watched, options=self._timed(options), stop=self.stop)
            except DoesNotFail:
                # A hang that has turned into a crash is not fixed.
                if not (options.hang and any(each.signature for each in self._outcomes)):
                    raise
            options = self._timed(options, hang=None)
            return api.check(subject, watched, options=options, stop=self.stop)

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
            return Reduced(_shape(folder / result.readable, oracle, scratch), self.calls)

    def _turn(self, subject: Path, oracle: Oracle, folder: Path, options: Options) -> Result:
        earlier = Result.load(folder) if (folder / FILE_NAME).exists() else None
        before = _journaled_runs(folder)
        try:
            result = api.reduce(subject, oracle, out=folder, options=options, stop=self.stop)
        finally:
            self._reduction_calls = max(_journaled_runs(folder) - before, 0)
        if result != earlier:  # It also knows of the runs that are not journaled.
            self._reduction_calls = max(result.oracle_calls - before, self._reduction_calls)
        return result


def _journaled_runs(folder: Path) -> int:
    journal = OutputFolder(folder).journal
    lines = journal.read_bytes().split(b"\n")[1:-1] if journal.is_file() else []
    try:
        return sum(json.loads(line)["calls"] for line in lines)
    except (ValueError, KeyError, TypeError):
        return 0  # The reduction will find it damaged, and start again.


def _shape(file: Path, oracle: Oracle, scratch: Path) -> str:
    form: Form = "hlo" if file.suffix == ".hlo" else "mlir"
    try:
        program = without_locations(load(file, form, file.name, oracle.toolchain, scratch)[0])
    except ReduceError:
        return file_digest(file)
    return format_of(program).digest(program)


def _shortened(output: str) -> str:
    output = "\n".join(line[:1000] for line in output.splitlines())
    half = KEPT_OUTPUT // 2
    return output if len(output) <= KEPT_OUTPUT else f"{output[:half]}\n[...]\n{output[-half:]}"
