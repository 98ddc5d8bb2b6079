"""The interface between the reducer and a compiler."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from oracles.outcome import Outcome

if TYPE_CHECKING:
    from oracles.toolchain import Toolchain

Form = Literal["mlir", "hlo", "pb"]
"""MLIR (text or bytecode), HLO text, or a binary HloModuleProto. Also the file's suffix."""


class SetupError(Exception):
    """The oracle cannot run. The message gives the cause and the next step."""


@dataclass(frozen=True)
class Settings:
    """What the user said about the compiler. Each oracle reads the fields that concern it."""

    flags: tuple[str, ...] = ()
    """Everything after `--`."""
    toolchain: Path | None = None
    compiler: Path | None = None
    opt_tool: Path | None = None
    platform: str = "cpu"
    devices: int | None = None
    gpu_target: str | None = None
    compare: str | None = None
    tolerances: tuple[str, ...] = ()
    """Each as `f32=1e-3`."""


@dataclass(frozen=True)
class Limits:
    """The bounds of one run."""

    seconds: float | None = None
    """Time that the compiler spends waiting for a core on a busy machine does not count."""
    memory: int | None = None
    cancel: threading.Event | None = None
    cold: bool = False
    """Run the user's real command in a fresh process, with no short cut."""


@dataclass(frozen=True)
class Preparation:
    """What an oracle made of the input before the first run."""

    form: Form
    """The form in which the compiler must be given programs."""
    notes: tuple[str, ...] = ()
    """Assumptions that the user should hear of."""
    calls: int = 0
    """Compiler runs spent on probing."""


@dataclass(frozen=True)
class Repro:
    """How someone with only the compiler runs it, in a folder that holds the program."""

    argv: tuple[str, ...]
    """The program is named as on PATH. No argument is a path of this machine, where possible."""
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Further files that the folder needs, by name."""
    fails_on_zero: bool = False
    """Exit status 0 means that the bug is there, as for an interestingness test."""


class Oracle(Protocol):
    """Runs a compiler on a file and says how it failed.

    Subclass it and write `run`; the rest has defaults. `run` is called from several threads.
    """

    name: str
    flags: tuple[str, ...] = ()
    """The flags that might be dropped, without the input and the output."""
    max_jobs: int | None = None
    """A cap on the default number of jobs."""
    smaller_is_faster: bool = True
    """Whether a candidate may be stopped once it has run longer than a failing run."""

    def run(self, file: Path, limits: Limits) -> Outcome:
        """Compile `file`, whose suffix is its form, in a scratch folder of its own."""
        ...

    @property
    def toolchain(self) -> Toolchain:
        """What reads, verifies and prints programs for this compiler."""
        from oracles.toolchain import default_toolchain

        return default_toolchain()

    def prepare(self, file: Path, form: Form) -> Preparation:
        """Settle, once, whatever is read from the input, such as the number of devices."""
        return Preparation(form)

    def versions(self) -> Mapping[str, str]:
        """Releases by package or program name. They differ whenever the compiler does."""
        return {}

    def describe(self) -> Mapping[str, Any]:
        """The settled settings, as JSON. With `versions`, they identify the test."""
        return {"flags": list(self.flags)}

    def with_flags(self, flags: Sequence[str]) -> Oracle:
        """The same oracle with other `flags`. It shares this one's workers."""
        if tuple(flags) != self.flags:
            raise NotImplementedError(f"{self.name} has flags, so it must define with_flags")
        return self

    def repro(self, file: Path) -> Repro | None:
        """The standalone command for `file`, which it refers to by its base name."""
        return None

    def portable(self) -> Oracle | None:
        """The same oracle with targets such as `host` resolved, if it has any."""
        return None

    def split(self, file: Path, folder: Path, limits: Limits) -> Sequence[tuple[Path, Oracle]]:
        """Write into `folder` the parts that the compiler makes of `file` and can take alone.

        Returns each with the oracle that compiles it. An override costs one compiler run.
        """
        return ()

    def close(self) -> None:
        """Stop workers."""
        return None
