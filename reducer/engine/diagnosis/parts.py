"""The program as the failing pass or the failing back end sees it, reduced once more."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from oracles.errors import Unreadable
from oracles.flags import group_flags, sets_the_task
from oracles.registry import can_split
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.diagnosis.flags import NeededFlags
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Setup
from reducer.engine.diagnosis.pipeline import PURPOSE, NeededPasses
from reducer.engine.judging.searching import search
from reducer.errors import InputError
from reducer.formats.loading import load
from reducer.formats.mlir import pipeline
from reducer.ir import Program
from reducer.passes.attributes import without_locations

MOST_PARTS = 8
"""Each costs a compile, and a reduced program seldom has more."""


@dataclass(frozen=True)
class Part(Finding):
    """Another program that shows the bug, under flags of its own."""

    kind: str
    setup: Setup
    only_pass: str = ""
    """The name of the one that it runs, if it runs only one."""

    @property
    def file(self) -> str:
        return f"{self.kind}.mlir"


def read_part(file: Path, setup: Setup) -> Program:
    folder = file.with_suffix(".parts")
    folder.mkdir()
    return without_locations(load(file, "mlir", file.name, setup.oracle.toolchain, folder)[0])


def reduced_part(kind: str, setup: Setup, inquiry: Inquiry) -> Part:
    gate = setup.gate.under(setup.gate.build)
    if not inquiry.may_search:
        return Part(kind, Setup(setup.program, gate))
    return Part(kind, Setup(search(setup.program, gate, inquiry.context.aside(kind)).program, gate))


def failing_pass(inquiry: Inquiry) -> Part | None:
    """The IR as it enters the last of the needed passes, with that pass alone."""
    found = inquiry.latest(NeededPasses)
    whole = (needed for _, needed in (found.pipelines if found else ()) if needed.is_whole)
    if not (passes := next((each for each in whole if len(each.stages) > 1), None)):
        return None
    setup, entering = inquiry.simplest, inquiry.context.folder / "entering.mlir"
    build, before = setup.gate.build, pipeline.render(passes.stages[:-1])
    try:
        setup.gate.runner.run_pipeline(build, build.files.file(setup.program), before, entering)
        entered = replace(setup, program=read_part(entering, setup))
    except (Unreadable, InputError):
        return None
    part = passes.with_stages(entered, passes.stages[-1:])
    if not part.fails(PURPOSE):
        return None
    name = passes.stages[-1].text.partition("{")[0].strip()
    return replace(reduced_part("failing-pass", part, inquiry), only_pass=name)


def short_pipeline(inquiry: Inquiry) -> Part | None:
    """A reproducer whose trailer has only the passes that it needs."""
    setup = inquiry.simplest
    return None if setup.program is inquiry.given.program else Part("short-pipeline", setup)


def failing_part(inquiry: Inquiry) -> Part | None:
    """The one part that the compiler makes of the program and that fails alone in the same way."""
    if not can_split(inquiry.given.oracle) or inquiry.given.gate.build.policy.hang:
        return None
    setup = _with_the_target(inquiry)
    build = setup.gate.build
    parts = setup.gate.runner.split(build, build.files.file(setup.program), inquiry.context.folder)
    is_lowered = build.files.form == "fx"
    for file, oracle in parts[:MOST_PARTS]:
        other = build.with_oracle(oracle)
        if is_lowered:
            other = replace(
                other, files=CandidateFiles(oracle.toolchain, "mlir", build.files.folder)
            )
        try:
            part = Setup(read_part(file, setup), setup.gate.under(other))
        except InputError:
            continue
        if part.fails("split"):
            return reduced_part("lowered" if is_lowered else "dispatch", part, inquiry)
    return None


def _with_the_target(inquiry: Inquiry) -> Setup:
    """The bug may show without one, but a part's command must pass once the bug is fixed."""
    setup, flags = inquiry.simplest, inquiry.latest(NeededFlags)
    dropped = filter(sets_the_task, group_flags(flags.unnecessary if flags else ()))
    words = [word for flag in dropped for word in flag]
    return setup.with_flags([*setup.oracle.flags, *words]) if words else setup
