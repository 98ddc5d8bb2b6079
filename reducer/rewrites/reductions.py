"""Reductions and products, in other shapes and other steps."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

from reducer.dialects.names import stablehlo, xla
from reducer.ir import Value
from reducer.rewrites.emitter import Emitter, shape, with_extent, xla_rewrite

DOTS = stablehlo("dot_general") | {"hlo.dot"}
LONGEST_UNROLLED = 16
"""Longer axes are reduced in two steps instead."""
MOST_PRODUCTS = 1 << 26
"""A compiler that does not fuse them into their sum must hold them all."""


@xla_rewrite(
    DOTS | xla("convolution reduce"),
    "a constant for the {op} of an empty tensor",
    jax="jnp.zeros(...), or the initial value, where an operand is empty",
)
def empty_as_constant(emit: Emitter) -> Value | None:
    if not any(0 in shape(value) for value in emit.op.operands):
        return None
    if emit.kind == "reduce":
        return emit.broadcast(emit.op.operands[1], shape(emit.result))
    return emit.like(0, emit.result)


@xla_rewrite(
    xla("reduce"),
    "neighbouring axes merged for {op}",
    rounds=True,
    jax="jax.lax.optimization_barrier(x.reshape(fewer axes)), reduce that, and reshape back",
)
def merged_reduction(emit: Emitter) -> Value | None:
    value, start = emit.op.operands
    axes = [(axis in emit.fields["dimensions"], n) for axis, n in enumerate(shape(value)) if n != 1]
    runs = [
        (is_reduced, math.prod(size for _, size in run))
        for is_reduced, run in itertools.groupby(axes, key=lambda axis: axis[0])
    ]
    if len(runs) == len(shape(value)):
        return None
    # Without a barrier, XLA takes the reshape out again.
    merged = emit.barrier(emit.reshape(value, [size for _, size in runs]))
    reduced = emit.again(
        [merged, start],
        [size for is_reduced, size in runs if not is_reduced],
        dimensions=tuple(axis for axis, (is_reduced, _) in enumerate(runs) if is_reduced),
    )
    return emit.reshape(reduced, shape(emit.result))


@xla_rewrite(
    xla("reduce"),
    "{op} written out over the slices of its short axis",
    rounds=True,
    jax="x[0] + x[1] + ..., along that axis",
)
def unrolled_reduction(emit: Emitter) -> Value | None:
    (value, start), axes, kind = emit.op.operands, emit.fields["dimensions"], emit.combiner
    if not kind or len(axes) != 1 or shape(value)[axes[0]] > LONGEST_UNROLLED:
        return None
    if start.type.element != value.type.element:
        return None
    dims, (axis,) = shape(emit.result), axes
    slices = [emit.piece(value, axis, at, at + 1) for at in range(shape(value)[axis])]
    terms = [emit.broadcast(start, dims), *(emit.reshape(each, dims) for each in slices)]
    return functools.reduce(functools.partial(emit.each, kind), terms)


@xla_rewrite(
    xla("reduce"),
    "{op} in two steps",
    rounds=True,
    jax="reshape the long axis into two, and reduce one after the other with a barrier between",
)
def reduction_in_two_steps(emit: Emitter) -> Value | None:
    """The specification lets a reduction take in its initial value any number of times."""
    (value, start), axes, kind = emit.op.operands, emit.fields["dimensions"], emit.combiner
    if not kind or not axes or emit.result.type.element != value.type.element:
        return None
    dims = shape(value)
    axis = max(axes, key=lambda each: dims[each])
    inner = max((n for n in range(2, math.isqrt(dims[axis]) + 1) if dims[axis] % n == 0), default=0)
    if not inner or dims[axis] <= LONGEST_UNROLLED:
        return None
    split = emit.reshape(value, (*dims[:axis], dims[axis] // inner, inner, *dims[axis + 1 :]))
    return emit.again([emit.barrier(emit.reduce(kind, split, start, [axis + 1])), start])


class _Axes(NamedTuple):
    """Of one operand of a dot."""

    batch: tuple[int, ...]
    free: tuple[int, ...]
    summed: tuple[int, ...]


def _axes(emit: Emitter, side: str, value: Value) -> _Axes:
    batch = emit.fields.get(f"{side}_batching_dimensions", ())
    summed = emit.fields.get(f"{side}_contracting_dimensions", ())
    free = (axis for axis in range(len(shape(value))) if axis not in (*batch, *summed))
    return _Axes(batch, tuple(free), summed)


def _as_matrices(emit: Emitter) -> tuple[Value, Value] | None:
    """The operands of a dot as [batch, rows, summed] and [batch, summed, columns]."""
    if "algorithm" in emit.op.attrs or len(emit.op.operands) != 2:
        return None

    def grouped(value: Value, *groups: tuple[int, ...]) -> Value:
        groups = groups if groups[0] else groups[1:]
        moved = emit.transpose(value, [axis for group in groups for axis in group])
        return emit.reshape(moved, [math.prod(shape(value)[a] for a in group) for group in groups])

    left, right = emit.op.operands
    a, b = _axes(emit, "lhs", left), _axes(emit, "rhs", right)
    return grouped(left, a.batch, a.free, a.summed), grouped(right, b.batch, b.summed, b.free)


@xla_rewrite(
    DOTS,
    "{op} as a plain matrix product",
    rounds=True,
    jax="transpose and reshape both operands to matrices, put them behind a barrier, and use @",
)
def dot_as_matmul(emit: Emitter) -> Value | None:
    matrices = _as_matrices(emit)
    if not matrices or matrices == emit.op.operands:
        return None
    # Without barriers, XLA folds the transposes back into the dot.
    left, right = map(emit.barrier, matrices)
    return emit.reshape(emit.matmul(left, right, emit.result.type.element), shape(emit.result))


@xla_rewrite(DOTS, "{op} as a multiply and a sum", rounds=True, jax="(a[..., None] * b).sum(axis)")
def dot_as_sum(emit: Emitter) -> Value | None:
    element, matrices = emit.result.type.element, _as_matrices(emit)
    if not matrices or element == "i1":
        return None
    # A dot sums narrow floats in f32.
    wide = "f32" if element.startswith(("bf", "f16", "f8")) else element
    left, right = (emit.convert(each, wide) for each in matrices)
    dims = (*shape(left), shape(right)[-1])
    if math.prod(dims) > MOST_PRODUCTS:
        return None
    *batch, rows, summed, columns = range(len(dims))
    products = emit.each(
        "multiply",
        emit.broadcast(left, dims, (*batch, rows, summed)),
        emit.broadcast(right, dims, (*batch, summed, columns)),
    )
    total = emit.reduce("add", products, emit.constant(0, wide), [summed])
    return emit.reshape(emit.convert(total, element), shape(emit.result))


@xla_rewrite(
    DOTS,
    "{op} in two halves",
    rounds=True,
    jax="one product for each half of the longest axis, then jnp.concatenate",
)
def dot_in_halves(emit: Emitter) -> Value | None:
    if len(emit.op.operands) != 2:
        return None
    left, right = emit.op.operands
    a, b = _axes(emit, "lhs", left), _axes(emit, "rhs", right)
    sources = [(0, axis) for axis in a.free] + [(1, axis) for axis in b.free]
    dims = shape(emit.result)
    axis = max(range(len(a.batch), len(dims)), key=lambda each: dims[each], default=None)
    if axis is None or dims[axis] < 2:
        return None
    side, own = sources[axis - len(a.batch)]
    halves = []
    for start, limit in itertools.pairwise((0, dims[axis] // 2, dims[axis])):
        operands = [left, right]
        operands[side] = emit.piece(operands[side], own, start, limit)
        halves.append(emit.again(operands, with_extent(dims, axis, limit - start)))
    return emit.concatenate(halves, axis)
