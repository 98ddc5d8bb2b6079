"""Going on from an output folder: the diagnosis and the bundle, with no further search."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from oracles.scratch import scratch_folder
from reducer import faults
from reducer.api.arguments import check_types, wrong_type
from reducer.api.case import Case
from reducer.api.clock import Clock
from reducer.api.confirm import Checked
from reducer.api.diagnosing import CaseSurroundings, inquiry_into
from reducer.api.entry import session
from reducer.api.oracle_choice import OracleChoice, checked_choice
from reducer.api.recorder import Recorder
from reducer.api.reopened_case import reopened
from reducer.api.run import conclude
from reducer.api.search import Found, scrub
from reducer.engine.diagnosis import schedule
from reducer.engine.diagnosis.inquiry import Comparison, Finding
from reducer.engine.judging import baseline
from reducer.errors import ReduceError, Stopped
from reducer.events import Listener, Note
from reducer.options import Options
from reducer.output.folder import STATE, OutputFolder
from reducer.output.result import Result

ALL = "all"


def diagnose(
    folder: str | os.PathLike[str],
    oracle: OracleChoice = None,
    *,
    releases: str | Sequence[str] = (),
    toolchains: Sequence[str | os.PathLike[str]] = (),
    options: Options | None = None,
    on_event: Listener | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """Diagnoses the result in an output folder, and writes its report and its bundle anew.

    `releases` is "all" or versions, which are downloaded. `toolchains` are other environments to
    try it in. `oracle` is needed only if the reduction was given an object or a function.
    Of `options`, those that are set take the place of the run's own.

    Raises `DoesNotFail`, or `ReduceError` for a bad folder or set-up.
    """
    if folder is None:
        raise wrong_type("folder", "a path", folder)
    check_types(folder=folder, oracle=oracle, releases=releases, toolchains=toolchains)
    check_types(options=options, on_event=on_event, stop=stop)
    output, stored = OutputFolder(Path(folder)), Result.load(Path(folder))
    if not (output.path / STATE).is_dir():
        raise ReduceError(f"{folder} has no {STATE} folder. Reduce it again: reduce {folder}")
    comparison, listener = (
        _comparison(releases or (), toolchains or ()),
        on_event or (lambda event: None),
    )
    given = replace(options or Options(), resume=False, overwrite=False)
    with session(given, stop) as (resources, clock):
        resources.enter_context(output.claim(resume=True, overwrite=False, source=None))
        scratch = resources.enter_context(scratch_folder())
        case, open_input = resources.enter_context(
            reopened(output, stored, checked_choice(oracle), given, comparison, clock)
        )
        stored = replace(stored, versions=dict(case.input.runner.oracle.versions()))
        recorder = Recorder(case, case.options, output, clock, listener, stored)

        @functools.cache
        def whole_input() -> Path | None:
            try:
                return open_input()
            except ReduceError as error:
                recorder.note(f"The whole input cannot be used. {str(error).splitlines()[0]}")
                return None

        def diagnoses(checked: Checked) -> Iterable[Finding]:
            inquiry = replace(
                inquiry_into(
                    checked, CaseSurroundings(case, whole_input), clock, scratch, recorder
                ),
                may_search=stored.status == "reduced",
                comparison=comparison,
                tell=lambda text: listener(Note(text)),
            )
            return schedule.diagnose(inquiry, _plan(stored, given, comparison))

        return _concluded(case, stored, recorder, clock, scratch, diagnoses)


def _comparison(
    releases: str | Sequence[str], toolchains: Sequence[str | os.PathLike[str]]
) -> Comparison:
    versions = releases.replace(",", " ").split() if isinstance(releases, str) else releases
    folders = tuple(Path(each).expanduser() for each in toolchains)
    if missing := [each for each in folders if not each.exists()]:
        raise ReduceError(f"--toolchain {missing[0]}: no such folder.")
    return Comparison(tuple(each for each in versions if each != ALL), ALL in versions, folders)


def _plan(stored: Result, options: Options, comparison: Comparison) -> schedule.Schedule:
    """Someone who asks for releases does not wait for a finished diagnosis to be made again."""
    is_done = "workarounds" in stored.diagnosis and not stored.diagnosis.get("unfinished")
    wanted = options.diagnose and not (comparison and is_done)
    return [*(schedule.DIAGNOSES if wanted else ()), *(schedule.RELEASES if comparison else ())]


def _concluded(
    case: Case,
    stored: Result,
    recorder: Recorder,
    clock: Clock,
    scratch: Path,
    diagnoses: Callable[[Checked], Iterable[Finding]],
) -> Result:
    with faults.reported_to(recorder.fault):
        start = baseline.establish(case.input, case.samples, case.program, recorder.jobs)
        recorder.begin(start)
        found = Found((start.program,), start.gate, (), True, tuple(stored.private))
        try:
            if not stored.bundle:
                # First, so that a diagnosis that is interrupted too does not cost the bundle.
                found = scrub(found, clock, recorder) if case.options.scrub else found
                conclude(found, case, start, case.options, recorder, scratch, lambda checked: ())
            conclude(found, case, start, case.options, recorder, scratch, diagnoses)
        except Stopped:
            pass
        finally:
            result = recorder.finish(finished=True)
    return result
