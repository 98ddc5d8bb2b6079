"""Neuron's cache entries, work folders and logs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from reducer.errors import InputError
from reducer.inputs import content
from reducer.inputs.files import programs_in
from reducer.inputs.neuron_command import (
    Command,
    cached_failures,
    commands_in,
    from_flags,
    split_words,
)
from reducer.inputs.source import Source

NEURON_PROGRAM = re.compile(r"model.*\.hlo(?:_module)?\.pb|.*\.hlo_module\.pb")
"""Names that only Neuron's tools give."""
PLAIN_PROGRAM = re.compile(r"graph\.hlo|model\.hlo|module\.(?:mlir|pb)")
"""Names that count only beside a record of a neuronx-cc command."""

_RECORDS = ("model.log", "log-neuron-cc.txt", "command.txt", "compiler.txt")


def has_programs(folder: Path) -> bool:
    return bool(_programs(folder))


def is_entry(folder: Path) -> bool:
    """Whether Neuron's tools wrote `folder`, so that all else in it is their litter."""
    programs = _programs(folder)
    return any(_has_records(file) or (folder / "model.log").exists() for file in programs)


def entry_sources(folder: Path, scratch: Path) -> list[Source]:
    return [
        source
        for file in _programs(folder)
        for source in with_surroundings(programs_in(file, str(file), scratch), file)
    ]


def likeliest_first(entries: Sequence[Path]) -> list[Path]:
    """Failed entries, then unfinished ones, then those that compiled; the newest first."""

    def rank(folder: Path) -> tuple[bool, bool, float]:
        compiled = (folder / "model.done").exists() or any(
            neff.is_file() and neff.stat().st_size for neff in folder.glob("*.neff")
        )
        return compiled, not (folder / "model.log").exists(), -folder.stat().st_mtime

    return sorted(entries, key=rank)


def with_surroundings(sources: list[Source], file: Path) -> list[Source]:
    """`sources` with the flags recorded beside `file`, if that is a Neuron folder's program."""
    if not _is_program(file):
        return sources
    command = _recorded_command(file)
    return [with_command(source, command, "it comes from a Neuron folder") for source in sources]


def with_command(source: Source, command: Command, reason: str) -> Source:
    notes = command.notes
    if not command.exact and command.flags:
        notes += (
            "The flags were recorded as plain words, so spaces and paths inside one may be lost. "
            "If they look wrong, give them after `--`.",
        )
    return replace(source, oracle="neuronx-cc", reason=reason, flags=command.flags).noting(*notes)


def log_sources(log: content.Data, label: str, near: Path, scratch: Path) -> list[Source]:
    """The programs that a log names, found where it says or else under the folder `near`.

    Empty if it names none. Raises if none of those that it names can be found.
    """
    commands = [command for command in commands_in(log) if command.input]
    entries = cached_failures(log)
    if entries or any(command.failed for command in commands):
        commands = [command for command in commands if command.failed]
    sources: list[Source] = []
    seen: set[Path] = set()
    for command in commands:
        file = _locate(command.input or "", near)
        if file is None or not file.is_file() or file in seen:
            continue
        seen.add(file)
        found = programs_in(file, str(file), scratch)
        if not command.exact and _flags_file(file):
            sources += with_surroundings(found, file)
        else:
            reason = f"{label} records a neuronx-cc command for it"
            sources += [with_command(source, command, reason) for source in found]
    folders = [str(PurePosixPath(neff).parent) for neff in entries]
    for name in folders:
        folder = _locate(name, near)
        if folder is not None and folder.is_dir():
            sources += entry_sources(folder, scratch)
    named = [command.input for command in commands] + folders
    if named and not sources:
        raise InputError(
            f"{label}: records a neuronx-cc compilation of {named[0]}, which is not here. Copy it "
            "beside the log, or name the failed entry of the Neuron cache (it has a model.log)."
        )
    return sources


def _locate(recorded: str, near: Path) -> Path | None:
    """A log often travels with its files, which keep only the ends of their paths."""
    parts = PurePosixPath(recorded).parts
    tails = [near.joinpath(*parts[index:]) for index in range(len(parts))]
    if parts and near.resolve().name == parts[-1]:
        tails.append(near)
    for path in tails:
        try:
            if path.exists():
                return path
        except (OSError, ValueError):
            continue
    return None


def _programs(folder: Path) -> list[Path]:
    try:
        return sorted(filter(_is_program, folder.iterdir()))
    except OSError:
        return []


def _is_program(file: Path) -> bool:
    if PLAIN_PROGRAM.fullmatch(file.name):
        return file.is_file() and _has_records(file)
    return NEURON_PROGRAM.fullmatch(file.name) is not None and file.is_file()


def _has_records(file: Path) -> bool:
    return bool(
        _flags_file(file)
        or (file.parent / "log-neuron-cc.txt").exists()
        or next(_logged_commands(file), None)
    )


def _flags_file(file: Path) -> Path | None:
    """A work folder can hold several modules, each with `compile_flags.MODULE_*.json`."""
    module = [part for part in file.name.split(".") if part.startswith("MODULE_")]
    names = [f"compile_flags.{part}.json" for part in module] + ["compile_flags.json"]
    return next((file.parent / name for name in names if (file.parent / name).is_file()), None)


def _logged_commands(file: Path) -> Iterator[Command]:
    """From the records beside `file`, and from those a folder up that name it."""
    for folder in (file.parent, file.resolve().parent.parent):
        for record in (folder / name for name in _RECORDS):
            if not record.is_file():
                continue
            with content.mapped(record) as log:
                commands = commands_in(log)
            for command in commands:
                if folder == file.parent or PurePosixPath(command.input or "").name == file.name:
                    yield command


def _recorded_command(file: Path) -> Command:
    logged = min(_logged_commands(file), key=lambda command: not command.exact, default=None)
    flags_file = _flags_file(file)
    stored = _stored_flags(flags_file) if flags_file else None
    if stored is None:
        notes = (
            (f"{flags_file} is not a JSON list of flags, and is ignored.",) if flags_file else ()
        )
        if logged is None:
            return Command(None, (), (*notes, f"Found no record of the flags for {file}."))
        return replace(logged, notes=notes + logged.notes)
    if logged and not _target(stored.flags):  # Older caches do not store it.
        return replace(stored, flags=_target(logged.flags) + stored.flags)
    return stored


def _stored_flags(file: Path) -> Command | None:
    try:
        stored = json.loads(content.head(file))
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
