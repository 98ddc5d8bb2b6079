"""Which settings would run a program. They come from files that a stranger may have written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from oracles.flags import group_flags, reaches_out
from oracles.options import REFERENCES, Settings, Takes, declared
from oracles.registry import recognizers
from reducer.errors import ReduceError
from reducer.options import Options


class NeedsConsent(ReduceError):
    """A file names a program or a path, and the user has not allowed that."""


def takes_compiler_flags(oracle: str) -> bool:
    """Any other oracle may take its flags for a command."""
    return oracle in recognizers() and recognizers()[oracle].takes_compiler_flags


def first_program(settings: Mapping[str, Any], oracle: str) -> str | None:
    """The first of a file's `settings` that names a program or a path, as it should be quoted."""
    for key, each in declared(Options).items():
        # What an oracle makes of its own options is not known here.
        is_program = each.is_command or (each.takes is Takes.PATH and not each.is_data)
        if key in settings and (is_program or key == "oracle_options"):
            return _quoted(key)
    if settings.get("reference") not in (None, *REFERENCES):
        return _quoted("reference")
    flags: Sequence[str] = settings.get("flags", ())
    if not takes_compiler_flags(oracle):
        if flags:
            return f"the command `{' '.join(flags)}`"
        if "oracle" in settings:
            return f"the oracle `{oracle}`"
    groups = group_flags(flags)
    if compared := settings.get("compare"):
        groups.append(("--" + compared.lstrip("-"),))
    for group in groups:
        if reaches_out(group):
            return f"the flag `{' '.join(group)}`"
    for key, each in declared(Settings).items():
        value = settings.get(key)
        if (
            key != "compare"
            and not each.is_data
            and isinstance(value, str)
            and reaches_out((value,))
        ):
            return _quoted(key)
    return None


def _quoted(key: str) -> str:
    return f"`{key.replace('_', '-')}`"
