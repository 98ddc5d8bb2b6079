"""Dropping results and arguments of the program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from reducer.dialects.structure import is_plumbing, weighs
from reducer.ir import Graph, Op, Program, Value
from reducer.ir.rewrite import map_blocks, replace_ops, with_ports, without
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.liveness import CutMode, only_return, sinks
from reducer.passes.edit import Edit, edit_op


def _drop_result(program: Program, end: Op, uid: int, repeat: int) -> Program | None:
    places = [place for place, value in enumerate(end.operands) if value.uid == uid]
    # An earlier edit of the same candidate may have dropped the value's other uses.
    if repeat >= len(places) or not _is_alive_otherwise(program.graph, end.operands[places[0]]):
        return None
    shorter = with_ports(end, without(end.ports(), {places[repeat]}))
    return cut(program.with_root(replace_ops(program.root, {end.uid: [shorter]})))


def _drop_sink(program: Program, op: Op) -> Program | None:
    return cut(program, [op])


def _store_argument(program: Program, op: Op) -> Program | None:
    """For a bug that needs only that there is a side effect here."""
    graph = program.graph
    sources = (graph.producer.get(value) for value in op.operands)
    gone = [each for each in sources if each and weighs(each)]
    return cut(program, gone, CutMode(careful=True)) if gone else None


def _is_alive_otherwise(graph: Graph, value: Value) -> bool:
    producer = graph.producer.get(value)
    if not producer or len(graph.users[value]) > 1:
        return True
    if is_plumbing(producer) and producer.operands:
        return _is_alive_otherwise(graph, producer.operands[0])
    return sum(result in graph.users for result in producer.results) > 1


def drop_results(program: Program) -> Iterator[Edit]:
    """Drop a result, unless that leaves its op dead: deleting the op is another pass."""
    graph = program.graph
    for function in graph.entries:
        end = only_return(function)
        for place, value in reversed(list(enumerate(end.operands if end else ()))):
            if end and _is_alive_otherwise(graph, value):
                repeat = end.operands[:place].count(value)
                yield edit_op(end, "with fewer results", _drop_result, value.uid, repeat)


def drop_stores(program: Program) -> Iterator[Edit]:
    """The same for a store that stands in for a result."""
    graph = program.graph
    for op in filter(graph.derived(sinks).__contains__, graph.ops):
        yield edit_op(op, f"without a {op.name}", _drop_sink)
        yield edit_op(op, f"with {op.name} of an argument", _store_argument)


def _drop_argument(program: Program, function: Op, uid: int) -> Program:
    shorter = map_blocks(
        function, lambda b: replace(b, arguments=tuple(v for v in b.arguments if v.uid != uid))
    )
    return program.with_root(replace_ops(program.root, {function.uid: [shorter]}))


def drop_arguments(program: Program) -> Iterator[Edit]:
    """Drop an argument that nothing uses."""
    for function in program.graph.entries:
        for value in function.blocks[0].arguments:
            if value not in program.graph.users:
                yield edit_op(function, "without an unused argument", _drop_argument, value.uid)
