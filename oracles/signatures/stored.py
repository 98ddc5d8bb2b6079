"""Reads outcomes again that were stored under an earlier `VERSION` of signatures."""

from __future__ import annotations

import re
import signal
from dataclasses import replace

from oracles.outcome import Outcome, Signature, is_named
from oracles.signatures import signatures_of
from oracles.signatures.details import named_stage
from oracles.signatures.frames import MAX_FRAMES
from oracles.signatures.likeness import remasked, was_stored_as
from oracles.signatures.setup_errors import as_setup_error

NEW_IN_OUTPUT = re.compile(r"Source Kernel|Broken pipe|\] Unspecified")
LOGGED_FRAME = re.compile(r"\w+\.\w+")
"""Version 3 reads these errors of neuronx-cc, and the Python frames of its log, in another way."""


def reread(outcome: Outcome, version: int = 1, *, is_whole: bool = True) -> Outcome | None:
    """With today's signatures. None if what was stored under `version` does not tell them.

    `is_whole` says that the stored output has not been shortened.
    """
    stored = outcome.signature
    if stored is None or stored.kind in ("accepted", "hang"):
        return outcome
    if version == 2:
        if NEW_IN_OUTPUT.search(outcome.output) or any(map(LOGGED_FRAME.fullmatch, stored.frames)):
            return None
        others = tuple(map(remasked, outcome.others))
        return replace(outcome, signature=remasked(stored), others=others)
    # What was left out may hold a detail. A signal has none.
    if not is_whole and stored.kind in ("diagnostic", "check"):
        return None
    return _from_output(outcome, stored)


def _from_output(outcome: Outcome, stored: Signature) -> Outcome | None:
    """None if an oracle read the failure in a way of its own, as from a log."""
    if as_setup_error(outcome):
        return None
    # The exit status was not stored, but it is in the code wherever it mattered.
    status = stored.code.removeprefix("exit ")
    killer = signal.Signals.__members__.get(stored.code)
    first, *others = signatures_of(outcome.output, int(status) if status.isdigit() else 1, killer)
    if stored.kind == "signal" and any(map(is_named, stored.frames[:MAX_FRAMES])):
        # Such frames are chosen as they were, and the stored output may have lost some.
        first = replace(stored, stage=stored.stage or named_stage(outcome.output))
    elif not (was_stored_as(first, stored) and set(stored.frames) <= set(first.frames)):
        return None
    return replace(outcome, signature=first, others=tuple(others))
