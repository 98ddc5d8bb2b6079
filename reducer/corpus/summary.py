"""What a night found: summary.json, from which the other outputs are made."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import msgspec

from oracles import Signature
from reducer.corpus.records import NightRecord, State

SCHEMA = 1
STATES: tuple[State, ...] = get_args(State)
"""In the order in which they are shown."""


@dataclass(frozen=True)
class CaseSummary:
    name: str
    status: str
    group: str | None
    message: str
    oracle: str | None
    bytes: int
    ops: int | None
    reduction: str | None
    """The folder of its own reduction, if it has one."""
    cause: str | None = None
    """Whether that reduction was tied to the case."""


@dataclass(frozen=True)
class ReproSummary:
    folder: str
    file: str
    bundle: list[str]
    finished: bool
    ops_before: int
    ops_after: int
    versions: dict[str, str]
    text: str = field(default="", repr=False)
    """Not stored."""
    title: str = ""
    cause: str = "unconfirmed"
    explanation: str = ""
    guilty_pass: str | None = None
    workaround: str | None = None
    workaround_proof: str | None = None
    rewrite: str | None = None
    """Completes "it compiles with ..."."""
    rewrite_proof: str | None = None
    rewrite_file: str | None = None
    rewrite_leads: bool = False
    """It cures the example, and no flag is narrower."""
    blockers: list[str] = field(default_factory=list)
    """The failures that the example has behind this one."""


@dataclass(frozen=True)
class GroupSummary:
    id: str
    status: State
    failing: bool
    signature: Signature
    weak: bool
    cases: list[str]
    first_seen: str
    last_seen: str
    since: int
    was: list[dict[str, str]]
    note: str
    repro: ReproSummary | None
    error: str
    oracle: str = ""
    example: str = ""
    fails_with: dict[str, str] = field(default_factory=dict)
    passes_with: dict[str, str] = field(default_factory=dict)
    issues: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    """docs/corpus.md describes each field."""

    status: Literal["complete", "budget", "interrupted"]
    corpus: str
    night: int
    started: str
    seconds: float
    oracle_calls: int
    versions: dict[str, list[str]]
    counts: dict[str, int]
    groups: list[GroupSummary]
    cases: list[CaseSummary]
    trend: list[NightRecord]
    ignored: list[str] = field(default_factory=list)

    def has(self, conditions: Collection[str]) -> bool:
        """Whether a bug is in one of these states, or a case has one of these statuses.

        `failing` stands for any bug that fails.
        """
        seen = {state for state, count in self.counts.items() if count}
        seen |= {case.status for case in self.cases} - set(STATES)
        seen |= {"failing" for group in self.groups if group.failing}
        return not seen.isdisjoint(conditions)

    def to_json(self) -> dict[str, Any]:
        data = msgspec.to_builtins(self)
        for group, entry in zip(self.groups, data["groups"], strict=True):
            entry["signature"] = group.signature.to_json()
            if entry["repro"]:
                del entry["repro"]["text"]
        return {"schema": SCHEMA, **data}
