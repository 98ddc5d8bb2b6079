"""The one rule for whether a program is free of the bug.

The cause, workarounds, flags, near misses and releases all ask here.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from oracles import Outcome, Signature
from reducer.engine.judging.target import Target

LUCK = 0.01
"""How often a flaky bug that is still there may stay away for all of its runs."""
HIGHEST_RATE = 0.7
"""A dozen runs cannot show that a flaky bug comes more often than this."""
MOST_PASSES = 24
"""So a bug that comes in under a sixth of the runs has more luck than that."""
CRASH_PASSES = 2
"""A crash that has come every time so far may still stay away once."""


class Fate(str, enum.Enum):
    CURED = "passes"
    SAME = "same bug"
    OTHER = "other failure"
    UNKNOWN = "cannot tell"


class Obstacle(enum.Enum):
    """Why nothing can be told."""

    TIME_LIMIT = enum.auto()
    MEMORY_LIMIT = enum.auto()
    LATE = enum.auto()
    """It ended, but after --hang."""
    NOT_COMPARED = enum.auto()
    """It ran, but no reference saw its results, or not all that matter."""
    NOT_RUN = enum.auto()
    """The outcome's advice says why."""
    VAGUE = enum.auto()
    """In another build, it fails and says too little."""


OBSTACLES = {"timeout": Obstacle.TIME_LIMIT, "memory": Obstacle.MEMORY_LIMIT}


@dataclass(frozen=True)
class Trial:
    fate: Fate
    outcome: Outcome
    """The run that decided."""
    runs: int = 1
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class Standard:
    """What a run must do to count as a pass."""

    hang: float | None = None
    compares: bool = False
    """The bug is a wrong result, and the oracle says how much of the results it compared."""
    uncompared: int = 0
    """As in a failing run. If more have turned to NaN, the wrong elements may be among them."""


def untried(reason: str) -> Trial:
    return Trial(Fate.UNKNOWN, Outcome("setup", advice=reason), 0, Obstacle.NOT_RUN)


def passes_needed(target: Target) -> int:
    """`target` has the rate of a program like the one at hand: the input's is not the result's."""
    if target.is_flaky:
        rate = min(max(target.rate, LUCK), HIGHEST_RATE)
        return min(math.ceil(math.log(LUCK) / math.log(1 - rate)), MOST_PASSES)
    return CRASH_PASSES if target.is_crash else 1


def fate_of(runs: Sequence[Outcome], target: Target, standard: Standard) -> Trial | None:
    """None while more runs are needed."""
    last, count = runs[-1], len(runs)
    if is_the_bug(last, target):
        return Trial(Fate.SAME, last, count)
    if obstacle := _obstacle(last, standard):
        return Trial(Fate.UNKNOWN, last, count, obstacle)
    # A flaky bug can have faces that have not been seen yet.
    if count < passes_needed(target) and (target.is_flaky or not last.signature):
        return None
    if other := next((each for each in runs if each.signature), None):
        return Trial(Fate.OTHER, other, count)
    return Trial(Fate.CURED, runs[0], count)


def is_the_bug(outcome: Outcome, target: Target) -> bool:
    """A milder wrong result is no cure, and nor is another of the input's own ways to fail."""
    if not outcome.signature:
        return False
    if outcome.signature.weak and outcome.signature.kind == target.signature.kind == "mismatch":
        return True  # It is still wrong, though by the word of one reference only.
    is_by_product = outcome.signature.exact in target.by_products
    return is_by_product or not replace(target, severity=0).is_other_failure(outcome)


def _obstacle(outcome: Outcome, standard: Standard) -> Obstacle | None:
    if outcome.signature:
        return None
    if outcome.status != "passed":
        return OBSTACLES.get(outcome.status, Obstacle.NOT_RUN)
    if standard.hang and outcome.seconds > standard.hang:
        return Obstacle.LATE
    # A few more or fewer are within rounding's reach from one program to the next.
    if standard.compares and (not outcome.compared or outcome.uncompared > 2 * standard.uncompared):
        return Obstacle.NOT_COMPARED
    return None


def in_another_build(tried: Trial, bug: Signature) -> Trial:
    found = tried.outcome.signature
    if tried.fate not in (Fate.SAME, Fate.OTHER) or not found:
        return tried
    fates = {_compared(each, bug) for each in (found, *tried.outcome.others)}
    fate = next(each for each in (Fate.SAME, Fate.UNKNOWN, Fate.OTHER) if each in fates)
    return replace(tried, fate=fate, obstacle=Obstacle.VAGUE if fate is Fate.UNKNOWN else None)


def _compared(found: Signature, bug: Signature) -> Fate:
    """Lines and offsets differ between builds, and so does which frames have names."""
    if (found.kind, found.code, found.message) != (bug.kind, bug.code, bug.message):
        return Fate.OTHER
    marks = [pair for pair in zip(_marks(found), _marks(bug), strict=True) if all(pair)]
    if any(mine != theirs for mine, theirs in marks):
        return Fate.OTHER
    is_same_binary = bool(found.frames) and found.exact == bug.exact
    return Fate.SAME if bug.kind != "signal" or marks or is_same_binary else Fate.UNKNOWN


def _marks(signature: Signature) -> tuple[str, ...]:
    innermost = signature.named_frames[:1] if signature.kind == "signal" else ()
    return signature.stage, signature.place.partition(":")[0], signature.detail, "".join(innermost)
