"""What a diagnosis is given, and what it returns."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from oracles import Oracle
from reducer.engine.compiling.budget import Deadline
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.request import Build, Request, Written
from reducer.engine.judging.fate import Trial, passes_needed
from reducer.engine.judging.gate import OracleGate
from reducer.engine.search.known import NearMiss
from reducer.engine.search.steps import Move
from reducer.ir import Program


@dataclass(frozen=True)
class Setup:
    """A program, and the gate of the compiler and flags that it fails under."""

    program: Program
    gate: OracleGate

    @property
    def oracle(self) -> Oracle:
        return self.gate.build.oracle

    def with_flags(self, flags: Sequence[str]) -> Setup:
        return replace(self, gate=self.gate.with_flags(flags))

    def fails(self, purpose: str) -> bool:
        return self.gate.fails(self.program, purpose)

    def trial(self, purpose: str) -> Trial:
        return self.gate.fate(self.program, purpose)


@dataclass(frozen=True)
class Tracer:
    """The `Probe` that a `Diagnoser` is given."""

    setup: Setup
    folder: Path
    purpose: str

    @property
    def flags(self) -> Sequence[str]:
        return self.setup.oracle.flags

    @property
    def stage(self) -> str:
        return self.setup.gate.target.signature.stage

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def output(self, *flags: str) -> str:
        return self.setup.gate.runner.run(self._request(flags)).outcome.output

    def failing_output(self, *flags: str) -> str | None:
        gate = self.setup.gate
        tries = passes_needed(gate.target) if gate.target.is_flaky else 1
        run = gate.failing_run(self._request(flags), tries)
        return run.output if run else None

    def _request(self, flags: Sequence[str]) -> Request:
        build = self.setup.gate.build.with_flags([*self.flags, *flags])
        return Request(self.setup.program, self.purpose, build, keeps_output=True)


@dataclass(frozen=True)
class WholeInput:
    file: Written
    """As the oracle takes it."""
    gate: OracleGate
    """With the input's own failure rate, and a time limit that lets a whole compile end."""


@dataclass(frozen=True)
class Finding:
    """What one diagnosis learned."""

    def facts(self) -> Mapping[str, Any]:
        """Its part of `diagnosis` in result.json, unless report/wording.py has that."""
        return {}

    def files(self) -> Mapping[str, str | bytes]:
        """What it adds to the output folder, by name."""
        return {}


@dataclass(frozen=True)
class SimplerSetup(Finding):
    setup: Setup
    """It shows the bug too, and later diagnoses start from it."""


FindingT = TypeVar("FindingT", bound=Finding)


@dataclass(frozen=True)
class WantedReleases:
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
    context: Context
    original: Program
    """As it was read, with its locations."""
    whole_input: Callable[[], WholeInput | None]
    """None if it is no longer to be had."""
    oracle_with: Callable[..., AbstractContextManager[Oracle]]
    """The user's oracle with other options, such as `toolchain`. Raises `SetupError`."""
    near_misses: tuple[NearMiss, ...] = ()
    may_search: bool = True
    """Whether other forms of the program may be reduced."""
    comparison: WantedReleases = WantedReleases()
    findings: tuple[Finding, ...] = ()
    share: Deadline = field(default_factory=Deadline)
    """The time of the diagnosis at hand."""

    def announce(self, purpose: str) -> None:
        self.context.events.step(Move(purpose))

    def on_whole_input(self, build: Build, purpose: str) -> Trial | None:
        """No answer can do without this, so its time does not count against the share."""
        with self.share.paused():
            if not (whole := self.whole_input()):
                return None
            build = build.with_policy(learned=whole.gate.build.policy.learned, is_proof=True)
            return whole.gate.under(build).fate(whole.file, purpose)

    def latest(self, kind: type[FindingT]) -> FindingT | None:
        return next((each for each in reversed(self.findings) if isinstance(each, kind)), None)

    @property
    def simplest(self) -> Setup:
        found = self.latest(SimplerSetup)
        return found.setup if found else self.given
