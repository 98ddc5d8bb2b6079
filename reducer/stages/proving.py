"""What is proved on the whole model: the cause, and the diagnoses."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import oracles
from oracles import Oracle, Settings, SetupError
from reducer.engine.cause.removal import Model
from reducer.engine.cause.tie import Basis, Cause, early_controls, tie
from reducer.engine.compiling import limits
from reducer.engine.compiling.context import Context
from reducer.engine.diagnosis import schedule
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Setup, WholeInput
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.target import Target
from reducer.report import wording
from reducer.stages.case import Case
from reducer.stages.rewriting import first_cure, rewrites_of, seconds_to_try
from reducer.stages.searching import with_reserve
from reducer.stages.state import State

LEAST_SECONDS = 30.0
"""Diagnosing may take as long as the search did, or this."""
STOPPING_SECONDS = 1.0


def whole_gate(of_input: OracleGate, of_result: Target) -> OracleGate:
    """For the result's bug in programs as large as the input.

    A small program may fail more often than the model, so a pass is judged by the lower rate.
    """
    own, build = of_input.target, of_input.build
    target = replace(
        of_result,
        rate=min(own.rate, of_result.rate),
        hits_needed=max(own.hits_needed, of_result.hits_needed),
        by_products=own.by_products | of_result.by_products,
    )
    build = build.with_policy(
        learned=limits.for_proof(build.oracle, of_input.outcome), is_proof=True
    )
    return OracleGate(of_input.runner, build, target, of_input.outcome)


def cause_of(state: State, context: Context) -> Cause:
    start, found, case = state.start, state.found, state.case
    assert start is not None and found is not None
    if not found.finished:
        return Cause(found, Basis.STOPPED)

    def on_retry(cause: Cause) -> None:
        context.events.note(f"Searching again, since {wording.trouble(cause)}.")

    gate = whole_gate(start.gate, found.gate.target)
    model = Model(start.program, gate, case.program, start.suspects, case.options.all_blockers)
    with with_reserve(state, context):
        with context.runner.ahead(early_controls, found, model, context):
            cure = first_cure((case, gate), found, context)
        return tie(found, replace(model, cure=cure), context, on_retry)


def findings_of(state: State, context: Context) -> tuple[Finding, ...]:
    start, shipped = state.start, state.shipped
    if not (
        state.case.options.diagnose and start and shipped and shipped.finished and state.checked
    ):
        return ()
    gate = whole_gate(start.gate, shipped.gate.target)
    whole = WholeInput(state.case.input.written, gate)
    seconds = max(context.budget.spent, LEAST_SECONDS) - STOPPING_SECONDS
    with with_reserve(state, context):
        inquiry = inquiry_into(state, context, lambda: whole)
        assert state.found is not None
        rewrites = rewrites_of(lambda: (state.case, gate), state.found, seconds_to_try(context))
        return tuple(schedule.diagnose(inquiry, (rewrites, *schedule.DIAGNOSES), seconds))


def inquiry_into(
    state: State, context: Context, whole_input: Callable[[], WholeInput | None]
) -> Inquiry:
    checked, case = state.checked, state.case
    assert checked is not None and state.shipped is not None
    return Inquiry(
        Setup(checked.program, replace(checked.gate)),
        context,
        case.program,
        whole_input,
        partial(_oracle_with, case),
        state.shipped.near_misses,
    )


@contextlib.contextmanager
def _oracle_with(case: Case, **options: Any) -> Iterator[Oracle]:
    own = case.input.build.oracle
    if own.name not in oracles.names():
        raise SetupError(f"The {own.name} oracle is an object, and cannot be made anew.")
    settings = Settings.of(replace(case.options, **options))
    with contextlib.closing(oracles.create(own.name, settings)) as oracle:
        if "toolchain" not in options and oracle.versions() != own.versions():
            raise SetupError(f"The options do not name the compiler of the {own.name} oracle.")
        yield oracle
