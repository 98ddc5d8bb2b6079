"""What a finished reduction hands to the report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oracles import Oracle, Outcome
from oracles.process import Finished
from reducer.engine.compiling.request import Command
from reducer.ir import Op, Program, Value
from reducer.output.python_repro import PythonRepro


@dataclass(frozen=True)
class Evidence:
    program: Program
    """Reduced and scrubbed."""
    original: Program
    """As it was read, with its locations. `Op.origin` in `program` is a uid in here."""
    oracle: Oracle
    """With the user's flags, and with targets such as `host` resolved if the bug allows."""
    outcome: Outcome
    """Of the last check of the written file."""
    blamed: Op | None
    """The op of `program` that the error points at."""
    passing: str | None
    """The name of the file with the same ops in a form that compiles."""
    hang: float | None
    """The user's `--hang`."""
    match: str | None
    """The user's `--match`."""
    tries: int
    """How many runs it may take to see the bug."""
    execute: Callable[[Command], Finished]
    """Runs the repro script. Raises `Stopped` if the run ends first."""
    note: Callable[[str], None]
    """Tells the user something."""
    search_path: tuple[Path, ...]
    """Where the repro script finds the compiler."""
    source: Path | None = None
    """The input, whose path and name are private."""
    toolchains: tuple[Path, ...] = ()
    """The environments that the user named. Their paths are private too."""
    options: tuple[str, ...] = ()
    """What follows a file on the command line to give it to the same compiler in the same way."""
    python: PythonRepro | None = None
    """The result in the user's framework, or why there is none."""
    can_pass: Callable[[Sequence[str]], bool] = lambda flags: True
    """False if a program like the result, but without the bug, fails under these flags."""
    arguments: Mapping[int, Any] = field(default_factory=dict)
    """The arrays that it is run on, by position."""
    own_arguments: tuple[int, ...] = ()
    """The positions of those that hold values from the user's data."""
    values_of: Callable[[Sequence[Value]], Mapping[Value, Any]] = lambda values: {}
    """The arrays of some values of `program` when it is run, as far as they can be had."""
