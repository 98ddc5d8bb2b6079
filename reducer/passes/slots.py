"""Dropping a value that passes through a loop, a branch, a call or a variadic op."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from reducer.dialects.constants import computes
from reducer.dialects.regions import FLOWS, LANES, Slot, slots
from reducer.ir import Block, Graph, Op, Program, Value
from reducer.ir.rewrite import copy_block, map_blocks, replace_ops, with_ports, without
from reducer.passes.cutting.cut import hole
from reducer.passes.edit import Edit, edit_op
from reducer.passes.tuples import narrow_definition, narrow_use, readings, without_plumbing, written


def _defined(graph: Graph, op: Op, slot: Slot) -> Value:
    if slot.result is not None:
        return op.results[slot.result]
    body, place = slot.arguments[0]
    return graph.bodies(op)[body].arguments[place]


def droppable(graph: Graph, op: Op, lanes: bool = False) -> list[Slot]:
    found = slots(graph, op, LANES if lanes else FLOWS)
    if lanes:
        return found if len(found) > 1 else []
    if not op.name.startswith("hlo."):
        return found
    # HLO's loops and branches take and give exactly one value, which is usually a tuple.
    elements = [
        replace(slot, element=element)
        for slot in found
        for element in range(len(_defined(graph, op, slot).type.parts))
    ]
    return elements + [s for s in found if s.result is None and op.name != "hlo.conditional"]


def _narrow_ports(op: Op, places: list[int], slot: Slot, unwrap: bool) -> tuple[list[Op], Op]:
    before: list[Op] = []
    ports = []
    for place, (value, attrs) in enumerate(op.ports()):
        if place in places and slot.element is not None and value.type.parts:
            ops, value = narrow_use(value, slot.element, unwrap)
            before += ops
        elif place in places:
            before.append(hole([value]))
            continue
        ports.append((value, attrs))
    return before, with_ports(op, ports)


def _narrow_values(
    values: tuple[Value, ...], places: list[int], slot: Slot, unwrap: bool
) -> tuple[tuple[Value, ...], list[Op]]:
    if places and slot.element is not None and values[places[0]].type.parts:
        narrow, ops = narrow_definition(values[places[0]], slot.element, unwrap)
        return tuple(narrow if i == places[0] else value for i, value in enumerate(values)), ops
    return without(values, places), [hole(results=[values[place] for place in places])]


def _narrow_body(body: Block, index: int, slot: Slot, unwrap: bool) -> Block:
    places = [place for each, place in slot.arguments if each == index]
    arguments, start = _narrow_values(body.arguments, places, slot, unwrap)
    assert body.terminator is not None
    places = [place for each, place in slot.yields if each == index]
    end, terminator = _narrow_ports(body.terminator, places, slot, unwrap)
    return Block(arguments, (*start, *body.ops, *end), terminator, body.label)


def _own_callees(program: Program, op: Op) -> Program:
    """With copies of the callees that `op` shares with other ops."""
    graph, changes = program.graph, {}
    for callee in graph.callees(op):
        if len(graph.callers(callee)) > 1 and callee.symbol and len(callee.blocks) == 1:
            name = callee.symbol
            while name in graph.symbols:
                name += "_"
            names = {callee.symbol: name}
            copy = Op(
                callee.name, (), (), callee.attrs.renamed(names), ((copy_block(callee.blocks[0]),),)
            )
            op = replace(op, attrs=op.attrs.renamed(names))
            changes.update({callee.uid: [callee, copy], op.uid: [op]})
    if not changes:
        return program
    # The caller may lie inside one of the callees that are put back, so it goes last.
    caller = {op.uid: changes.pop(op.uid)}
    return program.with_root(replace_ops(replace_ops(program.root, changes), caller))


def _drop(program: Program, op: Op, lanes: bool, index: int) -> Program | None:
    program = _own_callees(program, op)
    graph = program.graph
    op = graph.op_by_uid[op.uid]
    found, bodies = droppable(graph, op, lanes), graph.bodies(op)
    if index >= len(found) or not all(body.terminator for body in bodies):
        return None
    slot = found[index]
    narrowed = {body: _narrow_body(body, i, slot, lanes) for i, body in enumerate(bodies)}
    before, new = _narrow_ports(op, list(slot.operands), slot, lanes)
    places = [] if slot.result is None else [slot.result]
    results, after = _narrow_values(op.results, places, slot, lanes)

    def swap(holder: Op) -> Op:
        return map_blocks(holder, lambda block: narrowed.get(block, block))

    changes = {callee.uid: [swap(callee)] for callee in graph.callees(op)}
    changes[op.uid] = [*before, swap(replace(new, results=results)), *after]
    return without_plumbing(program.with_root(replace_ops(program.root, changes)))


def _edits(program: Program, lanes: bool, what: str) -> Iterator[Edit]:
    for op in program.graph.ops:
        # From the last, so that the edits of one op can be applied in a row.
        for index in reversed(range(len(droppable(program.graph, op, lanes)))):
            yield edit_op(op, f"without {what} {index} of {op.name}", _drop, lanes, index)


def _is_idle(program: Program, op: Op, slot: Slot) -> bool:
    """Whether no op computes with its value, or computes that for it alone."""
    graph, bodies = program.graph, program.graph.bodies(op)
    if not all(body.terminator for body in bodies):
        return False
    given = [op.operands[place] for place in slot.operands]
    given += [bodies[body].yielded[place] for body, place in slot.yields]
    taken = [bodies[body].arguments[place] for body, place in slot.arguments]
    if slot.result is not None:
        taken.append(op.results[slot.result])
    sources = (written(graph, value, slot.element) for value in given)
    makers = [
        graph.producer.get(value) for value in sources if value and len(graph.users[value]) == 1
    ]
    parts = (part for value in taken for part in readings(program, value, slot.element))
    users = [user for part in parts for user in graph.users.get(part, ())]
    return not any(each and each is not op and computes(each) for each in (*makers, *users))


def _idle_slots(program: Program, op: Op) -> list[int]:
    found = enumerate(droppable(program.graph, op))
    return [index for index, slot in found if _is_idle(program, op, slot)]


def _drop_idle(program: Program, op: Op) -> Program:
    for index in reversed(_idle_slots(program, op)):
        now = program.graph.op_by_uid.get(op.uid)
        # Of the slots that carry one computed value, the last that is left is idle no more.
        slot = droppable(program.graph, now)[index : index + 1] if now else []
        if now and slot and _is_idle(program, now, slot[0]):
            program = _drop(program, now, False, index) or program
    return program


def drop_idle_values(program: Program) -> Iterator[Edit]:
    """Cuts leave a loop with dozens of these, and a bug seldom needs one."""
    for op in reversed(program.graph.ops):
        if _idle_slots(program, op):
            yield edit_op(op, f"without the values that {op.name} only hands on", _drop_idle)


def drop_carried_values(program: Program) -> Iterator[Edit]:
    """Drop a loop-carried value, a result of a branch, or an argument or result of a call."""
    return _edits(program, False, "value")


def drop_lanes(program: Program) -> Iterator[Edit]:
    """Drop one input, with its result, from a variadic reduce, sort, scatter or collective."""
    return _edits(program, True, "input")
