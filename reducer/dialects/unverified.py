"""Ops whose attributes and types no verifier checks, so that a wrong edit would go unnoticed."""

from __future__ import annotations

from reducer.dialects.names import NAMED_BY, xla
from reducer.ir import Graph, Op, Type

UNKNOWN = "#unknown"
"""Marks an op of a dialect that the toolchain's reader does not know."""
UNCHECKED = frozenset({"torch.operator", "tosa.custom"})
"""They stand for any op of another language."""
CUSTOM_CALLS, KERNEL_TARGETS = xla("custom_call"), ('"AwsNeuron',)
LONGEST_INTEGER_SETTING, LONGEST_FLOAT_SETTING = 32, 8
"""Paddings hold a few integers for each axis, and scales one float."""


def is_unverified(op: Op) -> bool:
    return op.name in UNCHECKED or UNKNOWN in op.attrs


def is_opaque_kernel(op: Op) -> bool:
    """A call whose `backend_config` only the compiler can read, and was made for these types."""
    if op.name not in CUSTOM_CALLS or op.attrs.get("backend_config", '""') == '""':
        return False
    return op.attrs.get(NAMED_BY[op.name][0], "").startswith(KERNEL_TARGETS)


def unknown_dialects(graph: Graph) -> list[str]:
    """The dialects in the program that nothing could verify."""
    return sorted({op.name.partition(".")[0] for op in graph.ops if UNKNOWN in op.attrs})


def may_be_setting(type: Type) -> bool:
    """Whether an operand of this type may spell a shape, axes or scales rather than data."""
    is_float = type.element.startswith(("f", "bf"))
    longest = LONGEST_FLOAT_SETTING if is_float else LONGEST_INTEGER_SETTING
    return len(type.dims) <= 1 and type.elements <= longest
