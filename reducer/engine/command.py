"""After the program: fewer flags, fewer passes, and the program as the failing part sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import Limits, Oracle
from oracles.flags import group_flags
from oracles.toolchain import Unreadable
from reducer.engine import medium
from reducer.engine.gate import OracleGate
from reducer.engine.lists import minimize
from reducer.errors import InputError
from reducer.formats import text
from reducer.formats.mlir import pipeline
from reducer.ir import Program
from reducer.passes.attributes import without_locations

MOST_PARTS = 8
WHOLE_PIPELINE_FLAGS = ("--pass-pipeline", "-pass-pipeline", "-p", "--p")


@dataclass(frozen=True)
class Setup:
    """A program, and the compiler with the flags that it fails under."""

    program: Program
    oracle: Oracle

    def gate(self, like: OracleGate) -> OracleGate:
        return OracleGate(replace(like.trials, oracle=self.oracle), like.target, like.outcome)


def fewer_flags(setup: Setup, gate: OracleGate) -> Setup:
    def with_groups(groups: Sequence[tuple[str, ...]]) -> Setup:
        return replace(
            setup, oracle=setup.oracle.with_flags([word for group in groups for word in group])
        )

    if not setup.oracle.flags:
        return setup
    needed = minimize(
        group_flags(setup.oracle.flags),
        lambda groups: with_groups(groups).gate(gate).shows_bug(setup.program, "flags"),
    )
    return with_groups(needed)


@dataclass(frozen=True)
class Pipeline:
    """A pass pipeline in a flag or in a reproducer's trailer."""

    stages: list[pipeline.Stage]
    put: Callable[[Setup, str], Setup]
    is_whole: bool
    """It is all that runs, rather than an addition to a compiler's own passes."""

    def with_stages(self, setup: Setup, stages: Sequence[pipeline.Stage]) -> Setup:
        return self.put(setup, pipeline.render(stages))


def _in_trailer(setup: Setup, passes: str) -> Setup:
    program = setup.program
    return replace(setup, program=replace(program, extras=program.extras.with_pipeline(passes)))


def pipelines(setup: Setup) -> Iterator[Pipeline]:
    if not text.is_hlo(setup.program) and (passes := setup.program.extras.pipeline):
        yield Pipeline(pipeline.parse(passes), _in_trailer, True)
    flags = setup.oracle.flags
    for index, flag in enumerate(flags):
        match = pipeline.PIPELINE_FLAG.fullmatch(flag)
        if not match or (match[2] is None and index + 1 == len(flags)):
            continue
        place, prefix = (index + 1, "") if match[2] is None else (index, f"{match[1]}=")

        def put(setup: Setup, passes: str, place: int = place, prefix: str = prefix) -> Setup:
            words = list(setup.oracle.flags)
            words[place] = prefix + passes
            return replace(setup, oracle=setup.oracle.with_flags(words))

        yield Pipeline(
            pipeline.parse(flags[place].removeprefix(prefix)), put, match[1] in WHOLE_PIPELINE_FLAGS
        )


def fewer_passes(setup: Setup, passes: Pipeline, gate: OracleGate) -> tuple[Setup, Pipeline]:
    def holds(stages: list[pipeline.Stage]) -> bool:
        shorter = passes.with_stages(setup, stages)
        return bool(stages) and shorter.gate(gate).shows_bug(shorter.program, "pipeline")

    needed = minimize(passes.stages, holds)
    return passes.with_stages(setup, needed), replace(passes, stages=needed)


def _read(file: Path, gate: OracleGate) -> Program:
    folder = file.with_suffix(".parts")
    folder.mkdir()
    toolchain = gate.trials.medium.toolchain
    return without_locations(medium.read(file, "mlir", file.name, toolchain, folder)[0])


def at_failing_pass(setup: Setup, passes: Pipeline, gate: OracleGate, folder: Path) -> Setup | None:
    """The IR as it enters the last of the needed passes, with that pass alone."""
    if not passes.is_whole or len(passes.stages) < 2:
        return None
    trials, entering = gate.trials, folder / "entering.mlir"
    trials.spend("pipeline")
    try:
        before = pipeline.render(passes.stages[:-1])
        trials.medium.toolchain.run_pipeline(trials.medium.file(setup.program), before, entering)
        part = passes.with_stages(replace(setup, program=_read(entering, gate)), passes.stages[-1:])
    except (Unreadable, InputError):
        return None
    return part if part.gate(gate).shows_bug(part.program, "pipeline") else None


def failing_part(setup: Setup, gate: OracleGate, folder: Path) -> Setup | None:
    """The one part, such as an IREE dispatch, that fails the same way when compiled alone."""
    trials = gate.trials
    if type(setup.oracle).split is Oracle.split or trials.rules.hang:
        return None
    trials.spend("split")
    limits = Limits(trials.rules.seconds, trials.rules.memory, trials.abort)
    for file, oracle in setup.oracle.split(trials.medium.file(setup.program), folder, limits)[
        :MOST_PARTS
    ]:
        try:
            part = Setup(_read(file, gate), oracle)
        except InputError:
            continue
        if part.gate(gate).shows_bug(part.program, "split"):
            return part
    return None
