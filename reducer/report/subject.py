"""The one or two ops by which a bug is named."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from reducer.dialects.constants import is_constant
from reducer.dialects.names import known_as
from reducer.dialects.structure import CALLS, LISTS, weighs
from reducer.formats.loading import format_of
from reducer.ir import Op, Program, Type
from reducer.report.evidence import Evidence

UNSPOKEN_DIALECTS = ("stablehlo", "mhlo", "torch")
"""People write `reduce_window` and `aten.diff`, but `linalg.pack` and `onnx.Conv`."""
LONGEST_SPOKEN_DIALECT = 10
OP_CLASS = re.compile(r"\b(\w+)Op::")


def telling_ops(evidence: Evidence) -> list[Op]:
    """The op that the error names, or else the two whose kinds are rarest in the input.

    One on scalars, such as the body of a reduction, says little without one on tensors.
    """
    ops = list(filter(weighs, evidence.program.graph.ops))
    blamed = evidence.blamed or _named_by_the_crash(evidence, ops)
    ops = [op for op in ops if op is blamed or computes(op)] or ops
    frequency = Counter(map(known_as, evidence.original.graph.ops))
    ops.sort(
        key=lambda op: (op is not blamed, frequency[known_as(op)], not op.regions, -len(op.attrs))
    )
    on_tensors = [op for op in ops if any(each.dims for each in shaped_types(op))]
    if blamed and (blamed in on_tensors or blamed.regions):
        return [blamed]
    by_name: dict[str, Op] = {}
    for op in (*on_tensors[:1], *(op for op in ops if op is blamed), *on_tensors, *ops):
        by_name.setdefault(known_as(op), op)
    return list(by_name.values())[:2]


def _named_by_the_crash(evidence: Evidence, ops: Sequence[Op]) -> Op | None:
    """MLIR's class for `affine.for` is `AffineForOp`, and for `scf.while` it is `WhileOp`."""
    signature = evidence.outcome.signature
    frame = next(iter(signature.named_frames), "") if signature else ""
    classes = {name.lower() for name in OP_CLASS.findall(frame)}

    def is_named(op: Op) -> bool:
        dialect, _, kind = op.name.replace("_", "").partition(".")
        return not classes.isdisjoint((kind, dialect + kind))

    return next(filter(is_named, ops), None)


def spoken_name(program: Program, op: Op) -> str:
    name = format_of(program).op_text(op) if known_as(op) == op.name else known_as(op)
    dialect, _, rest = name.partition(".")
    is_unspoken = dialect in UNSPOKEN_DIALECTS or len(dialect) > LONGEST_SPOKEN_DIALECT
    return rest if rest and is_unspoken and " " not in dialect else name


def computes(op: Op) -> bool:
    return weighs(op) and not (is_constant(op) or op.name in LISTS | CALLS or op.symbol)


def has_same_ops(first: Program, second: Program) -> bool:
    """Whether they differ only in sizes, types, attributes or constants."""

    def kinds(program: Program) -> Counter[str]:
        return Counter(known_as(op) for op in program.graph.ops if computes(op))

    return kinds(first) == kinds(second)


def shaped_types(op: Op) -> list[Type]:
    return [value.type for value in (*op.operands, *op.results) if value.type.shaped]
