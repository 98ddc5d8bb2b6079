"""Bodies that leave an op's result to the order in which a compiler takes the elements."""

from __future__ import annotations

from reducer.dialects.combiners import combiner
from reducer.dialects.names import xla
from reducer.ir import Block, Graph, Op, Value

REDUCING = xla("reduce reduce_window all_reduce reduce_scatter")
SCATTERS, SORTS = xla("scatter"), xla("sort")
COMBINING = REDUCING | SCATTERS | SORTS
STRICT_ORDERS = ("LT", "GT")


def _sources(body: Block, value: Value) -> set[Value]:
    """The body's arguments that `value` is computed from."""
    needed = {value}
    for op in reversed(body.ops):
        if not needed.isdisjoint(op.results):
            needed.update(operand for inner in op.walk() for operand in inner.operands)
    return needed.intersection(body.arguments)


def _may_be_associative(graph: Graph, op: Op, body: Block) -> bool:
    """A body of several ops, such as an argmax's, is left to the reference to try."""
    if len(body.ops) == 1 and len(body.arguments) == 2 and not graph.bodies(body.ops[0]):
        return combiner(graph, op) is not None
    used = set[Value]().union(*(_sources(body, value) for value in body.yielded))
    return len(used) == len(body.arguments)


def _is_order(body: Block) -> bool:
    """It must look at both elements of each pair that it looks at."""
    used = set[Value]().union(*(_sources(body, value) for value in body.yielded))
    pairs = [set(body.arguments[i : i + 2]) for i in range(0, len(body.arguments), 2)]
    if len(body.ops) == 1 and body.ops[0].name in xla("compare"):
        attrs = body.ops[0].attrs
        direction = attrs.get("comparison_direction") or attrs.get("direction") or ""
        if not any(each in direction for each in STRICT_ORDERS):
            return False
    return bool(used) and all(pair <= used or pair.isdisjoint(used) for pair in pairs)


def _is_lawful(graph: Graph, op: Op, body: Block) -> bool:
    if op.name in SORTS:
        return _is_order(body)
    # One that overwrites is defined if its indices differ, which only a run can tell.
    if op.name in SCATTERS and not body.ops:
        return True
    return _may_be_associative(graph, op, body)


def order_dependent(graph: Graph) -> frozenset[int]:
    """The origins of the ops whose bodies are plainly no associative op, or no order."""
    ops = (op for op in graph.ops if op.name in COMBINING)
    return frozenset(
        op.origin for op in ops if not all(_is_lawful(graph, op, b) for b in graph.bodies(op))
    )
