"""Sound programs whose results rounding moves a lot, for false_alarms.py.

python benchmarks/sound_programs.py FOLDER writes them, each with its arguments.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from oracles.standalone import arrays

Program = tuple[str, Callable[..., Any], list[Any]]


def attention(q: Any, k: Any, v: Any) -> Any:
    logits = jnp.einsum("hqd,hkd->hqk", q, k) * q.shape[-1] ** -0.5
    masked = jnp.where(jnp.tri(q.shape[1], dtype=bool), logits, -3e4)
    return masked, jax.nn.softmax(masked) @ v


def loss(weights: Any, x: Any, labels: Any, activation: Any = jax.nn.relu) -> Any:
    for each in weights[:-1]:
        x = jax.nn.standardize(activation(x @ each))
    return -jnp.mean(
        jax.nn.log_softmax(x @ weights[-1]) * jax.nn.one_hot(labels, 10, dtype=x.dtype)
    )


def adam_first_step(weights: Any, x: Any, labels: Any) -> Any:
    """Each update is the sign of a gradient, however near 0 that is."""
    grads = jax.grad(loss)(weights, x, labels)
    return jax.tree.map(lambda w, g: w - 1e-3 * g / (jnp.sqrt(g * g) + 1e-8), weights, grads)


def convnet(x: Any, first: Any, second: Any) -> Any:
    def pooled(first: Any, second: Any) -> Any:
        y = jax.nn.relu(lax.conv(x, first, (1, 1), "SAME"))
        y = lax.reduce_window(y, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        y = lax.conv_general_dilated(y, second, (2, 1), "SAME", None, (1, 2), feature_group_count=2)
        return jnp.sum(jax.nn.gelu(y) ** 2)

    return jax.value_and_grad(pooled, (0, 1))(first, second)


def quantized(x: Any, w: Any) -> Any:
    y = x @ w
    return jnp.round(y / (jnp.abs(y).max() / 127)).astype(jnp.int8), y.argmax(1), lax.top_k(y, 3)


def recurrent(h: Any, w: Any, xs: Any) -> Any:
    return lax.scan(lambda h, x: (jnp.tanh(h @ w + x), h.sum()), h, xs)


def functions(x: Any) -> Any:
    unary = (jnp.exp, jnp.expm1, jnp.sin, jnp.cos, jnp.tan, jnp.tanh, jnp.cbrt, jnp.arctan)
    activations = (jax.nn.sigmoid, jax.nn.softplus, jax.nn.silu, jax.nn.gelu, lax.erf, lax.erfc)
    positive = (jnp.log, jnp.log1p, lax.rsqrt, lambda x: x**1.7, lambda x: x % 0.3)
    return [f(x) for f in (*unary, *activations)], [f(jnp.abs(x)) for f in positive]


def integers(x: Any, y: Any) -> Any:
    shifts = (lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)
    counts = (lax.clz(x), lax.population_count(x))
    return [f(x, y) for f in (*shifts, lax.div, lax.rem, lax.mul)], counts, (x * 1e3).astype("i2")


def indexing(table: Any, ids: Any, rows: Any) -> Any:
    picked = jax.vmap(lambda row, i: row[i])(table[:64], ids[:64] % 8)
    return table[ids], table.at[ids].add(rows), table.at[ids].set(rows), picked


def draws(key: Any, x: Any) -> Any:
    first, second = jax.random.split(key)
    kept = jnp.where(jax.random.bernoulli(first, 0.9, x.shape), x / 0.9, 0)
    return kept, jax.random.normal(second, x.shape), jax.random.categorical(first, x)


def programs() -> Iterator[Program]:
    random = np.random.default_rng(0)

    def normal(*shape: int, scale: float = 1.0, type: Any = "float32") -> Any:
        return (scale * random.normal(size=shape)).astype(jnp.dtype(type))

    for type in ("float32", "bfloat16", "float16"):
        yield f"attention-{type}", attention, [normal(4, 64, 32, type=type) for _ in range(3)]
        weights = [normal(64, size, scale=0.2, type=type) for size in (64, 64, 10)]
        batch = [normal(32, 64, type=type), random.integers(0, 10, 32, "i4")]
        yield f"gradient-{type}", jax.grad(loss), [weights, *batch]
        yield f"adam-first-step-{type}", adam_first_step, [weights, *batch]
        yield (
            f"long-dot-{type}",
            jnp.matmul,
            [normal(*s, type=type) for s in ((32, 4096), (4096, 32))],
        )
        yield f"quantized-{type}", quantized, [normal(128, 128, type=type) for _ in range(2)]
        yield f"functions-{type}", functions, [normal(2048, scale=3, type=type)]
    yield "long-sum", lambda x: (x.sum(1), x.var(1), (x * x).mean()), [normal(8, 1 << 17)]
    yield "long-sum-of-equals", jnp.sum, [np.full(1 << 20, 0.1, "f4")]
    yield "cumulative-sum", jnp.cumsum, [normal(1024)]
    yield "cancellation", lambda x: (x * x).mean(1) - x.mean(1) ** 2, [normal(64, 256) + 300]
    ties = np.round(normal(16, 100))
    yield "ties-stable", jnp.argsort, [ties]
    yield "ties-unstable", lambda x: jnp.argsort(x, stable=False), [ties]
    yield "ties-near", lambda x: jnp.argsort(x / 3 * 3 + 1e-7 * x[::-1]), [ties]
    yield (
        "convnet",
        convnet,
        [normal(2, 3, 16, 16), normal(8, 3, 3, 3), normal(4, 4, 3, 3, scale=0.1)],
    )
    yield "recurrent", recurrent, [normal(32), normal(32, 32, scale=0.5), normal(100, 32)]
    yield "integers", integers, [random.integers(-40, 40, 2048, "i4") for _ in range(2)]
    yield (
        "indexing",
        indexing,
        [normal(100, 8), random.integers(-5, 100, 300, "i4"), normal(300, 8)],
    )
    yield "random-threefry", draws, [jax.random.PRNGKey(0), normal(64, 64)]
    rbg = jax.random.key_data(jax.random.key(0, impl="rbg"))
    yield (
        "random-rbg",
        lambda key, x: (draws(jax.random.wrap_key_data(key, impl="rbg"), x), x + 1),
        [rbg, normal(64, 64)],
    )
    yield "spectrum", lambda x: jnp.abs(jnp.fft.rfft(x)), [normal(4, 256) + 100]


def write(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for name, function, arguments in programs():
        files.append(file := folder / f"{name}.mlir")
        file.write_text(jax.jit(function, keep_unused=True).lower(*arguments).as_text())
        leaves = map(np.asarray, jax.tree.leaves(arguments))
        arrays.save(file.with_suffix(".npz"), dict(enumerate(leaves)))
    return files


if __name__ == "__main__":
    write(Path(sys.argv[1]))
