"""The stages of a reduction, in order. Each takes the state and returns the next."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from oracles.scratch import scratch_folder
from reducer import faults
from reducer.engine.cause.tie import Basis
from reducer.engine.compiling import limits
from reducer.engine.compiling.budget import Deadline, only_until, stop_if_told
from reducer.engine.compiling.context import Context
from reducer.errors import DoesNotFail, Stopped
from reducer.events import Listener
from reducer.output.result import Result
from reducer.stages.checking import check_file
from reducer.stages.proving import cause_of, findings_of
from reducer.stages.reporting import python_repro, report
from reducer.stages.saver import Saver
from reducer.stages.searching import baseline, scrub, search, search_from, shrink_data
from reducer.stages.state import State

Stage = Callable[[State, Context], State]

FINISH: tuple[Stage, ...] = (scrub, shrink_data, check_file)
"""These make the search's result fit to share."""
REPORT: tuple[Stage, ...] = (python_repro, report)
GRACE_SECONDS = 3.0
"""After Ctrl-C, for adding to the report what has been proved since it was written."""


@dataclass(frozen=True)
class Progression:
    """One reduction on its way. The state is saved after each stage."""

    saver: Saver
    context: Context

    @property
    def state(self) -> State:
        return self.saver.state

    def advance(self, *stages: Stage) -> State:
        for stage in stages:
            self.saver.save(stage(self.state, self.context))
        return self.state


@contextlib.contextmanager
def progression(state: State, outer: Context, listener: Listener) -> Iterator[Progression]:
    """The block ends quietly at an interrupt, or at the end of the budget."""
    saver = Saver(state, outer.budget, listener)
    outer.runner.watch = saver.long_compile
    with scratch_folder() as scratch, faults.reported_to(saver.fault), contextlib.suppress(Stopped):
        for note in state.case.notes:
            saver.note(note)
        yield Progression(saver, replace(outer, folder=scratch, events=saver))


def reduce_case(state: State, context: Context, listener: Listener) -> Result:
    is_reported = False
    with progression(state, context, listener) as run:
        if _search(run):
            _prove(run)
            stop_if_told()
            run.advance(*REPORT)
            is_reported = True
    if run.state.bundle and not is_reported:
        _complete_report(run)
    cause = run.state.own_cause
    return run.saver.finish(is_reported and cause is not None and cause.basis is not Basis.STOPPED)


def _search(run: Progression) -> bool:
    """Returns whether there is a result to go on with: a resumed run's may be better."""
    try:
        found = run.advance(baseline, search).found
    except DoesNotFail:
        run.state.folder.clear()
        raise
    if run.saver.is_behind and run.saver.earlier:
        if not (found and found.finished):
            return False
        run.advance(partial(search_from, run.state.folder.path / run.saver.earlier.reduced))
    return True


def _prove(run: Progression) -> None:
    """The cause and the diagnoses need no answer from each other, so they share the jobs."""
    runner, context, searched = run.context.runner, run.context, run.state
    with runner.alongside(cause_of, searched, context) as first_cause:
        finished = run.advance(*FINISH)
        with runner.alongside(findings_of, finished, context) as findings:
            _report_early(run)
            has_fallen_back = finished.found is not searched.found
            cause = cause_of(finished, context) if has_fallen_back else first_cause()
            if cause.found is finished.found:
                run.saver.save(replace(run.state, cause=cause))
                _report_early(run)
                run.saver.save(replace(run.state, findings=findings()))
                return
    context.events.note("The first result was not the input's failure, so this is another.")
    run.saver.save(replace(run.state.with_found(cause.found), cause=cause))
    finished = run.advance(*FINISH)
    _report_early(run)
    run.saver.save(replace(run.state, findings=findings_of(finished, context)))


def _report_early(run: Progression) -> None:
    """Where the proofs take long, the user need not wait for them to have a report."""
    state = run.state
    is_last = state.own_cause and not state.case.options.diagnose
    if is_last or not (state.checked and limits.is_slow(state.case.samples[-1])):
        return
    run.advance(*REPORT)
    if not state.bundle:
        run.context.events.tell(
            f"The repro and its report are in {state.folder.path}. The proofs on the whole model "
            "go on, and are added as they end. Ctrl-C loses nothing that is done."
        )


def _complete_report(run: Progression) -> None:
    with contextlib.suppress(Stopped), only_until(Deadline(seconds=GRACE_SECONDS)):
        run.advance(report)
