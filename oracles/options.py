"""The options that concern the compiler, and how any option is declared."""

# ruff: noqa: RUF009  (`option` is `dataclasses.field`)

from __future__ import annotations

import dataclasses
import enum
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Generic, TypeVar

from oracles.errors import SetupError
from oracles.flags import anchor_paths

PathT = TypeVar("PathT", bound=Path | str)
WordsT = TypeVar("WordsT", bound=Sequence[str])

REFERENCES = ("numpy", "interpreter", "xla", "iree", "onnx")
"""Any other value of `--reference` is a toolchain."""
RUN_OPTIONS = ("run", "inputs", "reference", "compare", "tolerances")
TOLERANCE = re.compile(r"(bf16|f16|f32|f64|f8\w*|u?i\d+)=(\S+)")


class Takes(enum.Enum):
    """What an option's value is, as an error says it."""

    TEXT = "a string"
    WORDS = "a list of strings"
    PATH = "a path"
    COUNT = "a whole number"
    TIME = "a number of seconds"
    SIZE = "a number of bytes"
    SWITCH = "true or false"

    def admits(self, value: object) -> bool:
        if self is Takes.WORDS:
            is_list = isinstance(value, Sequence) and not isinstance(value, str)
            return is_list and all(isinstance(word, str | PathLike) for word in value)  # type: ignore[attr-defined]
        if self is Takes.SWITCH:
            return isinstance(value, int)
        if self is Takes.COUNT:
            return isinstance(value, Integral) and not isinstance(value, bool)
        if self in (Takes.TIME, Takes.SIZE):
            return isinstance(value, Real) and not isinstance(value, bool)
        return isinstance(value, str) or (self is Takes.PATH and isinstance(value, PathLike))


class Topic(enum.Enum):
    """The heading that `--help` lists an option under."""

    COMPILER = "The compiler"
    FAILURE = "The failure"
    SEARCH = "The search"
    OUTPUT = "Output"


@dataclass(frozen=True)
class Option:
    """All that the command line, reduce.toml and the checks of a value know of one option."""

    takes: Takes
    topic: Topic
    help: str
    metavar: str | None = None
    spelling: str = ""
    """On the command line, if that is not the field's name with dashes."""
    choices: tuple[str, ...] = ()
    """For the shell's completion."""
    of_case: bool = True
    """It describes a failure, so a corpus may set it for each case. Others concern the run."""
    is_data: bool = False
    """Its path names a file that is only read, so a corpus may supply it without consent."""
    is_command: bool = False
    """Its text is split into words and run, so a file may set it only with consent."""


def option(default: Any, *args: Any, **more: Any) -> Any:
    """A field of a dataclass. The other arguments are those of `Option`."""
    return dataclasses.field(default=default, metadata={Option: Option(*args, **more)})


def anchor_command(command: str, folder: str) -> str:
    """With paths that hold in any folder. If it cannot be split, the oracle will say so."""
    try:
        return shlex.join(anchor_paths(shlex.split(command), folder))
    except ValueError:
        return command


def declared(options: Any) -> dict[str, Option]:
    """The options of a dataclass, by field, each with its spelling."""
    found = {field.name: field.metadata[Option] for field in dataclasses.fields(options)}
    return {
        name: dataclasses.replace(each, spelling=each.spelling or f"--{name.replace('_', '-')}")
        for name, each in found.items()
    }


@dataclass(frozen=True)
class CompilerOptions(Generic[PathT, WordsT]):
    """Shared by `Settings` and by `reducer.Options`, which also takes strings and lists."""

    flags: WordsT = option((), Takes.WORDS, Topic.COMPILER, "Everything after `--`.")
    toolchain: PathT | None = option(
        None, Takes.PATH, Topic.COMPILER, "The environment with the failing compiler.", "DIR"
    )
    compiler: PathT | None = option(
        None, Takes.PATH, Topic.COMPILER, "The compiler, if built from source.", "PATH"
    )
    opt_tool: PathT | None = option(
        None, Takes.PATH, Topic.COMPILER, "The *-opt tool that reads and prints its MLIR.", "PATH"
    )
    platform: str = option(
        "cpu",
        Takes.TEXT,
        Topic.COMPILER,
        "For xla: cpu (the default) or cuda.",
        "NAME",
        choices=("cpu", "cuda"),
    )
    devices: int | None = option(
        None, Takes.COUNT, Topic.COMPILER, "For xla: how many. By default the program decides.", "N"
    )
    gpu_target: str | None = option(
        None,
        Takes.TEXT,
        Topic.COMPILER,
        "A GPU that is not here: a name or file for xla, sm_90 or gfx942 for triton.",
        "NAME",
    )
    compare: str | None = option(
        None, Takes.TEXT, Topic.FAILURE, "The bug is a result that this flag changes.", "FLAG=VALUE"
    )
    tolerances: WordsT = option(
        (),
        Takes.WORDS,
        Topic.FAILURE,
        "For --run and --compare, as in f32=1e-3. Repeatable.",
        "TYPE=X",
        spelling="--tolerance",
    )
    oracle_options: WordsT = option(
        (),
        Takes.WORDS,
        Topic.COMPILER,
        "An option that the oracle brings. Repeatable.",
        "NAME=VALUE",
        spelling="--oracle-option",
    )
    run: bool = option(
        False, Takes.SWITCH, Topic.FAILURE, "Run it too: the bug is a crash or a wrong result."
    )
    inputs: PathT | None = option(
        None, Takes.PATH, Topic.FAILURE, "The arguments to run it on.", "FILE.npz", is_data=True
    )
    reference: str | None = option(
        None,
        Takes.TEXT,
        Topic.FAILURE,
        "What gives the right results: numpy, interpreter, xla, iree, onnx or another toolchain.",
        "NAME|DIR",
        choices=REFERENCES,
    )
    run_with: str | None = option(
        None,
        Takes.TEXT,
        Topic.FAILURE,
        "Runs each candidate on your device: it gets {} or {compiled}, {inputs} and {outputs}.",
        "'COMMAND'",
        is_command=True,
    )
    run_jobs: int | None = option(
        None, Takes.COUNT, Topic.FAILURE, "How many runs of --run-with may overlap (1).", "N"
    )

    @property
    def runs(self) -> bool:
        """Whether `run` is set, or an option that implies it."""
        return bool(self.run or self.inputs or self.reference or self.run_with)


@dataclass(frozen=True)
class Settings(CompilerOptions[Path, tuple[str, ...]]):
    """What the user said about the compiler. Each oracle reads the fields that concern it."""

    @classmethod
    def of(cls, options: CompilerOptions[Any, Any]) -> Settings:
        values: dict[str, Any] = {}
        for name, each in declared(cls).items():
            value = getattr(options, name)
            if each.takes is Takes.PATH:
                value = Path(value) if value else None
            values[name] = tuple(map(fspath, value)) if each.takes is Takes.WORDS else value
        return cls(**values)

    @property
    def own(self) -> Mapping[str, str]:
        """The values given for the oracle's own options, by name."""
        return {word.partition("=")[0]: word.partition("=")[2] for word in self.oracle_options}


def reject_unused(oracle: str, settings: Settings, *used: str) -> None:
    """Raise if the user set a field other than `flags`, `oracle_options` and those `used`."""
    for name, each in declared(Settings).items():
        is_set = getattr(settings, name) != getattr(Settings(), name)
        if is_set and name not in ("flags", "oracle_options", *used):
            raise SetupError(
                f"{each.spelling} does not apply to the {oracle} oracle. Leave it out."
            )


def tolerances_of(settings: Settings) -> dict[str, float]:
    """By element type."""
    if settings.tolerances and not (settings.runs or settings.compare):
        raise SetupError("--tolerance is for wrong results. Add --run, or --compare FLAG=VALUE.")
    if settings.compare and settings.reference not in (None, *REFERENCES):
        raise SetupError("--compare and a toolchain as --reference do not go together.")
    found = {}
    for tolerance in settings.tolerances:
        match = TOLERANCE.fullmatch(tolerance)
        try:
            if not match or not 0 <= float(match[2]) < math.inf:
                raise ValueError
        except ValueError:
            raise SetupError(
                f"--tolerance {tolerance}: write a type and a number, as in f32=1e-3."
            ) from None
        found[match[1].lower()] = float(match[2])
    return found


def described_comparison(settings: Settings) -> dict[str, Any]:
    """For `Oracle.describe`."""
    chosen = {"run": settings.runs, "reference": settings.reference, "compare": settings.compare}
    chosen = {name: value for name, value in chosen.items() if value}
    return {**chosen, "tolerances": list(settings.tolerances)} if chosen else {}
