"""Going on from an output folder: the diagnosis and the bundle, with no further search."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from dataclasses import replace

from oracles import Oracle
from reducer.engine.compiling.context import Context
from reducer.engine.diagnosis import schedule
from reducer.engine.diagnosis.inquiry import WantedReleases, WholeInput
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.searching import Found, steadiness
from reducer.errors import ReduceError
from reducer.events import Listener
from reducer.options import Options
from reducer.output.folder import OutputFolder
from reducer.output.result import Result
from reducer.report import findings, wording
from reducer.stages.case import Case
from reducer.stages.checking import check_file
from reducer.stages.oracle_choice import OracleChoice
from reducer.stages.proving import inquiry_into, whole_gate
from reducer.stages.reopened_case import is_same_release, reopened
from reducer.stages.rewriting import Whole, rewrites_of
from reducer.stages.run import FINISH, REPORT, Progression, progression
from reducer.stages.searching import baseline, with_reserve
from reducer.stages.state import State


def diagnose_folder(
    folder: OutputFolder,
    stored: Result,
    choice: OracleChoice,
    options: Options,
    comparison: WantedReleases,
    context: Context,
    listener: Listener,
) -> Result:
    with reopened(folder, stored, choice, options, comparison, context.runner) as (
        case,
        open_input,
    ):
        stored = _for_this_build(stored, case.input.build.oracle)
        with progression(State(case, folder, stored), context, listener) as run:
            run.advance(baseline, _as_found)
            # The bundle comes first, so that a diagnosis that is interrupted too does not cost it.
            run.advance(*((_as_shipped, check_file) if stored.bundle else (*FINISH, *REPORT)))
            if run.state.checked:
                _diagnose(run, open_input, options, comparison)
                run.advance(*REPORT)
        return run.saver.finish(is_finished=True)


def _for_this_build(stored: Result, oracle: Oracle) -> Result:
    """What was found with another build of the compiler says nothing about this one."""
    settings, versions = oracle.describe(), dict(oracle.versions())
    # Lists are flags, whose paths are spelt otherwise now.
    shared = [key for key, old in stored.settings.items() if isinstance(old, str | int)]
    has_same_settings = all(
        settings.get(key, stored.settings[key]) == stored.settings[key] for key in shared
    )
    if has_same_settings and is_same_release(oracle, stored):
        return replace(stored, versions=versions)
    was_tied = stored.diagnosis.get("cause") == "confirmed"
    explanation = wording.of_another_build(stored.versions) if was_tied else findings.NOT_CHECKED
    return replace(
        stored,
        versions=versions,
        settings=dict(settings),
        diagnosis={"cause": "unconfirmed", "explanation": explanation},
        flags=None,
        pipelines=[],
        parts=[],
        matters=[],
        blockers=[],
    )


def _as_found(state: State, context: Context) -> State:
    assert state.start is not None
    gate = state.start.gate.under(state.start.gate.build)
    gate.target = steadiness(state.start.program, gate)
    return state.with_found(Found((state.start.program,), gate))


def _as_shipped(state: State, context: Context) -> State:
    return replace(state, shipped=state.found)


def _is_wanted(stored: Result, options: Options, comparison: WantedReleases) -> bool:
    """Someone who asks for releases does not wait for a finished diagnosis to be made again."""
    is_done = "workarounds" in stored.diagnosis and not stored.diagnosis.get("unfinished")
    return options.diagnose and not (comparison and is_done)


def _diagnose(
    run: Progression,
    open_input: Callable[[], Case],
    options: Options,
    comparison: WantedReleases,
) -> None:
    state, context, lock = run.state, run.context, threading.Lock()
    opened: list[Whole | None] = []
    assert state.stored is not None and state.found is not None

    def whole() -> Whole | None:
        """It costs a compile, so it is opened only once a diagnosis asks."""
        with lock:
            if not opened:
                opened.append(_whole_input(open_input, state, context))
        return opened[0]

    def whole_input() -> WholeInput | None:
        found = whole()
        return WholeInput(found[0].input.written, found[1]) if found else None

    seconds = context.budget.seconds or math.inf
    plan = list(schedule.RELEASES) if comparison else []
    if _is_wanted(state.stored, options, comparison):
        plan = [rewrites_of(whole, state.found, seconds), *schedule.DIAGNOSES, *plan]
    inquiry = replace(
        inquiry_into(state, context, whole_input),
        may_search=state.stored.status == "reduced",
        comparison=comparison,
    )
    with with_reserve(state, context):
        findings = schedule.diagnose(inquiry, plan, seconds)
    run.saver.save(replace(state, findings=tuple(findings)))


def _whole_input(open_input: Callable[[], Case], state: State, context: Context) -> Whole | None:
    assert state.checked is not None
    try:
        whole = open_input()
    except ReduceError as error:
        context.events.note(f"The whole input cannot be used. {str(error).splitlines()[0]}")
        return None
    held, failing = whole.input, whole.samples[-1]
    gate = OracleGate(held.runner, held.build, held.target(whole.samples), failing)
    return whole, whole_gate(gate, state.checked.gate.target)
