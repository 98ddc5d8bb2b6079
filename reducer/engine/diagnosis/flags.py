"""Which of the user's flags the bug needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from oracles.flags import group_flags
from reducer.engine.diagnosis.inquiry import Inquiry, Setup, SimplerSetup
from reducer.engine.search.lists import minimize

PURPOSE = "flags"


@dataclass(frozen=True)
class NeededFlags(SimplerSetup):
    unnecessary: tuple[str, ...]


def needed_flags(inquiry: Inquiry) -> NeededFlags | None:
    def with_groups(groups: Sequence[tuple[str, ...]]) -> Setup:
        return inquiry.given.with_flags([word for group in groups for word in group])

    inquiry.announce(PURPOSE)
    if not (given := group_flags(inquiry.given.oracle.flags)):
        return None
    setup = with_groups(minimize(given, lambda groups: with_groups(groups).fails(PURPOSE)))
    needed = group_flags(setup.oracle.flags)
    return NeededFlags(setup, tuple(w for group in given if group not in needed for w in group))
