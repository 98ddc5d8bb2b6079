"""The numpy evaluator, against JAX's own results and against what the specification says."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters import mlir

from oracles.standalone import execution, stablehlo_edits, xla_references
from oracles.standalone.evaluator.leeway import Promises
from oracles.standalone.mismatch import Expectation

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 6)).astype("f4")
IMAGE, KERNEL = (RANDOM.normal(size=each).astype("f4") for each in ((2, 4, 7, 6), (6, 2, 3, 2)))
IDS = np.int32([3, -9, 1, 1, 7])
WHOLE = np.int32([-(2**31), -7, -1, 0, 1, 5, 33, 2**31 - 1])


def trials(text, inputs, names, *, xla=True, way="numpy", **promises):
    with mlir.make_ir_context(), mlir.ir.Location.unknown(), np.errstate(all="ignore"):
        xla_references.spell_out(module := mlir.ir.Module.parse(text))
        if way == "numpy":
            make = xla_references.evaluator(module, Promises(xla, **promises))
        else:
            stablehlo_edits.mend(module)
            make = xla_references.interpreter(module)
        return [make(list(map(np.asarray, inputs)), name) for name in names]


def expectation(text, *inputs, **promises):
    names = (execution.GIVEN, *execution.CHOICES, *execution.JITTERS)
    want, *others = trials(text, inputs, names, **promises)
    pairs = [(want, each) for each in others[3:]]
    return Expectation.of(want, "", pairs=pairs, choices=others[:3], modelled=True)


def lowered(function, *inputs):
    return jax.jit(function, keep_unused=True).lower(*inputs).as_text()


def grouped_convolution(image, kernel):
    edges = [(2, -1), (0, 1)]
    return lax.conv_general_dilated(image, kernel, (2, 1), edges, (1, 2), (2, 1), None, 2)


def pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 3), (1, 2), "SAME")


FUNCTIONS = {
    "convolution": (jax.grad(lambda *a: (grouped_convolution(*a) ** 2).sum(), (0, 1)), IMAGE, KERNEL),
    "windows": (lambda x: (jax.vjp(pooled, x)[1](pooled(x)), lax.cummax(x, 1), x.cumsum(0)), X),
    "indexing": (lambda x, i: (x[i, 1:4], x.at[i].add(1.0), x.at[:, i].max(x[:, :5])), X, IDS),
    "batched": (jax.vmap(lambda row, i: (row[i], row.at[i].set(0))), X, IDS[:4]),
    "slices": (lambda x: (lax.pad(x, 2.0, [(-1, 2, 1), (1, -2, 0)]), x[::-1, 1::2].T), X),
    "order": (lambda x: (x.argsort(), x.argmax(0), lax.top_k(x, 3), jnp.sort(x.ravel())), X),
    "loop": (lambda x: lax.scan(lambda c, y: (lax.cond(y[0] > 0, jnp.sin, abs, c + y), c), x[0], x), X),
    "integers": (
        lambda x, y: [f(x, y) for f in (lax.div, lax.rem, lax.shift_right_arithmetic, lax.mul)],
        np.repeat(WHOLE, 8),
        np.tile(WHOLE, 8),
    ),
    "casts": (lambda x: ((x * 1e10).astype("i4"), x.view("u1"), lax.reduce_precision(x, 3, 2)), X),
    "complex": (lambda x: jnp.fft.ifft(jnp.exp(x * (1 + 2j))) @ x.T, X),
    "narrow": (lambda x: jnp.tanh(x.astype(jnp.bfloat16) * 1.7 + jnp.where(x > 1, jnp.inf, 0).astype(jnp.bfloat16)), X),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_agrees_with_jax_and_still_sees_a_fault(name):
    function, *inputs = FUNCTIONS[name]
    expected = expectation(lowered(function, *inputs), *inputs)
    got = [np.array(each) for each in jax.tree.leaves(jax.jit(function)(*inputs))]
    assert expected.worst(got) is None
    assert expected.compared(got) > 0.6 * sum(each.size for each in got)
    for number, each in enumerate(got):
        faulty = [*got[:number], each + np.ones_like(each), *got[number + 1 :]]
        assert expected.worst(faulty).result == number


def reduction(body, start="0.0"):
    return f"""func.func @main(%x: tensor<3xf32>) -> tensor<f32> {{
      %z = stablehlo.constant dense<{start}> : tensor<f32>
      %0 = "stablehlo.reduce"(%x, %z) ({{
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        {f"%c = stablehlo.{body} %a, %b : tensor<f32>" if body else ""}
        stablehlo.return {"%c" if body else "%b"} : tensor<f32>
      }}) {{dimensions = array<i64: 0>}} : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
      return %0 : tensor<f32>
    }}"""


def compared(text, *inputs, **promises):
    return np.isfinite(expectation(text, *inputs, **promises).results[0].allowed).tolist()


@pytest.mark.parametrize(
    ("body", "start", "is_defined"),
    [
        ("add", "0.0", True),
        ("multiply", "1.0", True),
        ("add", "1.0", False),
        ("maximum", "9.0", False),
        ("subtract", "0.0", False),
        ("", "0.0", False),
    ],
)
def test_a_reduction_needs_an_associative_body_and_its_identity(body, start, is_defined):
    assert compared(reduction(body, start), np.float32([1, 2, 4])) is is_defined


@pytest.mark.parametrize(
    ("function", "inputs", "defined"),
    [
        (lambda x: jnp.argsort(x, stable=False), [[5, 5, 5, 1]], [True, False, False, False]),
        (lambda x, i: x.at[i].set(x), [[1, 2, 3], [0, 0, 1]], [False, True, True]),
        (lambda x, i: x.at[i].add(x, unique_indices=True), [[1, 2], [0, 0]], [False, True]),
        (lax.div, [[1, 1], [0, 1]], [False, True]),
        (lambda x: x + lax.rng_uniform(0, 2, (2,)), [[1, 1]], [False, False]),
    ],
)
def test_what_the_specification_leaves_open_is_not_compared(function, inputs, defined):
    inputs = list(map(np.int32, inputs))
    assert compared(lowered(function, *inputs), *inputs, xla=False) == defined


def test_products_may_be_coarse_on_an_accelerator_unless_the_program_asks_for_precision():
    coarse = [np.float32(X.astype(jnp.bfloat16)) @ np.float32(X.T.astype(jnp.bfloat16))]

    def passes(precision, **promises):
        text = lowered(lambda x: jnp.matmul(x, x.T, precision=precision), X)
        return expectation(text, X, **promises).worst(coarse) is None

    assert passes("default", coarse_products=True)
    assert not passes("default") and not passes("highest", coarse_products=True)


@pytest.mark.parametrize("way", ["numpy", "interpreter"])
def test_total_order_and_unsigned_starts(way):
    text = """func.func @main(%x: tensor<256xf32>, %i: tensor<ui8>, %a: tensor<2xf32>, %b: tensor<2xf32>)
        -> (tensor<1xf32>, tensor<2xi1>) {
      %0 = stablehlo.dynamic_slice %x, %i, sizes = [1] : (tensor<256xf32>, tensor<ui8>) -> tensor<1xf32>
      %1 = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
      return %0, %1 : tensor<1xf32>, tensor<2xi1>
    }"""
    inputs = [np.arange(256.0, dtype="f4"), np.uint8(200), *np.float32([[1, -0.0], [np.nan, 0]])]
    (results,) = trials(text, inputs, [execution.GIVEN], way=way)
    assert [each.tolist() for each in results] == [[200], [True, True]]
