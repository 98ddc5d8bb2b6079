"""Checks the settings that an oracle is given."""

from __future__ import annotations

import dataclasses
import math
import re

from oracles.protocol import Settings, SetupError

TOLERANCE = re.compile(r"(bf16|f16|f32|f64|f8\w*|u?i\d+)=(\S+)")


def reject_unused(oracle: str, settings: Settings, *used: str) -> None:
    """Raise if the user set a field other than `flags` and those `used`."""
    for field in dataclasses.fields(Settings):
        if field.name not in ("flags", *used) and getattr(settings, field.name) != field.default:
            option = "--" + field.name.replace("_", "-").replace("tolerances", "tolerance")
            raise SetupError(f"{option} does not apply to the {oracle} oracle. Leave it out.")


def comparison_args(settings: Settings) -> list[str]:
    """The tolerances as arguments of a comparison script."""
    if settings.tolerances and settings.compare is None:
        raise SetupError("--tolerance is for wrong results. Add --compare FLAG=VALUE.")
    for tolerance in settings.tolerances:
        match = TOLERANCE.fullmatch(tolerance)
        try:
            valid = match is not None and 0 <= float(match[2]) < math.inf
        except ValueError:
            valid = False
        if not valid:
            raise SetupError(f"--tolerance {tolerance}: write a type and a number, as in f32=1e-3.")
    return [f"--tolerance={tolerance}" for tolerance in settings.tolerances]
