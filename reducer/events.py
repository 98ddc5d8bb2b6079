"""What a running reduction tells whoever watches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """Something that the user should know, such as an assumption."""

    text: str


@dataclass(frozen=True)
class Progress:
    """Sent after each candidate, and when a stage begins."""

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


Event = Note | Progress
Listener = Callable[[Event], None]
