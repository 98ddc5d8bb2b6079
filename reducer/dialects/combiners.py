"""What the body of a reduction, a window, a scatter or a collective computes."""

from __future__ import annotations

from reducer.dialects.names import xla
from reducer.ir import Graph, Op

COMMUTATIVE = xla("add multiply maximum minimum and or xor")
SCALAR_IDENTITIES = xla("copy") | {"sdy.sharding_constraint"}
COLLECTIVES = xla("all_reduce reduce_scatter")


def combiner(graph: Graph, op: Op) -> str | None:
    """Such as "add", if the op's one body does only that to its two arguments."""
    bodies = graph.bodies(op)
    if len(bodies) != 1 or len(bodies[0].arguments) != 2 or len(bodies[0].yielded) != 1:
        return None
    (body,) = bodies
    last = graph.producer.get(body.yielded[0])
    while last and last.name in SCALAR_IDENTITIES:
        last = graph.producer.get(last.operands[0])
    if last and last.name in COMMUTATIVE and set(last.operands) == set(body.arguments):
        return last.name.partition(".")[2]
    return None


def odd_collectives(graph: Graph) -> frozenset[int]:
    """The origins of those without a combiner. XLA refuses them, but only after its passes."""
    ops = (op for op in graph.ops if op.name in COLLECTIVES)
    return frozenset(op.origin for op in ops if not combiner(graph, op))
