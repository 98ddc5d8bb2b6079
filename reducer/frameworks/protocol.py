"""The interface between the reducer and a framework that users write their models in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from oracles import Oracle, Signature
from oracles.process import Finished
from reducer.inputs import Source
from reducer.ir import Program
from reducer.output.python_repro import PythonRepro


@dataclass(frozen=True)
class Recording:
    """One framework's part in one run of the user's script."""

    folder: Path
    """Its own, and empty at the start."""
    runs: bool = False
    """The user gave --run, so a program that ended well may be the wrong one."""


@dataclass(frozen=True)
class Recorded:
    """The programs that a script left. Each list has the likeliest to fail first."""

    failed: Sequence[Source] = ()
    """Those that it was compiling or running when it failed."""
    ran: Sequence[Source] = ()
    """Those that ran to their end. They are asked for only under --run."""
    healthy: int = 0
    """How many were seen to compile, and not seen to fail."""
    notes: Sequence[str] = ()
    """What could not be recorded, and why."""
    suspected: Sequence[Source] = ()
    """Those that it sent to a compiler, where nothing was seen of how that ended."""


@dataclass(frozen=True)
class Reduced:
    """The result that a script is to show."""

    program: Program
    file: Path
    """The program as the compiler is given it, with any inputs.npz beside it."""
    oracle: Oracle
    """To be asked about the compiler. Only `ReproChecks` may run it."""
    signature: Signature
    unnecessary_flags: Sequence[str] = ()
    hang: float | None = None
    """The user's --hang."""
    match: str | None = None
    """The user's --match."""
    tries: int = 1
    """How many runs it may take to see the bug."""


@dataclass(frozen=True)
class ScriptRun:
    python: Path
    file: Path
    """It is run in its folder."""
    env: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None
    """By default, the limit of a compile."""
    compiles: bool = True
    """It reaches the compiler, and so counts as a call."""


@dataclass(frozen=True)
class ReproChecks:
    """The only ways in which a framework may run anything. Each may raise `Stopped`."""

    shows_bug: Callable[[Path], bool]
    """Whether another program, alone in its folder with any inputs, fails as the result does."""
    evaluate: Callable[[Path], Sequence[Any] | None]
    """The reference's results for such a program, if there are any."""
    run: Callable[[ScriptRun], Finished]


class Framework(Protocol):
    name: str

    def hooks(self) -> Mapping[str, Path]:
        """For a module that the script may import, the file to load once it has.

        That file runs under the user's Python, so it imports nothing of ours. Its function
        `record(folder: Path, runs: bool)` is called with the fields of the `Recording`.
        """
        return {}

    def environment(self, recording: Recording, inherited: Mapping[str, str]) -> Mapping[str, str]:
        """Further variables that the script needs in order to be recorded."""
        return {}

    def programs(self, recording: Recording) -> Recorded:
        """What the script left, once it has ended."""
        ...

    def is_library(self, file: str) -> bool:
        """Whether a frame in this file is the framework's own, and so not the user's line."""
        return False

    def repro(self, reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
        """None if the result is not one for this framework."""
        return None
