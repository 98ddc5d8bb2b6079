"""Taking tuples apart and putting them together."""

from __future__ import annotations

from collections.abc import Iterator

from reducer.dialects.structure import TUPLE_ELEMENTS, TUPLES
from reducer.ir import Attrs, Graph, Op, Program, Type, Value
from reducer.ir.rewrite import without
from reducer.passes.cutting.cut import cut, hole
from reducer.passes.edit import Edit


def without_plumbing(program: Program) -> Program | None:
    """Cuts the holes, and uses directly each element that is read straight from a tuple op."""
    graph = program.graph
    direct: dict[Value, Value] = {}
    for op in graph.ops:
        if op.name in TUPLE_ELEMENTS:
            source = graph.producer.get(direct.get(op.operands[0], op.operands[0]))
            if source and source.name in TUPLES:
                value = source.operands[program.codec.fields(op)["index"]]
                direct[op.results[0]] = direct.get(value, value)
    return cut(program, [graph.producer[value] for value in direct], rewire=direct)


def simplify_tuples(program: Program) -> Iterator[Edit]:
    if any(op.name in TUPLES for op in program.graph.ops):
        yield Edit("tuples", "without tuples", without_plumbing)


def written(graph: Graph, value: Value, element: int | None) -> Value | None:
    """What was put in `value` as that element; with no element, `value` itself."""
    if element is None:
        return value
    made = graph.producer.get(value)
    return made.operands[element] if made and made.name in TUPLES else None


def readings(program: Program, value: Value, element: int | None) -> list[Value]:
    """The values that are that element of `value`; with no element, `value` itself."""
    if element is None:
        return [value]
    ops = (op for op in program.graph.users.get(value, ()) if op.name in TUPLE_ELEMENTS)
    return [op.results[0] for op in ops if program.codec.fields(op)["index"] == element]


def element_reads(value: Value) -> list[Op]:
    return [
        Op("hlo.get_tuple_element", (value,), (Value(part),), Attrs({"index": str(index)}))
        for index, part in enumerate(value.type.parts)
    ]


def narrow_use(value: Value, element: int, unwrap: bool) -> tuple[list[Op], Value]:
    """Ops that make the tuple `value` without one element, and what they make."""
    reads = element_reads(value)
    rest = without((op.results[0] for op in reads), {element})
    ops = [*reads, hole(reads[element].results)]
    if unwrap and len(rest) == 1:
        return ops, rest[0]
    narrow = Value(Type("tuple", parts=tuple(each.type for each in rest)))
    return [*ops, Op("hlo.tuple", rest, (narrow,))], narrow


def narrow_definition(value: Value, element: int, unwrap: bool) -> tuple[Value, list[Op]]:
    """A value to define instead of the tuple `value`, and ops that make `value` of it."""
    parts = without(value.type.parts, {element})
    alone = unwrap and len(parts) == 1
    narrow = Value(parts[0] if alone else Type("tuple", parts=parts), value.name, loc=value.loc)
    reads = [] if alone else element_reads(narrow)
    rest = [narrow] if alone else [op.results[0] for op in reads]
    missing = Value(value.type.parts[element])
    rest.insert(element, missing)
    return narrow, [*reads, hole(results=[missing]), Op("hlo.tuple", tuple(rest), (value,))]
