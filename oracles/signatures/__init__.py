"""Turns what a compiler printed into an outcome. See docs/hard-failures.md."""

from __future__ import annotations

import re
import signal
from dataclasses import replace

from click import unstyle

from oracles.outcome import Outcome, Signature
from oracles.process import Finished
from oracles.signatures import errors
from oracles.signatures.crashes import crash_signature
from oracles.signatures.details import named_stage
from oracles.signatures.likeness import covers, was_stored_as
from oracles.signatures.setup_errors import as_setup_error, out_of_memory
from oracles.signatures.symbols import symbolize

__all__ = [
    "RUNNING",
    "VERSION",
    "bare_outcome",
    "covers",
    "outcome_of",
    "signatures_of",
    "was_stored_as",
]

VERSION = 3
"""Goes up whenever the same output gives another signature. Store it beside any that is kept."""

MISMATCH = re.compile(r"^MISMATCH: (.*); at least (\S+) times the tolerance", re.M)
RUNNING = "Compiled. Running the program."


def signatures_of(output: str, status: int | None, killer: int | None) -> list[Signature]:
    """The failures of a run that did not succeed, the one that counts first."""
    output = unstyle(output)
    first, *others = _failures(output, status, killer)
    if first.kind == "mismatch":
        return [first]
    stage, running = named_stage(output), RUNNING in output.splitlines()
    # The pass tells apart the users of one assertion, but not two crashes without a word.
    first = replace(first, weak=first.weak and not (first.kind == "check" and stage))
    return [replace(each, stage=each.stage or stage, running=running) for each in (first, *others)]


def _failures(output: str, status: int | None, killer: int | None) -> list[Signature]:
    diagnostics = errors.diagnostics(output)
    if crash := crash_signature(output, killer):
        return [crash, *diagnostics]
    if mismatch := MISMATCH.search(output):
        return [Signature("mismatch", mismatch[1])]
    if xla_status := errors.xla_status(output):
        return [xla_status]
    return diagnostics or [errors.python_exception(output) or errors.last_resort(output, status)]


def bare_outcome(finished: Finished) -> Outcome:
    """The measurements of a run, and `passed` unless we stopped it."""
    return Outcome(
        finished.stopped or "passed",
        output=finished.output,
        seconds=finished.seconds,
        peak_memory=finished.peak_memory,
    )


def outcome_of(finished: Finished) -> Outcome:
    """The outcome of a compiler that exits with 0 when all is well."""
    outcome = bare_outcome(finished)
    if finished.stopped or finished.status == 0:
        return outcome
    if finished.signal == signal.SIGKILL:
        return out_of_memory(outcome)
    if no_bug := as_setup_error(outcome):
        return no_bug
    output = symbolize(finished.output)
    first, *others = signatures_of(output, finished.status, finished.signal)
    mismatch = MISMATCH.search(output) if first.kind == "mismatch" else None
    return replace(
        outcome,
        status="failed",
        signature=first,
        others=tuple(others),
        output=output,
        severity=float(mismatch[2]) if mismatch else 0.0,
    )
