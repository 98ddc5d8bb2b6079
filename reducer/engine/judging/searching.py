"""Runs a search under an oracle."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from reducer.engine.compiling import limits
from reducer.engine.compiling.budget import deadline
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.request import Request
from reducer.engine.judging.gate import RATE_SAMPLES, OracleGate
from reducer.engine.judging.target import MEMORY_FAULTS, Target
from reducer.engine.search.known import NearMiss
from reducer.engine.search.reduction import Gate, Reduction
from reducer.errors import Stopped
from reducer.ir import Program

STEADY_RUNS = 6
"""A crash that comes in four runs of five is unlikely to come in all of these."""


@dataclass(frozen=True, eq=False)
class Found:
    """Where a search has come to."""

    trail: tuple[Program, ...]
    """The last few programs that were best."""
    gate: OracleGate
    near_misses: tuple[NearMiss, ...] = ()
    finished: bool = False
    """Whether the search reached its fixpoint."""
    copies: Set[int] = frozenset()
    """The uids of the ops that the search put in the place of a chain."""

    @property
    def program(self) -> Program:
        return self.trail[-1]


def refinement(found: Found, context: Context) -> Reduction:
    """Goes on from a result."""
    events, gate, trail = context.events, found.gate, list(found.trail)
    return Reduction(
        found.program, gate, context.runner, deadline(), events.step, events.other_failure, trail
    )


def search(
    program: Program,
    gate: OracleGate,
    context: Context,
    suspects: Sequence[int] = (),
    guard: Gate | None = None,
) -> Found:
    """Returns when it is done or its deadline has come. `guard` stands before `gate`."""
    events, finished = context.events, False
    under_way = Reduction(
        program,
        guard or gate,
        context.runner,
        deadline(),
        events.step,
        events.other_failure,
        is_slow=limits.is_slow(gate.outcome),
    )
    with contextlib.suppress(Stopped):
        under_way.run(suspects)
        finished = True
    misses = tuple(under_way.known.near_misses.values())
    return Found(tuple(under_way.trail), gate, misses, finished, under_way.copies)


def steadiness(program: Program, gate: OracleGate) -> Target:
    """The gate's target, marked as flaky if its crash does not come in every run of `program`."""
    target = gate.target
    if target.is_flaky or not target.is_crash:
        return target
    requests = [Request(program, "sample", gate.build, index) for index in range(STEADY_RUNS)]
    if all(map(target.matches, gate.runner.all(requests))):
        return target
    return target.flaky(gate.samples(program, RATE_SAMPLES))


def steadied(found: Found, context: Context) -> Found:
    """Searches on if the result's crash turns out to be flaky: luck has then kept some ops."""
    gate, before = found.gate, found.gate.target
    # The gate itself samples a memory fault, between rounds.
    if not found.finished or before.signature.code in MEMORY_FAULTS:
        return found
    try:
        gate.target = steadiness(found.program, gate)
    except Stopped:
        return replace(found, finished=False)
    if gate.target is before:
        return found
    again = search(found.program, gate, context)
    return replace(again, trail=(*found.trail[:-1], *again.trail), copies=found.copies)
