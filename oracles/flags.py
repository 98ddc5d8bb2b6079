"""Reads a compiler's command line without knowing its options."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

OPTION = re.compile(r"--?[A-Za-z]")
OUTPUT_OPTION = re.compile(r"(?:--?o|--output(?:[-_]file)?)(?:=|$)")
FILE_MARK = "{}"
PROGRAM_SUFFIXES = (".mlir", ".mlirbc", ".hlo", ".pb")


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


def is_output(group: Sequence[str]) -> bool:
    return bool(OUTPUT_OPTION.match(group[0]))


def anchor_paths(words: Sequence[str], folder: str) -> list[str]:
    """Make absolute each word, or value of `--k=v`, that names something in `folder`.

    A run has a folder of its own, where the user's relative paths would mean nothing.
    """
    return [_anchor(word, folder) for word in words]


def _anchor(word: str, folder: str) -> str:
    prefix, value = "", word
    if word.startswith("@"):
        prefix, value = "@", word[1:]
    elif OPTION.match(word):
        name, equals, value = word.partition("=")
        prefix = name + equals
    path = os.path.join(folder, value)
    # `--target=cuda` is a plain word even beside a folder called cuda.
    is_path = os.path.isfile(path) or (("/" in value or value == ".") and os.path.exists(path))
    return prefix + path if value and is_path else word
