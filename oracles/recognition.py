"""What is known of a compiler without running it: its files, folders, logs and commands."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from oracles.outcome import Form, Signature
from oracles.reading import Data, mapped

DIALECT_NAME = re.compile(rb'(?:^[ \t]*"?|[={][ \t]*"?|[#!])([a-z_]+)\.[a-z]', re.MULTILINE)


class MissingProgram(Exception):
    """A log or a folder tells of programs, and has none to try. The message gives the next step."""


@dataclass(frozen=True)
class PastRun:
    """What the files around a program record of the compile that the user saw."""

    place: str
    """Where the error stands, for messages."""
    error: Signature | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """By the names that `Oracle.versions` gives."""


@dataclass(frozen=True)
class Origin:
    """Why a program is for this compiler, and how it was compiled.

    It comes from files that a stranger may have written, so it must name no program to run and
    no path outside the compiler's working folder.
    """

    reason: str
    """A clause that follows "since": "it is HLO"."""
    flags: tuple[str, ...] = ()
    """The user's own flags go after these."""
    notes: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Other fields of `Settings`, such as `oracle_options`. The user's own values win."""
    past: PastRun | None = None


def pasted(command: Sequence[str], flags: Sequence[str]) -> Origin:
    """The origin of the user's own `command`. A program that it names by path is the compiler."""
    settings = {"compiler": command[0]} if "/" in command[0] else {}
    reason = f"the command runs {Path(command[0]).name}"
    return Origin(reason, tuple(flags), settings=settings)


@dataclass(frozen=True)
class Located:
    """A file with a program, found in a folder or named by a log."""

    file: Path
    origin: Origin | None = None
    """None leaves it to `Recognizer.of_program`."""
    notes: tuple[str, ...] = ()
    """On the choice of it among others."""


@dataclass(frozen=True)
class HeldProgram:
    """One program of a file that the user holds."""

    original: Path
    """The user's file, for its name and its neighbours. It may be a log, or compressed."""
    file: Path
    """The program alone, with its aliases and its trailer. Any text is plain UTF-8."""
    form: Form
    binary: bool = False
    """MLIR bytecode or a StableHLO portable artifact."""
    sample: bytes = b""
    """Of MLIR text: the starts of its first lines, without comments."""

    def uses(self, dialect: str) -> bool:
        """Whether the program has an op, a type or an attribute of this MLIR dialect."""
        name = dialect.encode()
        if self.binary:
            # Bytecode lists names that end in a zero byte. Two letters turn up among weights too.
            return len(name) > 2 and mapped(self.file).find(b"\0%b\0" % name) >= 0
        return name in self._dialects

    @cached_property
    def _dialects(self) -> set[bytes]:
        return set(DIALECT_NAME.findall(self.sample))


class EditableModel(Protocol):
    """A model that an importer turns into MLIR, as one that can be changed.

    A new model lies in `folder` under `stem`, with any data beside it. Each method runs a program
    of the toolchain, and raises `Unreadable` if that refuses the model.
    """

    def upgrades(self, folder: Path, stem: str) -> Iterator[tuple[str, EditableModel]]:
        """It in newer versions of its language, each with a name such as "opset 17"."""
        ...

    def with_attributes(
        self, changes: Mapping[str, Sequence[Mapping[str, Any]]], folder: Path, stem: str
    ) -> EditableModel:
        """`changes` has an entry for each op of a kind, in order. None removes an attribute."""
        ...

    def to_mlir(self, target: Path) -> None: ...

    def files(self) -> Sequence[Path]:
        """The model first."""
        ...


class Recognizer:
    """Subclass it and override what the compiler has. Nothing here may import or run it.

    A package offers one through an entry point in `reduce.recognizers`, named as its oracle.
    """

    suffixes: tuple[str, ...] = ()
    """Of its program files, as in ".ttir". Cleaned copies keep it, and a corpus takes them."""
    names: tuple[str, ...] = ()
    """What it calls itself in messages. A user or a host of such a name is not masked there."""
    folders: str = ""
    """The folders that it writes, for messages: "a JAX_DUMP_IR_TO folder"."""
    examples: tuple[str, ...] = ()
    """Commands for `reduce --help`."""
    flag_prefixes: tuple[str, ...] = ()
    """What only this compiler's flags start with, as in "--xla_". Such a flag picks the oracle."""
    takes_compiler_flags: bool = False
    """Its oracle's flags are never a command, so a stranger may set those that name no path."""
    recovers_settings: bool = False
    """Its origins can hold flags or settings, so inputs are searched even if it is named."""

    def of_program(self, program: HeldProgram) -> Origin | None:
        """What a program's content, its file's name or the files beside it say."""
        return None

    def of_log(self, log: Data, label: str) -> Origin | None:
        """What the text around programs says of them all. It outranks `of_program`."""
        return None

    def of_command(self, command: Sequence[str]) -> Origin | None:
        """What the user's own words after `--` say, if they start with this compiler's program.

        The flags of the origin replace those words. `{}` stands where they named the input.
        """
        return None

    def of_output(self, described: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
        """Fields of `Settings` for an output `folder`, where `describe` used other terms."""
        return {}

    def is_model(self, start: bytes) -> bool:
        """Whether a file that starts so is a model for `import_model`."""
        return False

    def import_model(self, model: Path, target: Path, toolchain: Path | None) -> str:
        """Write it as MLIR, and return a note. Only this method may run a program of `toolchain`.

        Raises `SetupError` if the importer is missing, and `Unreadable` if it refuses the model.
        """
        raise NotImplementedError

    def editable(self, model: Path, toolchain: Path | None) -> EditableModel | None:
        """What lets a rewritten `model` go back to the user in its own format."""
        return None

    def named_in_log(self, log: Data, label: str, near: Path) -> Sequence[Located]:
        """The files that a log names, likeliest to fail first. The log lies in the folder `near`.

        Raises `MissingProgram` if it names some and none is found.
        """
        return ()

    def in_folders(self, folders: Sequence[Path]) -> Sequence[Located]:
        """The programs that the compiler left directly in `folders`, likeliest to fail first.

        Raises `MissingProgram` if their records show that none is worth a compile.
        """
        return ()

    def litter(self, folder: Path, children: Sequence[Path]) -> Sequence[Path]:
        """Those of the `children` of `folder` that hold only the compiler's by-products."""
        return ()

    def is_case(self, folder: Path, programs: Sequence[Path]) -> bool:
        """Whether a corpus takes `folder` as one case, and not each of the `programs` in it."""
        return False

    def capture_environment(self, dump: Path, environment: Mapping[str, str]) -> Mapping[str, str]:
        """The variables that make a script leave its programs under the folder `dump`."""
        return {}
