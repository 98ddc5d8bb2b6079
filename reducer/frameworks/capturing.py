"""Runs the user's failing script with the dump variables set, and finds what it compiled."""

from __future__ import annotations

import json
import os
import selectors
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TextIO

import psutil

from oracles.reading import mapped
from oracles.registry import recognizers
from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.frameworks.protocol import Framework, Recording
from reducer.frameworks.registry import FRAMEWORKS
from reducer.frameworks.startup import sitecustomize
from reducer.inputs.folders import folder_sources
from reducer.inputs.origins import named_in_log
from reducer.inputs.source import Source

_POLL_SECONDS = 0.2


def capture(command: Sequence[str], scratch: Path, *, run: bool = False) -> list[Source]:
    """Run `command`, with no shell, and return the programs that it compiled, likeliest first.

    One that it died in comes with its arguments. With `run`, all those that it ran do.
    """
    if not command:
        raise ReduceError("No command to run. Give it after `--`, as in `-- python train.py`.")
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="capture-", dir=scratch)).resolve()
    dump, log, name = folder / "dump", folder / "output.log", f"`{shlex.join(command)}`"
    dump.mkdir()
    recordings = {each: Recording(folder / each.name.lower(), run) for each in FRAMEWORKS}
    # Its output is a pipe now, and a crash would lose the buffer.
    env = {"PYTHONUNBUFFERED": "1", **os.environ, **_hooks(recordings)}
    for framework, recording in recordings.items():
        recording.folder.mkdir()
        env |= framework.environment(recording, env)
    for recognizer in recognizers().values():
        env |= recognizer.capture_environment(dump, env)
    with log.open("wb") as copy:
        status = _run(command, env, copy)
    recorded = [framework.programs(recording) for framework, recording in recordings.items()]
    failed = [source for each in recorded for source in each.failed]
    ran = [source for each in recorded for source in each.ran]
    if status != 0 and failed:
        return failed
    if status == 0 and ran:
        return ran
    if status == 0:
        raise DoesNotFail(
            f"{name} succeeded, so there is nothing to reduce. Give a run that fails."
            + " If it gives wrong numbers, add --run." * (not run)
        )

    notes: tuple[str, ...] = ()
    try:
        named = named_in_log(mapped(log), f"the output of {name}", Path.cwd(), scratch)
    except InputError as error:
        named, notes = [], (str(error),)
    dumped = [
        replace(source, label=source.label.replace(f"{dump}{os.sep}", ""))
        for source in folder_sources(dump, scratch)
    ]
    # A compile that dies may say only in its output what its options were.
    label = f"the output of {name}"
    logged = {key: each.of_log(mapped(log), label) for key, each in recognizers().items()}
    dumped = [
        source.coming_from(key, origin)
        if not source.flags and (origin := logged.get(key := source.oracle or ""))
        else source
        for source in dumped
    ]
    if ran:  # Of the dumped programs, only the last can have failed to compile.
        return named + ran + dumped[:1]
    if not named and not dumped:
        raise InputError(
            notes[0]
            if notes
            else f"{name} failed (status {status}) before it gave the compiler any program. "
            "Read its output above; if it chooses a dump folder itself, name that folder instead."
        )
    return [source.noting(*notes) for source in named + dumped]


def _hooks(recordings: Mapping[Framework, Recording]) -> dict[str, str]:
    hooks = [
        {"module": module, "file": str(file), "folder": str(each.folder), "runs": each.runs}
        for framework, each in recordings.items()
        for module, file in framework.hooks().items()
    ]
    path = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        sitecustomize.HOOKS_VARIABLE: json.dumps(hooks),
    }


def _run(command: Sequence[str], env: dict[str, str], copy: BinaryIO) -> int:
    # It stays in our process group, so that it keeps the terminal and gets the user's Ctrl-C.
    try:
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise ReduceError(
            f"Cannot run {command[0]}: {error.strerror}. No shell is used, so name the program "
            "and each argument separately, as in `-- python train.py`."
        ) from error
    with process:
        try:
            _relay(process, copy)
            return process.wait()
        except BaseException:
            _kill_tree(process)
            raise


def _relay(process: subprocess.Popen[bytes], copy: BinaryIO) -> None:
    """Pass both streams on until the script ends; a child that it leaves may hold them open."""
    assert process.stdout and process.stderr
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, sys.stdout)
        selector.register(process.stderr, selectors.EVENT_READ, sys.stderr)
        ended = False
        while selector.get_map() and not ended:
            ended = process.poll() is not None
            for key, _ in selector.select(0 if ended else _POLL_SECONDS):
                chunk = os.read(key.fd, 1 << 20)  # More than a pipe holds, so one read empties it.
                if not chunk:
                    selector.unregister(key.fileobj)
                copy.write(chunk)
                _show(chunk, key.data)


def _show(chunk: bytes, stream: TextIO) -> None:
    with suppress(BrokenPipeError):
        if hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(chunk)
        else:  # A notebook's streams take only text.
            stream.write(chunk.decode(errors="replace"))
        stream.flush()


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    process.kill()
