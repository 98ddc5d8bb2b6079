"""What a diagnosis is given, and what it returns."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from oracles import Oracle, Outcome
from reducer.engine.compiling.runner import Runner
from reducer.engine.diagnosis.allowance import Allowance
from reducer.engine.diagnosis.trial import Trial, trial, untried
from reducer.engine.judging.gate import OracleGate
from reducer.engine.search.known import NearMiss
from reducer.engine.search.steps import Move
from reducer.ir import Op, Program

WHOLE_INPUT = "whole input"
"""Stands for it in the cache."""


@dataclass(frozen=True)
class Setup:
    """A program, and the gate of the compiler and flags that it fails under."""

    program: Program
    gate: OracleGate

    @property
    def oracle(self) -> Oracle:
        return self.gate.runner.oracle

    def with_flags(self, flags: Sequence[str]) -> Setup:
        return replace(self, gate=self.gate.under(self.gate.runner.with_flags(flags)))

    def shows_bug(self, purpose: str) -> bool:
        return self.gate.shows_bug(self.program, purpose)

    def trial(self, purpose: str) -> Trial:
        def run(index: int) -> Outcome:
            found = self.gate.runner.program(self.program, purpose, index)
            return found.outcome if found else untried("it does not verify")

        return trial(run, self.gate.target)


@dataclass(frozen=True)
class Finding:
    """What one diagnosis learned."""

    def facts(self) -> Mapping[str, Any]:
        """Its part of `diagnosis` in result.json."""
        return {}

    def files(self) -> Mapping[str, str | bytes]:
        """What it adds to the output folder, by name."""
        return {}


@dataclass(frozen=True)
class SimplerSetup(Finding):
    setup: Setup
    """It shows the bug too, and later diagnoses start from it."""


FindingT = TypeVar("FindingT", bound=Finding)


class Surroundings(Protocol):
    """What lies outside the reduced program and its compiler."""

    def whole_input(self) -> Path | None:
        """The user's program as the oracle takes it, if that is still to be had."""
        ...

    def oracle_with(self, **options: Any) -> AbstractContextManager[Oracle]:
        """The user's oracle with other options, such as `toolchain`. Raises `SetupError`."""
        ...

    def source_lines(self, ops: Sequence[Op]) -> list[str]: ...


@dataclass(frozen=True)
class Comparison:
    """The releases that the user wants the result tried in."""

    versions: tuple[str, ...] = ()
    all_published: bool = False
    toolchains: tuple[Path, ...] = ()

    @property
    def downloads(self) -> bool:
        return bool(self.versions) or self.all_published

    def __bool__(self) -> bool:
        return self.downloads or bool(self.toolchains)


@dataclass(frozen=True)
class Inquiry:
    given: Setup
    """The confirmed result, under the user's flags."""
    folder: Path
    """For files that findings refer to."""
    jobs: int
    allowance: Allowance
    on_step: Callable[[Move], None]
    note: Callable[[str], None]
    surroundings: Surroundings
    near_misses: tuple[NearMiss, ...] = ()
    may_search: bool = True
    """Whether other forms of the program may be reduced."""
    comparison: Comparison = Comparison()
    tell: Callable[[str], None] = lambda text: None
    """Shows progress. Unlike a note, it is not kept."""
    findings: tuple[Finding, ...] = ()

    @property
    def stop(self) -> threading.Event:
        return self.allowance.stop

    def on_whole_input(self, runner: Runner, purpose: str) -> Trial | None:
        """Its time does not count against the allowance."""
        runner = replace(runner, abort=self.allowance.end)
        with self.allowance.paused():
            file = self.surroundings.whole_input()
            return self.trial_of(file, WHOLE_INPUT, runner, purpose) if file else None

    def trial_of(self, file: Path, content: str, runner: Runner, purpose: str) -> Trial:
        """`content` stands for the file in the cache."""
        return trial(partial(runner.file, file, content, purpose), self.given.gate.target)

    def latest(self, kind: type[FindingT]) -> FindingT | None:
        return next((each for each in reversed(self.findings) if isinstance(each, kind)), None)

    @property
    def simplest(self) -> Setup:
        found = self.latest(SimplerSetup)
        return found.setup if found else self.given
