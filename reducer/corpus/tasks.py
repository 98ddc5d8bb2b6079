"""What the coordinator asks of a worker, and what comes back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from reducer.corpus.cases import Recipe
from reducer.corpus.records import Triage
from reducer.engine.judging.target import Target


@dataclass(frozen=True, eq=False)
class Task:
    """The triage of a case, or with `folder` one turn at its reduction."""

    path: Path
    recipe: Recipe
    seconds: float | None
    folder: Path | None = None
    """Where the reduction is kept between turns."""
    verdict: Triage | None = None
    """For a reduction: what triage found."""
    jobs: int = 1
    earlier_bug: Target | None = None
    """For a triage: the open bug that the case had, which says how often it must pass."""


@dataclass(frozen=True)
class Triaged:
    verdict: Triage
    calls: int = 0


@dataclass(frozen=True)
class ReductionDone:
    shape: str
    calls: int = 0


@dataclass(frozen=True)
class OutOfTime:
    calls: int = 0


@dataclass(frozen=True)
class Failed:
    message: str
    calls: int = 0
    lasting: bool = False
    """It would happen again, so it is not tried until the case or the compiler changes."""


@dataclass(frozen=True)
class Refused:
    """The worker's compiler is not the coordinator's."""

    message: str
    calls: int = 0


@dataclass(frozen=True)
class Lost:
    """The worker died."""

    calls: int = 0


Reply = Triaged | ReductionDone | OutOfTime | Failed | Refused | Lost
