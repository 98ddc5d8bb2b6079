"""Using a value that is there already, in place of one that takes ops to get."""

from __future__ import annotations

from collections.abc import Iterator

from reducer.dialects.memory import is_load, stored_for
from reducer.dialects.names import known_as
from reducer.dialects.regions import Scope, scope
from reducer.dialects.structure import STAND_IN
from reducer.ir import Graph, Op, Program, Value
from reducer.ir.control import ControlFlow
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.liveness import boundary_of
from reducer.passes.cutting.orderings import feeders
from reducer.passes.edit import Edit, edit_op


def _before(graph: Graph, op: Op) -> Iterator[Op | Value]:
    """The ops that are sure to have run before `op`, and their blocks' arguments; nearest first."""
    while block := graph.block_of.get(op):
        owner = graph.owner[block]
        yield from reversed(block.all_ops[: block.all_ops.index(op)])
        yield from block.arguments
        flow = ControlFlow(next(region for region in owner.regions if block in region))
        above = flow.dominators(block) - {block}
        for other in filter(above.__contains__, reversed(flow.reachable)) if above else ():
            yield from reversed(other.ops)
            yield from other.arguments
        if scope(owner) is not Scope.CAPTURES:
            return
        op = owner


def _forward_store(program: Program, load: Op) -> Program | None:
    stores = (each for each in _before(program.graph, load) if isinstance(each, Op))
    value = next(filter(None, (stored_for(load, store) for store in stores)), None)
    return cut(program, [load], rewire={load.results[0]: value}) if value else None


def forward_stores(program: Program) -> Iterator[Edit]:
    """Replace a load by the value that was last stored at its address."""
    for op in program.graph.ops:
        if is_load(op) and program.graph.is_used(op):
            yield edit_op(op, f"with the stored value in place of {op.name}", _forward_store)


def _others(graph: Graph, op: Op, cone: list[Op]) -> list[Value]:
    """The values of its type that all its users see, nearest first."""
    (value,) = op.results

    def seen_by(user: Op) -> list[Value]:
        ops = (each for each in _before(graph, user) if each not in cone)
        values = (v for each in ops for v in (each.results if isinstance(each, Op) else [each]))
        return [each for each in values if each.type == value.type]

    seen = [seen_by(user) for user in graph.users.get(value, ())]
    return [each for first in seen[:1] for each in first if all(each in s for s in seen)]


def _reuse(program: Program, op: Op, place: int) -> Program | None:
    cone = feeders(program.graph, op)
    others = _others(program.graph, op, cone)
    ends = list(dict.fromkeys(others[-1:] + others[:1]))
    return cut(program, cone, rewire={op.results[0]: ends[place]}) if place < len(ends) else None


def _share(program: Program, op: Op) -> Program | None:
    graph = program.graph
    for value in reversed(_others(graph, op, [op])):
        if value in graph.producer and STAND_IN in graph.producer[value].attrs:
            return cut(program, [op], rewire={op.results[0]: value})
    return None


def _reusable(graph: Graph) -> Iterator[Op]:
    for op in reversed(graph.ops):
        if len(op.results) != 1 or not graph.is_used(op):
            continue
        boundary = boundary_of(graph, graph.block_of[op])
        if boundary and boundary.convention.is_kernel and not boundary.takes(op.results[0].type):
            yield op


def reuse_values(program: Program) -> Iterator[Edit]:
    """Where a value cannot be an argument, use the farthest or the nearest other of its type."""
    for op in _reusable(program.graph):
        for place in range(2):
            yield edit_op(op, f"with another value in place of {known_as(op)}", _reuse, place)


def share_stand_ins(program: Program) -> Iterator[Edit]:
    """Let one op stand in for all the arguments of a type."""
    for op in _reusable(program.graph):
        if STAND_IN in op.attrs:
            yield edit_op(op, f"with one {known_as(op)} in place of two", _share)
