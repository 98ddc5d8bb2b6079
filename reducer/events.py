"""What a running reduction tells whoever watches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """Something that the user should know, such as an assumption."""

    text: str
    verbose: bool = False
    """It is a detail, which the command line shows under -v."""


@dataclass(frozen=True)
class Waiting:
    """A long compile that is under way."""

    purpose: str
    ends_at: float
    """A guess, on the clock of `Progress.seconds`."""


@dataclass(frozen=True)
class Progress:
    """Sent after each candidate, and when a stage or a long compile begins."""

    pass_name: str
    ops: int
    elements: int
    """Of the largest tensor."""
    calls: int
    cache_hits: int
    seconds: float
    budget: float | None = None
    improved: bool = False
    description: str = ""
    """The edit, if it was a single one: "without stablehlo.add"."""
    waiting: tuple[Waiting, ...] = ()


Event = Note | Progress
Listener = Callable[[Event], None]
