"""Making constants."""

from __future__ import annotations

from reducer.dialects import onnx
from reducer.dialects.boundary import convention
from reducer.dialects.names import known_as
from reducer.dialects.structure import CONSTANTS, GLOBAL_LOADS, counts
from reducer.dialects.unverified import is_unverified, may_be_setting
from reducer.ir import Block, Graph, Op, Program, Type, Value

TENSOR_CONSTANTS = {
    "hlo": "hlo.constant",
    "stablehlo": "stablehlo.constant",
    "mhlo": "mhlo.constant",
}
PLAIN_ELEMENTS = ("f", "bf", "i", "ui", "si", "complex")
SIZE_CONSTANTS = frozenset({"torch.constant.int", "arith.constant", "stablehlo.constant"})
"""Those whose `value` can spell an extent."""


def _tensor_constant(graph: Graph) -> str:
    dialects = {name.partition(".")[0] for name in {op.name for op in graph.ops}}
    return next((op for each, op in TENSOR_CONSTANTS.items() if each in dialects), "arith.constant")


def constant_name(graph: Graph, type: Type, block: Block) -> str | None:
    """The op that makes a constant of `type` in the dialect of `block`, if there is one."""
    own = convention(graph, block)
    if own.null and type.element.startswith(f"!{own.null.partition('.')[0]}."):
        return own.null
    if not (type.static and type.element.startswith(PLAIN_ELEMENTS)):
        return None
    if own.constant and type.kind in ("scalar", "vector", "tensor", "vtensor"):
        return own.constant
    if type.extra:
        return None
    if type.kind == "tensor":
        return graph.derived(_tensor_constant)
    if type.kind == "vtensor":
        return "torch.vtensor.literal"
    is_number = type.kind in ("scalar", "vector") and not type.element.startswith("complex")
    return "arith.constant" if is_number else None


def splat(program: Program, value: Value, block: Block) -> Op | None:
    """An op that defines `value` as ones, since zero folds most things away."""
    name = constant_name(program.graph, value.type, block)
    if not name or value in program.graph.derived(settings):
        return None
    op = Op(name, results=(value,))
    return program.codec.with_splat(op, 1) if value.type.element.startswith(PLAIN_ELEMENTS) else op


def is_constant(op: Op) -> bool:
    return op.name in CONSTANTS or (op.name == "torch.operator" and known_as(op) == onnx.CONSTANT)


def computes(op: Op) -> bool:
    return counts(op) and not is_constant(op)


def settings(graph: Graph) -> set[Value]:
    """Operands that may tell an op what shape to give, where no verifier compares the two.

    They must keep their data.
    """
    ops = (op for op in graph.ops if is_unverified(op) and known_as(op) not in onnx.UNDERSTOOD)
    return {value for op in ops for value in op.operands if may_be_setting(value.type)}


def is_setting(graph: Graph, op: Op) -> bool:
    return is_constant(op) and op.results[0] in graph.derived(settings)


def holds_weights(program: Program, op: Op) -> bool:
    """Whether `op` brings in bulky data, as a constant or by loading a global."""
    names = op.attrs.references if op.name in GLOBAL_LOADS else ()
    holders = [each for name in names for each in program.graph.symbols.get(name, ())]
    literals = (program.codec.literal(each) for each in (holders or [op] * is_constant(op)))
    return any(literal and literal.bulky for literal in literals)
