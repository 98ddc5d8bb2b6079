"""Signatures of failed checks and of signals."""

from __future__ import annotations

import re
import signal
from dataclasses import replace

from oracles.outcome import Signature
from oracles.signatures.details import described, place_in
from oracles.signatures.frames import parse_trace, telling_frames

ABSL_FATAL = re.compile(
    r"^(?:F\d{4} [\d:.]+ +\d+|\d{4}-\d\d-\d\d [\d:.]+: F) (?P<place>\S+:\d+)\] "
    r"(?P<message>.*(?:\nStatus: .*)?)",
    re.M,
)
GLIBC_ASSERT = re.compile(
    r"^\S+: (?P<place>\S+:\d+): (?:.*: )?(?P<message>Assertion [`'].{1,2000}' failed)", re.M
)
BSD_ASSERT = re.compile(
    r"^(?P<message>Assertion failed: .*), function .{1,500}, file (?P<place>\S+, line \d+)", re.M
)
UNREACHABLE = re.compile(
    r"^(?:(?P<message>.*)\n)?UNREACHABLE executed(?: at (?P<place>\S+:\d+))?!", re.M
)
FATAL_ERROR = re.compile(r"^LLVM ERROR: (?P<message>.*)", re.M)
UNCAUGHT = re.compile(
    r"^terminate called after throwing an instance of (?P<message>.*(?:\n +what\(\):.*)?)", re.M
)
SANITIZER = re.compile(r"^==\d+==ERROR: (?P<message>\w+Sanitizer: [\w-]+)", re.M)
CHECKS = (ABSL_FATAL, GLIBC_ASSERT, BSD_ASSERT, UNREACHABLE, FATAL_ERROR, UNCAUGHT, SANITIZER)
STACK_DUMP = re.compile(r"^Stack dump\b", re.M)
HEADER = re.compile(r"\.h(?:pp)?:")


def crash_signature(output: str, killer: int | None) -> Signature | None:
    """None unless the compiler crashed. A wrapper may have hidden the signal."""
    if check := failed_check(output):
        return check
    if not (killer or STACK_DUMP.search(output)):
        return None
    frames, stage = telling_frames(parse_trace(output))
    weak = not (frames or stage)
    return Signature("signal", code=signal_name(killer), stage=stage, frames=frames, weak=weak)


def failed_check(output: str) -> Signature | None:
    checks = [match for pattern in CHECKS if (match := pattern.search(output))]
    if not (first := min(checks, key=re.Match.start, default=None)):
        return None
    frames, stage = telling_frames(parse_trace(output[first.start() :]))
    fields = first.groupdict("")
    place = place_in(fields.get("place", "").replace(", line ", ":"))
    check = described("check", fields["message"], output, first.end())
    # Every pass uses the containers and casts that lie in headers.
    weak = (check.weak and not place) or bool(HEADER.search(place))
    return replace(check, stage=stage, place=place, frames=frames, weak=weak and not frames)


def signal_name(number: int | None) -> str:
    if number is None:
        return ""
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
