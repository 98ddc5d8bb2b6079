"""Writes two JAX programs that the stand-in for neuronx-cc rejects. Run it with a folder.

`llama.mlir` is a training step as `JAX_DUMP_IR_TO` would hold it. `checksum.hlo` is a sharded bf16
bitcast that feeds a loop, after partitioning, as the Neuron plugin would pass it on.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

LAYERS, VOCABULARY, WIDTH, HEADS, HIDDEN, BATCH, LENGTH = 2, 512, 128, 4, 352, 2, 16
HEAD = WIDTH // HEADS


def rms_norm(x, gain):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-5) * gain


def rotate(x):
    angles = jnp.arange(LENGTH)[:, None, None] * 1e4 ** (-jnp.arange(0, HEAD, 2) / HEAD)
    low, high = jnp.split(x, 2, -1)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([low * cos - high * sin, high * cos + low * sin], -1)


def layer(x, weights):
    normed = rms_norm(x, weights["attention_gain"])
    q, k, v = ((normed @ weights[name]).reshape(BATCH, LENGTH, HEADS, HEAD) for name in "qkv")
    scores = jnp.einsum("bqhd,bkhd->bhqk", rotate(q), rotate(k)) / HEAD**0.5
    attention = jax.nn.softmax(jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -1e9))
    x += jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ weights["o"]
    normed = rms_norm(x, weights["feed_gain"])
    return x + (jax.nn.silu(normed @ weights["gate"]) * (normed @ weights["up"])) @ weights["down"]


def loss(weights, tokens, labels):
    x = weights["embedding"][tokens]
    for one in weights["layers"]:
        x = layer(x, one)
    logits = rms_norm(x, weights["gain"]) @ weights["embedding"].T
    return -jnp.mean(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, VOCABULARY))


def train_step(weights, tokens, labels):
    value, gradients = jax.value_and_grad(loss)(weights, tokens, labels)
    return value, jax.tree.map(
        lambda weight, gradient: weight - 1e-3 * gradient, weights, gradients
    )


def llama() -> str:
    def array(*shape, dtype=jnp.float32):
        return jax.ShapeDtypeStruct(shape, dtype)

    one = {name: array(WIDTH, WIDTH) for name in "qkvo"}
    one |= {"gate": array(WIDTH, HIDDEN), "up": array(WIDTH, HIDDEN), "down": array(HIDDEN, WIDTH)}
    one |= {"attention_gain": array(WIDTH), "feed_gain": array(WIDTH)}
    weights = {
        "embedding": array(VOCABULARY, WIDTH),
        "gain": array(WIDTH),
        "layers": [one] * LAYERS,
    }
    tokens = array(BATCH, LENGTH, dtype=jnp.int32)
    return jax.jit(train_step).lower(weights, tokens, tokens).as_text()


def checksum() -> str:
    mesh = Mesh(np.array(jax.devices()), ("x",))
    sharded, whole = NamedSharding(mesh, PartitionSpec("x")), NamedSharding(mesh, PartitionSpec())

    def fingerprint(payload):
        pairs = jnp.tanh(payload + 1).reshape(-1, 2)
        words = jax.lax.bitcast_convert_type(pairs, jnp.uint32)
        words = jax.lax.with_sharding_constraint(words, sharded)
        words = jax.lax.with_sharding_constraint(words, whole)
        return jax.lax.fori_loop(1, 10, lambda i, total: total * 31 + words[i], words[0])

    payload = jax.ShapeDtypeStruct((64, 128), jnp.bfloat16, sharding=sharded)
    with tempfile.TemporaryDirectory() as dump:
        options = {"xla_dump_to": dump, "xla_dump_hlo_pass_re": ".*"}
        jax.jit(fingerprint).lower(payload).compile(options)
        return min(Path(dump).glob("*.after_spmd-partitioning.*.txt")).read_text()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "llama.mlir").write_text(llama())
    (folder / "checksum.hlo").write_text(checksum())
