"""Runs one process within limits, and leaves nothing of it behind."""

from oracles.process.supervise import (
    POLL_SECONDS,
    Finished,
    Limits,
    run,
    signal_of,
    spawn,
    supervise,
)

__all__ = ["POLL_SECONDS", "Finished", "Limits", "run", "signal_of", "spawn", "supervise"]
