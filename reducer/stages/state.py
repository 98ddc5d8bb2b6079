"""What a reduction knows so far, and the result that this amounts to."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from oracles import Oracle, Outcome
from reducer.engine.cause.tie import Cause
from reducer.engine.diagnosis.changes import Changes
from reducer.engine.diagnosis.flags import NeededFlags
from reducer.engine.diagnosis.inquiry import Finding, SimplerSetup
from reducer.engine.diagnosis.parts import Part
from reducer.engine.diagnosis.pipeline import NeededPasses
from reducer.engine.judging.baseline import Baseline
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.searching import Found
from reducer.engine.search.order import size_of
from reducer.formats.loading import format_of
from reducer.formats.source_lines import source_lines
from reducer.ir import Block, Op, Program, Value
from reducer.output.folder import OutputFolder
from reducer.output.python_repro import PythonRepro
from reducer.output.result import DiagnosisFacts, Result
from reducer.passes.private import leftovers
from reducer.report import wording
from reducer.report.bundle import Bundle
from reducer.stages.case import Case
from reducer.stages.running import comparison, private_data

NOT_SCRUBBED = "everything, since the program has not been scrubbed"
SCRUBBING_OFF = "names, since scrubbing was turned off"
FIRST_BLOCKER = "blocker-1"


@dataclass(frozen=True)
class Checked:
    """A program, and its file that failed under the real command in a fresh process."""

    program: Program
    file: Path
    gate: OracleGate
    oracle: Oracle
    """With the user's flags, and with targets such as `host` resolved if the bug allows."""
    outcome: Outcome
    failure_rate: float | None
    passing: Program | None = None
    """The nearest program without the bug."""


@dataclass(frozen=True)
class State:
    """Each stage fills in a field, from those above it."""

    case: Case
    folder: OutputFolder
    stored: Result | None = None
    """Under `reduce diagnose`. The case is then its program, and what is found adds to it."""
    start: Baseline | None = None
    found: Found | None = None
    """The result of the search."""
    cause: Cause | None = None
    shipped: Found | None = None
    """The same ops, without the user's names and data."""
    checked: Checked | None = None
    findings: tuple[Finding, ...] = ()
    python: PythonRepro | None = None
    bundle: Bundle | None = None

    @property
    def program(self) -> Program:
        latest = self.checked or self.shipped or self.found or self.start or self.case
        return latest.program

    @property
    def own_cause(self) -> Cause | None:
        """A cause counts only for the result that it was found for."""
        return self.cause if self.cause and self.cause.found is self.found else None

    def with_found(self, found: Found) -> State:
        """Nothing that was made of an earlier result holds for this one."""
        return State(self.case, self.folder, self.stored, self.start, found, self.cause)


def result_of(state: State) -> Result:
    """Without what only the run's log has: notes, history, calls and times."""
    result = deepcopy(state.stored) if state.stored else _opening(state)
    size, cause = size_of(state.program), state.own_cause
    result.folder, result.ops_after, result.elements_after = (
        state.folder.path,
        size.ops,
        size.elements,
    )
    if found := state.shipped or state.found:
        result.doubts = list(dict.fromkeys([*result.doubts, *wording.doubts(found, cause)]))
    if not (state.stored and state.stored.bundle):
        result.private = _private(state)
    if cause or "cause" not in result.diagnosis:
        result.diagnosis["cause"] = "confirmed" if cause and cause.is_confirmed else "unconfirmed"
        result.diagnosis["explanation"] = wording.explanation(cause)
    if cause and cause.blocker:
        result.blockers = [_blocker(state, cause.blocker.outcome, cause.blocker.is_confirmed)]
    if checked := state.checked:
        result.confirmed, result.failure_rate = True, checked.failure_rate
        result.comparison = comparison(checked.outcome)
        # A second reference may be able to run the result, though it could not run the input.
        if (last := checked.outcome.signature) and last.kind == result.signature.kind == "mismatch":
            result.signature = last
    for finding in state.findings:
        _add(finding, result)
    if bundle := state.bundle:
        result.bundle, result.title, result.sharing = bundle.files, bundle.title, bundle.sharing
        result.source_lines = bundle.source_lines or result.source_lines
        result.private = list(dict.fromkeys([*result.private, *bundle.private]))
    if cause and cause.arguments:
        lines = _argument_lines(state.case.program, cause.arguments.positions)
        result.source_lines = [*lines, *result.source_lines]
    return result


def _opening(state: State) -> Result:
    case, latest = state.case, state.shipped or state.found or state.start
    build, size = case.input.build, size_of(case.program)
    signature = latest.gate.target.signature if latest else case.samples[-1].signature
    assert signature is not None
    return Result(
        "running",
        f"reduced{build.files.suffix}",
        signature,
        size.ops,
        size.ops,
        elements_before=size.elements,
        input=case.source.label,
        oracle=build.oracle.name,
        settings=dict(build.oracle.describe()),
        versions=dict(build.oracle.versions()),
        readable=f"reduced{build.files.own_suffix or f'.{format_of(case.program).form}'}",
        jobs=case.input.runner.jobs,
    )


def _argument_lines(program: Program, arguments: Mapping[int, Value]) -> list[str]:
    ops = (Op(f"argument {number}", loc=value.loc) for number, value in arguments.items())
    alone = program.with_root(replace(program.root, regions=((Block((), tuple(ops)),),)))
    return source_lines(alone, alone)


def _private(state: State) -> list[str]:
    """Read from the program that ships, whichever stage it came from."""
    if not state.shipped:
        return [NOT_SCRUBBED]
    names = leftovers(state.program) if state.case.options.scrub else [SCRUBBING_OFF]
    return [*names, *private_data(state.program, state.shipped.gate.build)]


def _blocker(state: State, outcome: Outcome, is_confirmed: bool) -> dict[str, Any]:
    files = state.case.input.build.files
    assert outcome.signature is not None
    entry = {
        "file": f"{FIRST_BLOCKER}{files.suffix}",
        "signature": outcome.signature.to_json(),
        "confirmed": is_confirmed,
    }
    return {**entry, "inputs": f"{FIRST_BLOCKER}.npz"} if files.data else entry


def _add(finding: Finding, result: Result) -> None:
    result.diagnosis.update(cast(DiagnosisFacts, wording.facts(finding)))
    match finding:
        case NeededFlags():
            result.flags = {"needed": [], "unnecessary": list(finding.unnecessary)}
        case NeededPasses():
            result.pipelines = [{"given": a.text, "needed": b.text} for a, b in finding.pipelines]
        case Changes():
            result.matters = finding.matters
        case Part():
            others = [each for each in result.parts if each["kind"] != finding.kind]
            result.parts = [*others, _part(finding, result)]
            # A crash may stay away while the passes are traced.
            if finding.only_pass and not result.diagnosis.get("pass"):
                result.diagnosis["pass"] = finding.only_pass
                result.diagnosis["pass_note"] = wording.FAILS_ALONE
    if isinstance(finding, SimplerSetup) and result.flags:
        result.flags = {**result.flags, "needed": list(finding.setup.oracle.flags)}


def _part(part: Part, result: Result) -> dict[str, Any]:
    assert result.folder is not None
    repro = part.setup.oracle.repro(result.folder / part.file)
    return {
        "kind": part.kind,
        "file": part.file,
        "ops": size_of(part.setup.program).ops,
        "flags": list(part.setup.oracle.flags),
        "command": list(repro.argv) if repro else [],
    }
