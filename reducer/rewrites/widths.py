"""The same op in an element type that every back end knows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from reducer.dialects.names import xla
from reducer.ir import Value
from reducer.rewrites.emitter import Emitter, xla_rewrite

NARROW_FLOAT = re.compile(r"bf16|f16|f[468]E\w+", re.I)
NARROW_INTEGER = re.compile(r"(u?i)(?:[248]|16)")
ARITHMETIC = xla(
    "abs add atan2 cbrt ceil clamp compare cosine divide dot dot_general exponential "
    "exponential_minus_one floor log log_plus_one logistic maximum minimum multiply negate power "
    "remainder round_nearest_afz round_nearest_even rsqrt sign sine sqrt subtract tan tanh "
    "convolution"
)
COMBINING = xla("reduce reduce_window scatter all_reduce reduce_scatter")
OF_ANY_FLOAT = ARITHMETIC | {"sdy.sharding_constraint"}
"""A reducer of these is as good in a wider type."""
MOVES = {
    **dict.fromkeys(xla("concatenate pad reverse slice transpose"), slice(None)),
    **dict.fromkeys(xla("all_gather all_to_all collective_permute"), slice(None)),
    **dict.fromkeys(xla("gather dynamic_slice"), slice(1)),
    **dict.fromkeys(xla("dynamic_update_slice"), slice(2)),
    **dict.fromkeys(xla("select"), slice(1, None)),
}
"""Each with the operands whose elements it moves."""


def _in_type(emit: Emitter, wide: str, positions: Sequence[int]) -> Value:
    operands = list(emit.op.operands)
    for position in positions:
        operands[position] = emit.convert(operands[position], wide)
    element = emit.result.type.element
    return emit.convert(
        emit.again(operands, element="i1" if emit.kind == "compare" else wide), element
    )


@xla_rewrite(
    ARITHMETIC | COMBINING,
    "{op} computed in f32",
    rounds=True,
    jax="x.astype(jnp.float32) before it, and .astype(x.dtype) after",
)
def in_f32(emit: Emitter) -> Value | None:
    elements = [value.type.element for value in (*emit.op.operands, emit.result)]
    narrow = [at for at, element in enumerate(elements[:-1]) if NARROW_FLOAT.fullmatch(element)]
    if not narrow or "f64" in elements or "algorithm" in emit.op.attrs:
        return None
    if emit.op.name in COMBINING and not (emit.combiner or emit.has_body_of(OF_ANY_FLOAT)):
        return None
    return _in_type(emit, "f32", narrow)


@xla_rewrite(
    MOVES,
    "{op} on 32-bit elements",
    jax="x.astype(a 32-bit type) before it, and .astype(x.dtype) after",
)
def moved_in_32_bits(emit: Emitter) -> Value | None:
    element = emit.result.type.element
    if integer := NARROW_INTEGER.fullmatch(element):
        wide = f"{integer[1]}32"
    elif element == "i1":
        wide = "i32"
    elif NARROW_FLOAT.fullmatch(element):
        wide = "f32"
    else:
        return None
    return _in_type(emit, wide, range(len(emit.op.operands))[MOVES[emit.op.name]])
