"""A barrier computes nothing, and keeps the compiler from looking at two ops together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from reducer.dialects import fx
from reducer.ir import Op, Program, Type, Value
from reducer.rewrites import spelling
from reducer.rewrites.rewrite import Change, Rewrite, RewriteSite

XLA_DIALECTS = {"stablehlo": "stablehlo", "chlo": "stablehlo", "mhlo": "mhlo", "hlo": "hlo"}
WORDS = "an optimization barrier before {op}"

Steps = Sequence[tuple[str, Type]]
"""A chain of ops that ends in the type that it started from."""


def _xla_steps(op: Op, type: Type) -> Steps:
    dialect = XLA_DIALECTS.get(op.name.partition(".")[0])
    if dialect and all(leaf.kind == "tensor" for leaf in type.leaves()):
        return [(spelling.op_name(dialect, "optimization_barrier"), type)]
    return []


def _iree_steps(op: Op, type: Type) -> Steps:
    if op.name.partition(".")[0] in XLA_DIALECTS:
        return []
    if type.kind == "vtensor":
        # Builtin integers have no sign, and the type of the operand gives it back.
        builtin = replace(type, kind="tensor", element=type.element.lstrip("su"))
        return [
            ("torch_c.to_builtin_tensor", builtin),
            ("util.optimization_barrier", builtin),
            ("torch_c.from_builtin_tensor", type),
        ]
    return [("util.optimization_barrier", type)] if type.kind in ("tensor", "scalar") else []


def _before_operands(steps: Callable[[Op, Type], Steps]) -> Change:
    def change(program: Program, place: RewriteSite) -> Sequence[Op] | None:
        if program.root.name == fx.MODULE:  # PyTorch has no such op.
            return None
        op, ops = place.op, []
        operands = list(op.operands)
        for position in place.operands:
            for name, type in steps(op, operands[position].type):
                result = Value(type)
                ops.append(Op(name, (operands[position],), (result,), loc=op.loc))
                operands[position] = result
        return [*ops, replace(op, operands=tuple(operands))] if ops else None

    return change


barrier = Rewrite(
    "barrier",
    WORDS,
    _before_operands(_xla_steps),
    jax="x = jax.lax.optimization_barrier(x)",
    on_operands=True,
)
util_barrier = Rewrite(
    "barrier", WORDS, _before_operands(_iree_steps), on_operands=True, adds_dialect=True
)
