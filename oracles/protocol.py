"""The interface between the reducer and a compiler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from oracles.diagnosis import Diagnoser
from oracles.outcome import Form, Outcome
from oracles.process import Limits
from oracles.toolchain import Toolchain, default_toolchain
from oracles.tracker import Tracker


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
    private: tuple[str, ...] = ()
    """Those of `files` that are the user's own work, such as a compiled kernel. They ship as is."""
    public: tuple[str, ...] = ()
    """Those of `files` that hold nothing of the user's. Others are shared only if needed."""
    lacks: tuple[str, ...] = ()
    """The base names of files that the program refers to, and that were not found here."""


@dataclass(frozen=True)
class JaxRoute:
    """How a JAX script reaches a compiler."""

    python: Path
    """One that imports jax."""
    flags: tuple[str, ...] = ()
    """For XLA_FLAGS."""
    devices: int = 1
    platform: str = "cpu"
    compare: str | None = None
    """`NAME=VALUE`: the compiler option under which the result is right."""
    runs: bool = False
    """The failure needs the program to be run."""
    lowers_only: bool = False
    """JAX cannot reach it without a device, so it is given what the script lowers to."""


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

    options: ClassVar[Mapping[str, str]] = {}
    """Its own options, each with a line of help. Their values are in `Settings.own`."""
    takes_proto_as_held: bool = False
    """Give it a proto as the user had it, even inside an `HloProto`, and not the bare module."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Suffixes that mean something to the compiler. An input that has one keeps it throughout."""
    can_run: bool = False
    """It takes --run."""
    runs: bool = False
    """It also runs the program, on the arrays of the `inputs.npz` beside the file."""
    tracker: Tracker = Tracker()
    """The form that its maintainers want a report in."""

    def run(self, file: Path, limits: Limits) -> Outcome:
        """Compile `file`, whose suffix is its form, in a scratch folder of its own."""
        ...

    @property
    def toolchain(self) -> Toolchain:
        """What reads, verifies and prints programs for this compiler."""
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

    def programs(self) -> Sequence[Path]:
        """The programs here that `repro` names, so that its test finds the very same ones."""
        return ()

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        """For an oracle that `runs`: the reference's results, if any, and the runs that took."""
        return None, 0

    def diagnoser(self) -> Diagnoser:
        """What the compiler can tell of its passes, switches and releases."""
        return Diagnoser()

    def jax_route(self) -> JaxRoute | None:
        """None unless JAX programs reach this compiler."""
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
