"""What a cache entry or a work folder records of its compilation: the flags, and how it ended."""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from oracles.compilers.neuron.commands import (
    LISTED_COMMAND,
    RecordedCall,
    commands_in,
    from_flags,
    split_words,
)
from oracles.compilers.neuron.errors import read_errors, tail
from oracles.compilers.neuron.setup_errors import BROKEN_PIPE, complaint_in
from oracles.outcome import Signature
from oracles.reading import head, mapped

FAILURE_LOG, COMPILER_LOG = "model.log", "log-neuron-cc.txt"
RELEASE_FOLDER = re.compile(r"neuronxcc-(\d+\.\d[\w.+]*)")
FAILED_NEFF = b"ERROR"
"""All that a failed entry's NEFF holds in caches of 2024, which have no `model.done`."""

_COMMAND_FILES = (FAILURE_LOG, COMPILER_LOG, "command.txt", "compiler.txt")


class Ending(enum.IntEnum):
    """How a compilation ended, in the order in which compiling it again is worth the wait."""

    FAILED = enum.auto()
    REFUSED = enum.auto()
    """For lack of resources, or a fault in the set-up."""
    UNFINISHED = enum.auto()
    BROKEN_PIPE = enum.auto()
    COMPILED = enum.auto()


def ending_of(folder: Path) -> Ending:
    neffs = (head(neff).strip() for neff in folder.glob("*.neff") if neff.is_file())
    if (folder / "model.done").exists() or any(neff not in (b"", FAILED_NEFF) for neff in neffs):
        return Ending.COMPILED
    if not (errors := recorded_errors(folder)):
        return Ending.FAILED if (folder / FAILURE_LOG).exists() else Ending.UNFINISHED
    complaint = complaint_in(errors)
    if complaint is BROKEN_PIPE:
        return Ending.BROKEN_PIPE
    return Ending.REFUSED if complaint else Ending.FAILED


def recorded_errors(folder: Path) -> list[Signature]:
    """The most telling first. None where the folder's logs show no error."""
    log = folder / COMPILER_LOG
    if (folder / FAILURE_LOG).is_file():
        return errors_in(tail(folder / FAILURE_LOG))
    # The compiler appends to its log, which may then tell of other programs.
    if log.is_file() and len({each.input for each in commands_in(mapped(log))}) == 1:
        return [error for error in errors_in(tail(log)) if error.code]
    return []


def errors_in(text: str) -> list[Signature]:
    """In what a framework logs of a failed compile: the command, and then the compiler's words."""
    said = LISTED_COMMAND.split(text)[-1].removeprefix(":")
    errors = read_errors(said, "")
    return [error for error in errors if error.code or error.message]


def recorded_release(file: Path) -> str:
    """A cache keeps each release's entries in a folder of its own."""
    found = RELEASE_FOLDER.fullmatch(file.absolute().parent.parent.name)
    return found[1] if found else ""


def has_records(file: Path) -> bool:
    return bool(
        flags_file(file)
        or (file.parent / COMPILER_LOG).exists()
        or next(_logged_commands(file), None)
    )


def flags_file(file: Path) -> Path | None:
    """A work folder can hold several modules, each with `compile_flags.MODULE_*.json`."""
    modules = [f"{part}." for part in file.name.split(".") if part.startswith("MODULE_")]
    names = (f"compile_flags.{stem}{end}" for stem in (*modules, "") for end in ("json", "txt"))
    return next((file.parent / name for name in names if (file.parent / name).is_file()), None)


def recorded_command(file: Path) -> RecordedCall:
    def doubt(command: RecordedCall) -> tuple[bool, bool]:
        return not _names(command, file), not command.exact

    logged = min(_logged_commands(file), key=doubt, default=None)
    kept = flags_file(file)
    stored = _stored_flags(kept) if kept else None
    if stored is None:
        notes = (f"{kept} is not a JSON list of flags, and is ignored.",) if kept else ()
        if logged is None:
            return RecordedCall(None, (), (*notes, f"Found no record of the flags for {file}."))
        return replace(logged, notes=notes + logged.notes)
    if logged and logged.exact and kept and kept.suffix == ".txt":
        return logged
    if logged and not _target(stored.flags):  # Older caches do not store it.
        return replace(stored, flags=_target(logged.flags) + stored.flags)
    return stored


def _logged_commands(file: Path) -> Iterator[RecordedCall]:
    """From the records beside `file`, and from those a folder up that name it."""
    for folder in (file.parent, file.resolve().parent.parent):
        for record in (folder / name for name in _COMMAND_FILES):
            if record.is_file():
                commands = commands_in(mapped(record))
                yield from (c for c in commands if folder == file.parent or _names(c, file))


def _names(command: RecordedCall, file: Path) -> bool:
    """`torch_neuronx.trace` names the program's folder."""
    return PurePosixPath(command.input or "").name in (file.name, file.resolve().parent.name)


def _stored_flags(file: Path) -> RecordedCall | None:
    try:
        stored = head(file).decode("utf-8-sig") if file.suffix == ".txt" else json.loads(head(file))
    except (ValueError, RecursionError):
        return None
    if isinstance(stored, str):
        return replace(from_flags(split_words(stored)), exact=False)
    if isinstance(stored, list) and all(isinstance(flag, str) for flag in stored):
        return from_flags(stored)
    return None


def _target(flags: tuple[str, ...]) -> tuple[str, ...]:
    for index, flag in reversed(list(enumerate(flags))):
        if flag.partition("=")[0] == "--target":
            return flags[index : index + (1 if "=" in flag else 2)]
    return ()
