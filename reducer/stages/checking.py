"""Writes the result as people read it, and checks that very file with the real command."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from oracles import Outcome
from reducer.digests import file_digest
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.request import Build, Request, Written
from reducer.engine.judging import searching
from reducer.engine.judging.fate import Fate
from reducer.engine.judging.gate import RATE_SAMPLES, OracleGate
from reducer.engine.judging.searching import Found
from reducer.engine.search.reduction import nearest_passing
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.formats.loading import format_of
from reducer.ir import Program
from reducer.stages.searching import scrub, shrink_data, with_reserve
from reducer.stages.state import Checked, State

PURPOSE = "final check"
STABLE_TRIES, FLAKY_TRIES = 3, 20
"""A bug that shows in a quarter of the runs escapes 20 of them once in 300 times."""


def tries(gate: OracleGate) -> int:
    return FLAKY_TRIES if gate.target.is_flaky else STABLE_TRIES


def check_file(state: State, context: Context) -> State:
    """If the result fails only in a warm process, goes back to a program that fails in any."""
    shipped = state.shipped
    assert shipped is not None
    context.events.step(Move(PURPOSE))
    with context.runner.alongside(_nearest_passing, shipped) as passing:
        if checked := _checked(shipped.program, shipped.gate, context):
            return replace(state, checked=_portable(replace(checked, passing=passing()), context))
    if not shipped.gate.build.cold and (earlier := _fallen_back(state, context)):
        context.events.note(
            "The smallest candidate did not fail under the real command, so this is an earlier one."
        )
        state = shrink_data(scrub(state.with_found(earlier), context), context)
        return check_file(state, context)
    context.events.note(
        "The result failed while reducing, but not under the real command in a fresh process."
    )
    return state


def _cold_run(file: Path, gate: OracleGate, build: Build) -> Outcome | None:
    request = Request(Written(file, file_digest(file)), PURPOSE, replace(build, cold=True))
    return gate.failing_run(request, tries(gate))


def _checked(program: Program, gate: OracleGate, context: Context) -> Checked | None:
    """As people read it if that fails too, and otherwise as the search wrote it."""
    files = gate.build.files
    file = context.folder / f"reduced{files.suffix}"
    files.copy_inputs(program, file)
    outcome = None
    if format_of(program).form == files.form:
        files.readable(program, file)
        outcome = _cold_run(file, gate, gate.build)
    if not outcome:
        shutil.copyfile(files.file(program), file)
        outcome = _cold_run(file, gate, gate.build)
    if not outcome:
        return None
    samples = gate.samples(program, RATE_SAMPLES) if gate.target.is_flaky else None
    rate = round(gate.target.share(samples), 2) if samples else None
    return Checked(program, file, gate, gate.build.oracle, outcome, rate)


def _fallen_back(state: State, context: Context) -> Found | None:
    """The search again, with fresh processes, from a late program that fails in one."""
    found = state.found
    assert found is not None
    gate = found.gate.under(replace(found.gate.build, cold=True))
    steps = (1 << power for power in range(len(found.trail).bit_length()))
    for program in (*(found.trail[-step] for step in steps), state.case.program):
        if gate.failing_run(Request(program, PURPOSE, gate.build), tries(gate)):
            context.events.step(Move("back off"), program)
            if state.stored or not found.finished:
                return replace(found, trail=(program,), gate=gate, near_misses=())
            with with_reserve(state, context):
                return searching.search(program, gate, context)
    return None


def _nearest_passing(found: Found) -> Program | None:
    gate = replace(found.gate)
    try:
        nearest = nearest_passing(found.program, found.near_misses, gate)
        is_cured = nearest and gate.fate(nearest, "nearest passing").fate is Fate.CURED
    except Stopped:
        return None
    return nearest if is_cured else None


def _portable(checked: Checked, context: Context) -> Checked:
    if not (portable := checked.oracle.portable()):
        return checked
    if outcome := _cold_run(checked.file, checked.gate, checked.gate.build.with_oracle(portable)):
        return replace(checked, oracle=portable, outcome=outcome)
    context.events.note(
        "The bug does not show with the host's target spelled out, so the repro keeps `host`."
    )
    return checked
