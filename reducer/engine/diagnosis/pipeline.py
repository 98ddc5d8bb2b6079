"""Which passes of a pipeline the bug needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from reducer.engine.diagnosis.inquiry import Inquiry, Setup, SimplerSetup
from reducer.engine.search.lists import minimize
from reducer.formats.loading import format_of
from reducer.formats.mlir import pipeline

PURPOSE = "pipeline"
WHOLE_PIPELINE_FLAGS = ("--pass-pipeline", "-pass-pipeline", "-p", "--p")


@dataclass(frozen=True)
class Pipeline:
    """A pass pipeline in a flag or in a reproducer's trailer."""

    stages: list[pipeline.Stage]
    put: Callable[[Setup, str], Setup]
    is_whole: bool
    """It is all that runs, rather than an addition to a compiler's own passes."""

    @property
    def text(self) -> str:
        return pipeline.render(self.stages)

    def with_stages(self, setup: Setup, stages: Sequence[pipeline.Stage]) -> Setup:
        return self.put(setup, pipeline.render(stages))


@dataclass(frozen=True)
class NeededPasses(SimplerSetup):
    pipelines: tuple[tuple[Pipeline, Pipeline], ...]
    """Each as it was given, and as it is needed."""


def _in_trailer(setup: Setup, passes: str) -> Setup:
    program = setup.program
    return replace(setup, program=replace(program, extras=program.extras.with_pipeline(passes)))


def _in_flag(place: int, prefix: str, setup: Setup, passes: str) -> Setup:
    words = list(setup.oracle.flags)
    words[place] = prefix + passes
    return setup.with_flags(words)


def pipelines(setup: Setup) -> Iterator[Pipeline]:
    if passes := format_of(setup.program).pipeline(setup.program):
        yield Pipeline(pipeline.parse(passes), _in_trailer, True)
    flags = setup.oracle.flags
    for index, flag in enumerate(flags):
        match = pipeline.PIPELINE_FLAG.fullmatch(flag)
        if not match or (match[2] is None and index + 1 == len(flags)):
            continue
        place, prefix = (index + 1, "") if match[2] is None else (index, f"{match[1]}=")
        stages = pipeline.parse(flags[place].removeprefix(prefix))
        yield Pipeline(stages, partial(_in_flag, place, prefix), match[1] in WHOLE_PIPELINE_FLAGS)


def _shortened(setup: Setup, passes: Pipeline) -> Pipeline:
    def holds(stages: list[pipeline.Stage]) -> bool:
        return bool(stages) and passes.with_stages(setup, stages).fails(PURPOSE)

    return replace(passes, stages=minimize(passes.stages, holds))


def needed_passes(inquiry: Inquiry) -> NeededPasses | None:
    setup, found = inquiry.simplest, []
    for given in list(pipelines(setup)):
        inquiry.announce(PURPOSE)
        needed = _shortened(setup, given)
        setup = needed.with_stages(setup, needed.stages)
        found.append((given, needed))
    return NeededPasses(setup, tuple(found)) if found else None
