"""What can be asked of the runner."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles import Oracle
from oracles.process import Finished
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.limits import HANG_MARGIN, RunPolicy
from reducer.ir import Program


@dataclass(frozen=True)
class Build:
    """A compiler with its flags, how it is given programs, and how its runs are read."""

    oracle: Oracle
    files: CandidateFiles
    policy: RunPolicy = field(default_factory=RunPolicy)
    variant: str = ""
    """How `oracle` differs from the run's own, apart from its flags."""
    cold: bool = False
    """Each run is the user's real command in a fresh process."""
    compares: bool = True
    """If the program is run, its results are held against a reference."""

    def with_flags(self, flags: Sequence[str]) -> Build:
        return replace(self, oracle=self.oracle.with_flags(flags))

    def with_oracle(self, oracle: Oracle) -> Build:
        """Another compiler's runs never stand in for this one's."""
        mine, theirs = _identity(self.oracle), _identity(oracle)
        return replace(self, oracle=oracle, variant=self.variant if mine == theirs else theirs)

    def with_files(self, **changes: Any) -> Build:
        files = replace(self.files, **changes)
        return self if files == self.files else replace(self, files=files)

    def with_policy(self, **changes: Any) -> Build:
        return replace(self, policy=replace(self.policy, **changes))

    def hanging_after(self, seconds: float) -> Build:
        """One whose runs are stopped after just this long, and then count as a hang."""
        return self.with_policy(hang=seconds / HANG_MARGIN)


def _identity(oracle: Oracle) -> str:
    settings = {key: value for key, value in oracle.describe().items() if key != "flags"}
    return json.dumps([oracle.name, dict(oracle.versions()), settings], sort_keys=True)


@dataclass(frozen=True)
class Written:
    """A file that the compiler is given as it is, with any inputs.npz beside it."""

    path: Path
    content: str
    """It stands for the file in the journal."""
    is_whole: bool = False
    """It is as large as the user's model."""


Subject = Program | Written


@dataclass(frozen=True)
class Request:
    subject: Subject
    purpose: str
    build: Build
    repeat: int = 0
    """Which run of a flaky program."""
    hurry: float | None = None
    """Stop it after so many seconds. That proves nothing, so the run is then marked as a guess."""
    names_matter: bool = False
    """It is not to be taken for a program that differs only in the names of values."""
    keeps_output: bool = False
    """For traces and --help. The journal keeps only part of an output, so it is not asked."""


@dataclass(frozen=True)
class Command:
    """A script that reaches the compiler by itself, such as repro.sh."""

    argv: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None
    """By default, the limit of a compile."""
    calls: Callable[[Finished], int] = lambda finished: 1
    """How often it ran the compiler."""
    content: str = ""
    """If set, it stands for all that the run depends on, and an equal command is not run again."""
