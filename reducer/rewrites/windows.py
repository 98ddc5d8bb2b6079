"""Windows and convolutions, with less for the one op to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from reducer.dialects.names import xla
from reducer.ir import Value
from reducer.rewrites.emitter import Emitter, shape, with_extent, xla_rewrite
from reducer.rewrites.rewrite import MOST_PIECES

WORDS = "the padding of {op} as an op of its own"
JAX = "x = jax.lax.optimization_barrier(jax.lax.pad(x, {}, ...)), and no padding in the call"


def _padded_first(emit: Emitter, filler: Value, axes: Sequence[int], dilation: str) -> Value | None:
    """`axes` are those of the operand that the window slides along."""
    base, second = emit.op.operands
    plain: dict[str, Any] = {"padding": ((0, 0),) * len(axes), dilation: (1,) * len(axes)}
    pads, steps = (emit.fields.get(name) or values for name, values in plain.items())
    if (pads, steps) == tuple(plain.values()):
        return None
    low, high, interior = ([0] * len(shape(base)) for _ in range(3))
    for axis, pair, step in zip(axes, pads, steps, strict=True):
        (low[axis], high[axis]), interior[axis] = pair, step - 1
    if any(-min(a, 0) - min(b, 0) > n for a, b, n in zip(low, high, shape(base), strict=True)):
        return None
    padded = emit.pad(base, filler, low, high, interior)
    # Without a barrier, XLA folds a pad back into the window.
    return emit.again([emit.barrier(padded), second], **plain)


@xla_rewrite(xla("reduce_window"), WORDS, jax=JAX.format("init"))
def window_padding_apart(emit: Emitter) -> Value | None:
    base, start = emit.op.operands
    return _padded_first(emit, start, range(len(shape(base))), "base_dilations")


@xla_rewrite(xla("convolution"), WORDS, jax=JAX.format("0.0"))
def convolution_padding_apart(emit: Emitter) -> Value | None:
    labels = emit.fields["input_labels"]
    axes = [labels.index(str(axis)) for axis in range(len(labels) - 2)]
    zero = emit.constant(0, emit.op.operands[0].type.element)
    return _padded_first(emit, zero, axes, "lhs_dilation")


@xla_rewrite(
    xla("convolution"),
    "one {op} for each group of features",
    rounds=True,
    jax="one convolution for each group, then jnp.concatenate",
)
def convolution_by_group(emit: Emitter) -> Value | None:
    groups = emit.fields.get("feature_group_count", 1)
    if not 1 < groups <= MOST_PIECES:
        return None
    image, kernel = emit.op.operands
    inputs, outputs = (
        emit.fields["input_labels"].index("f"),
        emit.fields["kernel_labels"].index("o"),
    )
    axis = emit.fields["output_labels"].index("f")
    taken, made = shape(image)[inputs] // groups, shape(kernel)[outputs] // groups
    pieces = []
    for group in range(groups):
        operands = [
            emit.piece(image, inputs, group * taken, (group + 1) * taken),
            emit.piece(kernel, outputs, group * made, (group + 1) * made),
        ]
        dims = with_extent(shape(emit.result), axis, made)
        pieces.append(emit.again(operands, dims, feature_group_count=1))
    return emit.concatenate(pieces, axis)
