"""Goes on to the failures that lie behind the first."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from reducer.api.case import Case, open_case
from reducer.api.clock import Clock
from reducer.api.recorder import Recorder
from reducer.errors import ReduceError, Stopped
from reducer.inputs import Source
from reducer.options import Options
from reducer.output.folder import OutputFolder
from reducer.output.result import Result

MOST_BLOCKERS = 10
"""A model with more than this does not suit the compiler at all."""

Run = Callable[[Case, Options, Recorder, Clock], Result]


def reduce_blockers(
    run: Run, case: Case, options: Options, recorder: Recorder, clock: Clock
) -> bool:
    """Reduces each into a folder beside its file. Returns whether it came to their end."""
    runner = case.input.runner
    for _ in range(MOST_BLOCKERS):
        if not (file := recorder.next_blocker):
            break
        folder = OutputFolder(Path(f"{file.with_suffix('')}.reduced"))
        recorder.note(f"Going on with {file.name}.")
        sources = [Source(file, runner.files.form, str(file))]
        try:
            with (
                folder.claim(resume=options.resume, overwrite=options.overwrite, source=file),
                open_case(sources, runner.oracle, options, clock.stop_all, folder.journal) as rest,
            ):
                result = run(
                    rest, options, Recorder(rest, options, folder, clock, recorder.listener), clock
                )
        except Stopped:
            return False
        except ReduceError as error:
            recorder.note(f"{file.name} was not reduced: {error}")
            break
        recorder.blocker_reduced(result)
        if result.status != "reduced":
            return False
    return True
