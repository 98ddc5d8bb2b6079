"""All that differs between MLIR, HLO and an exported graph outside the ops."""

from __future__ import annotations

import abc
import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from oracles import Form, Toolchain
from reducer.digests import digest
from reducer.formats.blobs import write_marked
from reducer.ir import Op, Program, Type

SourceLine = tuple[str, int]
"""A file and a line in it."""


class Verification(enum.Enum):
    """How a candidate is checked before it costs a compile."""

    FULL = enum.auto()
    PARSE = enum.auto()
    NONE = enum.auto()


@dataclass(frozen=True)
class HandOver:
    """Code that makes a program's rewrites on the user's own model."""

    name: str
    text: str
    call: str
    """The one line that the user adds."""


class Format(abc.ABC):
    form: Form
    """That of its text, which is also the suffix."""
    verifications: tuple[Verification, ...]
    """The strictest first."""
    parsing_verifies: bool
    has_custom_syntax: bool

    @abc.abstractmethod
    def load(
        self, file: Path, form: Form, toolchain: Toolchain, folder: Path
    ) -> tuple[Program, list[str]]:
        """The program and any warnings. It refers to blobs in `folder`, which must outlive it."""

    @abc.abstractmethod
    def render(self, program: Program) -> str:
        """The text, with marks in place of bulky data."""

    @abc.abstractmethod
    def to_proto(self, source: Path, target: Path, toolchain: Toolchain) -> None: ...

    @abc.abstractmethod
    def type_text(self, type: Type) -> str: ...

    @abc.abstractmethod
    def stacks(self, program: Program) -> Callable[[str], Iterator[SourceLine]]:
        """Gives the calls that a location of `program` stands for, innermost first."""

    @abc.abstractmethod
    def as_given(self, program: Program, converted: bytes) -> bytes:
        """What `to_proto` made of `program`, fit for old compilers and true to the input."""

    def location_texts(self, program: Program, location: str) -> Iterator[str]:
        """The text of a location of `program`, and of those that it refers to."""
        yield location

    def module_of(self, program: Program, location: str) -> str:
        """The path and the class of the model's part that a location is in, if it says."""
        return ""

    def hand_over(self, program: Program) -> HandOver | None:
        """None where the user can take the rewritten file itself. Raises `Unreadable`."""
        return None

    def op_text(self, op: Op) -> str:
        """Its name as the text spells it."""
        return op.name

    def pipeline(self, program: Program) -> str | None:
        """The passes that the file itself asks for."""
        return None

    def digest(self, program: Program, *, names: bool = False) -> str:
        """Unless `names`, it is equal for programs that differ only in the names of values."""
        return digest(_rendered(self, program))

    def write(self, program: Program, file: Path) -> None:
        blobs = program.extras.blobs if program.extras else ()
        write_marked(file, _rendered(self, program), blobs)


@lru_cache(maxsize=2)  # A candidate is rendered for its digest, and then for its file.
def _rendered(format: Format, program: Program) -> str:
    return format.render(program)
