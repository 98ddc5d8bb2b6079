"""XLA's ops clamp an index that is out of range. Compilers forget that, so it is spelled out."""

from __future__ import annotations

import re

from reducer.dialects.names import xla
from reducer.ir import Value
from reducer.rewrites.emitter import Emitter, shape, with_extent, xla_rewrite

NARROW_INDEX = re.compile(r"u?i(?:[248]|16)")
WORDS = "the indices of {op} clamped beforehand"
IN_JAX = "i = i.astype(jnp.int32); i = jnp.clip(jnp.where(i < 0, i + length, i), 0, length - {})"
"""JAX counts a negative index from the end before XLA clamps it."""


def _wide(emit: Emitter, index: Value) -> Value:
    """In a type that can hold the bound."""
    return emit.convert(index, "i32") if NARROW_INDEX.fullmatch(index.type.element) else index


@xla_rewrite(xla("dynamic_slice dynamic_update_slice"), WORDS, jax=IN_JAX.format("size"))
def clamped_starts(emit: Emitter) -> Value | None:
    count = 1 if emit.kind == "dynamic_slice" else 2
    arrays, starts = emit.op.operands[:count], emit.op.operands[count:]
    if not starts or any(map(shape, starts)):
        return None
    sizes = shape(emit.result if count == 1 else arrays[1])
    clamped = []
    for start, length, size in zip(starts, shape(arrays[0]), sizes, strict=True):
        wide = _wide(emit, start)
        clamped.append(emit.each("clamp", emit.like(0, wide), wide, emit.like(length - size, wide)))
    return emit.again([*arrays, *clamped])


@xla_rewrite(xla("gather"), WORDS, jax=f"{IN_JAX.format(1)}  # unless the mode is 'fill'")
def clamped_indices(emit: Emitter) -> Value | None:
    table, indices = emit.op.operands
    axes, axis = emit.fields.get("start_index_map", ()), emit.fields.get("index_vector_dim", 0)
    if not axes:
        return None
    wide = _wide(emit, indices)
    dims = shape(wide) if axis == len(shape(wide)) else with_extent(shape(wide), axis, 1)
    lasts = [shape(table)[each] - emit.fields["slice_sizes"][each] for each in axes]
    bounds = emit.concatenate([emit.constant(n, wide.type.element, dims) for n in lasts], axis)
    return emit.again([table, emit.each("clamp", emit.like(0, wide), wide, bounds)])
