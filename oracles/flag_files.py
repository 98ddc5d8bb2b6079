"""Keeps candidates from writing over the files that the user's flags name.

Nothing says which of them a compiler reads and which it writes, so a run gets copies.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from oracles.flags import OPTION, RELATIVE_PATH, group_flags, small_text
from oracles.process.watchdog import watchdog
from oracles.scratch import lasting_folder

WRITING_OPTION = re.compile(
    r"(?<![a-z])(?:dump|out(?:put)?|log(?:file)?|temps|artifacts|reproducer|report|trace)(?![a-z])"
)
"""A folder, or a file that is not there yet, is known only by its option's name."""
PATH_IN_VALUE = re.compile(r"(?<==)/[^\s,;{}()'\"]+")
"""As in `--pass-pipeline=snapshot{filename=/data/a.mlir}`."""
SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".pl")
EXECUTABLE = re.compile(rb"#!|\x7fELF.{12}[\x02\x03]|\xcf\xfa\xed\xfe", re.S)
"""A script, or a program or library of Linux or macOS. These find their parts from their place."""
OWN_COPY_BYTES, MOST_BYTES = 1 << 24, 1 << 30
"""All runs share one copy of a larger file. Beyond the second, it is weights, and only read."""

_sharing = threading.Lock()


def with_private_files(words: Sequence[str], folder: Path, *ours: Path) -> list[str]:
    """The words for a run in `folder`, where relative paths lead. The paths `ours` stay."""
    copies = {str(path.absolute()): str(path.absolute()) for path in ours}

    def private(path: str, is_written: bool = False) -> str:
        if path not in copies:
            copies[path] = _private(path, is_written, folder)
        return copies[path]

    changed = []
    for group in group_flags(words):
        option, equals, value = group[0].partition("=")
        is_option = bool(OPTION.match(option))
        is_written = is_option and bool(WRITING_OPTION.search(option))
        if is_option and equals and value.startswith("/") and "," not in value:
            changed.append(f"{option}={private(value, is_written)}")
        elif is_option:
            changed.append(PATH_IN_VALUE.sub(lambda found: private(found[0]), group[0]))
        else:
            changed.append(private(group[0]))
        changed += [private(word, is_written and not index) for index, word in enumerate(group[1:])]
    return changed


def _private(word: str, is_written: bool, folder: Path) -> str:
    path = Path(word)
    if not word.startswith("/") or word.startswith(("/dev/", "/proc/")):
        return word
    if path.is_relative_to(watchdog().folder) or path.is_relative_to(folder):
        return word
    is_data = _is_data(path)
    if is_data and path.stat().st_size > OWN_COPY_BYTES and not is_written:
        with _sharing:
            return _shared_copy(path, path.stat().st_mtime_ns)
    # An option such as `--dump-ir` may be a switch, and what follows it a program.
    if not is_data and not (is_written and not os.path.isfile(path)):
        return word
    place = Path(tempfile.mkdtemp(prefix="", dir=folder))
    if os.path.isdir(path):
        return str(place)
    if is_data and path.stat().st_size <= OWN_COPY_BYTES:
        _copy(path, place)
    return str(place / path.name)


def _is_data(path: Path) -> bool:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MOST_BYTES:
            return False
        with path.open("rb") as file:
            return path.suffix not in SCRIPT_SUFFIXES and not EXECUTABLE.match(file.read(20))
    except (OSError, ValueError):
        return False


@functools.cache
def _shared_copy(path: Path, version: int) -> str:
    return str(shutil.copy(path, lasting_folder()))


def _copy(path: Path, place: Path) -> None:
    """With links to the neighbours that it mentions, which a configuration may include."""
    shutil.copy(path, place)
    mentions = RELATIVE_PATH.findall(os.fsdecode(small_text(path) or b""))
    for name in {name for name, _ in mentions} - {path.name, ".", ".."}:
        if os.path.exists(path.with_name(name)):
            (place / name).symlink_to(path.with_name(name))
