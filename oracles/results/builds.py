"""The ways to compute a program's results: the compiler under test, or a reference."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import process, standalone
from oracles.environment import find_python, inspect, own_environment
from oracles.errors import SetupError
from oracles.flag_files import with_private_files
from oracles.outcome import Outcome
from oracles.process import Finished, Limits
from oracles.signatures import bare_outcome, outcome_of
from oracles.signatures.symbols import offsets_only_environment
from oracles.standalone.xla_driver import NO_VERDICT
from oracles.toolchain.worker import Worker

IREE_RUNNER = standalone.FOLDER / "iree_run.py"
ONNX_RUNNER = standalone.FOLDER / "onnx_references.py"

Launch = Callable[[Path, Sequence[str], Path, Limits], Finished]
"""Takes the program, the options of `standalone/execution.py`, a folder to work in, and limits."""


class Rounding(enum.Enum):
    """How a reference shows how far rounding can move its results."""

    NUDGED = "by moving the arguments in their last places"
    LEANS = "also by `--lean`, under which it computes in f64, and rounds in other ways"
    MODELLED = "by moving the result of every op; it also shows what the specification leaves open"


@dataclass(frozen=True)
class Backend:
    name: str
    launch: Launch
    family: str = ""
    """The project whose code it is. Builds of one family may share a bug."""
    rounding: Rounding = Rounding.NUDGED
    interprets: bool = False
    """It is slow in a long loop."""
    only_backs: bool = False
    """The user has chosen another reference, so it gives second opinions only."""
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class ReproParts:
    """What a repro needs beside the driver."""

    files: Mapping[str, bytes]
    args: tuple[str, ...]


def driver_outcome(finished: Finished) -> Outcome:
    """As `outcome_of`, for a script of ours, whose own troubles are never a signature."""
    if finished.status != NO_VERDICT:
        return outcome_of(finished)
    advice = finished.output.strip().rpartition("\n")[2]
    return replace(bare_outcome(finished), status="setup", advice=advice)


def in_worker(worker: Worker, script: str, before: Sequence[str], after: Sequence[str]) -> Launch:
    """A standalone script, with these words around the program's name, and no XLA flags."""

    def launch(file: Path, options: Sequence[str], folder: Path, limits: Limits) -> Finished:
        argv = [*before, str(file.absolute()), *after, *options]
        env = {"XLA_FLAGS": "", "TMPDIR": str(folder)}
        return worker.run(script, argv, cwd=folder, limits=limits, env=env)

    return launch


def with_iree(python: Path, compiler: Path, flags: Sequence[str]) -> Launch:
    """`python` imports IREE's runtime."""

    def launch(file: Path, options: Sequence[str], folder: Path, limits: Limits) -> Finished:
        argv = [python, IREE_RUNNER, *options, "--", compiler, file.absolute()]
        argv += with_private_files(flags, folder)
        env = {**offsets_only_environment(), "TMPDIR": str(folder)}
        return process.run(list(map(str, argv)), cwd=folder, limits=limits, env=env)

    return launch


def with_onnx(python: Path, package: str) -> Launch:
    def launch(file: Path, options: Sequence[str], folder: Path, limits: Limits) -> Finished:
        argv = [python, ONNX_RUNNER, package, file.absolute(), *options]
        return process.run(list(map(str, argv)), cwd=folder, limits=limits)

    return launch


def with_options(launch: Launch, *more: str) -> Launch:
    return lambda file, options, folder, limits: launch(file, [*options, *more], folder, limits)


def python_with(packages: Sequence[str], *places: Path | None) -> Path | None:
    """The first Python that has them: of these toolchains, or else our own."""
    pythons = (find_python(place) for place in places)
    for environment in (*(inspect(each) for each in pythons if each), own_environment()):
        if environment.folders.keys() >= set(packages):
            return environment.python
    return None


def iree_runtime(*places: Path | None) -> Path:
    if python := python_with(["iree.runtime"], *places):
        return python
    raise SetupError(
        "Running the program needs IREE's runtime. "
        "Install the iree-base-runtime release that matches the compiler."
    )
