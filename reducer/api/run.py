"""The stages of a reduction, in order."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from oracles.scratch import scratch_folder
from reducer import faults
from reducer.api.blockers import reduce_blockers
from reducer.api.case import Case
from reducer.api.cause import tied
from reducer.api.clock import Clock
from reducer.api.confirm import Checked, confirm, made_portable
from reducer.api.diagnosing import findings
from reducer.api.recorder import Recorder
from reducer.api.reporting import evidence_of
from reducer.api.running import shrink_data
from reducer.api.search import Found, no_worse, scrub, search
from reducer.engine.diagnosis.inquiry import Finding
from reducer.engine.judging import baseline
from reducer.engine.judging.baseline import Baseline
from reducer.engine.search.steps import Move
from reducer.errors import DoesNotFail, Stopped
from reducer.options import Options
from reducer.output.result import Result


def run(case: Case, options: Options, recorder: Recorder, clock: Clock) -> Result:
    """Reduces the case and, if asked to, the failures behind it."""
    result = _run_one(case, options, recorder, clock)
    if options.all_blockers and result.status == "reduced" and result.blockers:
        return recorder.finish(reduce_blockers(_run_one, case, options, recorder, clock))
    return result


def _run_one(case: Case, options: Options, recorder: Recorder, clock: Clock) -> Result:
    finished = False
    # Only an interrupt or the end of the whole budget gets this far.
    with (
        scratch_folder() as scratch,
        faults.reported_to(recorder.fault),
        contextlib.suppress(Stopped),
    ):
        finished = _stages(case, options, recorder, clock, scratch)
    return recorder.finish(finished)


def _stages(case: Case, options: Options, recorder: Recorder, clock: Clock, scratch: Path) -> bool:
    """Returns whether every search reached its end."""
    recorder.step(Move("baseline"))
    start = baseline.establish(case.input, case.samples, case.program, recorder.jobs)
    recorder.begin(start)
    try:
        found = search(start, clock, recorder)
    except DoesNotFail:
        recorder.discard()
        raise
    if recorder.is_behind:
        if not found.finished:
            return False
        found = no_worse(found, recorder.saved_program(scratch), start, clock, recorder)
    found = tied(found, start, case.program, case.samples[-1], clock, recorder)
    found = scrub(found, clock, recorder) if options.scrub else found
    found = shrink_data(found, clock, recorder)

    def diagnoses(checked: Checked) -> Iterable[Finding]:
        return findings(checked, case, options, clock, scratch, recorder) if found.finished else ()

    return conclude(found, case, start, options, recorder, scratch, diagnoses) and found.finished


def conclude(
    found: Found,
    case: Case,
    start: Baseline,
    options: Options,
    recorder: Recorder,
    scratch: Path,
    diagnoses: Callable[[Checked], Iterable[Finding]],
) -> bool:
    """Checks, diagnoses and reports a result. Returns whether the diagnoses reached their end."""
    recorder.searched(found)
    if not (checked := confirm(found, case.program, scratch, recorder)):
        return True
    recorder.confirmed(checked)
    finished = False
    with contextlib.suppress(Stopped):
        for finding in diagnoses(checked):
            recorder.found(finding)
        finished = True
    recorder.step(Move("report"))
    checked = made_portable(checked, recorder)
    recorder.report(checked, evidence_of(checked, case, start, options, recorder))
    return finished
