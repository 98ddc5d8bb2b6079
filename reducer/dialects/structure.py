"""Which ops are scaffolding, constants, calls or tuples."""

from __future__ import annotations

import re
from functools import cache

from reducer.dialects import fx
from reducer.dialects.names import named, xla
from reducer.ir import Op, Type

TERMINATOR_NAME = re.compile(r"[._](return|yield|condition|terminator|end|unreachable|reduce)$")
SCAFFOLD_NAME = re.compile(r"\.(module|func|computation|return|yield|condition|terminator)$")

CONSTANTS = (
    xla("constant")
    | named("torch.constant", "int float bool none str device number")
    | {"arith.constant", "chlo.constant", "sdy.constant", "tosa.const", "tosa.const_shape"}
    | {"torch.vtensor.literal", "index.constant", "flow.tensor.constant", "ub.poison"}
    | named("llvm.mlir", "constant zero undef poison")
    | {"spirv.Constant", "emitc.constant", "complex.constant", "onnx.Constant", "tf.Const"}
    | fx.WEIGHTS
)
TUPLES = xla("tuple")
TUPLE_ELEMENTS = xla("get_tuple_element")
CALLS = fx.CALLS | {"func.call", "util.call", "hlo.call", "hlo.fusion", "tt.call", "llvm.call"}
GLOBAL_LOADS = frozenset(
    {
        "util.global.load",
        "ml_program.global_load",
        "ml_program.global_load_const",
        "memref.get_global",
    }
)
LISTS = frozenset({"torch.prim.ListConstruct"})
CONCATENATIONS = dict.fromkeys(xla("concatenate"), "dimension") | {"tensor.concat": "dim"}
"""Each with the field that holds its axis."""
REARRANGING = named("tt", "splat broadcast expand_dims reshape trans") | {"ttg.convert_layout"}
"""They only move or repeat the elements of their one operand."""
REGROUPINGS = named("tensor", "collapse_shape expand_shape")
"""Older releases refuse one that keeps the rank."""
BROADCASTING = named(
    "torch.aten", "add.Tensor sub.Tensor mul.Tensor div.Tensor maximum minimum pow.Tensor_Tensor"
)
"""They take operands of any element type and of any shape that broadcasts to their result."""
ENTRY_NAME = "main"
"""The function that XLA compiles."""
ENTRY = "#entry"
"""Marks that function in HLO."""
VISIBILITY = "sym_visibility"
STAND_IN = "#stand-in"
"""Marks an op that a cut has made in place of an argument or a result of a kernel."""
PASSABLE_TYPES = ("!llvm.ptr", "!llvm.struct", "!llvm.array", "!tt.ptr", "!ptr.ptr")


def is_terminator(last: Op, owner: str) -> bool:
    """Whether the last op of a block ends it. A wrong yes only keeps that op from being deleted."""
    if last.successors:
        return True
    if last.results or last.symbol is not None or owner.endswith("module"):
        return False
    return (
        not last.regions
        or bool(TERMINATOR_NAME.search(last.name))
        or last.name.startswith("scf.forall.")
    )


def is_plumbing(op: Op) -> bool:
    """HLO needs these where MLIR has several results."""
    return op.name in ("hlo.tuple", "hlo.get_tuple_element")


def counts(op: Op) -> bool:
    """Whether people count it when they ask how many ops a program has."""
    return not (is_plumbing(op) or _is_scaffold(op.name))


def weighs(op: Op) -> bool:
    """Whether it counts and is no stand-in. As with arguments and results, a cut may add those."""
    return counts(op) and STAND_IN not in op.attrs


@cache
def _is_scaffold(name: str) -> bool:
    return bool(SCAFFOLD_NAME.search(name))


def can_be_argument(type: Type) -> bool:
    """Compilers take these at a program's boundary. Not lists, tokens, tuples or `!torch.int`."""
    if type.kind == "opaque":
        return type.element.startswith(PASSABLE_TYPES) and not type.dims
    return type.kind != "tuple"


def is_shape_arithmetic(type: Type) -> bool:
    return type.kind == "scalar" and type.element == "index"
