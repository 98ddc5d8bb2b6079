"""One compile inside a Dask worker, by an oracle that is made there as the coordinator's was."""

from __future__ import annotations

import contextlib
import enum
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import oracles
from oracles import Form, Limits, Oracle, Outcome, Settings, SetupError
from oracles.errors import DiskFull
from oracles.process.watchdog import watchdog
from oracles.scratch import scratch_folder
from reducer.cluster.transfer import Packed, unpack
from reducer.cluster.visit import Errand, Refusal, Visit

_changing_folder = threading.Lock()


@dataclass(frozen=True)
class OracleTraits:
    """Two oracles with equal traits make the same test."""

    flags: tuple[str, ...]
    versions: str
    settings: str

    @classmethod
    def of(cls, oracle: Oracle) -> OracleTraits:
        versions = ", ".join(f"{name} {each}" for name, each in sorted(oracle.versions().items()))
        settings = json.dumps(oracle.describe(), sort_keys=True, default=str)
        return cls(tuple(oracle.flags), versions, settings)


@dataclass(frozen=True)
class OracleRecipe:
    name: str
    settings: Settings
    traits: OracleTraits
    input: Packed
    """What it was prepared with."""
    form: Form
    nearby: Packed
    """The user's files that it names by relative paths."""
    elsewhere: tuple[str, ...]
    """The absolute paths that its flags name."""


@dataclass(frozen=True)
class RemoteCompile:
    recipe_id: str
    recipe: OracleRecipe | None
    """It holds the whole input, so it is sent only until the worker is known to have it."""
    traits: OracleTraits
    files: Packed
    """The program first."""
    limits: Limits
    folder: str
    scratch: str
    """Both are the coordinator's. They take the place of the worker's in what is printed."""


class Declined(enum.Enum):
    NEEDS_RECIPE = enum.auto()
    OTHER_ORACLE = enum.auto()
    """Other flags alone do not make the recipe's oracle the one that is wanted."""


class _Declining(Exception):
    def __init__(self, answer: Declined | Refusal) -> None:
        self.answer = answer


@dataclass
class _Made:
    oracle: Oracle
    uncounted_calls: int


def compile_here(job: RemoteCompile, visit: Visit, errand: Errand) -> Outcome | Declined | Refusal:
    try:
        made = visit.kept(job.recipe_id, lambda: _made(job.recipe))
        oracle = _with_flags(made.oracle, job.traits.flags)
        if OracleTraits.of(oracle) != job.traits:
            return Declined.OTHER_ORACLE
        with scratch_folder() as folder:
            unpack(job.files, folder)
            outcome = oracle.run(
                folder / job.files[0].name, replace(job.limits, cancel=errand.stop)
            )
    except _Declining as declining:
        return declining.answer
    except DiskFull:
        return Refusal("Its disk is full.")
    except SetupError as error:
        return Refusal(str(error))
    if outcome.shortage == "disk":
        return Refusal("Its disk is full.")
    probes, made.uncounted_calls = made.uncounted_calls, 0
    output = outcome.output.replace(str(folder), job.folder)
    output = output.replace(str(watchdog().folder), job.scratch)
    return replace(outcome, output=output, calls=outcome.calls + probes)


def _with_flags(oracle: Oracle, flags: tuple[str, ...]) -> Oracle:
    return oracle if tuple(oracle.flags) == flags else oracle.with_flags(flags)


@contextlib.contextmanager
def _made(recipe: OracleRecipe | None) -> Iterator[_Made]:
    if recipe is None:
        raise _Declining(Declined.NEEDS_RECIPE)
    for path in recipe.elsewhere:
        if not os.path.exists(path):
            raise _Declining(Refusal(f"It has no {path}, which a flag names."))
    with scratch_folder() as home, scratch_folder() as inputs, contextlib.ExitStack() as resources:
        unpack(recipe.nearby, home)
        unpack(recipe.input, inputs)
        with _working_in(home):
            oracle = oracles.create(recipe.name, recipe.settings)
            resources.callback(oracle.close)
            calls = oracle.prepare(inputs / recipe.input[0].name, recipe.form).calls
        # The coordinator's flags hold those of its environment, and the worker's do not count.
        own, wanted = OracleTraits.of(_with_flags(oracle, recipe.traits.flags)), recipe.traits
        if own.versions != wanted.versions:
            raise _Declining(Refusal(f"It has {own.versions}, not {wanted.versions}."))
        if own != wanted:
            raise _Declining(Refusal(f"Its settings are {own.settings}, not {wanted.settings}."))
        yield _Made(oracle, calls)


@contextlib.contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    """An oracle takes relative paths from where it is made. Compiles have folders of their own."""
    with _changing_folder:
        before = os.getcwd()
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)
