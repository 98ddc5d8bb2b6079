"""What a flag is to someone who shares it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from oracles.flags import name_and_values, sets_the_task
from reducer.passes.private import is_harmless

Flag = tuple[str, ...]
"""An option with its values, or a word that stands alone."""

NAMES_PASSES = re.compile(r"pass(?:es)?(?![a-z])|pipeline|^--?p$")
PASS_OPTION = re.compile(r"=([^\s}]*)")
OPTION_NAME = re.compile(r"(?:^|(?<=[\s{]))[\w-]+=")
NAMES_A_SECRET = re.compile(r"key|token|secret|passw|licen[cs]e|auth|credential|user|project", re.I)
PLAIN_WORD = re.compile(r"[a-z]+")


def own_values(flag: Flag) -> list[str]:
    """Those that may be the user's own: any but numbers, targets, passes and common settings."""
    name, values = name_and_values(flag)
    if sets_the_task(flag):
        return []
    if NAMES_A_SECRET.search(name):
        return [each for each in values if each not in ("true", "false", "0", "1")]
    if NAMES_PASSES.search(name) and not any("/" in each for each in values):
        values = [option for each in values for option in PASS_OPTION.findall(each)]
    return [each for each in values if not is_harmless(OPTION_NAME.sub("", each))]


def traces_of(flags: Sequence[Flag]) -> set[str]:
    """The texts by which these flags would show in other files.

    A value that is a plain word, such as `debug`, does not count by itself: any error may have it.
    """
    found = set()
    for flag in flags:
        is_secret = NAMES_A_SECRET.search(name_and_values(flag)[0])
        for value in own_values(flag):
            forms = (value, os.path.basename(value.rstrip("/")))
            found |= {each for each in forms if is_secret or not PLAIN_WORD.fullmatch(each)}
            found.add(" ".join(flag))
    return found - {""}
