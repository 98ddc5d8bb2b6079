"""A bug that lies in an argument's shape or type, and in no op."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from reducer.dialects.elements import plain_element
from reducer.engine.cause.removal import PURPOSE, Remover
from reducer.engine.judging.fate import Fate, Trial
from reducer.faults import guarded
from reducer.ir import Program, Type, Value
from reducer.passes.cutting.likeness import without_arguments, working_ops


@dataclass(frozen=True)
class GuiltyArguments:
    positions: dict[int, Value]
    """The model's arguments, by their numbers."""
    rest: Program
    """With constants in their place."""
    trial: Trial


def guilty_arguments(remover: Remover) -> GuiltyArguments | None:
    """The model's arguments that are like the result's, if it is cured without them."""
    model = remover.model
    given = _arguments(model.located)
    for like in _ever_wider(remover.result, given):
        origins = {value.origin for value in like}
        if not (rest := guarded(PURPOSE, partial(without_arguments, model.program, origins))):
            continue
        tried, phase = remover.fate(rest)
        # Another failure may be that of the constants, and hide this one.
        if tried.fate is Fate.CURED and not phase:
            return GuiltyArguments({given.index(value): value for value in like}, rest, tried)
    return None


def _arguments(program: Program) -> list[Value]:
    return [value for entry in program.graph.entries for value in entry.blocks[0].arguments]


def _oddities(type: Type) -> set[str]:
    """What the search would have made plain, had the bug allowed it."""
    leaves = list(type.leaves())
    odd = {leaf.element for leaf in leaves if plain_element(leaf) != leaf.element}
    return odd | {"empty" for leaf in leaves if 0 in leaf.dims}


def _ever_wider(result: Program, given: list[Value]) -> Iterator[list[Value]]:
    """Those that the result's odd arguments stem from or equal, then all that are as odd."""
    has_ops = bool(result.graph.derived(working_ops))
    odd = [
        value
        for value in _arguments(result)
        if _oddities(value.type) or (value.type.dims and not has_ops)
    ]
    origins, types = {value.origin for value in odd}, {value.type.bare for value in odd}
    oddities = {each for value in odd for each in _oddities(value.type)}
    same = [value for value in given if value.origin in origins or value.type.bare in types]
    as_odd = [value for value in given if value in same or _oddities(value.type) & oddities]
    if same:
        yield same
    if len(as_odd) > len(same):
        yield as_odd
