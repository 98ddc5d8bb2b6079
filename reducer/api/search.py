"""The stages that change the program."""

from __future__ import annotations

import contextlib
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Protocol

from oracles import Outcome
from reducer.api.clock import Clock
from reducer.engine.compiling.threads import Threads
from reducer.engine.judging.baseline import Baseline
from reducer.engine.judging.gate import OracleGate
from reducer.engine.search.known import NearMiss
from reducer.engine.search.reduction import Gate, Reduction
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.ir import Program

RESERVE_COMPILES, RESERVE_SECONDS = 4, 8.0
"""The search leaves time for scrubbing, the final check, repro.sh and the report."""


class Watcher(Protocol):
    """What a stage tells as it goes."""

    @property
    def jobs(self) -> int: ...

    def note(self, text: str) -> None: ...

    def step(self, move: Move, improved: Program | None = None) -> None: ...

    def other_failure(self, program: Program, outcome: Outcome) -> None: ...


@dataclass(frozen=True)
class Blocker:
    """A program with a failure of the input that the result does not explain."""

    program: Program
    outcome: Outcome


@dataclass(frozen=True)
class Cause:
    confirmed: bool
    explanation: str
    doubts: tuple[str, ...] = ()
    blocker: Blocker | None = None


@dataclass(frozen=True)
class Found:
    trail: tuple[Program, ...]
    """The last few programs that were best."""
    gate: OracleGate
    near_misses: tuple[NearMiss, ...]
    finished: bool
    """Whether the search reached its fixpoint."""
    private: tuple[str, ...] = ("names, since scrubbing was turned off",)
    cause: Cause | None = None
    copies: Set[int] = frozenset()
    """The uids of the ops that the search put in the place of a chain."""

    @property
    def program(self) -> Program:
        return self.trail[-1]


def search(start: Baseline, clock: Clock, watcher: Watcher, guard: Gate | None = None) -> Found:
    """Returns when it is done or its own time is up. `guard` stands before the baseline's gate."""
    gate, finished = start.gate, False
    clock.reserve = RESERVE_COMPILES * gate.outcome.seconds + RESERVE_SECONDS
    reduction = Reduction(
        start.program,
        guard or gate,
        Threads(watcher.jobs),
        clock.stop_search,
        watcher.step,
        watcher.other_failure,
    )
    with contextlib.suppress(Stopped):
        reduction.run(start.suspects)
        finished = True
    misses = tuple(reduction.known.near_misses.values())
    return Found(tuple(reduction.trail), gate, misses, finished, copies=reduction.copies)


def no_worse(
    found: Found, saved: Program | None, start: Baseline, clock: Clock, watcher: Watcher
) -> Found:
    """Goes on from what a resumed run had saved, if this search has not come as far."""
    if not saved or not found.gate.shows_bug(saved, "resume"):
        return found
    watcher.step(Move("resume"), saved)
    return search(replace(start, program=saved, suspects=[]), clock, watcher)


def scrub(found: Found, clock: Clock, watcher: Watcher) -> Found:
    reduction = Reduction(
        found.program,
        found.gate,
        Threads(watcher.jobs),
        clock.stop_all,
        watcher.step,
        watcher.other_failure,
        list(found.trail),
    )
    private = reduction.scrub()
    return replace(found, trail=tuple(reduction.trail), private=tuple(private))
