"""Reads a compiler's command line without knowing its options."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

OPTION = re.compile(r"--?[A-Za-z]")
OUTPUT_OPTION = re.compile(r"(?:--?o|--output(?:[-_]file)?)(?:=|$)")
FILE_MARK = "{}"
MAX_TEXT_BYTES = 1 << 20
PROGRAM_SUFFIXES = (".mlir", ".mlirbc", ".hlo", ".pb")
SWITCH = re.compile(r"--?[\w-]+(?:=(?:true|false|\d*))?", re.IGNORECASE)
# Values are searched too, since a pass in a pipeline can have a `command` option.
REACHES_OUT = re.compile(
    r"[/@]|(?<![a-z])(?:load|plugins?|linker|tool|with|exec|command(?![-_]buffer)|dump"
    r"|path|dir|directory|library|reproducer|\w*file(?:name)?s?)(?![a-z])",
    re.IGNORECASE,
)
RELATIVE_PATH = re.compile(r"(?<![\w./+-])(?:\./)?([\w.+-]+)(/?)")
# Dumps would be written for every candidate, and our driver sets the number of devices.
NOT_INHERITED = re.compile(r"--xla_dump_|--xla_force_host_platform_device_count")
SETS_THE_TASK = re.compile(
    r"(?:target|device|backends?|arch|triple|platform|abi|cpu|features|chip|framework|[-_]type"
    r"|precision|cast|lnc|nc-config|compile-(?:to|from|mode))$|demote|promote|unregistered"
)
"""Names of flags that say what is compiled, for which machine or to which numbers."""


def xla_flags_text(value: str) -> str | None:
    """XLA_FLAGS holds flags, or else the name of a file that does. None if that is unreadable."""
    if not value.strip() or value.lstrip().startswith("-"):
        return value
    try:
        return Path(value).read_text(errors="replace")
    except (OSError, ValueError):
        return None


def xla_flags_in(value: str) -> list[str]:
    """Those of XLA_FLAGS that candidates are compiled with."""
    words = (xla_flags_text(value) or "").split()
    return [word for word in words if word.startswith("--") and not NOT_INHERITED.match(word)]


def group_flags(flags: Sequence[str]) -> list[tuple[str, ...]]:
    """Split into what can be dropped as one: `--k=v`, `--switch`, or `--k` with its values."""
    groups: list[tuple[str, ...]] = []
    takes_value = False
    for word in flags:
        if takes_value and not OPTION.match(word) and word != FILE_MARK:
            groups[-1] += (word,)
        else:
            groups.append((word,))
            takes_value = bool(OPTION.match(word)) and "=" not in word
    return groups


def name_and_values(flag: Sequence[str]) -> tuple[str, list[str]]:
    if not (OPTION.match(flag[0]) or "=" in flag[0]):
        return "", list(flag)
    name, _, value = flag[0].partition("=")
    return name, [each for each in (value, *flag[1:]) if each]


def sets_the_task(flag: Sequence[str]) -> bool:
    """A compile may fail in the same way without it, but cannot be trusted to succeed."""
    name, values = name_and_values(flag)
    names_a_file = any("/" in each or os.path.isfile(each) for each in values)
    return bool(SETS_THE_TASK.search(name)) and not names_a_file


def is_output(group: Sequence[str]) -> bool:
    return bool(OUTPUT_OPTION.match(group[0]))


def anchor_paths(words: Sequence[str], folder: str) -> list[str]:
    """Make absolute each word, or value of `--k=v`, that names something in `folder`.

    A run has a folder of its own, where the user's relative paths would mean nothing.
    """
    return [_anchor(word, folder) for word in words]


def named_paths(words: Sequence[str]) -> list[str]:
    """Those that `anchor_paths` takes for paths, as they are written. An output is none."""
    read = (word for group in group_flags(words) if not is_output(group) for word in group)
    values = (_split_value(word)[1] for word in read)
    return [value for value in values if value and _is_path(value, os.getcwd())]


def reaches_out(group: Sequence[str]) -> bool:
    """Whether a flag may name a path or a program, so that a stranger must not set it."""
    if anchor_paths(group, os.getcwd()) != list(group):
        return True
    text = "=".join(group)
    return not SWITCH.fullmatch(text) and bool(REACHES_OUT.search(text))


def bundle_paths(words: Sequence[str], folder: str) -> tuple[list[str], dict[str, bytes]]:
    """Name each small text file by its base name alone, and return those files too."""
    local, files = [], {}
    for word in words:
        prefix, value = _split_value(word)
        path = Path(folder, value)
        if (text := small_text(path)) is not None:
            files[path.name], word = text, prefix + path.name
        local.append(word)
    return local, files


def small_text(path: Path) -> bytes | None:
    """The contents of `path` if it is a script, a configuration or the like."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_TEXT_BYTES:
            return None
        data = path.read_bytes()
    except OSError:
        return None
    return None if b"\0" in data else data


def _split_value(word: str) -> tuple[str, str]:
    if word.startswith("@"):
        return "@", word[1:]
    if OPTION.match(word):
        name, equals, value = word.partition("=")
        return name + equals, value
    return "", word


def _is_path(value: str, folder: str) -> bool:
    path = os.path.join(folder, value)
    # `--target=cuda` is a plain word even beside a folder called cuda.
    return os.path.isfile(path) or (("/" in value or value == ".") and os.path.exists(path))


def _anchor(word: str, folder: str) -> str:
    prefix, value = _split_value(word)
    return prefix + os.path.join(folder, value) if value and _is_path(value, folder) else word
