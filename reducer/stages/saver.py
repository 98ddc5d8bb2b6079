"""Keeps the output folder up to date, so that it always holds what an early stop needs."""

from __future__ import annotations

import contextlib
import shlex
import threading
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from oracles import Outcome
from oracles.errors import Unreadable
from oracles.results import INPUTS_FILE
from reducer.digests import digest
from reducer.engine.compiling import limits
from reducer.engine.compiling.budget import Budget
from reducer.engine.compiling.context import Events
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.request import Request
from reducer.engine.diagnosis.parts import Part
from reducer.engine.diagnosis.rewrites import Rewritten
from reducer.engine.search.order import op_count, size_of
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.events import Listener, Note, Progress, Waiting
from reducer.faults import Fault
from reducer.ir import Program
from reducer.output.result import FILE_NAME, Result, Status, program_text
from reducer.stages.remembered import remember
from reducer.stages.state import FIRST_BLOCKER, State, result_of

MOST_OTHER_FAILURES = 20
"""More than this are one failure whose words vary."""
PASSING_FACTOR = 2
"""A guess at how much longer a model takes to compile than to fail."""


class Saver(Events):
    """The only writer of result.json. It also keeps the run's log, and tells the listener."""

    def __init__(self, state: State, budget: Budget, listener: Listener) -> None:
        self.state, self._budget, self._listener = state, budget, listener
        self._folder, self._runner = state.folder, state.case.input.runner
        self._lock = threading.RLock()
        resumes = state.case.options.resume and (self._folder.path / FILE_NAME).exists()
        self.earlier = Result.load(self._folder.path) if resumes else None
        """What a resumed run had reached. Replaying the way there must not overwrite it."""
        self._has_written = False
        self._best = state.program
        """It runs ahead of the state while a stage searches."""
        self._move = Move("")
        self._waiting: list[Waiting] = []
        stored = state.stored
        self._notes: list[str] = list(stored.notes) if stored else []
        self._history: list[dict[str, Any]] = list(stored.history) if stored else []
        self._others = {each["file"]: each for each in stored.other_failures} if stored else {}
        self._faults: list[dict[str, Any]] = (
            [dict(each) for each in stored.faults] if stored else []
        )

    @property
    def is_behind(self) -> bool:
        """Whether the run that this one resumes had come further."""
        return self.earlier is not None and size_of(self._best).ops > self.earlier.ops_after

    def note(self, text: str) -> None:
        with self._lock:
            if text not in self._notes:
                self._notes.append(text)
                self._listener(Note(text))

    def tell(self, text: str, *, verbose: bool = False) -> None:
        with self._lock:
            self._listener(Note(text, verbose))

    def step(self, move: Move, improved: Program | None = None) -> None:
        with self._lock:
            self._move = move
            if improved:
                self._best, ops = improved, size_of(improved).ops
                calls = self._runner.journal.calls
                self._history.append({"call": calls, "seconds": self._seconds, "ops": ops})
                # An earlier run's result of the same size may be scrubbed and reported as well.
                if self._has_written or not self.earlier or ops < self.earlier.ops_after:
                    result = self._result()
                    self._write_as_given(improved, result.reduced, INPUTS_FILE)
                    self._write_result(result)
            self._progress(move, improved is not None)

    @contextlib.contextmanager
    def long_compile(self, request: Request) -> Iterator[None]:
        """Shows that it runs, if the input is slow to compile."""
        failing = self.state.case.samples[-1]
        if not limits.is_slow(failing) or request.hurry:
            yield
            return
        waiting = Waiting(request.purpose, self._budget.spent + PASSING_FACTOR * failing.seconds)
        with self._lock:
            self._waiting.append(waiting)
            self._progress(self._move, improved=False)
        try:
            yield
        finally:
            with self._lock:
                self._waiting.remove(waiting)
                self._progress(self._move, improved=False)

    def other_failure(self, program: Program, outcome: Outcome) -> None:
        """Keeps the smallest program of each signature."""
        assert outcome.signature is not None
        stem = f"other-failures/{digest(outcome.signature.exact)[:8]}"
        name, ops = f"{stem}{self._files.suffix}", program.graph.derived(op_count)
        if not ops and outcome.signature.kind == "diagnostic":
            return  # To refuse an empty program is no bug.
        with self._lock, contextlib.suppress(Unreadable):
            known = self._others.get(name)
            if known["ops"] <= ops if known else len(self._others) >= MOST_OTHER_FAILURES:
                return
            self._folder.copy(self._files.file(program), name)
            self._folder.write(f"{stem}.txt", f"{outcome.signature.exact}\n\n{outcome.output}")
            self._others[name] = {
                "file": name,
                "ops": ops,
                "signature": outcome.signature.to_json(),
            }

    def fault(self, fault: Fault) -> None:
        with self._lock:
            for entry in self._faults:
                if (entry["where"], entry["error"]) == (fault.where, fault.error):
                    entry["count"] += 1
                    return
            self._faults.append({**asdict(fault), "count": 1})

    def save(self, state: State) -> State:
        """Writes whatever is new in it."""
        with self._lock:
            before, self.state, self._best = self.state, state, state.program
            if state.start and not before.start:
                self._begin()
            if state.checked:
                result = self._result()
                if state.checked is not before.checked:
                    self._write_checked(result)
                if state.cause is not before.cause or state.checked is not before.checked:
                    self._write_blocker()
                if state.findings is not before.findings:
                    self._write_findings(result)
                self._write_result(result)
        return state

    def finish(self, is_finished: bool) -> Result:
        """The best so far, or a resumed run's better result."""
        state, source = self.state, self.state.case.source
        if not state.start and state.case.options.overwrite:
            raise Stopped
        if self.earlier and not is_finished and not self._has_written:
            return self.earlier
        result = self._result()
        if not state.start:
            if not state.stored:
                remember(state.case, self._folder)
            self._folder.copy(state.case.input.file, result.reduced)
            self._write_inputs(state.program, INPUTS_FILE)
            result.readable = "" if source.form == "pb" or source.binary else result.reduced
        elif not state.checked and not (state.stored and state.stored.confirmed):
            self._write_as_given(self._best, result.reduced, INPUTS_FILE)
            if is_finished or result.readable != result.reduced:
                self._write_readable(self._best, result.readable)
            self._write_blocker()
        ending: Status = "interrupted" if self._budget.interrupt.is_set() else "budget"
        result.status = (
            state.stored.status if state.stored else "reduced" if is_finished else ending
        )
        result.text = program_text(self._folder.path / result.readable)
        self._write_result(result)
        return result

    @property
    def _files(self) -> CandidateFiles:
        start = self.state.start
        return (start.gate.build if start else self.state.case.input.build).files

    @property
    def _seconds(self) -> float:
        before = self.earlier or self.state.stored
        return round(self._budget.spent + (before.seconds if before else 0), 2)

    def _progress(self, move: Move, improved: bool) -> None:
        size, runner = size_of(self._best), self._runner
        self._listener(
            Progress(
                move.pass_name,
                size.ops,
                size.elements,
                runner.journal.calls,
                runner.tally.cache_hits,
                self._budget.spent,
                self._budget.seconds,
                improved,
                move.description,
                tuple(self._waiting),
            )
        )

    def _begin(self) -> None:
        """Not before the baseline holds, or a mistyped flag would cost the earlier result."""
        case = self.state.case
        if case.options.overwrite:
            self._folder.clear()
            self._runner.journal.attach(self._folder.journal, case.identity)
        if not self.state.stored:
            remember(case, self._folder)

    def _result(self) -> Result:
        tally, stored, size = self._runner.tally, self.state.stored, size_of(self._best)
        result = replace(
            result_of(self.state),
            ops_after=size.ops,
            elements_after=size.elements,
            oracle_calls=self._runner.journal.calls + (stored.oracle_calls if stored else 0),
            seconds=self._seconds,
            notes=list(self._notes),
            history=list(self._history),
            other_failures=list(self._others.values()),
            faults=self._faults,
        )
        if not stored:
            result.cache_hits, result.early_stops = tally.cache_hits, tally.early_stops
            result.invalid_candidates = tally.invalid
        for name, cost in list(tally.passes.items()):
            before = result.passes.get(name, {"calls": 0, "seconds": 0})
            result.passes[name] = {
                "calls": cost.calls + before["calls"],
                "seconds": round(cost.seconds + before["seconds"], 2),
            }
        return result

    def _write_result(self, result: Result) -> None:
        self._folder.save(result)
        self._has_written = True

    def _write_checked(self, result: Result) -> None:
        checked = self.state.checked
        assert checked is not None
        if result.readable != result.reduced:
            self._write_readable(checked.program, result.readable)
        self._folder.copy(checked.file, result.reduced)
        self._write_inputs(checked.program, INPUTS_FILE)

    def _write_blocker(self) -> None:
        if (cause := self.state.own_cause) and cause.blocker:
            name = f"{FIRST_BLOCKER}{self._files.suffix}"
            with contextlib.suppress(Unreadable):
                self._write_as_given(cause.blocker.program, name, f"{FIRST_BLOCKER}.npz")

    def _write_findings(self, result: Result) -> None:
        for finding in self.state.findings:
            for name, content in finding.files().items():
                self._folder.write(name, content)
            if isinstance(finding, Rewritten):
                for name, file in finding.copies.items():
                    self._folder.copy(file, name)
            if isinstance(finding, Part):
                self._write_readable(finding.setup.program, finding.file)
        if result.flags:
            self._folder.write("needed-flags.txt", shlex.join(result.flags["needed"]) + "\n")

    def _write_as_given(self, program: Program, name: str, inputs: str) -> None:
        self._folder.copy(self._files.file(program), name)
        self._write_inputs(program, inputs)

    def _write_inputs(self, program: Program, name: str) -> None:
        if self._files.data and (inputs := self._files.inputs(program)):
            self._folder.copy(inputs, name)

    def _write_readable(self, program: Program, name: str) -> None:
        with self._folder.replacing(name) as draft:
            self._files.readable(program, draft)
