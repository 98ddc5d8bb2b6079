"""The stages that find the smallest program, and take the user's names and data out of it."""

from __future__ import annotations

import contextlib
import shutil
from dataclasses import replace
from pathlib import Path

from reducer.engine.compiling.context import Context
from reducer.engine.judging import searching
from reducer.engine.judging.baseline import establish
from reducer.engine.judging.gate import NothingFailed
from reducer.engine.search.steps import Move
from reducer.errors import InputError
from reducer.formats.loading import load
from reducer.stages import running
from reducer.stages.state import State

RESERVE_COMPILES, RESERVE_SECONDS = 4, 8.0
"""The search leaves time for scrubbing, the final check, repro.sh and the report."""


def with_reserve(state: State, context: Context) -> contextlib.AbstractContextManager[object]:
    """For work that can be broken off at the end of the budget without losing the report."""
    failing = state.case.samples[-1]
    return context.budget.sparing(RESERVE_COMPILES * failing.seconds + RESERVE_SECONDS)


def baseline(state: State, context: Context, *, thorough: bool = False) -> State:
    case = state.case
    context.events.step(Move("baseline"))
    start = establish(case.input, case.samples, case.program, thorough=thorough)
    context.events.tell(f"Signature: {start.gate.target.signature.exact}", verbose=True)
    for note in start.notes:
        context.events.note(note)
    return replace(state, start=start)


def search(state: State, context: Context) -> State:
    start = state.start
    assert start is not None
    gate = start.gate.under(start.gate.build)
    gate.unproven = None if start.is_printing_proven else start.program
    try:
        with with_reserve(state, context):
            found = searching.search(start.program, gate, context, start.suspects)
            return state.with_found(searching.steadied(found, context))
    except NothingFailed:
        return search(baseline(state, context, thorough=True), context)


def search_from(saved: Path, state: State, context: Context) -> State:
    """Goes on from the result that a resumed run had saved, unless its file is gone or spoilt."""
    assert state.found is not None
    gate, files = state.found.gate, state.found.gate.build.files
    try:
        copy = Path(shutil.copy(saved, context.folder / f"saved{saved.suffix}"))
        program = load(copy, files.form, str(saved), files.toolchain, context.folder)[0]
    except (OSError, InputError):
        return state
    if not gate.fails(program, "resume"):
        return state
    context.events.step(Move("resume"), program)
    with with_reserve(state, context):
        return state.with_found(searching.search(program, gate, context))


def scrub(state: State, context: Context) -> State:
    found = state.found
    assert found is not None
    if not state.case.options.scrub:
        return replace(state, shipped=found)
    # With a gate of its own, since the cause is being proved on another thread.
    found = replace(found, gate=replace(found.gate))
    scrubbing = searching.refinement(found, context)
    scrubbing.scrub()
    return replace(state, shipped=replace(found, trail=tuple(scrubbing.trail)))


def shrink_data(state: State, context: Context) -> State:
    assert state.shipped is not None
    return replace(state, shipped=running.with_plain_data(state.shipped, context))
