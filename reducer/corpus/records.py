"""What is found out about a case and a bug. The history stores these."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from oracles import Signature

CASE_MARK = "<case>"
"""Stands for the case's path in messages, since copies of a case share one verdict."""

State = Literal["new", "back again", "changed", "still failing", "unchecked", "fixed", "removed"]


@dataclass(frozen=True)
class Triage:
    """What triage made of a case."""

    status: Literal["fails", "passes", "error", "skipped", "pending"]
    message: str = ""
    signature: Signature | None = None
    output: str = ""
    ops: int = 0
    seconds: float = 0.0
    """Of one failing compile."""
    variant: int = 0
    """Which of the case's variants fails."""
    rules: int = 1
    """The version of the signatures' rules that it was made under."""
    formerly: Signature | None = None
    """What earlier rules made of the same case and compiler."""
    rate: float = 1.0
    """The share of its runs that failed."""


@dataclass(frozen=True)
class ReductionRecord:
    """How far the reduction of a case has come."""

    key: str
    lineage: str
    status: Literal["unfinished", "reduced", "failed"] = "unfinished"
    seconds: float = 0.0
    """Spent over all nights."""
    shape: str = ""
    """A digest of the reduced program without its names."""
    message: str = ""


@dataclass(frozen=True)
class Member:
    name: str
    content: str


@dataclass(frozen=True)
class Bug:
    """A group, followed from night to night."""

    id: str
    signature: Signature
    state: State
    failing: bool
    """It was last seen to fail, and not to have stopped."""
    first_seen: str
    last_seen: str
    since: int
    """The night on which it came into this state."""
    members: tuple[Member, ...]
    """Its cases when it last had any."""
    error: str = ""
    """What the compiler then printed for the cheapest of them."""
    was: tuple[str, ...] = ()
    """The bugs that its cases showed before, if it has `changed`."""
    note: str = ""
    rules: int = 1
    """The version of the rules that `signature` was made under."""
    oracle: str = ""
    fails_with: dict[str, str] = field(default_factory=dict)
    """The compiler's releases, by package, when it was last seen."""
    passes_with: dict[str, str] = field(default_factory=dict)
    """The same on the night it was `fixed`."""
    issues: tuple[str, ...] = ()
    """The addresses that its report was posted to."""
    rate: float = 1.0
    """The share of runs that showed it, in the case where it was rarest."""

    def joined_by(self, other: Bug) -> Bug:
        """This bug, once `other` has turned out to be the same."""
        joined = other if other.failing and not self.failing else self
        issues = tuple(dict.fromkeys((*self.issues, *other.issues)))
        return replace(self, state=joined.state, failing=joined.failing, issues=issues)


@dataclass(frozen=True)
class NightRecord:
    number: int
    started: str
    oracle_calls: int
    versions: dict[str, list[str]]
    counts: dict[str, int]
    """Bugs by state."""
    open_bugs: int = 0


@dataclass(frozen=True)
class Knowledge:
    """The bugs as a night left them."""

    bugs: dict[str, Bug]
    """The oldest first."""
    marks: dict[str, str]
    """The bug that each mark belongs to. See `groups`."""
    failures: dict[Member, str]
    """The bug that each case last showed."""
