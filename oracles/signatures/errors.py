"""Signatures of errors that a compiler reports and survives."""

from __future__ import annotations

import re
from pathlib import PurePath

from oracles.outcome import Signature
from oracles.signatures.messages import HLO_INSTRUCTION, essence, place_in

MAX_ERRORS = 20
MAX_PYTHON_FRAMES = 2

_STATUS_CODES = (
    "CANCELLED|UNKNOWN|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS"
    "|PERMISSION_DENIED|RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE"
    "|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"
)
XLA_STATUS = re.compile(rf"^(?:[\w.]+(?:Error|Exception): )?({_STATUS_CODES}): (.*)", re.M)
FAILED_AFTER = re.compile(r"\bFailed after (?:pass )?([\w-]+)")
RET_CHECK = re.compile(r"RET_CHECK failure \((\S+:\d+)\)")
DIAGNOSTIC = re.compile(
    r'^(?![\s%]|"[\w.]+"\()(?:(?:(?!: (?:note|warning|remark): ).){1,4000}?: )?'
    r"(?:fatal )?error: (.*)"
)
LEADING_LOCATION = re.compile(
    r'^(?:"[^"]*"(?::[\d: to]+|\(.*?\))?|callsite\(.*?\)|fused[\[<].*?\]|unknown): '
)
RECOVERED_CRASH = re.compile(r"Failures have been detected while processing an MLIR pass pipeline")
FAILING_PASS = re.compile(r"note: Pipeline failed while executing .*`([^`]+)` on ")
TRACEBACK = re.compile(
    r"^Traceback \(most recent call last\):\n((?:[ \t].*\n)+)([\w.]+)(?:: ?(.*))?$", re.M
)
PYTHON_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)$', re.M)
EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception)): (.*)", re.M)
ERROR_WORD = re.compile(r"\b(?:error|fatal|fail(?:ed|ure)|exception|panic(?:ked)?)\b", re.I)
ECHOED_COMMAND = re.compile(r"Program arguments:|^\s|^\+ ")


def xla_status(output: str) -> Signature | None:
    if not (status := XLA_STATUS.search(output)):
        return None
    code, message = status.groups()
    rest = output[status.end() :]
    # A message that ends in a colon goes on with the instruction that it is about.
    following = rest.lstrip().partition("\n")[0]
    if HLO_INSTRUCTION.match(following) or not message.strip():
        message = f"{message} {following}"
    stage = FAILED_AFTER.search(output, status.start())
    check = RET_CHECK.search(message)
    return Signature(
        "diagnostic",
        essence(RET_CHECK.sub("RET_CHECK failure", message)),
        code=code,
        stage=stage[1] if stage else "",
        place=place_in(check[1]) if check else "",
    )


def diagnostics(output: str) -> list[Signature]:
    """The distinct `error:` lines of MLIR, LLVM and most other compilers, in order."""
    found: dict[Signature, None] = {}
    for line in output.splitlines():
        if "error: " in line and (match := DIAGNOSTIC.match(line)):
            message = essence(LEADING_LOCATION.sub("", match[1]))
            found[_diagnostic(message, output)] = None
            if len(found) == MAX_ERRORS:
                break
    return list(found)


def _diagnostic(message: str, output: str) -> Signature:
    if not RECOVERED_CRASH.match(message):
        return Signature("diagnostic", message, weak=not message)
    # Asked for a reproducer, MLIR catches the crash and tells only which pass it was in.
    stage = FAILING_PASS.search(output)
    return Signature("diagnostic", message, stage=stage[1] if stage else "", weak=True)


def python_exception(output: str) -> Signature | None:
    """The last exception: earlier ones were handled, or only logged."""
    traceback, exception = _last(TRACEBACK, output), _last(EXCEPTION, output)
    if traceback and (exception is None or exception.start() < traceback.end()):
        body, name, message = traceback.groups("")
        calls = [(PurePath(file).name, *rest) for file, *rest in PYTHON_FRAME.findall(body)][::-1]
        return Signature(
            "diagnostic",
            essence(message),
            code=name.rpartition(".")[2],
            place=f"{calls[0][0]}:{calls[0][1]}" if calls else "",
            frames=tuple(function for _, _, function in calls[:MAX_PYTHON_FRAMES]),
        )
    if exception:
        return Signature("diagnostic", essence(exception[2]), code=exception[1])
    return None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return max(pattern.finditer(text), key=re.Match.start, default=None)


def last_resort(output: str, status: int | None) -> Signature:
    """The first line that speaks of an error, else only the exit status."""
    lines = (line for line in output.splitlines() if not ECHOED_COMMAND.search(line))
    message = essence(next(filter(ERROR_WORD.search, lines), ""))
    return Signature("diagnostic", message, code=f"exit {status}", weak=not message)
