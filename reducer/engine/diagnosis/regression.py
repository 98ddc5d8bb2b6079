"""A regression test: the guilty pass alone, on the IR just before it."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import oracles
from oracles import Outcome, Settings
from oracles.diagnosis import PassCommand
from oracles.flags import FILE_MARK
from reducer.engine.compiling.budget import only_until
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.request import Written
from reducer.engine.diagnosis.guilt import GuiltyPass
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Setup
from reducer.engine.diagnosis.parts import read_part, reduced_part
from reducer.engine.judging.gate import OracleGate

PURPOSE = "regression test"
ENDS_NORMALLY = "the pass ends normally, and the fault lies in what it makes. Add CHECK lines"


@dataclass(frozen=True)
class RegressionTest(Finding):
    name: str
    text: str
    ran: bool
    """Its RUN line was seen to show the bug."""

    def facts(self) -> Mapping[str, Any]:
        return {"test": {"file": self.name, "ran": self.ran}}

    def files(self) -> Mapping[str, str]:
        return {self.name: self.text}


def regression_test(inquiry: Inquiry) -> RegressionTest | None:
    guilty = inquiry.latest(GuiltyPass)
    if not (guilty and guilty.runs and (run := guilty.runs[0]).before):
        return None
    file = inquiry.context.folder / f"test.{guilty.trace.form}"
    # A tool that runs no verifier lets a pass that breaks the IR end normally too.
    ends_normally = not guilty.trace.failing or bool(run.after)
    commands = inquiry.given.oracle.diagnoser().alone(run)
    for command in commands:
        inquiry.announce(PURPOSE)
        header = f"// RUN: {command.tool} %s {shlex.join(command.arguments)}\n"
        excuse = ENDS_NORMALLY if ends_normally else f"{command.tool} was not there"
        draft = RegressionTest(file.name, f"{header}// Not run: {excuse}.\n\n{run.before}", False)
        if not command.program:
            return draft
        file.write_text(f"{header}\n{run.before}", encoding="utf-8")
        outcome = _run_alone(file, header, command, inquiry)
        if _is_the_bug(outcome, inquiry):
            return RegressionTest(file.name, file.read_text(encoding="utf-8"), ran=True)
        if ends_normally and outcome.status == "passed":
            return draft
    if commands:
        tried = shlex.join([commands[-1].tool, *commands[-1].arguments])
        inquiry.context.events.note(f"There is no {file.name}: `{tried}` does not show the bug.")
    return None


def _run_alone(file: Path, header: str, command: PassCommand, inquiry: Inquiry) -> Outcome:
    """If that shows the bug, leaves in `file` the smallest form of it that does."""
    words = (str(command.program), FILE_MARK, *command.arguments, "-o", os.devnull)
    gate = inquiry.given.gate
    with contextlib.closing(oracles.create("command", Settings(flags=words))) as oracle:
        files = CandidateFiles(oracle.toolchain, "mlir", inquiry.context.folder)
        alone = gate.under(replace(gate.build.with_oracle(oracle), files=files))
        outcome = alone.fate(Written(file, file.read_text(encoding="utf-8")), PURPOSE).outcome
        if outcome.signature and _is_the_bug(outcome, inquiry) and file.suffix == ".mlir":
            target = replace(gate.target, signature=outcome.signature)
            _reduce(file, header, replace(alone, target=target, outcome=outcome), inquiry)
        return outcome


def _is_the_bug(outcome: Outcome, inquiry: Inquiry) -> bool:
    """Another tool may put the errors of one failure in another order, or have other offsets."""
    return not _errors(outcome).isdisjoint(_errors(inquiry.given.gate.outcome))


def _errors(outcome: Outcome) -> set[str]:
    return {each.stable for each in (outcome.signature, *outcome.others) if each}


def _reduce(file: Path, header: str, gate: OracleGate, inquiry: Inquiry) -> None:
    setup = Setup(inquiry.given.program, gate)
    part = reduced_part(PURPOSE, replace(setup, program=read_part(file, setup)), inquiry)
    draft = file.with_stem("smaller")
    gate.build.files.readable(part.setup.program, draft)
    text = f"{header}\n{draft.read_text(encoding='utf-8').strip()}\n"
    draft.write_text(text, encoding="utf-8")
    # The time may be up by now, and this one run decides whether the work is kept.
    with only_until(inquiry.context.budget.end):
        if gate.fails(Written(draft, text), PURPOSE):
            draft.replace(file)
