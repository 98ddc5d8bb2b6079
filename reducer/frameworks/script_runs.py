"""Runs a repro script as a maintainer would, to see whether it shows the bug."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from oracles import Signature
from oracles.process import Finished
from reducer.frameworks.protocol import Reduced, ReproChecks, ScriptRun

EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception))\b", re.M)

IsAlike = Callable[[Finished, Signature], bool]
"""Whether a script that has failed by itself did so as the compiler does, in its own words."""


def missing_bug(
    run: ScriptRun, reduced: Reduced, checks: ReproChecks, is_alike: IsAlike, start_seconds: float
) -> str:
    """How the script ended, if no run shows the bug. `start_seconds` is for imports and tracing."""
    if reduced.hang:
        run = replace(run, seconds=reduced.hang + start_seconds)
    for _ in range(reduced.tries):
        if _shows_bug(finished := checks.run(run), reduced, is_alike):
            return ""
    return ending_of(finished)


def _shows_bug(finished: Finished, reduced: Reduced, is_alike: IsAlike) -> bool:
    wanted = reduced.signature
    if wanted.kind == "hang" or finished.stopped:
        return wanted.kind == "hang" and finished.stopped == "timeout"
    if reduced.match and wanted.kind != "mismatch":
        return bool(re.search(reduced.match, finished.output, re.M))
    return finished.status != 0 and is_alike(finished, wanted)


def ending_of(finished: Finished) -> str:
    """Only the exception's class, since its words may hold paths."""
    if finished.stopped:
        return f"it was stopped: {finished.stopped}"
    raised: list[str] = EXCEPTION.findall(finished.output)
    return raised[-1] if raised and finished.status else f"exit status {finished.status}"
