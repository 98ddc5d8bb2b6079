"""The program as the failing pass or the failing back end sees it, reduced once more."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.errors import Unreadable
from oracles.registry import can_split
from reducer.engine.compiling.threads import Threads
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Setup
from reducer.engine.diagnosis.pipeline import PURPOSE, NeededPasses
from reducer.engine.search.reduction import Reduction
from reducer.engine.search.steps import Move
from reducer.errors import InputError, Stopped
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


def read_part(file: Path, setup: Setup) -> Program:
    folder = file.with_suffix(".parts")
    folder.mkdir()
    return without_locations(load(file, "mlir", file.name, setup.oracle.toolchain, folder)[0])


def reduced_part(kind: str, setup: Setup, inquiry: Inquiry) -> Part:
    def on_step(move: Move, improved: Program | None) -> None:
        inquiry.on_step(Move(f"{kind}: {move.pass_name}"))

    gate = setup.gate.under(setup.gate.runner)
    reduction = Reduction(setup.program, gate, Threads(inquiry.jobs), inquiry.stop, on_step)
    if inquiry.may_search:
        with contextlib.suppress(Stopped):
            reduction.run()
    return Part(kind, Setup(reduction.best, gate))


def failing_pass(inquiry: Inquiry) -> Part | None:
    """The IR as it enters the last of the needed passes, with that pass alone."""
    found = inquiry.latest(NeededPasses)
    whole = (needed for _, needed in (found.pipelines if found else ()) if needed.is_whole)
    if not (passes := next((each for each in whole if len(each.stages) > 1), None)):
        return None
    setup, entering = inquiry.simplest, inquiry.folder / "entering.mlir"
    runner, before = setup.gate.runner, pipeline.render(passes.stages[:-1])
    runner.spend(PURPOSE)
    try:
        runner.files.toolchain.run_pipeline(runner.files.file(setup.program), before, entering)
        entered = replace(setup, program=read_part(entering, setup))
    except (Unreadable, InputError):
        return None
    part = passes.with_stages(entered, passes.stages[-1:])
    return reduced_part("failing-pass", part, inquiry) if part.shows_bug(PURPOSE) else None


def short_pipeline(inquiry: Inquiry) -> Part | None:
    """A reproducer whose trailer has only the passes that it needs."""
    setup = inquiry.simplest
    return None if setup.program is inquiry.given.program else Part("short-pipeline", setup)


def failing_part(inquiry: Inquiry) -> Part | None:
    """The one part that the compiler makes of the program and that fails alone in the same way."""
    setup = inquiry.simplest
    runner = setup.gate.runner
    if not can_split(setup.oracle) or runner.policy.hang:
        return None
    runner.spend("split")
    parts = setup.oracle.split(runner.files.file(setup.program), inquiry.folder, runner.limits())
    for file, oracle in parts[:MOST_PARTS]:
        try:
            part = Setup(read_part(file, setup), setup.gate.under(runner.with_oracle(oracle)))
        except InputError:
            continue
        if part.shows_bug("split"):
            return reduced_part("dispatch", part, inquiry)
    return None
