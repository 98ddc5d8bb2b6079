"""Each rewrite of XLA's ops, on seeded programs, against StableHLO's interpreter."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters import mlir as jax_mlir
from jax._src.lib import xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from oracles.standalone.convert import hlo_bindings
from reducer.formats import hlo
from reducer.rewrites.catalogue import CATALOGUE
from reducer.rewrites.places import offers
from reducer.rewrites.rewrite import rewritten
from tests.programs import load, render

SEEDS = range(3)
UNINTERPRETED = re.compile(r"complex|stablehlo\.(?:convolution|dot\b)")
ELSEWHERE = ("torch.", "onnx.")


def dims(rng, rank, low=2, high=5):
    return tuple(int(n) for n in rng.integers(low, high, rank))


def floats(rng, shape, dtype="float32"):
    return np.asarray(rng.uniform(-2, 2, shape), dtype)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def dot(rng):
    """Axes in any order, with or without a batch."""
    batch, rows, columns = dims(rng, rng.integers(2)), dims(rng, 2), dims(rng, rng.integers(2))
    summed = dims(rng, rng.integers(1, 3))
    left, right = (*batch, *summed, *rows), (*batch, *summed, *columns)
    orders = [list(rng.permutation(len(each))) for each in (left, right)]
    both = [[order.index(axis) for axis in range(len(batch) + len(summed))] for order in orders]
    numbers = tuple(tuple(each[part] for each in both) for part in (slice(len(batch), None), slice(len(batch))))  # fmt: skip
    arrays = [floats(rng, s).transpose(o) for s, o in zip((left, right), orders, strict=True)]
    return lambda a, b: lax.dot_general(a, b, numbers), arrays


def reduction(rng, shape, axes):
    return lambda x: pick(rng, jnp.sum, jnp.max)(x, axes), [floats(rng, shape)]


def empty(rng):
    """JAX would fold these."""
    rows, columns = dims(rng, 2)
    left, right, result = f"{rows}x0xf32", f"0x{columns}xf32", f"{rows}x{columns}xf32"
    text = f"""func.func @main(%a: tensor<{left}>, %b: tensor<{right}>, %s: tensor<f32>) -> (tensor<{result}>, tensor<{rows}xf32>) {{
      %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<{left}>, tensor<{right}>) -> tensor<{result}>
      %1 = stablehlo.reduce(%a init: %s) applies stablehlo.maximum across dimensions = [1] : (tensor<{left}>, tensor<f32>) -> tensor<{rows}xf32>
      return %0, %1 : tensor<{result}>, tensor<{rows}xf32>
    }}"""
    return text, [floats(rng, shape) for shape in ((rows, 0), (0, columns), ())]


def pad(rng, low, gap):
    amounts = [(low, *dims(rng, 1, low, 3), int(rng.integers(gap + 1))), (*dims(rng, 2, low, 3), 0)]
    return lambda x, v: lax.pad(x, v, amounts), [floats(rng, dims(rng, 2, 3, 6)), floats(rng, ())]


def window(rng):
    pads = [(-1, 2), dims(rng, 2, -1, 3)]
    start, combine = pick(rng, (0.0, lax.add), (-np.inf, lax.max))
    sizes, strides, dilations = (dims(rng, 2, 1, 3) for _ in range(3))
    return (
        lambda x: lax.reduce_window(x, start, combine, sizes, strides, pads, dilations),
        [floats(rng, dims(rng, 2, 4, 7))],
    )


def convolution(rng):
    labels = pick(rng, ("NHC", "HIO", "NHC"), ("NCH", "OIH", "NHC"), ("CHN", "IHO", "CNH"))
    sizes = [{"N": 2, "H": 5, "C": 4}, {"H": 2, "I": 2, "O": 6}]
    settings = (dims(rng, 1, 1, 3), [(int(rng.integers(-1, 3)), 1)], dims(rng, 1, 1, 3), dims(rng, 1, 1, 3))  # fmt: skip
    arrays = [floats(rng, [size[c] for c in each]) for size, each in zip(sizes, labels, strict=False)]  # fmt: skip
    return lambda x, w: lax.conv_general_dilated(x, w, *settings, labels, 2), arrays


def starts(rng):
    def sliced(x, u, i, j):
        updated = lax.dynamic_update_slice(x, u, (i, j), allow_negative_indices=False)
        return updated, lax.dynamic_slice(x, (j, i), (3, 2), allow_negative_indices=False)

    dtype = pick(rng, "int8", "int32", "uint32")
    indices = [np.asarray(n, dtype) for n in rng.integers(-3 if dtype[0] == "i" else 0, 9, 2)]
    return sliced, [floats(rng, (5, 200)), floats(rng, (2, 2)), *indices]


def gather(rng, dtype="float32"):
    axes = pick(rng, (0,), (2, 0), (1, 2))
    numbers = lax.GatherDimensionNumbers((1, 2), (0,), axes)
    indices = np.asarray(rng.integers(-3, 9, (6, len(axes))), pick(rng, "int8", "int32"))
    return (
        lambda x, i: lax.gather(x, i, numbers, (1, 2, 3), mode="promise_in_bounds"),
        [floats(rng, (4, 5, 6), dtype), indices],
    )


def reshaping(rng):
    """The way from StableHLO to HLO would fold these."""
    a, b = dims(rng, 2)
    text = f"""HloModule m
    ENTRY main {{
      x = f32[1,{a},{b}] parameter(0)
      t = f32[{a},1,{b}] transpose(x), dimensions={{1,0,2}}
      ROOT y = f32[{a},1,1,{b}] broadcast(t), dimensions={{0,1,3}}
    }}"""
    return text, [floats(rng, (1, a, b))]


def moves(rng):
    dtype = pick(rng, "bool", "int8", "uint16", "float16")

    def moved(x, flags, i):
        padded = lax.pad(lax.select(flags, x, x[::-1]).T, x[0, 0], [(1, 0, 1), (0, 0, 0)])
        return lax.dynamic_slice(jnp.concatenate([padded, padded]), (i, i), (2, 2))

    values = np.asarray(rng.integers(0, 2 if dtype == "bool" else 100, (3, 4)), dtype)
    return moved, [values, floats(rng, (3, 4)) > 0, np.int32(1)]


def narrow(rng):
    def computed(x, i):
        total = lax.reduce(x, np.float16(0), lax.add, [0])
        return (
            total,
            jnp.einsum("ik,jk", jnp.tanh(x), x),
            x.at[i].add(x[:2]),
            x < 0.5,
            lax.cummax(x, 1),
        )

    return computed, [floats(rng, (3, 4), "float16"), rng.integers(0, 3, 2, "int32")]


def formulas(rng):
    def computed(x):
        return lax.logistic(x), lax.expm1(x), -x, lax.rsqrt(x), lax.tan(x), lax.ceil(x), x - x[::-1]

    edges = np.asarray([0.0, -0.0, 1e-6, -1e-6, 50, -50, np.inf, -np.inf, np.nan], "float32")
    return computed, [np.concatenate([floats(rng, 6), edges])]


def fft(rng):
    kind, shape = pick(rng, "FFT", "IFFT", "RFFT"), dims(rng, rng.integers(1, 4), 2, 8)
    x = floats(rng, shape) if kind == "RFFT" else floats(rng, shape) + 1j * floats(rng, shape)
    return lambda x: lax.fft(x, lax.FftType[kind], shape[-1:]), [x]


def looped(rng):
    return lambda x: lax.fori_loop(0, 2, lambda i, c: jnp.sort(c * x + i), x), [floats(rng, 4)]


PROGRAMS = {
    "empty-as-constant": empty,
    "crop-as-slice": lambda rng: pad(rng, -1, 2),
    "pad-as-concatenate": lambda rng: pad(rng, 0, 0),
    "window-padding-apart": window,
    "convolution-padding-apart": convolution,
    "convolution-by-group": convolution,
    "clamped-starts": starts,
    "clamped-indices": gather,
    "barrier": looped,
    "as-reshape": reshaping,
    "merged-transpose": lambda rng: (
        lambda x: x.transpose(pick(rng, (2, 3, 0, 1), (3, 1, 2, 0))),
        [floats(rng, dims(rng, 4))],
    ),
    "concatenate-as-updates": lambda rng: (
        lambda *parts: lax.concatenate(parts, 1),
        [floats(rng, (2, n)) for n in dims(rng, 3, 1)],
    ),
    "reverse-as-slices": lambda rng: (lambda x: lax.rev(x, (0, 2)), [floats(rng, dims(rng, 3))]),
    "moved-in-32-bits": moves,
    "in-f32": narrow,
    "clamp-as-extremes": lambda rng: (
        lax.clamp,
        [floats(rng, ()), floats(rng, 8), floats(rng, 8)],
    ),
    "merged-reduction": lambda rng: reduction(rng, (2, 1, 3, 2, 4), pick(rng, 2, (0, 4), (3, 4))),
    "unrolled-reduction": lambda rng: reduction(rng, dims(rng, 3), int(rng.integers(3))),
    "reduction-in-two-steps": lambda rng: reduction(rng, (2, 24, 3), pick(rng, 1, (1, 2), (0, 1))),
    "formula": formulas,
    "fft-as-matmul": fft,
    "dot-as-matmul": dot,
    "dot-in-halves": dot,
    "dot-as-sum": dot,
}
OF_XLA = [
    each
    for each in CATALOGUE
    if not each.adds_dialect
    and not all(kind.startswith(ELSEWHERE) for kind in each.kinds or ["any"])
]
BY_NAME = {each.name: each for each in OF_XLA}


def interpreted(text, arrays):
    with jax_mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        types = [each.type for each in ir.SymbolTable(module.operation)["main"].arguments]
        literals = [
            str(x.tolist()).lower() if x.dtype == bool else f'"0x{x.tobytes().hex()}"'
            for x in map(np.asarray, arrays)
        ]
        values = [
            ir.Attribute.parse(f"dense<{literal if x.size else ''}> : {type}")
            for x, literal, type in zip(arrays, literals, types, strict=True)
        ]
        return [
            np.array(ir.DenseElementsAttr(each)) for each in stablehlo.eval_module(module, values)
        ]


def compiled(text, arrays):
    device = jax.devices("cpu")[0]
    executable = device.client.compile_and_load(text, [device], xla_client.CompileOptions())
    return [np.asarray(x) for x in executable.execute([jax.device_put(x) for x in arrays])]


def run(text, arrays):
    """XLA takes over where the interpreter would abort."""
    return (compiled if UNINTERPRETED.search(text) else interpreted)(text, arrays)


def as_stablehlo(program):
    if program.root.name != "hlo.module":
        return render(program)
    bindings, converters = hlo_bindings()
    proto = bindings.hlo_module_from_text(render(program)).as_serialized_hlo_module_proto()
    return converters.xla_computation_to_mlir_module(bindings.XlaComputation(proto))


def both_forms(source, arrays):
    """`source` is a function, StableHLO or HLO."""
    if callable(source):
        source = jax.jit(source, keep_unused=True).lower(*arrays).as_text()
    if source.startswith("HloModule"):
        return load(as_stablehlo(hlo.parse(source))), hlo.parse(source)
    text = hlo_bindings()[1].mlir_module_to_xla_computation(source).as_hlo_text(True)
    return load(source), hlo.parse(text)


def everywhere(rewrite, program):
    found = list(offers(program, program, [rewrite]))
    assert found
    for offer in found:
        program = rewritten(program, rewrite, offer.places)
    return program


def test_every_rewrite_has_its_programs():
    # Those of an exported graph need torch, so tests/pytorch/real_routes.py holds them to eager.
    elsewhere = {"top-k-as-sort", "exported-decomposition", "exported-reshape"}
    assert {*PROGRAMS, *elsewhere} == BY_NAME.keys()


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_results_stay(name):
    rewrite = BY_NAME[name]
    for seed in SEEDS:
        function, arrays = PROGRAMS[name](np.random.default_rng(seed))
        forms = both_forms(function, arrays)
        expected = run(render(forms[0]), arrays)
        for changed in (everywhere(rewrite, form) for form in forms):
            for got, want in zip(run(as_stablehlo(changed), arrays), expected, strict=True):
                assert (got.shape, got.dtype) == (want.shape, want.dtype)
                if not rewrite.rounds or want.dtype.kind not in "fc":
                    np.testing.assert_array_equal(got, want)
                    continue
                slack = 32 * np.finfo("float16" if want.dtype == "float16" else "float32").eps
                near_zero = 0 if name == "formula" else slack
                np.testing.assert_allclose(got, want, rtol=slack, atol=near_zero)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_top_k_keeps_the_first_of_equals(dtype):
    x = np.random.default_rng(0).integers(-2, 3, (4, 9)).astype(dtype)
    order = np.argsort(-x, stable=True)[:, :5]
    for form in both_forms(lambda x: lax.top_k(x, 5), [x]):
        changed = everywhere(BY_NAME["top-k-as-sort"], form)
        values, indices = interpreted(as_stablehlo(changed), [x])
        assert (indices == order).all() and (values == np.take_along_axis(x, order, 1)).all()


def test_an_unsigned_start_stays_positive():
    x, i = np.arange(200, dtype="float32"), np.uint8(150)
    for form in both_forms(lambda x, i: lax.dynamic_slice(x, [i], [1]), [x, i]):
        changed = everywhere(BY_NAME["clamped-starts"], form)
        assert interpreted(as_stablehlo(changed), [x, i])[0] == [150]


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("as-reshape", lambda x: x.T),
        ("as-reshape", lambda x: jnp.broadcast_to(x, (2, 2, 3))),
        ("unrolled-reduction", lambda x: lax.reduce(x, 0.0, lambda a, b: a + 2 * b, [0])),
        ("pad-as-concatenate", lambda x: lax.pad(x, 0.0, [(0, 0, 1), (1, 1, 0)])),
        ("in-f32", lambda x: x.astype("int8") + x.astype("int8")),
    ],
)
def test_what_would_change_the_meaning_is_not_offered(name, function):
    for form in both_forms(function, [np.ones((2, 3), "float32")]):
        assert not list(offers(form, form, [BY_NAME[name]]))


def test_a_reducer_of_several_ops_is_widened_unless_it_holds_a_constant():
    def program(reducer):
        source = jax.jit(lambda x: lax.reduce(x, np.float16(0), reducer, [0])).lower(x).as_text()
        return load(source)

    x, rewrite = np.arange(6, dtype="float16"), BY_NAME["in-f32"]
    changed = render(everywhere(rewrite, program(lambda a, b: lax.abs(a) + lax.abs(b))))
    assert "^bb0(%" in changed and "(tensor<f16>, tensor<f16>) -> tensor<f16>" not in changed
    assert interpreted(changed, [x])[0] == 15
    with_constant = program(lambda a, b: a + 2 * b)
    assert not list(offers(with_constant, with_constant, [rewrite]))
