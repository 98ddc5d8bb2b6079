"""Ops as the simpler ops that they are defined by."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from reducer.dialects.elements import FLOAT
from reducer.dialects.names import named, xla
from reducer.ir import Value
from reducer.rewrites.emitter import Emitter, shape, tensor, xla_rewrite

LONGEST_TRANSFORM = 1024
"""Its matrix then has a million elements."""


def _logistic(emit: Emitter, x: Value) -> Value:
    one = emit.like(1, x)
    return emit.each(
        "divide", one, emit.each("add", one, emit.each("exponential", _minus(emit, x)))
    )


def _minus(emit: Emitter, x: Value) -> Value:
    return emit.each("multiply", emit.like(-1, x), x)


def _expm1(emit: Emitter, x: Value) -> Value:
    """Near 0, exp(x) - 1 would lose all its digits."""
    half = emit.each("tanh", emit.each("multiply", emit.like(0.5, x), x))
    return emit.each(
        "multiply", half, emit.each("add", emit.each("exponential", x), emit.like(1, x))
    )


FORMULAS: dict[str, Callable[..., Value]] = {
    "logistic": _logistic,
    "exponential_minus_one": _expm1,
    "negate": _minus,
    "rsqrt": lambda emit, x: emit.each("divide", emit.like(1, x), emit.each("sqrt", x)),
    "tan": lambda emit, x: emit.each("divide", emit.each("sine", x), emit.each("cosine", x)),
    "square": lambda emit, x: emit.each("multiply", x, x),
    "ceil": lambda emit, x: _minus(emit, emit.each("floor", _minus(emit, x))),
    "subtract": lambda emit, x, y: emit.each("add", x, _minus(emit, y)),
}


@xla_rewrite(
    xla(" ".join(FORMULAS)) | named("chlo", "square tan"),
    "{op} as its formula",
    rounds=True,
    jax="its formula, such as 1 / (1 + jnp.exp(-x)) for a sigmoid",
)
def formula(emit: Emitter) -> Value | None:
    element = emit.result.type.element
    if element not in ("bf16", "f16", "f32", "f64") or "result_accuracy" in emit.op.attrs:
        return None
    # The steps of a formula can overflow a narrow type where its result does not.
    operands = [emit.convert(x, "f64" if element == "f64" else "f32") for x in emit.op.operands]
    return emit.convert(FORMULAS[emit.kind](emit, *operands), element)


@xla_rewrite(
    xla("clamp"), "{op} as a maximum and a minimum", jax="jnp.minimum(jnp.maximum(x, low), high)"
)
def clamp_as_extremes(emit: Emitter) -> Value | None:
    low, x, high = (emit.broadcast(each, shape(emit.result)) for each in emit.op.operands)
    return emit.each("minimum", emit.each("maximum", x, low), high)


@xla_rewrite(
    {"chlo.top_k", "mhlo.topk", "hlo.topk"},
    "{op} as a sort and a slice",
    jax="order = jnp.argsort(x, descending=True, stable=True)[..., :k], and jnp.take_along_axis",
    results=2,
)
def top_k_as_sort(emit: Emitter) -> Sequence[Value] | None:
    (value,) = emit.op.operands
    direction = "LT" if emit.fields.get("largest") in (0, "false") else "GT"
    order = {"compare_type": "TOTALORDER"} if FLOAT.fullmatch(value.type.element) else {}

    def comes_first(inner: Emitter, a: Value, b: Value, *indices: Value) -> Value:
        return inner.new("compare", [a, b], tensor("i1"), comparison_direction=direction, **order)

    last = len(shape(value)) - 1
    ordered = emit.sort([value, emit.iota("i32", shape(value), last)], direction, comes_first)
    return [emit.piece(each, last, 0, emit.fields["k"]) for each in ordered]


@xla_rewrite(
    xla("fft"),
    "{op} as a product with its matrix",
    rounds=True,
    jax="x @ jnp.exp(-2j * jnp.pi * jnp.outer(k, k) / n), with k = jnp.arange(n)",
)
def fft_as_matmul(emit: Emitter) -> Value | None:
    (value,), kind, lengths = emit.op.operands, emit.fields["fft_type"], emit.fields["fft_length"]
    if kind == "IRFFT" or len(lengths) != 1 or not 0 < lengths[0] <= LONGEST_TRANSFORM:
        return None
    (length,), element = lengths, emit.result.type.element
    real, dims = element.removeprefix("complex<")[:-1], (length, shape(emit.result)[-1])
    # Whole turns are taken off in integers, where that loses nothing.
    steps = emit.each("multiply", emit.iota("i32", dims, 0), emit.iota("i32", dims, 1))
    steps = emit.convert(emit.each("remainder", steps, emit.like(length, steps)), real)
    turn = 2 * math.pi if kind == "IFFT" else -2 * math.pi
    angles = emit.each("multiply", steps, emit.like(turn / length, steps))
    parts = [emit.each("cosine", angles), emit.each("sine", angles)]
    if kind == "IFFT":
        parts = [emit.each("divide", part, emit.like(length, part)) for part in parts]
    matrix = emit.new("complex", parts, tensor(element, dims))
    rows = emit.reshape(emit.convert(value, element), (math.prod(shape(value)[:-1]), length))
    return emit.reshape(emit.matmul(rows, matrix, element, highest=True), shape(emit.result))
