"""Goes on to the failures that lie behind the first."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from reducer.engine.compiling.context import Context
from reducer.errors import ReduceError, Stopped
from reducer.events import Listener, Note
from reducer.inputs import Source
from reducer.output.folder import OutputFolder
from reducer.output.result import Result
from reducer.stages.case import open_case, own_runner
from reducer.stages.run import reduce_case
from reducer.stages.state import State

MOST_BLOCKERS = 10
"""A model with more than this does not suit the compiler at all."""


def reduce_blockers(result: Result, first: State, context: Context, listener: Listener) -> None:
    """Reduces each into a folder beside its file, and adds it to `result`."""

    def note(text: str) -> None:
        result.notes.append(text)
        listener(Note(text))

    while "folder" not in (blocker := result.blockers[-1]) and result.status == "reduced":
        note(f"Going on with {blocker['file']}.")
        try:
            reduced = _reduced(blocker, first, context, listener)
        except Stopped:
            result.status = "interrupted" if context.budget.interrupt.is_set() else "budget"
            break
        except ReduceError as error:
            note(f"{blocker['file']} was not reduced: {error}")
            break
        assert reduced.folder is not None
        is_tied = blocker["confirmed"] and reduced.diagnosis.get("cause") == "confirmed"
        blocker |= {"folder": reduced.folder.name, "ops": reduced.ops_after, "confirmed": is_tied}
        result.status = reduced.status
        result.oracle_calls += reduced.oracle_calls
        for entry in reduced.blockers:
            result.blockers.append(_adopted(entry, reduced.folder, first.folder, result))
        first.folder.save(result)
        if len(result.blockers) > MOST_BLOCKERS:
            break
    result.seconds = max(result.seconds, round(context.budget.spent, 2))
    first.folder.save(result)


def _reduced(blocker: dict[str, Any], first: State, outer: Context, listener: Listener) -> Result:
    file, build = first.folder.path / blocker["file"], first.case.input.build
    folder = OutputFolder(Path(f"{file.with_suffix('')}.reduced"))
    # It has other arguments than the model, and failed on these values of them.
    inputs = first.folder.path / blocker["inputs"] if "inputs" in blocker else None
    options = replace(first.case.options, inputs=inputs)
    sources = [Source(file, build.files.form, str(file))]
    with (
        folder.claim(resume=options.resume, overwrite=options.overwrite, source=file),
        own_runner(outer) as context,
        open_case(sources, build.oracle, options, context.runner, folder.journal) as rest,
    ):
        return reduce_case(State(rest, folder), context, listener)


def _adopted(
    entry: dict[str, Any], origin: Path, folder: OutputFolder, result: Result
) -> dict[str, Any]:
    """A blocker's own blocker, as the next of the first result's."""
    stem, renamed = f"blocker-{len(result.blockers) + 1}", {}
    for key in {"file", "inputs"} & entry.keys():
        renamed[key] = f"{stem}{Path(entry[key]).suffix}"
        folder.copy(origin / entry[key], renamed[key])
    return entry | renamed
