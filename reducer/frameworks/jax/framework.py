"""JAX as a `Framework`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from oracles.reading import mapped
from oracles.recognition import Origin
from reducer.frameworks.jax import recording as hook
from reducer.frameworks.jax.repro import jax_repro
from reducer.frameworks.protocol import Framework, Recorded, Recording, Reduced, ReproChecks
from reducer.inputs import Source
from reducer.output.python_repro import PythonRepro

ORACLE = "xla"
MODULE_NAME = re.compile(rb"^module @([\w.$-]+)", re.M)
LIBRARY_FILE = re.compile(r"(?:^|/)jax/(?:_src|experimental)/")


class Jax(Framework):
    name = "JAX"

    def hooks(self) -> Mapping[str, Path]:
        return {"jax": Path(hook.__file__)}

    def programs(self, recording: Recording) -> Recorded:
        folder = recording.folder
        names = (marker.read_text() for marker in sorted(folder.glob("*.running")))
        files = sorted(folder.glob("*.mlir"), key=lambda file: (-file.stat().st_size, file.name))
        return Recorded(
            [_source(folder / name, "the script died while JAX ran it") for name in names if name],
            [_source(file, "JAX ran it") for file in files if recording.runs],
        )

    def is_library(self, file: str) -> bool:
        return bool(LIBRARY_FILE.search(file))

    def repro(self, reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
        return jax_repro(reduced, checks)


def _source(file: Path, reason: str) -> Source:
    name, inputs = MODULE_NAME.search(mapped(file)), file.with_suffix(".npz")
    if inputs.exists():
        note = "Running it on the arguments of its last call."
        origin = Origin(reason, notes=(note,), settings={"run": True, "inputs": inputs})
    else:
        note = "Its arguments could not be recorded, so it is run on made-up ones."
        origin = Origin(reason, notes=(note,), settings={"run": True})
    return Source(file, "mlir", name[1].decode() if name else file.name).coming_from(ORACLE, origin)
