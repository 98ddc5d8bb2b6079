"""Changes to a StableHLO module that keep its meaning, as far as the specification fixes that."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jaxlib.mlir import ir

NARROW_FLOAT = re.compile(r"(?<=[<x])(?:bf16|f16|f32)(?=[>,])")
F64, INTEGER = re.compile(r"(?<=[<x])f64>(?!>)"), re.compile(r"(?<=[<x])u?i(?!1>)\d+>$")
TENSOR = re.compile(r"(tensor<(?:[\d?]+x)*)(complex<\w+>|\w+)>")
BOUND_TO_TYPES = (
    *("constant", "bitcast_convert", "custom_call", "rng_bit_generator", "reduce_precision"),
    *("next_after", "uniform_quantize", "uniform_dequantize"),
)
APPROXIMATE = (
    *("divide", "sqrt", "rsqrt", "cbrt", "power", "exponential", "exponential_minus_one", "log"),
    *("log_plus_one", "logistic", "tanh", "sine", "cosine", "tan", "atan2"),
)
"""A compiler may miss even a result that is a whole number, as it does with x * (1 / 41)."""
UNDERFLOWING = ("multiply", "divide", "exponential", "power", "convert")
STEP, F64_STEP = 2.0**-22, 2.0**-51
INIT_DOUBLINGS = 7
UNSIGNED = re.compile(r"ui\d+>$")
INDEXING: dict[str, Callable[[int], Iterable[int]]] = {
    "dynamic_slice": lambda count: range(1, count),
    "dynamic_update_slice": lambda count: range(2, count),
    "gather": lambda count: [1],
    "scatter": lambda count: [count // 2],
}
"""Which of so many operands are indices."""
PLACEMENTS = ("sdy.sharding_constraint", "sdy.reshard", "sdy.propagation_barrier")
MARKERS = ('"Sharding"', '"xla.sdy.FuncResultSharding"', '"annotate_device_placement"')
SHARDINGS = ("mhlo.sharding", "sdy.sharding", "mhlo.frontend_attributes", "arg_attrs", "res_attrs")
MANUAL = re.compile(r"SPMD|ToLocalShape|ToGlobalShape")
PER_DEVICE = (
    *("manual_computation", "named_computation", "all_reduce", "all_gather", "all_to_all"),
    *("reduce_scatter", "collective_permute", "collective_broadcast", "partition_id", "replica_id"),
)


def walk(op: Any) -> Iterator[Any]:
    """The ops inside `op`, which may be changed meanwhile."""
    for block in (block for region in op.regions for block in region.blocks):
        for inner in [each.operation for each in block.operations]:
            yield from walk(inner)
            yield inner


def kind(op: Any) -> str:
    return str(op.name.partition(".")[2])


def apply(name: str, type: Any, *operands: Any, **attributes: str) -> Any:
    parsed = {key: ir.Attribute.parse(text) for key, text in attributes.items()}
    return ir.Operation.create(f"stablehlo.{name}", [type], list(operands), parsed).results[0]


def interpose(value: Any, new: Any) -> None:
    """Has the users of `value` take `new`, which is made from it."""
    value.replace_all_uses_with(new)
    new.owner.operands[0] = value


def after(op: Any, value: Any, name: str, type: Any, *more: Any, **attributes: str) -> None:
    """Has the users of `value`, a result of `op`, take it through a new op."""
    with ir.InsertionPoint(op):
        new = apply(name, type, value, *more, **attributes)
    new.owner.move_after(op)
    interpose(value, new)


def unshard(module: Any) -> bool:
    """Takes out what only places values on devices. False if the results depend on those."""
    ops = list(walk(module.operation))
    targets = [str(op.attributes["call_target_name"]) for op in ops if kind(op) == "custom_call"]
    if any(kind(op) in PER_DEVICE for op in ops) or any(map(MANUAL.search, targets)):
        return False
    for op in ops:
        is_marker = kind(op) == "custom_call" and str(op.attributes["call_target_name"]) in MARKERS
        if is_marker or op.name in PLACEMENTS:
            for result, operand in zip(op.results, op.operands):  # noqa: B905
                result.replace_all_uses_with(operand)
            op.erase()
        elif op.name.startswith("sdy."):
            op.erase()
        else:
            _forget(op, SHARDINGS)
    _forget(module.operation, ("mhlo.num_partitions", "mhlo.frontend_attributes"))
    return True


def _forget(op: Any, names: tuple[str, ...]) -> None:
    for name in names:
        if name in op.attributes:
            del op.attributes[name]


def mend(module: Any) -> None:
    """Spells out what evaluators are known to get wrong."""
    for op in walk(module.operation):
        has_order = "compare_type" in op.attributes
        with ir.InsertionPoint(op):
            if has_order and "TOTALORDER" in str(op.attributes["compare_type"]):
                op.operands[0], op.operands[1] = map(_ordered, op.operands)
                del op.attributes["compare_type"]
            elif kind(op) in INDEXING:
                # An unsigned index with its top bit set is read as negative.
                for place in INDEXING[kind(op)](len(op.operands)):
                    op.operands[place] = _signed(op.operands[place])


def _splat(number: int, type: Any) -> Any:
    return apply("constant", type, value=f"dense<{number}> : {type}")


def _ordered(value: Any) -> Any:
    """Integers whose order is the total order of these floats."""
    tensor = ir.RankedTensorType(value.type)
    width = tensor.element_type.width
    type = ir.RankedTensorType.get(tensor.shape, ir.IntegerType.get_signless(width))
    bits = apply("bitcast_convert", type, value)
    signs = apply("shift_right_arithmetic", type, bits, _splat(width - 1, type))
    return apply("xor", type, bits, apply("shift_right_logical", type, signs, _splat(1, type)))


def _signed(index: Any) -> Any:
    text = str(index.type)
    if not UNSIGNED.search(text):
        return index
    if text.endswith("ui64>") and "?" not in text:
        index = apply("minimum", index.type, index, _splat(2**62, index.type))
    return apply("convert", ir.Type.parse(UNSIGNED.sub("i64>", text)), index)


def loosen(module: Any, main: Any, direction: int, *, saturates: bool) -> None:
    """Takes the liberties that a compiler may take, leaning up (1) or down (-1).

    One that `saturates` has promised that of a float too large for an integer, as XLA has.
    """
    ops = [op for op in walk(module.operation) if len(op.results) == 1]
    narrow = [bool(NARROW_FLOAT.search(str(op.result.type))) for op in ops]
    widen(module, main)
    for op, was_narrow in zip(ops, narrow):  # noqa: B905
        type = op.result.type
        if kind(op) in ("reduce", "reduce_window"):
            repeat_start(op)
        if kind(op) == "convert" and not saturates:
            spoil_overflow(op)
        if not F64.search(str(type)) or "?" in str(type):
            continue
        if kind(op) in APPROXIMATE:
            step = direction * (STEP if was_narrow else F64_STEP)
            with ir.InsertionPoint(op):
                factor = apply("constant", type, value=f"dense<{1 + step!r}> : {type}")
            after(op, op.result, "multiply", type, factor)
        if kind(op) in UNDERFLOWING and was_narrow and direction < 0:  # Flushes denormals.
            bits = {"exponent_bits": "8 : i32", "mantissa_bits": "52 : i32"}
            after(op, op.result, "reduce_precision", type, **bits)


def spoil_overflow(convert: Any) -> None:
    """What an integer becomes that cannot hold the float is not specified."""
    (given,), result = convert.operands, convert.result
    if F64.search(str(given.type)) and INTEGER.search(str(result.type)):
        flags = ir.Type.parse(INTEGER.sub("i1>", str(result.type)))
        with ir.InsertionPoint(convert):
            whole = apply("convert", result.type, given)
            lost = apply("subtract", given.type, given, apply("convert", given.type, whole))
            lost = apply("floor", given.type, apply("abs", given.type, lost))
            spoilt = apply("convert", result.type, apply("convert", flags, lost))
        after(convert, result, "xor", result.type, spoilt)


def repeat_start(reduction: Any) -> None:
    """A sum or product may take in its start value any number of times."""
    first, *rest = (each.operation for each in reduction.regions[0].blocks[0].operations)
    if len(rest) == 1 and kind(first) in ("add", "multiply"):
        with ir.InsertionPoint(reduction):
            for _ in range(INIT_DOUBLINGS):
                start = reduction.operands[1]
                reduction.operands[1] = apply(kind(first), start.type, start, start)


def widen(module: Any, main: Any) -> None:
    """Computes in f64 all that was computed in a narrower float. The arguments keep their types."""

    def wide(type: Any) -> Any:
        return ir.Type.parse(NARROW_FLOAT.sub("f64", str(type)))

    arguments, ops = main.type.inputs, list(walk(module.operation))
    bound = [op for op in ops if kind(op) in BOUND_TO_TYPES]
    for op in bound:
        with ir.InsertionPoint(op):
            for index, value in enumerate(list(op.operands)):
                if wide(value.type) != value.type:
                    op.operands[index] = apply("convert", value.type, value)
    for op in ops:
        if kind(op) in BOUND_TO_TYPES:
            for value in (each for each in op.results if wide(each.type) != each.type):
                after(op, value, "convert", wide(value.type))
            continue
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(each for block in blocks for each in block.arguments)):
            value.set_type(wide(value.type))
        if "function_type" in op.attributes:
            signature = ir.TypeAttr(op.attributes["function_type"]).value
            op.attributes["function_type"] = ir.TypeAttr.get(wide(signature))
        _forget(op, ("algorithm",))
    with ir.InsertionPoint.at_block_begin(main.entry_block):
        for value, type in zip(main.arguments, arguments):  # noqa: B905
            if value.type != type:
                interpose(value, apply("convert", value.type, value))
                value.set_type(type)
    set_signature(main, arguments, main.type.results)


def set_signature(function: Any, arguments: list[Any], results: list[Any]) -> None:
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(arguments, results))
    for name, types in (("arg_attrs", arguments), ("res_attrs", results)):
        if name in function.attributes and len(function.attributes[name]) != len(types):
            del function.attributes[name]


def keep_apart(module: Any) -> None:
    """Puts a barrier after each op, so that XLA can rewrite no two of them together."""

    def visit(holder: Any) -> None:
        for block in (block for region in holder.regions for block in region.blocks):
            for op in [each.operation for each in block.operations]:
                # XLA must still recognise the body of a reduction or a sort.
                if kind(op) in ("func", "while", "case", "if", "manual_computation"):
                    visit(op)
                elif kind(op) not in ("constant", "custom_call"):
                    for value in (each for each in op.results if TENSOR.fullmatch(str(each.type))):
                        after(op, value, "optimization_barrier", value.type)

    visit(module.operation)
