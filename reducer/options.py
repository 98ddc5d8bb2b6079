"""Everything that the user can set. Each field is also an option of the commands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from oracles.options import CompilerOptions, Takes, Topic, declared, option
from reducer.errors import ReduceError

EXCLUSIVE = (("resume", "overwrite"), ("hang", "match"), ("hang", "timeout"))


@dataclass(frozen=True, kw_only=True)
class Options(CompilerOptions[Path | str, Sequence[str]]):
    """The command line's options, under the same names. Times are seconds, and memory is bytes."""

    match: str | None = option(
        None, Takes.TEXT, Topic.FAILURE, "The bug is there when the output matches this.", "REGEX"
    )
    hang: float | None = option(
        None, Takes.TIME, Topic.FAILURE, "The bug is a compile longer than this.", "TIME"
    )
    insist: bool = option(
        False, Takes.SWITCH, Topic.FAILURE, "Reduce even a failure for lack of resources."
    )
    budget: float | None = option(
        None,
        Takes.TIME,
        Topic.SEARCH,
        "Stop with the best result by then, as in 20m.",
        "TIME",
        of_case=False,
    )
    jobs: int | None = option(
        None,
        Takes.COUNT,
        Topic.SEARCH,
        "Compiles at once. By default, what the machine holds.",
        "N",
        spelling="--jobs -j",
        of_case=False,
    )
    timeout: float | None = option(
        None, Takes.TIME, Topic.SEARCH, "The limit for one compile. Learned by default.", "TIME"
    )
    memory: int | None = option(
        None, Takes.SIZE, Topic.SEARCH, "The limit for one compile, as in 8G.", "SIZE"
    )
    resume: bool = option(
        False,
        Takes.SWITCH,
        Topic.SEARCH,
        "Go on where the run in the output folder stopped.",
        of_case=False,
    )
    overwrite: bool = option(
        False, Takes.SWITCH, Topic.OUTPUT, "Replace an earlier result.", of_case=False
    )
    scrub: bool = option(
        True,
        Takes.SWITCH,
        Topic.OUTPUT,
        "Remove names and weights (the default).",
        spelling="--scrub/--no-scrub",
        of_case=False,
    )
    diagnose: bool = option(
        True,
        Takes.SWITCH,
        Topic.OUTPUT,
        "Find the guilty pass and a workaround (the default).",
        spelling="--diagnose/--no-diagnose",
        of_case=False,
    )
    all_blockers: bool = option(
        False,
        Takes.SWITCH,
        Topic.SEARCH,
        "If the model has further failures behind this one, reduce each.",
        of_case=False,
    )
    allow_commands: bool = option(
        False,
        Takes.SWITCH,
        Topic.COMPILER,
        "Run the commands and programs that the input's own files name.",
        of_case=False,
    )
    scheduler: str | None = option(
        None, Takes.TEXT, Topic.SEARCH, "Work on a Dask cluster.", "ADDRESS", of_case=False
    )

    def __post_init__(self) -> None:
        if isinstance(self.flags, str):
            raise ReduceError("`flags` is a list of words, not one string.")
        for field, each in zip(fields(self), declared(self).values(), strict=True):
            name, value = field.name, getattr(self, field.name)
            if value is None and field.default in (None, False):
                continue
            if not each.takes.admits(value):
                raise ReduceError(f"`{name}` must be {each.takes.value}, not {value!r}.")
            if each.takes in (Takes.COUNT, Takes.TIME, Takes.SIZE) and not value > 0:
                raise ReduceError(f"--{name} must be above zero, not {value}.")
        for first, second in EXCLUSIVE:
            if getattr(self, first) and getattr(self, second):
                raise ReduceError(f"--{first} and --{second} do not go together. Leave one out.")
        try:
            re.compile(self.match or "")
        except re.error as error:
            raise ReduceError(f"--match is no regular expression: {error}.") from None
