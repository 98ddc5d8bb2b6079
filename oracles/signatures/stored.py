"""Reads outcomes again that were stored under an earlier `VERSION` of signatures."""

from __future__ import annotations

import signal
from dataclasses import replace

from oracles.outcome import Outcome, is_named
from oracles.signatures import signatures_of
from oracles.signatures.details import named_stage
from oracles.signatures.frames import MAX_FRAMES
from oracles.signatures.likeness import was_stored_as
from oracles.signatures.setup_errors import as_setup_error


def reread(outcome: Outcome) -> Outcome | None:
    """With today's signatures. None if its output does not show what they are.

    That is so if an oracle read it in a way of its own, as from a log.
    """
    stored = outcome.signature
    if stored is None or stored.kind in ("accepted", "hang"):
        return outcome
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
