"""Which pass is to blame."""

from __future__ import annotations

import bisect
import difflib
import enum
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from oracles.diagnosis import PassRun, Trace
from oracles.errors import Unreadable
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Tracer
from reducer.engine.diagnosis.remedies import Bench
from reducer.engine.judging.fate import Fate

PURPOSE = "guilty pass"
CHANGE_FILE = "pass.diff"


@dataclass(frozen=True)
class PassesRun(Finding):
    trace: Trace


class Blame(enum.Enum):
    """How the pass is known."""

    NOT_TRACED = enum.auto()
    FAILS = enum.auto()
    HANGS = enum.auto()
    BREAKS_IR = enum.auto()
    LAST_CURE = enum.auto()
    CURES_TOGETHER = enum.auto()
    NONE = enum.auto()


@dataclass(frozen=True)
class GuiltyPass(Finding):
    trace: Trace
    blame: Blame
    runs: tuple[PassRun, ...] = ()
    """The one that failed, or else each that changed the program. None if no pass is to blame."""
    partners: tuple[str, ...] = ()
    """The passes that must be off with it."""

    def facts(self) -> Mapping[str, Any]:
        keys = (("pass_input", self._input_file), ("pass_change", CHANGE_FILE))
        files = {key: name for key, name in keys if name in self.files()}
        return {"pass": self.runs[0].name if self.runs else None, **files}

    def files(self) -> Mapping[str, str]:
        changes = (
            line
            for run in self.runs
            if run.after
            for line in difflib.unified_diff(
                run.before.splitlines(keepends=True),
                run.after.splitlines(keepends=True),
                f"before {run.name}",
                f"after {run.name}",
            )
        )
        before = self.runs[0].before if self.runs else ""
        files = {self._input_file: before, CHANGE_FILE: "".join(changes)}
        return {name: text for name, text in files.items() if text}

    @property
    def _input_file(self) -> str:
        return f"before-pass.{self.trace.form}"


def passes_run(inquiry: Inquiry) -> PassesRun | None:
    inquiry.announce(PURPOSE)
    probe = Tracer(inquiry.given, inquiry.context.folder, PURPOSE)
    trace = inquiry.given.oracle.diagnoser().trace(probe)
    return PassesRun(trace) if trace else None


def guilty_pass(inquiry: Inquiry) -> GuiltyPass:
    if not (found := inquiry.latest(PassesRun)):
        return GuiltyPass(Trace(), Blame.NOT_TRACED)
    trace, bench = found.trace, Bench(inquiry.given, PURPOSE)
    if trace.is_invalid and (first := _first_to_break_the_ir(trace, inquiry)):
        # The toolchain may also refuse sound IR of a late stage.
        remedy = bench.without([first.name])
        if not remedy or bench.fate(remedy) is not Fate.SAME:
            trace = replace(trace, failing=first)
    if trace.failing:
        blame = Blame.BREAKS_IR if trace.failing.after else Blame.FAILS
        is_hang = inquiry.given.gate.target.signature.kind == "hang"
        return GuiltyPass(trace, Blame.HANGS if is_hang else blame, (trace.failing,))

    def runs_of(name: str) -> tuple[PassRun, ...]:
        return tuple(run for run in trace.suspects if run.name == name)

    # The latest first: an earlier pass may cure it by merely not preparing the ground.
    suspects = list(dict.fromkeys(run.name for run in reversed(trace.suspects)))
    if name := next(bench.curing_passes(suspects), None):
        return GuiltyPass(trace, Blame.LAST_CURE, runs_of(name))
    together = bench.curing_set(trace, bench.cures)
    if name := next((each for each in suspects if each in together), None):
        partners = tuple(each for each in together if each != name)
        return GuiltyPass(trace, Blame.CURES_TOGETHER, runs_of(name), partners)
    return GuiltyPass(trace, Blame.NONE)


def _first_to_break_the_ir(trace: Trace, inquiry: Inquiry) -> PassRun | None:
    """None if the toolchain cannot judge IR of that stage, or misses the fault."""
    file = inquiry.context.folder / f"between-passes.{trace.form}"

    def verifies(text: str) -> bool:
        file.write_text(text, encoding="utf-8")
        try:
            inquiry.given.oracle.toolchain.verify(file)
        except Unreadable:
            return False
        return True

    runs = trace.suspects
    if not runs or not verifies(runs[0].before):
        return None
    first = bisect.bisect_left(runs, True, key=lambda run: not verifies(run.after))
    return runs[first] if first < len(runs) else None
