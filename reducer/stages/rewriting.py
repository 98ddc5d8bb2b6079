"""Rewrites of the whole model: as a proof of the cause, and as a way to get it through."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import oracles
from oracles import Settings, SetupError
from reducer.dialects.names import is_xla
from reducer.engine.compiling.budget import until
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.request import Build
from reducer.engine.diagnosis.inquiry import Inquiry
from reducer.engine.diagnosis.rewrites import Rewritten, handed_over
from reducer.engine.diagnosis.schedule import Diagnosis
from reducer.engine.judging.fate import Fate
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.searching import Found
from reducer.engine.rewriting.results import Original
from reducer.engine.rewriting.steps import MOST_SLOW_TRIES, PURPOSE, Attempt, ModelFailure
from reducer.engine.rewriting.through import RewritingEnd, get_through
from reducer.engine.rewriting.versions import ModelVersion
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.faults import guarded
from reducer.stages.case import Case

LEAST_TRYING_SECONDS = 30.0
"""For trying rewrites on the repro: half as long as the run has taken, or this."""
REFERENCE_ORACLE = "xla"
"""It computes the results of StableHLO and HLO for an oracle that cannot."""

Whole = tuple[Case, OracleGate]
"""The input, with the gate for programs of its size."""


def seconds_to_try(context: Context) -> float:
    return max(context.budget.spent / 2, LEAST_TRYING_SECONDS)


def _as_given(case: Case, context: Context) -> ModelVersion:
    toolchain = case.input.build.files.toolchain
    return ModelVersion(case.program, toolchain, context.folder, case.source.model)


def first_cure(whole: Whole, found: Found, context: Context) -> Attempt | None:
    """A rewrite of ops like those of `found`, if that alone makes the model pass."""
    case, gate = whole
    # An imported model is first given a newer opset, which says nothing about any op.
    if not case.options.diagnose or case.source.model:
        return None
    context.events.step(Move(PURPOSE))
    with contextlib.suppress(Stopped), until(seconds=seconds_to_try(context)) as share:
        failure = ModelFailure(_as_given(case, context), gate, found.program, found.gate, share)
        with contextlib.closing(failure.attempts(MOST_SLOW_TRIES)) as attempts:
            attempt = guarded(PURPOSE, lambda: next(attempts, None))
        return attempt if attempt and attempt.trial.fate is Fate.CURED else None
    return None


def rewrites_of(open_input: Callable[[], Whole | None], found: Found, seconds: float) -> Diagnosis:
    """It starts as `first_cure` does, and so repeats none of its compiles."""

    def rewrites(inquiry: Inquiry) -> Rewritten | None:
        context = inquiry.context
        inquiry.announce(PURPOSE)
        # It has its own time, since nothing else helps the user as much.
        with inquiry.share.paused():
            if not (whole := open_input()):
                return None
            case, gate = whole
            version = _as_given(case, context)
            with _reference(case, gate.build) as build, until(seconds=seconds) as share:
                failure = ModelFailure(version, gate, found.program, found.gate, share)
                original = Original(version, context.runner, build)
                rewriting = get_through(failure, context, original.compare)
            if rewriting.ending is RewritingEnd.OUT_OF_TIME:
                inquiry.share.set()
            source = case.source
            files = replace(gate.build.files, form=source.form, wrapped=source.wrapped, data=None)
            return handed_over(rewriting, files, source.lacks_data)

    return Diagnosis(rewrites, 1.0, is_proof=True)


@contextlib.contextmanager
def _reference(case: Case, own: Build) -> Iterator[Callable[[], Build]]:
    """Gives a function, since an oracle takes time to start and is seldom needed."""
    with contextlib.ExitStack() as resources:

        def build() -> Build:
            if own.oracle.can_run or not any(map(is_xla, case.program.graph.ops)):
                return own
            with contextlib.suppress(SetupError):
                oracle = oracles.create(REFERENCE_ORACLE, Settings())
                resources.callback(oracle.close)
                plain = own.with_oracle(oracle).with_files(wrapped=False, own_suffix="")
                file = plain.files.file(case.program)
                case.input.runner.prepare(oracle, file, plain.files.form, PURPOSE)
                return plain
            return own

        yield build
