"""Between a `Program` and the graph that `torch_text` reads and writes."""

from __future__ import annotations

import itertools
import json
import re
from dataclasses import replace
from functools import cache

from oracles.standalone import torch_text
from oracles.standalone.torch_text import ExportedGraph, Function, GraphNode, ValueType
from reducer.dialects import fx
from reducer.ir import DERIVED, Attrs, Block, Codec, Op, Program, Type, Value

ELEMENTS = {
    **{name: name for name in torch_text.DTYPES},
    **{"b8": "i1", "u8": "ui8", "u16": "ui16", "u32": "ui32", "u64": "ui64"},
    **{"c32": "complex<f16>", "c64": "complex<f32>", "c128": "complex<f64>"},
    **{name: f"f8{name[2:].upper()}" for name in torch_text.DTYPES if name.startswith("f8")},
}
"""As MLIR spells them."""
DTYPES = {element: name for name, element in ELEMENTS.items()}
TRAILING_OPERANDS = re.compile(r"(?:, _)+$")
NEEDED = frozenset({fx.ARGUMENTS, fx.FUNCTIONS})


@cache
def to_type(type: ValueType) -> Type:
    if not type.is_tensor:
        return Type("opaque", f"!fx.{type.dtype}")
    layout = json.dumps([type.dynamic, type.order]) if type.dynamic or type.order else ""
    return Type("vtensor", ELEMENTS[type.dtype], type.shape, type.device, layout)


@cache
def from_type(type: Type) -> ValueType:
    if not type.shaped:
        return ValueType(type.element.removeprefix("!fx."))
    dynamic, order = json.loads(type.layout) if type.layout else ((), ())
    return ValueType(DTYPES[type.element], type.dims, tuple(dynamic), tuple(order), type.extra)


def to_program(graph: ExportedGraph, codec: Codec) -> Program:
    types = [type for _, type in graph.main.arguments]
    types += [type for node in graph.nodes for type in node.types]
    switches = {
        fx.DYNAMIC: any(type.dynamic for type in types),
        fx.STRIDED: any(type.order for type in types),
    }
    attrs = Attrs({key: "true" for key, is_on in switches.items() if is_on})
    body = Block((), tuple(map(_to_function, graph.functions)))
    return Program(Op(fx.MODULE, attrs=attrs, regions=((body,),)), codec)


def _to_function(function: Function) -> Op:
    values = {name: Value(to_type(type)) for name, type in function.arguments}
    arguments, ops = tuple(values.values()), []
    for node in function.nodes:
        operands = tuple(values[name] for name in node.operands)
        results = tuple(Value(to_type(type)) for type in node.types)
        values.update(zip(node.results, results, strict=True))
        name = f"fx.{node.target}" if node.is_weight else node.target
        ops.append(Op(name, operands, results, _attrs(node), loc=node.comment))
    end = Op(fx.RETURN, tuple(values[name] for name in function.returned))
    attrs = Attrs({"sym_name": f'"{function.name}"', DERIVED: ""})
    return Op(fx.FUNCTION, attrs=attrs, regions=((Block(arguments, tuple(ops), end),),))


def _attrs(node: GraphNode) -> Attrs:
    # A cut may give a call more operands or fewer.
    template = (
        TRAILING_OPERANDS.sub("", node.template) if node.target in fx.CALLS else node.template
    )
    entries = {fx.ARGUMENTS: template}
    if node.functions:
        entries[fx.FUNCTIONS] = " ".join(f"@{name}" for name in node.functions)
    if node.is_tuple:
        entries[fx.TUPLE] = ""
    if node.rewrites:
        entries[fx.REWRITES] = " ".join(node.rewrites)
    return Attrs(entries, NEEDED)


def to_graph(program: Program) -> ExportedGraph:
    functions = list(program.root.blocks[0].ops)
    if not functions:
        return ExportedGraph((Function(torch_text.ENTRY, (), (), ()),))
    names = {op.symbol: f"f{number}" for number, op in enumerate(functions[:-1])}
    names[functions[-1].symbol] = torch_text.ENTRY
    numbers, switches = itertools.count(), program.root.attrs

    def written(value: Value) -> ValueType:
        type = from_type(value.type)
        type = type if fx.DYNAMIC in switches else replace(type, dynamic=())
        return type if fx.STRIDED in switches else replace(type, order=())

    def function(op: Op) -> Function:
        (block,) = op.blocks
        spelt = {value: f"x{next(numbers)}" for value in block.arguments}
        arguments = tuple((name, written(value)) for value, name in spelt.items())
        nodes = []
        for each in block.ops:
            is_weight, is_tuple = each.name in fx.WEIGHTS, fx.TUPLE in each.attrs
            name = f"{'w' if is_weight else 'v'}{next(numbers)}" if each.results or is_tuple else ""
            node = GraphNode(
                name,
                each.name.removeprefix("fx.") if is_weight else each.name,
                each.attrs[fx.ARGUMENTS],
                tuple(map(written, each.results)),
                tuple(spelt[value] for value in each.operands),
                tuple(names[symbol] for symbol in each.attrs.references if symbol in names),
                is_tuple,
                tuple(each.attrs.get(fx.REWRITES, "").split()),
                each.loc,
            )
            spelt.update(zip(each.results, node.results, strict=True))
            nodes.append(node)
        returned = tuple(spelt[value] for value in block.yielded)
        return Function(names[op.symbol], arguments, tuple(nodes), returned)

    return ExportedGraph(tuple(map(function, functions)))
