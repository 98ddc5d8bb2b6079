"""Which oracle a program is given to, and with which settings."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import oracles
from oracles import Limits, Oracle, Outcome, Settings, Signature
from oracles.flags import FILE_MARK
from oracles.recognition import Origin
from oracles.registry import recognizers
from reducer.errors import ReduceError
from reducer.inputs import Source
from reducer.inputs.origins import pasted_origin
from reducer.options import Options

ASSIGNMENT = re.compile(r"\w+=")

OracleChoice = str | Oracle | Callable[[Path], bool] | None


class FunctionOracle(Oracle):
    """The function gets a candidate's path and says whether it shows the bug.

    It runs in this process, so no limit applies to it, and by default in one thread at a time.
    """

    name = "function"
    takes_proto_as_held = True
    max_jobs = 1
    smaller_is_faster = False

    def __init__(self, function: Callable[[Path], bool]) -> None:
        self.function = function

    def run(self, file: Path, limits: Limits) -> Outcome:
        start = time.monotonic()
        signature = Signature("accepted") if self.function(file) else None
        return Outcome(
            "failed" if signature else "passed", signature, seconds=time.monotonic() - start
        )

    def describe(self) -> Mapping[str, Any]:
        return {"function": getattr(self.function, "__qualname__", type(self.function).__name__)}


def _with_command(choice: str | None, source: Source, options: Options) -> tuple[Source, Options]:
    """Lets the words after `--` pick the oracle, and takes a compiler's own command apart."""
    words = list(map(os.fspath, options.flags))
    if not words:
        return source, options
    program = next((word for word in words if not ASSIGNMENT.match(word)), None)
    if program is None or program.startswith(("-", "@")):
        for name, recognizer in recognizers().items():
            flag = next((word for word in words if word.startswith(recognizer.flag_prefixes)), None)
            if flag and choice is None and name != source.oracle:
                reason = f"{flag.partition('=')[0]} is for it"
                return source.coming_from(name, Origin(reason)), options
        return source, options
    command = _marked(words if program == words[0] else ["env", *words], source.original)
    found = pasted_origin(command)
    if found and choice in (None, found[0]):
        return source.coming_from(*found), replace(options, flags=())
    if choice is None:
        source = source.coming_from("command", Origin("a command follows `--`"))
    elif choice not in ("command", "script"):
        return source, options
    return source, replace(options, flags=command)


def _marked(command: list[str], original: Path | None) -> list[str]:
    """With `{}` where it names the input, or every run would compile that and no candidate."""
    if original and not any(FILE_MARK in word for word in command):
        for index, word in enumerate(command[1:], 1):
            with contextlib.suppress(OSError, ValueError):
                if original.samefile(word):
                    return [*command[:index], FILE_MARK, *command[index + 1 :]]
    return command


def chosen_oracle(
    choice: OracleChoice, source: Source, options: Options, notes: list[str]
) -> tuple[Oracle, Options]:
    """With the options that it was made from, which include those recovered from the input."""
    if choice is not None and not isinstance(choice, str):
        return choice if hasattr(choice, "run") else FunctionOracle(choice), options  # type: ignore[return-value]
    source, options = _with_command(choice, source, options)
    if choice is None:
        if not source.oracle:
            names = ", ".join(oracles.names())
            raise ReduceError(
                f"{source.label} does not say which compiler it is for. Give --oracle ({names}), "
                "or the failing command after `--`."
            )
        choice = source.oracle
        notes.append(f"Using the {choice} oracle, since {source.reason}.")
    options = source.options_for(choice, options)
    return oracles.create(choice, Settings.of(options)), options
