"""Ops that only move elements, each as another such op."""

from __future__ import annotations

import math

from reducer.dialects.names import xla
from reducer.ir import Value
from reducer.rewrites.emitter import Emitter, shape, with_extent, xla_rewrite
from reducer.rewrites.rewrite import MOST_PIECES

PADDING = ("edge_padding_low", "edge_padding_high", "interior_padding")


@xla_rewrite(
    xla("pad"), "a slice for what {op} cuts off", jax="x[start:stop] in place of negative padding"
)
def crop_as_slice(emit: Emitter) -> Value | None:
    low, high, interior = (emit.fields.get(name, ()) for name in PADDING)
    if min((*low, *high), default=0) >= 0:
        return None
    value, filler = emit.op.operands
    return emit.pad(value, filler, low, high, interior)


@xla_rewrite(xla("pad"), "{op} as a concatenate", jax="jnp.concatenate([jnp.full(...), x, ...])")
def pad_as_concatenate(emit: Emitter) -> Value | None:
    low, high, interior = (emit.fields.get(name, ()) for name in PADDING)
    if any(interior) or min((*low, *high), default=0) < 0:
        return None
    value, filler = emit.op.operands
    for axis, (before, after) in enumerate(zip(low, high, strict=True)):
        parts = [value]
        if before:
            parts.insert(0, emit.broadcast(filler, with_extent(shape(value), axis, before)))
        if after:
            parts.append(emit.broadcast(filler, with_extent(shape(value), axis, after)))
        value = emit.concatenate(parts, axis)
    return value


@xla_rewrite(
    xla("concatenate"),
    "{op} as updates of slices",
    jax="jax.lax.dynamic_update_slice for each part, into jnp.zeros",
)
def concatenate_as_updates(emit: Emitter) -> Value | None:
    if len(emit.op.operands) > MOST_PIECES:
        return None
    axis, offset = emit.fields["dimension"], 0
    whole, zero = emit.like(0, emit.result), emit.constant(0, "i32")
    for part in emit.op.operands:
        starts = [zero] * len(shape(whole))
        starts[axis] = emit.constant(offset, "i32")
        whole = emit.new("dynamic_update_slice", [whole, part, *starts], whole.type)
        offset += shape(part)[axis]
    return whole


@xla_rewrite(xla("transpose broadcast broadcast_in_dim"), "{op} as a reshape", jax="x.reshape(...)")
def as_reshape(emit: Emitter) -> Value | None:
    """Where it moves or adds only axes of length 1."""
    (value,) = emit.op.operands
    dims = shape(value)
    if "permutation" in emit.fields:
        order = [axis for axis in emit.fields["permutation"] if dims[axis] != 1]
    else:
        targets = emit.fields.get("broadcast_dimensions", ())
        order = [target for axis, target in enumerate(targets) if dims[axis] != 1]
    if order != sorted(order) or math.prod(dims) != math.prod(shape(emit.result)):
        return None
    return emit.reshape(value, shape(emit.result))


@xla_rewrite(
    xla("transpose"),
    "the axes that {op} keeps together merged",
    jax="reshape to fewer axes, transpose, and reshape back",
)
def merged_transpose(emit: Emitter) -> Value | None:
    (value,) = emit.op.operands
    runs: list[list[int]] = []
    for axis in emit.fields["permutation"]:
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if len(runs) == len(shape(value)):
        return None
    ordered = sorted(runs)
    merged = emit.reshape(value, [math.prod(shape(value)[axis] for axis in run) for run in ordered])
    moved = emit.transpose(merged, [ordered.index(run) for run in runs])
    return emit.reshape(moved, shape(emit.result))


@xla_rewrite(xla("reverse"), "{op} as slices", jax="jnp.concatenate of the slices, last first")
def reverse_as_slices(emit: Emitter) -> Value | None:
    (value,) = emit.op.operands
    lengths = {axis: shape(value)[axis] for axis in emit.fields["dimensions"]}
    if not all(0 < length <= MOST_PIECES for length in lengths.values()):
        return None
    for axis, length in lengths.items():
        pieces = [emit.piece(value, axis, at, at + 1) for at in reversed(range(length))]
        value = emit.concatenate(pieces, axis)
    return value
