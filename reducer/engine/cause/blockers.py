"""The failure that lies behind the one that was reduced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from oracles import Outcome
from reducer.engine.cause.controls import PURPOSE
from reducer.engine.cause.removal import Gap, Removal, Remover
from reducer.engine.judging.fate import Fate
from reducer.engine.judging.target import Target
from reducer.faults import guarded
from reducer.ir import Op, Program
from reducer.passes.cutting.likeness import look, neighbours, only

MOST_LOOKS = 8
"""Of the different ops that a wide removal took. Each costs a small compile."""


@dataclass(frozen=True)
class Blocker:
    """A program with a failure that the result does not explain."""

    program: Program
    outcome: Outcome
    is_confirmed: bool = True
    """Otherwise the gap that taking ops out has left may be what fails."""


def blocker_behind(removal: Removal, remover: Remover) -> Blocker | None:
    """A failure is the model's own if it stays when the gap is closed, or moved."""
    failing = [each for each in removal.attempts if each.cures and each.trial.fate is Fate.OTHER]
    if not failing:
        return None
    first, last = failing[0], removal.attempts[-1]
    other = Target.of([first.trial.outcome])
    all_agree = all(other.matches(each.trial.outcome) for each in removal.attempts)
    if last.gap is Gap.BYPASS:
        # No new argument or constant is in it.
        if last not in failing:
            return None
        first, is_confirmed = last, all_agree or _stays_in_a_wider_gap(last, remover)
    elif _stays_in_a_wider_gap(first, remover):
        is_confirmed = all_agree
    elif removal.trial.fate is Fate.CURED:
        return None
    else:
        is_confirmed = False
    rest = first.gap.left_by(remover.model.located, first.ops) or first.rest
    return Blocker(rest, first.trial.outcome, is_confirmed)


def _stays_in_a_wider_gap(removal: Removal, remover: Remover) -> bool:
    whole = remover.model.program
    near = [each for op in removal.ops for each in neighbours(whole.graph, op)]
    rest = Gap.ARGUMENTS.left_by(whole, [*removal.ops, *near])
    other = Target.of([removal.trial.outcome])
    return rest is not None and other.matches(remover.fate(rest)[0].outcome)


def sparing_blockers(removal: Removal, remover: Remover) -> Removal:
    """A narrower removal, if `removal` also took ops that fail in another way."""
    whole, gate = remover.model.program, remover.small
    own = {op.origin for op in remover.result.graph.ops}
    groups: dict[Hashable, list[Op]] = defaultdict(list)
    for op in removal.ops:
        groups[look(op)].append(op)
    others = [ops for ops in groups.values() if own.isdisjoint(op.origin for op in ops)]
    if removal.trial.fate is not Fate.CURED or not others:
        return removal

    def fate_alone(ops: Sequence[Op]) -> Fate:
        alone = guarded(PURPOSE, partial(only, whole, ops))
        return gate.fate(alone, PURPOSE).fate if alone else Fate.UNKNOWN

    if fate_alone([ops[0] for ops in others]) is Fate.CURED:
        return removal
    rarest = sorted(others, key=len)[:MOST_LOOKS]
    fates = gate.runner.each(fate_alone, [ops[:1] for ops in rarest])
    spared = {
        op for ops, fate in zip(rarest, fates, strict=True) if fate is Fate.OTHER for op in ops
    }
    if not spared:
        return removal
    narrower = remover.take_out([op for op in removal.ops if op not in spared])
    return narrower if narrower and narrower.cures else removal
