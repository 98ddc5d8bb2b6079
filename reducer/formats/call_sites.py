"""Which call of a function an op of the result came through. Inlining has left no record of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Set

from reducer.ir import Graph, Op, Program

FARTHEST = 50
"""In ops along the flow of data. What lies farther from a call says nothing about it."""


def likely_calls(program: Program, op: Op, original: Program, function: Op) -> list[Op]:
    """Of the calls of `function` in `original`, those that fit the ops around `op` in `program`."""
    graph = original.graph
    calls = graph.callers(function)
    remaining = {each.origin for each in program.graph.ops}
    calls = [call for call in calls if call.uid in remaining] or calls
    if len(calls) == 1 or op not in program.graph.block_of:
        return calls
    own = {each.uid for each in function.walk()}
    before = {each.origin for each in _reached(program.graph, op, _producers)} - own
    after = {each.origin for each in _reached(program.graph, op, _users)} - own
    taken = {value.origin for value in op.operands}

    def distance(call: Op) -> tuple[float, bool]:
        ways = (_steps(graph, call, _producers, before), _steps(graph, call, _users, after))
        return min(ways), taken.isdisjoint(value.uid for value in call.operands)

    distances = {call: distance(call) for call in calls}
    return [call for call in calls if distances[call] == min(distances.values())]


Neighbours = Callable[[Graph, Op], Iterable[Op]]


def _producers(graph: Graph, op: Op) -> Iterable[Op]:
    return filter(None, map(graph.producer.get, op.operands))


def _users(graph: Graph, op: Op) -> Iterable[Op]:
    return (user for value in op.results for user in graph.users.get(value, ()) if user.results)


def _rings(graph: Graph, start: Op, neighbours: Neighbours) -> Iterator[list[Op]]:
    seen, ring = {start}, [start]
    for _ in range(FARTHEST):
        near = (each for op in ring for each in neighbours(graph, op) if each not in seen)
        if not (ring := list(dict.fromkeys(near))):
            return
        seen.update(ring)
        yield ring


def _reached(graph: Graph, start: Op, neighbours: Neighbours) -> Iterator[Op]:
    return (op for ring in _rings(graph, start, neighbours) for op in ring)


def _steps(graph: Graph, call: Op, neighbours: Neighbours, wanted: Set[int]) -> float:
    """To the nearest op that is `wanted`, or that holds or calls one."""
    for count, ring in enumerate(_rings(graph, call, neighbours) if wanted else ()):
        holders = (each for op in ring for each in (op, *graph.callees(op)))
        if any(inner.uid in wanted for holder in holders for inner in holder.walk()):
            return count
    return math.inf
