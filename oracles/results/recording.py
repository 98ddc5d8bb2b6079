"""What a script ran, and on which arguments, for `reduce capture`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from oracles.reading import mapped
from oracles.recognition import Origin
from oracles.standalone.recording import sitecustomize

ORACLE = "xla"
MODULE_NAME = re.compile(rb"^module @([\w.$-]+)", re.M)


@dataclass(frozen=True)
class Call:
    file: Path
    name: str
    origin: Origin


def environment(folder: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables with which a script records its calls in `folder`."""
    path = [str(Path(sitecustomize.__file__).parent), inherited.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        sitecustomize.FOLDER_VARIABLE: str(folder),
    }


def unfinished_calls(folder: Path) -> list[Call]:
    names = (marker.read_text() for marker in sorted(folder.glob("*.running")))
    return [_call(folder / name, "the script died while JAX ran it") for name in names if name]


def all_calls(folder: Path) -> list[Call]:
    """The largest program first."""
    files = sorted(folder.glob("*.mlir"), key=lambda file: (-file.stat().st_size, file.name))
    return [_call(file, "JAX ran it") for file in files]


def _call(file: Path, reason: str) -> Call:
    name, inputs = MODULE_NAME.search(mapped(file)), file.with_suffix(".npz")
    if inputs.exists():
        note = "Running it on the arguments of its last call."
        origin = Origin(reason, notes=(note,), settings={"run": True, "inputs": inputs})
    else:
        note = "Its arguments could not be recorded, so it is run on made-up ones."
        origin = Origin(reason, notes=(note,), settings={"run": True})
    return Call(file, name[1].decode() if name else file.name, origin)
