"""Opening only the calls and loops that hold much of the program, so that cuts reach inside."""

from __future__ import annotations

from collections.abc import Iterator

from reducer.ir import Graph, Op, Program
from reducer.passes.edit import Edit, Pass
from reducer.passes.hoist import inline_calls, lift_control_flow

DOMINANT = 0.3
"""An op with this share of the ops around it, such as a loop over layers, is heavy at any size."""
HEAVY_SHARE, LEAST_HEAVY = 1 / 16, 16
"""Many lighter ones are cut as they stand, like any other op."""


def weights_of(graph: Graph) -> dict[Op, int]:
    """How many ops each op stands for, with all that it holds and calls."""
    weights = dict.fromkeys(graph.ops, 1)
    for holder in (*graph.callees_first, graph.root):
        for op in reversed([op for op in holder.walk() if op.regions or op.attrs.references]):
            parts = [inner for block in op.blocks for inner in block.ops] or graph.callees(op)
            weights[op] = 1 + sum(weights[part] for part in parts)
    return weights


def _heavy(propose: Pass, program: Program) -> Iterator[Edit]:
    graph = program.graph
    for edit in propose(program):
        weights = graph.derived(weights_of)
        whole = sum(weights[function] for function in graph.entries)
        least = min(max(HEAVY_SHARE * whole, LEAST_HEAVY), DOMINANT * whole)
        if edit.about is not None and weights[graph.op_by_uid[edit.about]] >= least:
            yield edit


def _inlined(program: Program) -> Program:
    while new := next(
        filter(None, (e.apply(program) for e in _heavy(inline_calls, program))), None
    ):
        program = new
    return program


def inline_heavy_calls(program: Program) -> Iterator[Edit]:
    """All of them in one edit, since inlining takes away nothing that computes."""
    if any(_heavy(inline_calls, program)):
        yield Edit("heavy calls", "", _inlined)


def lift_heavy_control_flow(program: Program) -> Iterator[Edit]:
    return _heavy(lift_control_flow, program)
