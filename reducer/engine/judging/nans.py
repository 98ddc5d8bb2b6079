"""Finds where a NaN in the reference's results is made."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from oracles.standalone import arrays
from reducer.dialects.constants import is_constant
from reducer.dialects.regions import FLOWS
from reducer.dialects.structure import CALLS, TUPLE_ELEMENTS, TUPLES
from reducer.engine.compiling.data import MOST_OPENINGS, MOST_TRACED, Array, Data
from reducer.ir import Op, Program, Value
from reducer.passes import probes
from reducer.passes.hoist import hoisted


def has_nan(array: Array) -> bool:
    return bool(np.isnan(arrays.widen(array)).any())


def _batches(values: list[Value]) -> Iterator[list[Value]]:
    batch: list[Value] = []
    elements = 0
    for value in values:
        batch.append(value)
        if (elements := elements + value.type.elements) > MOST_TRACED:
            yield batch
            batch, elements = [], 0
    yield batch


def _outermost_source(program: Program, data: Data) -> Op | int | None:
    block, (probe, leaves) = probes.entry_block(program), probes.spread(program)

    def within(values: Iterable[Value]) -> list[Value]:
        return [leaf for value in values for leaf in leaves.get(value, ())]

    arguments = within(block.arguments)
    given = {arguments[i]: i for i, array in data.arguments(program).items() if has_nan(array)}
    computing = [op for op in block.ops if op.name not in (*TUPLES, *TUPLE_ELEMENTS)]
    made = within(value for op in computing for value in op.results)
    spoilt = set(given)
    for batch in _batches([value for value in made if value.type.shaped]):
        if len(traced := data.trace(probe, batch)) < len(batch):
            return None  # An op that only hands the NaN on would look like its maker.
        spoilt |= {value for value, array in traced.items() if has_nan(array)}
    # A NaN that is masked before it reaches a result does no harm.
    wanted, makers = spoilt.intersection(within(block.yielded)), []
    for op in reversed(computing):
        if not wanted.isdisjoint(within(op.results)):
            causes = spoilt.intersection(within(v for inner in op.walk() for v in inner.operands))
            wanted |= causes
            makers += [op] * (not causes)
    if numbers := [number for value, number in given.items() if value in wanted]:
        return numbers[0]
    return min(reversed(makers), key=is_constant, default=None)


def source_of_nan(program: Program, data: Data) -> Op | int | None:
    """The first op that makes one of numbers, or the number of an argument that holds one."""
    source = _outermost_source(program, data)
    for _ in range(MOST_OPENINGS):
        if not isinstance(source, Op) or source.name not in (*CALLS, *FLOWS):
            break
        # A loop is named itself unless its first trip is at fault.
        bodies = range(len(program.graph.bodies(source)))
        opened = filter(None, (hoisted(program, source, i) for i in bodies))
        origins = {op.origin for body in program.graph.bodies(source) for op in body.ops}
        inner = ((each, _outermost_source(each, data)) for each in opened)
        found = [(each, op) for each, op in inner if isinstance(op, Op) and op.origin in origins]
        if len(found) != 1:  # Of two branches that would make one, only one ran.
            break
        program, source = found[0]
    return source
