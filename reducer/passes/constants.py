"""Turning constants into arguments or splats, and computations into constants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from reducer.dialects.constants import computes, holds_weights, is_constant, is_setting
from reducer.dialects.memory import has_effects
from reducer.dialects.names import known_as
from reducer.dialects.regions import LOOPS
from reducer.dialects.structure import STAND_IN, TUPLE_ELEMENTS, can_be_argument
from reducer.dialects.unverified import is_unverified
from reducer.ir import Op, Program, Value
from reducer.ir.rewrite import map_ops, replace_ops
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.liveness import CutMode, boundary_of
from reducer.passes.cutting.orderings import feeders
from reducer.passes.edit import Edit, edit_op
from reducer.passes.slots import droppable
from reducer.passes.tuples import readings, written


def _weights_to_arguments(program: Program) -> Program | None:
    return cut(program, [op for op in program.graph.ops if holds_weights(program, op)])


def _weights_to_splats(program: Program) -> Program:
    def splat(op: Op) -> Op:
        literal = program.codec.literal(op)
        is_weight = literal and literal.bulky and not is_setting(program.graph, op)
        return program.codec.with_splat(op, 1) if is_weight else op

    return program.with_root(map_ops(program.root, splat))


def strip_weights(program: Program) -> Iterator[Edit]:
    """Be rid of all bulky data at once, so that it need not be written again."""
    literals = (
        program.codec.literal(op) for op in program.graph.ops if is_constant(op) or op.symbol
    )
    if any(literal and literal.bulky for literal in literals):
        yield Edit("weights to arguments", "with the weights as arguments", _weights_to_arguments)
        yield Edit("weights to splats", "with all weights set to 1", _weights_to_splats)


def _to_argument(program: Program, op: Op) -> Program | None:
    return cut(program, [op])


def constants_to_arguments(program: Program) -> Iterator[Edit]:
    """Also takes a tuple that is an argument apart."""
    graph = program.graph
    for op in graph.ops:
        from_argument = op.name in TUPLE_ELEMENTS and op.operands[0] not in graph.producer
        can_go = is_constant(op) or (from_argument and boundary_of(graph, graph.block_of[op]))
        if can_go and can_be_argument(op.results[0].type):
            yield edit_op(op, "with an argument in place of a constant", _to_argument)


def _to_splat(program: Program, op: Op, number: int) -> Program:
    splat = program.codec.with_splat(op, number)
    return program.with_root(replace_ops(program.root, {op.uid: [splat]}))


def splat_constants(program: Program) -> Iterator[Edit]:
    """Make a constant or a global all ones, or all zeros."""
    for number in (1, 0):
        for op in program.graph.ops:
            literal = program.codec.literal(op)
            is_meaning = is_setting(program.graph, op) if is_constant(op) else is_unverified(op)
            if literal and not literal.splat and not is_meaning:
                yield edit_op(op, f"with a constant set to {number}", _to_splat, number)


def _fold(program: Program, op: Op, number: int) -> Program | None:
    folded = cut(program, feeders(program.graph, op), CutMode(constants=True))
    made = folded and folded.graph.producer.get(op.results[0])
    if not folded or not made or not is_constant(made) or not program.codec.literal(made):
        return folded
    return _to_splat(folded, made, number)


def _carried(program: Program) -> dict[Value, list[Value]]:
    """Each value that a loop hands to its bodies, with its first value and its next."""
    graph, found = program.graph, {}
    for op in (op for op in graph.ops if op.name in LOOPS):
        bodies = graph.bodies(op)
        for slot in droppable(graph, op):
            wholes = [
                op.operands[slot.operands[0]],
                *(bodies[b].yielded[i] for b, i in slot.yields),
            ]
            sources = [written(graph, whole, slot.element) or whole for whole in wholes]
            for body, place in slot.arguments:
                inner = readings(program, bodies[body].arguments[place], slot.element)
                found.update(dict.fromkeys(inner, sources))
    return found


def _varying(program: Program) -> set[Value]:
    """The values that depend on an argument or on memory. A loop's counter does not."""
    graph, carried = program.graph, _carried(program)
    sources = {value: op.operands for value, op in graph.producer.items()} | carried
    feeds: dict[Value, list[Value]] = defaultdict(list)
    for value, operands in sources.items():
        for operand in operands:
            feeds[operand].append(value)
    found = {value for block in graph.owner for value in block.arguments} - carried.keys()
    found |= {v for v, op in graph.producer.items() if has_effects(op) or STAND_IN in op.attrs}
    pending = list(found)
    while pending:
        fresh = set(feeds[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def _alone_varies(program: Program, op: Op, varying: set[Value]) -> bool:
    """Whether several ops compute it, only for an op whose other operands are constants."""
    graph = program.graph
    users = graph.users.get(op.results[0], ())
    if len(users) != 1 or not computes(users[0]) or len(feeders(graph, op)) <= 2:
        return False
    others = [value for value in users[0].operands if value not in op.results]
    return bool(others) and varying.isdisjoint(others)


def _numbers_for(program: Program, op: Op) -> list[Any]:
    """Only a condition is as likely to be needed false as true. A factor of 1 is folded away."""
    if op.results[0].type.element == "i1":
        return [1, 0]
    is_broadcast = len(op.operands) == 1 and not op.operands[0].type.dims
    source = program.graph.producer.get(op.operands[0]) if is_broadcast else None
    literal = program.codec.literal(source) if source and is_constant(source) else None
    if literal and literal.number not in (None, 0, 1) and op.results[0].type.dims:
        return [1, literal.number]
    return [1]


def fold_to_constants(program: Program) -> Iterator[Edit]:
    """Put a constant in the place of ops that depend on no argument, for bugs that need one.

    A bug in the folding of constants may also stay where the last varying operand becomes one.
    """
    graph = program.graph
    varying = _varying(program)
    for op in reversed(graph.ops):
        if not (graph.is_used(op) and computes(op)):
            continue
        if varying.isdisjoint(op.results) or _alone_varies(program, op, varying):
            for number in _numbers_for(program, op):
                description = f"with a constant {number} in place of {known_as(op)}"
                yield edit_op(op, description, _fold, number)
