"""Whether a result that hangs is endless, or only slow."""

from __future__ import annotations

from dataclasses import dataclass

from oracles import Outcome
from reducer.engine.compiling.request import Request
from reducer.engine.diagnosis.inquiry import Finding, Inquiry

PURPOSE = "longer wait"
PATIENCE = 4
"""Times --hang. Where the time grows with a size, the search leaves it just past the limit."""


@dataclass(frozen=True)
class Duration(Finding):
    outcome: Outcome
    """Of a run that was given longer."""


def longer_wait(inquiry: Inquiry) -> Duration | None:
    gate = inquiry.given.gate
    if not (hang := gate.build.policy.hang):
        return None
    inquiry.announce(PURPOSE)
    patient = gate.build.hanging_after(PATIENCE * hang)
    outcome = gate.runner.run(Request(inquiry.given.program, PURPOSE, patient)).outcome
    return Duration(outcome) if outcome.status in ("passed", "failed") else None
