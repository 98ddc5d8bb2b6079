"""JAX as a `Framework`. recording.py describes the files that are read here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from oracles.flags import xla_flags_in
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
SUSPECTS = (
    # The mark, whether its process died (None for either), whether it ran, and the reason.
    ("compiling", None, False, "the script died while JAX compiled it"),
    ("refused", False, False, "JAX could not compile it"),
    ("raised", False, True, "it failed when JAX ran it"),
    ("running.*", None, True, "the script died while JAX ran it"),
    ("raised", True, True, "it failed when JAX ran it"),
    ("unwatched", True, True, "JAX may have been running it when the script died"),
    ("refused", True, False, "JAX could not compile it"),
)
"""The likeliest first. A running program may be that of a loader beside the one that failed,
and a script that died has got past the exceptions before that."""


class Compilation(msgspec.Struct):
    platform: str = "cpu"
    version: str = ""
    flags: str = ""
    """XLA_FLAGS, which the script may have set itself."""
    options: dict[str, Any] = {}
    """Its `compiler_options`."""


class Jax(Framework):
    name = "JAX"

    def hooks(self) -> Mapping[str, Path]:
        return {"jax": Path(hook.__file__)}

    def programs(self, recording: Recording) -> Recorded:
        files = sorted(
            recording.folder.glob("*.mlir"), key=lambda file: (-file.stat().st_size, file.name)
        )
        failed: dict[Path, Source] = {}
        for file, runs, reason in _suspects(recording.folder):
            if file not in failed and file.exists():
                failed[file] = _source(file, reason, runs)
        healthy = [file for file in files if file not in failed]
        ran = [_source(file, "JAX ran it", runs=True) for file in healthy if recording.runs]
        return Recorded(list(failed.values()), ran, len(healthy))

    def is_library(self, file: str) -> bool:
        return bool(LIBRARY_FILE.search(file))

    def repro(self, reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
        return jax_repro(reduced, checks)


def _suspects(folder: Path) -> Iterator[tuple[Path, bool, str]]:
    for mark, died, runs, reason in SUSPECTS:
        markers = sorted(folder.glob(f"*.{mark}"), key=_age, reverse=True)
        for stem in (marker.name.partition(".")[0] for marker in markers):
            if died in (None, (folder / f"{stem.partition('_')[0]}.alive").exists()):
                yield folder / f"{stem}.mlir", runs, reason


def _age(marker: Path) -> int:
    try:
        return marker.stat().st_mtime_ns
    except FileNotFoundError:  # A process that the script left has just ended its call.
        return 0


def _source(file: Path, reason: str, runs: bool) -> Source:
    made, inputs = _compilation(file), file.with_suffix(".npz")
    flags = _own_flags(made)
    notes = [f"Using the flags that the script set: {' '.join(flags)}"] if flags else []
    settings: dict[str, Any] = {}
    if "cuda" in made.version.lower():
        settings["platform"] = "cuda"
    elif made.platform != "cpu":
        notes.append(
            f"The script compiled it for the platform {made.platform}, "
            f"and the {ORACLE} oracle compiles only for a CPU or CUDA."
        )
    if runs:
        settings |= {"run": True, "inputs": inputs} if inputs.exists() else {"run": True}
        notes.append(_arguments_note(file))
    name = MODULE_NAME.search(mapped(file))
    source = Source(file, "mlir", name[1].decode() if name else file.name)
    return source.coming_from(ORACLE, Origin(reason, flags, tuple(notes), settings))


def _compilation(file: Path) -> Compilation:
    process, _, number = file.stem.partition("_")
    earlier = (file.with_name(f"{process}_{each}.json") for each in range(int(number), 0, -1))
    facts = next(filter(Path.exists, earlier), None)
    return msgspec.json.decode(facts.read_bytes(), type=Compilation) if facts else Compilation()


def _own_flags(made: Compilation) -> tuple[str, ...]:
    """Those of our own environment reach the oracle anyway."""
    inherited = xla_flags_in(os.environ.get("XLA_FLAGS", ""))
    flags = [flag for flag in xla_flags_in(made.flags) if flag not in inherited]
    for name, value in made.options.items():
        if name.startswith("xla_"):
            flags.append(f"--{name}={str(value).lower() if isinstance(value, bool) else value}")
    return tuple(flags)


def _arguments_note(file: Path) -> str:
    if not file.with_suffix(".npz").exists():
        return (
            "Its arguments were not recorded, so it is run on made-up ones. With --run, "
            "capture takes the time to record them, if there is room in TMPDIR."
        )
    if file.with_suffix(".unwatched").exists():
        return (
            "Running it on the arguments of an earlier call. With --run, "
            "capture takes the time to record each call, if there is room in TMPDIR."
        )
    return "Running it on the arguments of its last call."
