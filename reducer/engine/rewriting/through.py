"""Rewrites a model failure after failure, until it passes or no rewrite helps."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from reducer.dialects.constants import computes
from reducer.dialects.names import known_as
from reducer.engine.compiling.budget import until
from reducer.engine.compiling.context import Context
from reducer.engine.judging.fate import Fate, Trial
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.searching import search
from reducer.engine.judging.target import Target
from reducer.engine.rewriting.results import Agreement
from reducer.engine.rewriting.steps import PURPOSE, AppliedRewrite, Attempt, ModelFailure
from reducer.engine.rewriting.versions import ModelVersion
from reducer.errors import Stopped

MOST_FAILURES = 10
"""A model with more than this does not suit the compiler at all."""
SEARCH_SECONDS = 60.0
"""A later failure may be reduced for as long as the run had taken, or for this."""


class RewritingEnd(enum.Enum):
    CURED = enum.auto()
    NO_REWRITE = enum.auto()
    OUT_OF_TIME = enum.auto()
    TOO_MANY = enum.auto()


@dataclass(frozen=True)
class Rewriting:
    """How far rewrites have got the model."""

    ending: RewritingEnd
    version: ModelVersion
    steps: tuple[AppliedRewrite, ...] = ()
    trial: Trial | None = None
    """Of `version`, if there are steps."""
    agreement: Agreement = Agreement.UNKNOWN


Compare = Callable[[ModelVersion, tuple[AppliedRewrite, ...]], Agreement]
"""Holds a version's results against the original's."""


def get_through(failure: ModelFailure, context: Context, compare: Compare) -> Rewriting:
    start = Rewriting(RewritingEnd.NO_REWRITE, failure.version)
    walk = _Walk(context, compare, max(context.budget.spent, SEARCH_SECONDS), [start])
    try:
        return walk.past(failure)
    except Stopped:
        return replace(walk.way[-1], ending=RewritingEnd.OUT_OF_TIME)


@dataclass
class _Walk:
    context: Context
    compare: Compare
    seconds: float
    way: list[Rewriting] = field(default_factory=list)
    """Before each failure up to the one at hand."""

    def past(self, failure: ModelFailure) -> Rewriting:
        so_far = self.way[-1]
        with contextlib.closing(failure.attempts()) as attempts:
            for attempt in attempts:
                steps = (*so_far.steps, attempt.step)
                with failure.share.paused():
                    agreement = self.compare(attempt.version, steps)
                    if agreement is Agreement.DIFFERENT:
                        continue
                    reached = Rewriting(
                        RewritingEnd.CURED, attempt.version, steps, attempt.trial, agreement
                    )
                    if attempt.trial.fate is Fate.CURED:
                        return reached
                    if further := self._onwards(failure, attempt, reached):
                        return further
        return replace(so_far, ending=RewritingEnd.NO_REWRITE)

    def _onwards(
        self, last: ModelFailure, attempt: Attempt, reached: Rewriting
    ) -> Rewriting | None:
        """None if the next failure has come with the rewrite, and nothing gets past it."""
        if len(self.way) >= MOST_FAILURES:
            return replace(reached, ending=RewritingEnd.TOO_MANY)
        self.way.append(reached)
        outcome = attempt.trial.outcome
        gate = OracleGate(last.gate.runner, last.gate.build, Target.of([outcome]), outcome)
        with until(seconds=self.seconds):
            small = gate.under(last.small_gate.build)
            found = search(attempt.version.program, small, self.context.aside(PURPOSE))
        with until(seconds=self.seconds) as share:
            gate.target = found.gate.target
            failure = ModelFailure(attempt.version, gate, found.program, found.gate, share)
            further = self.past(failure)
        self.way.pop()
        is_stuck = len(further.steps) == len(reached.steps)
        return None if is_stuck and _is_of_new_ops(failure, last.version) else further


def _is_of_new_ops(failure: ModelFailure, before: ModelVersion) -> bool:
    kinds = {known_as(op) for op in before.program.graph.ops}
    made = failure.version.program.graph.op_by_uid.keys() - before.program.graph.op_by_uid.keys()
    if failure.version.model:  # All of its ops are new, since it was imported again.
        made = set()
    ops = filter(computes, failure.repro.graph.ops)
    return any(op.uid in made or known_as(op) not in kinds for op in ops)
