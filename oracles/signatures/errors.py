"""Signatures of errors that a compiler reports and survives."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice
from pathlib import PurePath

from oracles.outcome import Signature
from oracles.signatures.details import HLO_INSTRUCTION, described, lines_from, place_in

MAX_ERRORS, MAX_ERROR_LINES = 20, 200
"""Distinct errors that are kept, and lines that are read for them."""
MAX_PYTHON_FRAMES = 2

_STATUS_CODES = (
    "CANCELLED|UNKNOWN|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS"
    "|PERMISSION_DENIED|RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE"
    "|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"
)
XLA_STATUS = re.compile(rf"^(?:[\w.]+(?:Error|Exception): )?({_STATUS_CODES}): (.*)", re.M)
RET_CHECK = re.compile(r"RET_CHECK failure \((\S+:\d+)\)")
DIAGNOSTIC = re.compile(
    r'^(?![\s%]|"[\w.]+"\()(?=.*error: )(?:(?:(?!: (?:note|warning|remark): ).){1,4000}?: )?'
    r"(?:fatal )?error: (.*)",
    re.M,
)
LEADING_LOCATION = re.compile(
    r'^(?:"[^"]*"(?::[\d: to]+|\(.*?\))?|callsite\(.*?\)|fused[\[<].*?\]|unknown): '
)
RECOVERED_CRASH = re.compile(
    r"Failures have been detected while processing an MLIR pass pipeline|A signal was caught"
)
"""Asked for a reproducer, MLIR catches a crash and tells only which pass it was in."""
TRACEBACK = re.compile(
    r"^Traceback \(most recent call last\):\n((?:[ \t].*\n)+)([\w.]+)(?:: ?(.*))?$", re.M
)
PYTHON_FRAME = re.compile(r'^  File "([^"\n]*)", line (\d+), in (.*)$', re.M)
EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception)): (.*)", re.M)
ERROR_WORDS = ("error", "fatal", "failed", "failure", "exception", "panic", "panicked")
ERROR_LINE = re.compile(rf"^.*?\b(?:{'|'.join(ERROR_WORDS)})\b.*", re.I | re.M)
ECHOED_COMMAND = re.compile(r"Program arguments:|^\s|^\+ ")


def xla_status(output: str) -> Signature | None:
    if not (status := XLA_STATUS.search(output)):
        return None
    code, message = status.groups()
    # A message that ends in a colon goes on with the instruction that it is about.
    following = next(lines_from(output, status.end()), "").lstrip()
    if HLO_INSTRUCTION.match(following) or not message.strip():
        message = f"{message} {following}"
    check = RET_CHECK.search(message)
    error = described(
        "diagnostic", RET_CHECK.sub("RET_CHECK failure", message), output, status.end()
    )
    place = place_in(check[1]) if check else ""
    return replace(error, code=code, place=place, weak=error.weak and not place)


def diagnostics(output: str) -> list[Signature]:
    """The distinct `error:` lines of MLIR, LLVM and most other compilers, in order."""
    found: dict[Signature, None] = {}
    for match in islice(DIAGNOSTIC.finditer(output), MAX_ERROR_LINES):
        if recovered := RECOVERED_CRASH.match(match[1]):
            found[Signature("diagnostic", recovered[0], weak=True)] = None
        else:
            message = LEADING_LOCATION.sub("", match[1])
            found[described("diagnostic", message, output, match.end())] = None
        if len(found) == MAX_ERRORS:
            break
    return sorted(found, key=lambda error: bool(RECOVERED_CRASH.match(error.message)))


def python_exception(output: str) -> Signature | None:
    """The last exception: earlier ones were handled, or only logged."""
    traceback, exception = _last(TRACEBACK, output), _last(EXCEPTION, output)
    if traceback and (exception is None or exception.start() < traceback.end()):
        body, name, message = traceback.groups("")
        calls = [(PurePath(file).name, *rest) for file, *rest in PYTHON_FRAME.findall(body)][::-1]
        error = described("diagnostic", message, output, traceback.end())
        return replace(
            error,
            code=name.rpartition(".")[2],
            place=f"{calls[0][0]}:{calls[0][1]}" if calls else "",
            frames=tuple(function for _, _, function in calls[:MAX_PYTHON_FRAMES]),
            # Under a banner lies the place that reports any failure.
            weak=error.weak and bool(message or not calls),
        )
    if exception:
        error = described("diagnostic", exception[2], output, exception.end())
        return replace(error, code=exception[1])
    return None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return max(pattern.finditer(text), key=re.Match.start, default=None)


def last_resort(output: str, status: int | None) -> Signature:
    """The first line that speaks of an error, else only the exit status."""
    lines = (line for line in ERROR_LINE.finditer(output) if not ECHOED_COMMAND.search(line[0]))
    line = next(lines, None)
    error = line and described("diagnostic", line[0], output, line.end())
    return replace(error or Signature("diagnostic", weak=True), code=f"exit {status}")
