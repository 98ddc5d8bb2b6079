"""Which settings of a reduce.toml would run a program. Whoever adds a case can write one."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from oracles.flags import anchor_paths, group_flags

COMPILER_ORACLES = ("xla", "iree", "neuronx-cc")
"""Their flags are a known compiler's. Any other oracle may take them for a command."""
PROGRAM_KEYS = ("toolchain", "compiler", "opt_tool")

SWITCH = re.compile(r"--?[\w-]+(?:=(?:true|false|\d*))?", re.IGNORECASE)
# Values are searched too, since a pass in a pipeline can have a `command` option.
REACHES_OUT = re.compile(
    r"[/@]|(?<![a-z])(?:load|plugins?|linker|tool|with|exec|command(?![-_]buffer)|dump"
    r"|path|dir|directory|library|reproducer|\w*file(?:name)?s?)(?![a-z])",
    re.IGNORECASE,
)


def first_program(settings: Mapping[str, Any], oracle: str) -> str | None:
    """The first of a file's `settings` that names a program or a path, as it should be quoted."""
    for key in PROGRAM_KEYS:
        if key in settings:
            return f"`{key.replace('_', '-')}`"
    flags: Sequence[str] = settings.get("flags", ())
    if oracle not in COMPILER_ORACLES:
        if flags:
            return f"the command `{' '.join(flags)}`"
        if "oracle" in settings:
            return f"the oracle `{oracle}`"
    groups = group_flags(flags)
    if compared := settings.get("compare"):
        groups.append(("--" + compared.lstrip("-"),))
    for group in groups:
        if _reaches_out(group):
            return f"the flag `{' '.join(group)}`"
    return "`gpu-target`" if _reaches_out((settings.get("gpu_target", ""),)) else None


def _reaches_out(group: tuple[str, ...]) -> bool:
    if anchor_paths(group, os.getcwd()) != list(group):
        return True
    text = "=".join(group)
    return not SWITCH.fullmatch(text) and bool(REACHES_OUT.search(text))
