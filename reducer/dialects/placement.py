"""Shardings and device affinities, which a new argument or result inherits."""

from __future__ import annotations

from reducer.dialects.structure import GLOBAL_LOADS
from reducer.ir import NO_ATTRS, Attrs, Graph, Op, Value

SHARDINGS = ("sharding", "mhlo.sharding", "sdy.sharding")
AFFINITY = "iree.abi.affinity"
STATED_BY = {
    "sdy.sharding_constraint": ("sharding", "sdy.sharding"),
    "sdy.reshard": ("sharding", "sdy.sharding"),
    "flow.tensor.transfer": ("target", AFFINITY),
    "flow.tensor.barrier": ("target", AFFINITY),
}
"""An op's attribute that places its result, and what an argument calls the same thing."""


def stated(graph: Graph, op: Op, value: Value) -> dict[str, str]:
    """Where `op` itself puts its result `value`."""
    found = {key: value.attrs[key] for key in (*SHARDINGS, AFFINITY) if key in value.attrs}
    if op.name in STATED_BY and (own := STATED_BY[op.name])[0] in op.attrs:
        found[own[1]] = op.attrs[own[0]]
    for name in op.attrs.references[:1] if op.name in GLOBAL_LOADS else ():
        for holder in graph.symbols.get(name, ()):
            if "stream.affinity" in holder.attrs:
                found[AFFINITY] = holder.attrs["stream.affinity"]
    # A manual sharding means nothing outside its region.
    return {key: text for key, text in found.items() if "manual" not in text}


def _propagate(graph: Graph) -> dict[Value, dict[str, str]]:
    known: dict[Value, dict[str, str]] = {}
    for op in graph.ops:
        for value in op.values() if op.regions else op.results:
            found = stated(graph, op, value) if value.attrs or op.attrs.references else {}
            for operand in op.operands if known and not found and value in op.results else ():
                if source := known.get(operand):
                    if operand.type.dims != value.type.dims:
                        source = {AFFINITY: source[AFFINITY]} if AFFINITY in source else {}
                    if found := source:
                        break
            if found:
                known[value] = found
    return known


def as_argument(graph: Graph, value: Value) -> Attrs:
    """The attributes that keep `value` where the program had it."""
    found = graph.derived(_propagate).get(value)
    return Attrs(found) if found else NO_ATTRS


def as_result(graph: Graph, value: Value) -> Attrs:
    """The attributes that send `value` where a user of it did."""
    for user in graph.users.get(value, ()):
        for operand, attrs in user.ports() if user.operand_attrs else ():
            if operand is value:
                return attrs
        if len(user.operands) == len(user.results) == 1:
            result = user.results[0]
            if result.type.bare == value.type.bare and (found := stated(graph, user, result)):
                return Attrs(found)
    return NO_ATTRS
