"""The only writer of `Result` and result.json. It always holds what an early stop needs."""

from __future__ import annotations

import contextlib
import shlex
import shutil
import threading
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from oracles import Outcome
from oracles.errors import Unreadable
from reducer.api.case import Case
from reducer.api.cause import NOT_CHECKED
from reducer.api.clock import Clock
from reducer.api.confirm import Checked
from reducer.api.doubts import doubts
from reducer.api.jobs import default_jobs
from reducer.api.remembered import remember
from reducer.api.reporting import python_repro
from reducer.api.running import comparison
from reducer.api.search import Cause, Found
from reducer.digests import digest
from reducer.engine.diagnosis.changes import Changes
from reducer.engine.diagnosis.flags import NeededFlags
from reducer.engine.diagnosis.inquiry import Finding, SimplerSetup
from reducer.engine.diagnosis.parts import Part
from reducer.engine.diagnosis.pipeline import NeededPasses
from reducer.engine.judging.baseline import Baseline
from reducer.engine.search.order import op_count, size_of
from reducer.engine.search.steps import Move, SizeTried
from reducer.errors import InputError, Stopped
from reducer.events import Listener, Note, Progress
from reducer.faults import Fault
from reducer.formats.loading import format_of, load
from reducer.ir import Program
from reducer.options import Options
from reducer.output.folder import OutputFolder
from reducer.output.result import FILE_NAME, Result, program_text
from reducer.report.bundle import write_bundle
from reducer.report.evidence import Evidence
from reducer.report.near_misses import merged

INPUTS = "inputs.npz"
MOST_OTHER_FAILURES = 20
"""More than this are one failure whose words vary."""
EARLIER_PROGRAM = (
    "The cause was checked for a smaller program than this, which failed its last check."
)


class Recorder:
    def __init__(
        self,
        case: Case,
        options: Options,
        folder: OutputFolder,
        clock: Clock,
        listener: Listener,
        stored: Result | None = None,
    ) -> None:
        """With `stored`, the case is that result's program, and what is found adds to it."""
        self._case, self._options, self._folder = case, options, folder
        self._clock, self.listener = clock, listener
        self._runner = runner = case.input.runner
        self._best: Program | None = None
        """None until the reduction is sure to go ahead."""
        self._blocker_calls = 0
        self._lock = threading.Lock()
        failing, size = case.samples[-1], size_of(case.program)
        assert failing.signature is not None
        self.jobs = options.jobs or default_jobs(runner.oracle, failing)
        self._result = Result(
            "running",
            f"reduced{runner.files.suffix}",
            failing.signature,
            size.ops,
            size.ops,
            elements_before=size.elements,
            elements_after=size.elements,
            input=case.source.label,
            oracle=runner.oracle.name,
            settings=dict(runner.oracle.describe()),
            versions=dict(runner.oracle.versions()),
            readable=f"reduced{runner.files.own_suffix or f'.{format_of(case.program).form}'}",
            jobs=self.jobs,
            private=["everything, since the program has not been scrubbed"],
            folder=folder.path,
        )
        resumes = options.resume and (folder.path / FILE_NAME).exists()
        self._earlier = Result.load(folder.path) if resumes else None
        """What a resumed run had reached. Replaying the way there must not overwrite it."""
        self._stored = stored
        if stored:
            self._result = replace(deepcopy(stored), folder=folder.path)
        for note in case.notes:
            self.note(note)

    @property
    def is_behind(self) -> bool:
        """Whether the run that this one resumes had come further."""
        return self._earlier is not None and self._result.ops_after > self._earlier.ops_after

    @property
    def next_blocker(self) -> Path | None:
        waiting = (each for each in self._result.blockers if "folder" not in each)
        return next((self._folder.path / each["file"] for each in waiting), None)

    def saved_program(self, scratch: Path) -> Program | None:
        """The result of the run that this one resumes, unless its file is gone or spoilt."""
        assert self._earlier is not None
        file, files = self._folder.path / self._earlier.reduced, self._runner.files
        try:
            copy = Path(shutil.copy(file, scratch / f"saved{file.suffix}"))
            return load(copy, files.form, str(file), files.toolchain, scratch)[0]
        except (OSError, InputError):
            return None

    def begin(self, start: Baseline) -> None:
        # Not sooner, or a mistyped flag would cost the earlier result.
        if self._options.overwrite:
            self._folder.clear()
            self._runner.journal.attach(self._folder.journal, self._case.identity)
        self._runner, self._best = start.gate.runner, start.program
        if not self._stored:
            remember(self._case, self._folder)
            self._result.signature = start.gate.target.signature
        self.listener(Note(f"Signature: {self._result.signature.exact}"))
        for note in start.notes:
            self.note(note)

    def note(self, text: str) -> None:
        if text not in self._result.notes:
            self._result.notes.append(text)
        self.listener(Note(text))

    def step(self, move: Move, improved: Program | None = None) -> None:
        result, calls = self._result, self._runner.journal.calls
        if improved:
            self._measure(improved)
            result.history.append(
                {"call": calls, "seconds": self._seconds, "ops": result.ops_after}
            )
            if not self.is_behind:
                self._folder.copy(self._runner.files.file(improved), result.reduced)
                self._save_inputs(improved, INPUTS)
                self._save()
        self.listener(
            Progress(
                move.pass_name,
                result.ops_after,
                result.elements_after,
                calls,
                self._runner.tally.cache_hits,
                self._clock.seconds,
                self._clock.budget,
                improved is not None,
                move.description,
            )
        )

    def other_failure(self, program: Program, outcome: Outcome) -> None:
        """Keeps the smallest program of each signature."""
        assert outcome.signature is not None
        stem = f"other-failures/{digest(outcome.signature.exact)[:8]}"
        name, ops = f"{stem}{self._runner.files.suffix}", program.graph.derived(op_count)
        known = {each["file"]: each for each in self._result.other_failures}
        earlier = known.pop(name, None)
        if earlier["ops"] <= ops if earlier else len(known) >= MOST_OTHER_FAILURES:
            return
        try:
            self._folder.copy(self._runner.files.file(program), name)
        except Unreadable:
            return
        self._folder.write(f"{stem}.txt", f"{outcome.signature.exact}\n\n{outcome.output}")
        entry = {"file": name, "ops": ops, "signature": outcome.signature.to_json()}
        self._result.other_failures = [*known.values(), entry]

    def fault(self, fault: Fault) -> None:
        with self._lock:
            for entry in self._result.faults:
                if (entry["where"], entry["error"]) == (fault.where, fault.error):
                    entry["count"] += 1
                    return
            self._result.faults.append({**asdict(fault), "count": 1})

    def searched(self, found: Found) -> None:
        result = self._result
        if not self._stored:
            result.signature = found.gate.target.signature
        result.private = list(found.private)
        result.doubts = list(dict.fromkeys([*result.doubts, *doubts(found)]))
        if found.cause:
            self._cause(found.cause)

    def confirmed(self, checked: Checked) -> None:
        if checked.program is not self._best and self._result.diagnosis.get("cause") == "confirmed":
            self._result.doubts.append(EARLIER_PROGRAM)
        self._publish(checked.program, checked.file)
        self._result.confirmed, self._result.failure_rate = True, checked.failure_rate
        self._result.comparison = comparison(checked.outcome)

    def found(self, finding: Finding) -> None:
        result = self._result
        result.diagnosis.update(finding.facts())
        for name, content in finding.files().items():
            self._folder.write(name, content)
        match finding:
            case NeededFlags():
                result.flags = {"needed": [], "unnecessary": list(finding.unnecessary)}
            case NeededPasses():
                result.pipelines = [
                    {"given": a.text, "needed": b.text} for a, b in finding.pipelines
                ]
            case Changes():
                result.matters = finding.matters
            case Part():
                self._save_part(finding)
        if isinstance(finding, SimplerSetup) and result.flags:
            result.flags["needed"] = list(finding.setup.oracle.flags)
            self._folder.write("needed-flags.txt", shlex.join(result.flags["needed"]) + "\n")

    def report(self, checked: Checked, evidence: Evidence) -> None:
        result = self._result
        moves = (miss.move for miss in checked.near_misses if miss.compiles and not miss.stale)
        matters = merged(
            (f"with {move.key.axis} at", move.key.size)
            if isinstance(move.key, SizeTried)
            else (move.description, None)
            for move in moves
        )
        if matters and "changes" not in result.diagnosis:
            result.matters = matters
        name = f"passes{Path(result.readable).suffix}"
        if checked.passing:
            self._write_readable(checked.passing, name)
        if checked.passing or (self._stored and (self._folder.path / name).is_file()):
            evidence = replace(evidence, passing=name)
        self._stop_if_told()
        unnecessary = (result.flags or {}).get("unnecessary", ())
        python = python_repro(checked, evidence, self._folder.path / result.reduced, unnecessary)
        bundle = write_bundle(replace(evidence, python=python), result, self._folder)
        result.bundle, result.title, result.sharing = bundle.files, bundle.title, bundle.sharing
        result.source_lines = bundle.source_lines or result.source_lines
        result.private += bundle.private
        self._stop_if_told()

    def blocker_reduced(self, reduced: Result) -> None:
        """`reduced` is the result for `next_blocker`. One behind that becomes the next."""
        assert reduced.folder is not None
        blockers = self._result.blockers
        blockers[-1] |= {"folder": reduced.folder.name, "ops": reduced.ops_after}
        self._blocker_calls += reduced.oracle_calls
        for entry in reduced.blockers:
            inputs = reduced.folder / entry["inputs"] if "inputs" in entry else None
            self._add_blocker(reduced.folder / entry["file"], inputs, entry["signature"])

    def discard(self) -> None:
        """There turned out to be no bug."""
        self._folder.clear()

    def finish(self, finished: bool) -> Result:
        """The best so far, or a resumed run's better result."""
        result, source = self._result, self._case.source
        if self._best is None and self._options.overwrite:
            raise Stopped
        if self._earlier and not finished and (self._best is None or self.is_behind):
            return self._earlier
        if self._best is None:
            self._folder.copy(self._case.input.file, result.reduced)
            self._save_inputs(self._case.program, INPUTS)
            result.readable = "" if source.form == "pb" or source.binary else result.reduced
        elif not result.confirmed:
            self._publish(self._best, None if finished else self._runner.files.file(self._best))
        stopped = self._clock.interrupt.is_set()
        result.status = "reduced" if finished else "interrupted" if stopped else "budget"
        result.status = self._stored.status if self._stored else result.status
        result.diagnosis = {"cause": "unconfirmed", "explanation": NOT_CHECKED, **result.diagnosis}
        result.text = program_text(self._folder.path / result.readable)
        self._save()
        return result

    def _cause(self, cause: Cause) -> None:
        verdict = "confirmed" if cause.confirmed else "unconfirmed"
        self._result.diagnosis |= {"cause": verdict, "explanation": cause.explanation}
        if cause.blocker and (signature := cause.blocker.outcome.signature):
            with contextlib.suppress(Unreadable):
                file = self._runner.files.file(cause.blocker.program)
                inputs = self._runner.files.inputs(cause.blocker.program)
                self._add_blocker(file, inputs, signature.to_json())

    def _add_blocker(self, file: Path, inputs: Path | None, signature: dict[str, Any]) -> None:
        stem = f"blocker-{len(self._result.blockers) + 1}"
        entry: dict[str, Any] = {"file": f"{stem}{file.suffix}", "signature": signature}
        self._folder.copy(file, entry["file"])
        if inputs:
            entry["inputs"] = f"{stem}.npz"
            self._folder.copy(inputs, entry["inputs"])
        self._result.blockers.append(entry)

    def _stop_if_told(self) -> None:
        if self._clock.stop_all.is_set():
            raise Stopped

    def _write_readable(self, program: Program, name: str) -> None:
        with self._folder.replacing(name) as draft:
            self._runner.files.readable(program, draft)

    def _publish(self, program: Program, file: Path | None) -> None:
        """`file` is the program as the compiler was given it. Without one, it is printed anew."""
        result = self._result
        if not file or result.readable != result.reduced:
            self._write_readable(program, result.readable)
        if file or result.readable != result.reduced:
            self._folder.copy(file or self._runner.files.file(program), result.reduced)
        self._save_inputs(program, INPUTS)
        self._measure(program)

    def _save_inputs(self, program: Program, name: str) -> None:
        if inputs := self._runner.files.inputs(program):
            self._folder.copy(inputs, name)

    def _save_part(self, part: Part) -> None:
        name, oracle = f"{part.kind}.mlir", part.setup.oracle
        self._write_readable(part.setup.program, name)
        repro = oracle.repro(self._folder.path / name)
        self._result.parts = [each for each in self._result.parts if each["kind"] != part.kind]
        self._result.parts.append(
            {
                "kind": part.kind,
                "file": name,
                "ops": size_of(part.setup.program).ops,
                "flags": list(oracle.flags),
                "command": list(repro.argv) if repro else [],
            }
        )

    @property
    def _seconds(self) -> float:
        before = self._earlier or self._stored
        return round(self._clock.seconds + (before.seconds if before else 0), 2)

    def _measure(self, program: Program) -> None:
        self._best, size = program, size_of(program)
        self._result.ops_after, self._result.elements_after = size.ops, size.elements

    def _save(self) -> None:
        result, tally, stored = self._result, self._runner.tally, self._stored
        elsewhere = self._blocker_calls + (stored.oracle_calls if stored else 0)
        result.oracle_calls, result.seconds = self._runner.journal.calls + elsewhere, self._seconds
        if not stored:
            result.cache_hits, result.early_stops = tally.cache_hits, tally.early_stops
            result.invalid_candidates = tally.invalid
        for name, cost in list(tally.passes.items()):
            before = (stored.passes if stored else {}).get(name, {"calls": 0, "seconds": 0})
            result.passes[name] = {
                "calls": cost.calls + before["calls"],
                "seconds": round(cost.seconds + before["seconds"], 2),
            }
        self._folder.save(result)
