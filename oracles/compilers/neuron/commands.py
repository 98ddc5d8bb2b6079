"""Recovers the input and the flags of a neuronx-cc command that someone else's files record.

The program that the command names is ignored: only the oracle chooses what runs.
"""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from oracles.reading import Data

LISTED_COMMAND = re.compile(
    r"""(Failed compilation with|Call compiler with cmd:) *"""
    r"""(\[(?:\s*(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\s*,?)+\])"""
)
PLAIN_COMMAND = re.compile(r"neuronx-cc['\"]? +(?=(?:.* )?compile\b)((?:compile |--).*)")
REPLAY = "Replay this job by calling:"
"""It brings in the command of one of the compiler's own stages."""
CACHED_FAILURE = re.compile(r"Got a cached failed neff at (.+?\.neff)")
PROGRAM_NAME = re.compile(r"\.(?:pb|hlo|mlir|mlirbc|proto|hlo_module)$|^\{\}$")
OUTSIDE_PATH = re.compile(
    r"""(?:^|[\s=,:;'"]|^-\w)(?:[/~@]|\$[\w{])|(?:^|[\s=,:;'"/])\.\.(?![\w.])"""
)
"""A path that leaves the working folder, or a file of further arguments, anywhere in a flag."""

WRAPPER_FLAGS = {
    # Whether each takes a value.
    "--cache_dir": True,
    "--no_cache": False,
    "--retry_failed_compilation": False,
    "--log_level": True,
    "--dump": True,
}

_DROPPED = WRAPPER_FLAGS | {"--output": True, "-o": True, "--logfile": True}
_MARKS = (b"neuronx-cc", b"Got a cached failed neff at")
_MAX_LINE = 1 << 16


@dataclass(frozen=True)
class RecordedCall:
    """One recorded call of the compiler."""

    input: str | None
    flags: tuple[str, ...]
    notes: tuple[str, ...] = ()
    failed: bool = False
    exact: bool = True
    """False if it was recorded as plain words, which lose the spaces inside an argument."""
    said: str = field(default="", compare=False)
    """The first line of what the compiler printed, where a failed one is logged with it."""


def commands_in(log: Data) -> list[RecordedCall]:
    """The commands in a log: failed ones first, then exact ones, then the latest."""
    commands = [command for line in _marked_lines(log) if (command := _command_on(line))]
    commands.reverse()
    ranked = sorted(commands, key=lambda command: (not command.failed, not command.exact))
    return list(dict.fromkeys(ranked))


def cached_failures(log: Data) -> list[str]:
    """The NEFF paths of the failed cache entries that a log mentions, the latest first."""
    found = [path for line in _marked_lines(log) for path in CACHED_FAILURE.findall(line)]
    return list(dict.fromkeys(reversed(found)))


def split_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def from_flags(arguments: Sequence[str]) -> RecordedCall:
    """The flags that are safe to pass on: in order, with repeats and spaces as they are."""
    flags: list[str] = []
    notes = []
    for option in _options(arguments):
        if option[0].partition("=")[0] in _DROPPED:
            continue
        if any(OUTSIDE_PATH.search(word) or "\0" in word for word in option):
            notes.append(
                f"Left out the recovered flag {shlex.join(option)!r}, which names a path outside "
                "the compiler's folder. If the failure needs it, give all the flags after `--`."
            )
        else:
            flags += option
    return RecordedCall(None, tuple(flags), tuple(notes))


def from_arguments(
    arguments: Sequence[str], *, failed: bool = False, exact: bool = True
) -> RecordedCall:
    """The command with these `arguments`, which follow the program's name in any order."""
    file, flags = input_and_flags(arguments)
    recovered = from_flags(flags)
    return RecordedCall(file, recovered.flags, recovered.notes, failed, exact)


def input_and_flags(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    words = list(arguments)
    for index, word in enumerate(words):
        if word == "compile" and words[index - 1 : index] != ["--pipeline"]:
            del words[index]
            break
    position = _input_position(words)
    return None if position is None else words.pop(position), words


def _marked_lines(log: Data) -> Iterator[str]:
    starts: set[int] = set()
    for mark in _MARKS:
        at = log.find(mark, 0)
        while at >= 0:
            earliest = max(at - _MAX_LINE, 0)
            starts.add(max(log.rfind(b"\n", earliest, at) + 1, earliest))
            at = log.find(mark, at + 1)
    for start in sorted(starts):
        yield log[start : start + 2 * _MAX_LINE].partition(b"\n")[0].decode(errors="replace")


def _command_on(line: str) -> RecordedCall | None:
    if found := LISTED_COMMAND.search(line):
        try:
            words = ast.literal_eval(found[2])
        except (SyntaxError, ValueError):
            return None
        command = from_arguments(words[1:], failed=found[1].startswith("Failed"))
        return replace(command, said=line[found.end() :])
    if REPLAY not in line and (found := PLAIN_COMMAND.search(line)):
        return from_arguments(split_words(found[1]), exact=False)
    return None


def _input_position(words: Sequence[str]) -> int | None:
    """A bare word may be a flag's value, since we do not know which flags take one."""
    ranked = []
    for index, word in enumerate(words):
        previous = words[index - 1] if index else "--="
        if word.startswith("-") or _DROPPED.get(previous):
            continue
        is_free = (previous.startswith("-") and "=" in previous) or (
            index > 1 and words[index - 2] in ("--framework", "--target", "--output")
        )
        evidence = (bool(PROGRAM_NAME.search(word)), is_free, "/" in word)
        if any(evidence):
            ranked.append((evidence, -index))
    return -max(ranked)[1] if ranked else None


def _options(arguments: Sequence[str]) -> list[list[str]]:
    """Each flag with its values. As for argparse, a word that holds a space is a value."""
    options: list[list[str]] = []
    for word in arguments:
        is_flag = word.startswith("-") and " " not in word.partition("=")[0]
        if is_flag or not options:
            options.append([word])
        else:
            options[-1].append(word)
    return options
