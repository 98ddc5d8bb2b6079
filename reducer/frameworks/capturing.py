"""Runs the user's failing script with every framework recording, and finds what it compiled."""

from __future__ import annotations

import json
import os
import shlex
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from oracles.registry import recognizers
from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.frameworks import user_script
from reducer.frameworks.protocol import Framework, Recording
from reducer.frameworks.registry import FRAMEWORKS
from reducer.frameworks.startup import sitecustomize
from reducer.frameworks.torch.captured import sent_on
from reducer.inputs.folders import folder_sources
from reducer.inputs.origins import named_in_log
from reducer.inputs.source import Source

IF_WRONG = "If it gives wrong numbers, add --run."


def capture(
    command: Sequence[str], scratch: Path, *, run: bool = False, stop: threading.Event | None = None
) -> list[Source]:
    """Run `command`, with no shell, and return the programs that it may have failed in.

    The likeliest comes first. With `run`, all those that it ran follow.
    Setting `stop` is as Ctrl-C.
    """
    if not command:
        raise ReduceError("No command to run. Give it after `--`, as in `-- python train.py`.")
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="capture-", dir=scratch)).resolve()
    dump, name = folder / "dump", f"`{shlex.join(command)}`"
    recordings = {each: Recording(folder / each.name.lower(), run) for each in FRAMEWORKS}
    end = user_script.run(command, _environment(recordings, dump), stop or threading.Event())

    recorded = [framework.programs(recording) for framework, recording in recordings.items()]
    failed = [source for each in recorded for source in each.failed]
    ran = [source for each in recorded for source in each.ran]
    notes = [note for each in recorded for note in each.notes]
    if end.status == 0:
        sources = ran
    else:
        label = f"the output of {name}"
        try:
            named = named_in_log(end.output, label, Path.cwd(), scratch)
        except InputError as error:
            named = []
            if not failed:
                notes.append(str(error))
        dumped = _dumped(dump, end.output, label, scratch)
        # If others ran, only the last that was dumped can have failed to compile.
        suspected = [sent_on(one, failed + named) for each in recorded for one in each.suspected]
        sources = suspected + failed + named + ran + (dumped[:1] if ran else dumped)
    if sources:
        return [source.noting(*notes) for source in sources]
    if end.status == 0:
        raise DoesNotFail(_why_no_failure(name, len(failed), run, notes))
    healthy = sum(each.healthy for each in recorded)
    raise InputError("\n".join(notes) or _why_no_program(name, end.status, healthy, run))


def _environment(recordings: Mapping[Framework, Recording], dump: Path) -> dict[str, str]:
    hooks = [
        {"module": module, "file": str(file), "folder": str(each.folder), "runs": each.runs}
        for framework, each in recordings.items()
        for module, file in framework.hooks().items()
    ]
    path = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
    env = {
        "PYTHONUNBUFFERED": "1",  # Its output is a pipe now, and a crash would lose the buffer.
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        sitecustomize.HOOKS_VARIABLE: json.dumps(hooks),
    }
    for framework, recording in recordings.items():
        recording.folder.mkdir()
        env |= framework.environment(recording, env)
    dump.mkdir()
    for recognizer in recognizers().values():
        env |= recognizer.capture_environment(dump, env)
    return env


def _dumped(dump: Path, output: bytes, label: str, scratch: Path) -> list[Source]:
    """What the compilers themselves wrote."""
    # A compile that dies may say only in its output what its options were.
    logged = {key: each.of_log(output, label) for key, each in recognizers().items()}
    sources = []
    for source in folder_sources(dump, scratch):
        if source.oracle and not source.flags and (origin := logged.get(source.oracle)):
            source = source.coming_from(source.oracle, origin)
        sources.append(replace(source, label=source.label.replace(f"{dump}{os.sep}", "")))
    return sources


def _why_no_failure(name: str, survived: int, run: bool, notes: Sequence[str]) -> str:
    said = [f"{name} succeeded, so there is nothing to reduce. Give a run that fails."]
    if survived:
        said.append("It went on after a compile or a call had failed: let that error end it.")
    elif not run:
        said.append(IF_WRONG)
    return "\n".join([" ".join(said), *notes])


def _why_no_program(name: str, status: int, healthy: int, run: bool) -> str:
    if healthy:
        said = (
            f"{name} failed (status {status}), but in none of the programs that it was seen to "
            f"compile ({healthy:,}). Read its output above."
        )
        return said if run else f"{said} {IF_WRONG}"
    return (
        f"{name} failed (status {status}), and no program was seen to reach a compiler. Read its "
        "output above. If it does fail in a compiler, it may choose its own dump folder, or start "
        "the compiler by its path or in a container: name the program or that folder instead."
    )
