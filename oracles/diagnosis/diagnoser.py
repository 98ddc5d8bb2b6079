"""The interface through which a compiler tells of its passes, flags and releases."""

from __future__ import annotations

import enum
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from oracles.outcome import Form, Signature

MEANINGFUL_FLAG = re.compile(
    r"target|device|arch\b|triple|platform|backend|abi\b|precision|cast|demote|promote|math|round"
    r"|input|output|emit|compile-(?:to|from|mode)|reproducer|verif|check|fail|error|assert"
    r"|param|plugin|pipeline|convert|lower|bufferize|-to-|^--?p\b",
    re.I,
)
"""Words of flags that say what to compile, for which machine, to which numbers or how checked."""
OPTIMISATION = re.compile(
    r"^-O\d?$|canonicaliz|\bcse\b|dce\b|sccp|mem2reg|sroa|licm|motion|hoist|sink|inline|simplif|fold"
    r"|optimi[sz]|opt-?level|fus(?:e|ion)|unroll|coalesc|scalrep|vectoriz|dead|tiling"
)
"""Words of passes and flags that are there only for speed."""


class Probe(Protocol):
    """Runs the compiler on the reduced program, for the sake of what it prints or writes."""

    @property
    def flags(self) -> Sequence[str]:
        """The user's."""
        ...

    @property
    def stage(self) -> str:
        """The pass that the failure itself names, if any."""
        ...

    def new_folder(self) -> Path: ...

    def output(self, *flags: str) -> str:
        """With further flags, such as `--help`."""
        ...

    def failing_output(self, *flags: str) -> str | None:
        """With further flags. None unless the bug shows."""
        ...


@dataclass(frozen=True)
class PassRun:
    """One run of one pass."""

    name: str
    """As the compiler's own flags spell it."""
    before: str = ""
    """The IR that it was given, as text."""
    after: str = ""
    """The IR that it left, if it came to its end."""


@dataclass(frozen=True)
class Trace:
    """What the passes did in a compile that showed the bug."""

    form: Form = "mlir"
    """Of the IR."""
    failing: PassRun | None = None
    """The pass that crashed or broke the IR, if the compile shows which."""
    suspects: tuple[PassRun, ...] = ()
    """Otherwise those that may have, in order. They are told apart by turning them off."""
    names: tuple[str, ...] = ()
    """Of all passes that ran."""
    changers: tuple[str, ...] = ()
    """The names of those that changed the program."""
    is_invalid: bool = False
    """A verifier refused what the suspects had made."""


@dataclass(frozen=True)
class PassCommand:
    """Runs one pass alone on a file with the IR before it."""

    tool: str
    arguments: tuple[str, ...]
    """Those after the file."""
    program: Path | None = None
    """The tool, if it is here."""


@dataclass(frozen=True)
class Switch:
    """Flags that keep the program's meaning. Each replaces the user's flag of the same name."""

    words: tuple[str, ...]
    also_replaces: tuple[str, ...] = ()
    """Other spellings of those names."""


class Role(enum.Enum):
    """What turning a pass off does to the program's meaning."""

    OPTIONAL = "nothing"
    UNKNOWN = "only the results can tell"
    REQUIRED = "it may change"


@dataclass(frozen=True)
class Packages:
    """How a compiler is published for pip."""

    names: Mapping[str, tuple[str, ...]]
    """Each name that it has had, oldest first and as in `Oracle.versions`, with the requirements
    that a release needs beside it. In those, `{}` stands for its version."""
    oldest: str = "0"
    """The first release, under the first name, that the oracle can drive."""


class Diagnoser:
    """Override what the compiler offers.

    Without that, the guilty pass is the signature's stage, and the only workaround tried is to
    leave out an optimisation flag.
    """

    variable: str = ""
    """The environment variable through which users give it flags."""
    packages: Packages | None = None
    source_line_advice: str = ""
    """A sentence on how to make a framework put source lines into its programs."""

    def error_page(self, signature: Signature) -> str:
        """The address of the manual's page for this error, if it has one."""
        return ""

    def environment(self) -> Mapping[str, str]:
        """Releases by package that the bug form asks for, besides those of `Oracle.versions`."""
        return {}

    def spelt(self, flags: Sequence[str]) -> str:
        """How the user gives all these flags. Empty if they go on the compiler's command line."""
        return f"{self.variable}={shlex.quote(shlex.join(flags))}" if self.variable else ""

    def trace(self, probe: Probe) -> Trace | None:
        return Trace(failing=PassRun(probe.stage)) if probe.stage else None

    def alone(self, run: PassRun) -> Sequence[PassCommand]:
        """The commands to try for a regression test. `run` is from this diagnoser's trace."""
        return ()

    def role(self, name: str) -> Role:
        return Role.UNKNOWN

    def without(self, names: Sequence[str], flags: Sequence[str]) -> Switch | None:
        """Turns off these passes, given the user's `flags`. None if that cannot be done."""
        return None

    def switches(self, probe: Probe) -> Sequence[Switch]:
        """Each turns one feature off. They are also tried together, where their names differ."""
        return ()

    def lower_levels(self, flags: Sequence[str]) -> Sequence[Switch]:
        """The optimisation levels below the user's, highest first."""
        return ()

    def phases(self, flags: Sequence[str]) -> Mapping[str, Switch]:
        """Ways to end a compile early, by the name of the last phase that runs; earliest first."""
        return {}

    def may_drop(self, flag: Sequence[str]) -> bool:
        """Whether the program means the same without this flag of the user's, and its values."""
        name = flag[0].partition("=")[0]
        return bool(OPTIMISATION.search(name)) and not MEANINGFUL_FLAG.search(name)
