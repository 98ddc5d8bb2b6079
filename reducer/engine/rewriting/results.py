"""Holds a rewritten model's results against the original's, both as a reference computes them."""

from __future__ import annotations

import enum
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from oracles import SetupError
from oracles.errors import Unreadable
from oracles.results import INPUTS_FILE
from oracles.standalone import arrays
from oracles.standalone.mismatch import TOLERANCES, Expectation
from reducer.engine.compiling.data import tensor_of
from reducer.engine.compiling.request import Build
from reducer.engine.compiling.runner import Runner
from reducer.engine.rewriting.steps import AppliedRewrite
from reducer.engine.rewriting.versions import ModelVersion
from reducer.ir import Program
from reducer.passes.probes import entry_block

PURPOSE = "results of the rewritten input"
SECONDS = 60.0
"""For each run. An interpreter can take for ever."""
MOST_ELEMENTS = 1 << 28
"""Of the arguments. A reference holds them all, some of it in f64."""

Results = Sequence[Any]


class Agreement(enum.Enum):
    SAME = enum.auto()
    DIFFERENT = enum.auto()
    UNKNOWN = enum.auto()
    """No reference can run both, or all that they give is NaN."""


@dataclass(frozen=True)
class Original:
    version: ModelVersion
    runner: Runner
    reference: Callable[[], Build]
    """One whose oracle evaluates programs."""

    def compare(self, changed: ModelVersion, steps: Sequence[AppliedRewrite]) -> Agreement:
        want = self._results
        got = None if want is None else self._of(changed.program)
        if want is None or got is None:
            return Agreement.UNKNOWN
        if len(got) != len(want):
            return Agreement.DIFFERENT
        tolerances = _tolerances(steps)
        expectation = Expectation.of(want, PURPOSE, tolerances=tolerances)
        if expectation.worst(got):
            pairs = [(want, each) for each in self._nudged_results]
            expectation = Expectation.of(want, PURPOSE, pairs=pairs, tolerances=tolerances)
        if expectation.worst(got):
            return Agreement.DIFFERENT
        return Agreement.SAME if expectation.compared(got) else Agreement.UNKNOWN

    @cached_property
    def _build(self) -> Build:
        return self.reference()

    @cached_property
    def _results(self) -> Results | None:
        arguments = entry_block(self.version.program).arguments
        if sum(value.type.elements for value in arguments) > MOST_ELEMENTS:
            return None
        return self._of(self.version.program)

    @cached_property
    def _nudged_results(self) -> list[Results]:
        """For arguments that are moved in their last places, which shows how far rounding goes."""
        program, files = self.version.program, self._build.files
        leaves = (leaf for value in entry_block(program).arguments for leaf in value.type.leaves())
        tensors = [tensor_of(leaf) for leaf in leaves]
        if None in tensors:
            return []
        given = arrays.arguments(list(filter(None, tensors)), files.inputs(program))
        folder = tempfile.mkdtemp(dir=self.version.folder)
        copy, found = Path(shutil.copy(files.file(program), folder)), []
        for seed, direction in enumerate((1, -1)):
            moved = {at: arrays.nudged(array, seed, direction) for at, array in enumerate(given)}
            arrays.save(copy.with_name(INPUTS_FILE), moved)
            found.append(self.runner.evaluate(self._build, copy, PURPOSE, SECONDS))
        return [each for each in found if each is not None]

    def _of(self, program: Program) -> Results | None:
        try:
            return self.runner.evaluate(
                self._build, self._build.files.file(program), PURPOSE, SECONDS
            )
        except (SetupError, Unreadable):
            return None


def _tolerances(steps: Sequence[AppliedRewrite]) -> Mapping[str, float]:
    """An op that rounds differently in a narrow type moves the wider results behind it as far."""
    ops = (op for step in steps if step.rounds for op in step.ops)
    elements = {value.type.element for op in ops for value in (*op.operands, *op.results)}
    narrow = (name for name in TOLERANCES if any(name in each for each in elements))
    coarsest = max((TOLERANCES[name] for name in narrow), default=0.0)
    return {name: max(own, coarsest) for name, own in TOLERANCES.items()}
