"""Which element types are plain."""

from __future__ import annotations

import re
from dataclasses import replace

from reducer.dialects import onnx
from reducer.dialects.names import known_as, named, xla
from reducer.dialects.structure import REARRANGING
from reducer.dialects.unverified import is_opaque_kernel, is_unverified
from reducer.ir import Op, Type

FLOAT = re.compile(r"(?:b|t)?f\d+\w*|complex<\w+>")
INTEGER = re.compile(r"[su]?i(?!1$)\d+")
TYPE_BOUND = (
    xla("bitcast_convert complex fft rng_bit_generator")
    | named("tt", "bitcast dot dot_scaled fp_to_fp")
    | {"arith.bitcast", "llvm.bitcast", "ttng.warp_group_dot"}
)
"""These ops hold their operands and results to their element types."""

CONVERSIONS = named("arith", "extf truncf extsi extui trunci sitofp uitofp fptosi fptoui")
TYPE_BLIND = REARRANGING | named("tt", "load store dot") | {"arith.select"}
"""They work in any one element type. A mask aside, all their operands can have it."""
HELD = re.compile(r"^\w+$|(?<=[<}])[a-z]+\d\w*(?=[,>])")
"""The number type in an element type: all of it, or what a pointer or a buffer holds."""

TORCH_DTYPES = {"f16": 5, "f32": 6, "f64": 7, "bf16": 15}
DTYPE_OPERANDS = {
    "torch.prims.convert_element_type": 1,
    "torch.aten.to.dtype": 1,
    "torch.aten._to_copy": 1,
    "torch.aten.arange": 1,
    "torch.aten.zeros": 1,
    "torch.aten.ones": 1,
    "torch.aten.empty.memory_format": 1,
    "torch.aten.full": 2,
    "torch.aten.arange.start": 2,
    "torch.aten.softmax.int": 2,
    "torch.aten.arange.start_step": 3,
    "torch.aten.sum.dim_IntList": 3,
    "torch.aten.mean.dim": 3,
}
"""Where a torch op repeats its result's element type as a number, which no verifier compares."""


def holding(type: Type, new: str, old: str | None = None) -> Type:
    """With numbers of type `new`, in it or behind its pointers: all of them, or those of `old`."""
    if type.element == old:
        return replace(type, element=new)
    if old and not type.is_memory:
        return type
    element = HELD.sub(lambda match: new if old in (None, match[0]) else match[0], type.element)
    return replace(type, element=element)


def is_type_bound(op: Op) -> bool:
    if op.name in TYPE_BOUND or is_opaque_kernel(op):
        return True
    return is_unverified(op) and known_as(op) not in onnx.UNDERSTOOD


def plain_element(type: Type) -> str:
    """The everyday element type that is most like that of `type`; perhaps its own."""
    if type.kind == "opaque" or (type.kind == "vtensor" and type.element not in TORCH_DTYPES):
        return type.element
    if FLOAT.fullmatch(type.element):
        return "f32"
    return "i32" if INTEGER.fullmatch(type.element) else type.element
