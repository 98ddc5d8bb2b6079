"""What `reduce diagnose` needs to know of a run, and result.json does not hold."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import msgspec

from oracles.flags import anchor_paths
from oracles.options import Option, Takes, anchor_command, declared
from oracles.process.watchdog import watchdog
from reducer.digests import digest
from reducer.options import Options
from reducer.output.folder import STATE, OutputFolder
from reducer.stages.case import Case

FILE = f"{STATE}/start.json"
LARGEST_COPY = 64 << 20


class Start(msgspec.Struct):
    input: str
    """An absolute path, or the name of a copy in the output folder."""
    options: dict[str, Any] = {}
    """Those that describe the failure, with paths that hold in any folder."""
    place: str = ""
    """Which folder the run wrote. A copy of it may come from a stranger."""


def place_of(folder: OutputFolder) -> str:
    """It lasts through renaming, and someone who sends a folder cannot know it."""
    status = (folder.path / STATE).stat()
    return digest(f"{status.st_dev} {status.st_ino} {status.st_uid}")


def remember(case: Case, folder: OutputFolder) -> None:
    options = {
        key: _anchored(value, each)
        for key, each in declared(Options).items()
        if each.of_case and (value := getattr(case.options, key)) and value != getattr(Options, key)
    }
    if arrays := options.get("inputs"):
        options["inputs"] = _kept(Path(arrays), arrays, folder)
    start = Start(_kept(case.input.file, case.source.label, folder), options, place_of(folder))
    folder.write(FILE, msgspec.json.encode(start))


def _kept(file: Path, label: str, folder: OutputFolder) -> str:
    """A dump or a temporary file may be gone by tomorrow, so it is copied unless it is large."""
    path = Path(os.path.abspath(label))
    lasts = os.path.exists(path) and not path.is_relative_to(watchdog().folder)
    if lasts and file.stat().st_size > LARGEST_COPY:
        return str(path)
    folder.copy(file, name := f"{STATE}/input{file.suffix}")
    return name


def remembered(folder: Path) -> Start | None:
    """None for a folder of the first release."""
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=Start)
    except (OSError, msgspec.DecodeError):
        return None


def _anchored(value: Any, option: Option) -> Any:
    if option.is_command:
        return anchor_command(value, os.getcwd())
    if option.takes is Takes.WORDS:
        return anchor_paths(list(map(os.fspath, value)), os.getcwd())
    if option.takes is Takes.PATH:
        path = Path(value).expanduser()
        return str(path.absolute() if path.exists() else path)
    return value
