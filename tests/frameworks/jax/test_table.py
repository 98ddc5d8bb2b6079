"""Each program is lowered, written as Python, and lowered again: the ops and the results stay.

That needs eight devices, which a process cannot get once it has used JAX. So this file is also
the script of a fresh process, which does every round trip.
"""

import os
import subprocess
import sys
import traceback
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from oracles.protocol import JaxRoute
from oracles.scratch import scratch_folder
from oracles.toolchain import default_toolchain
from reducer.formats import mlir
from reducer.frameworks.jax.code import Inexpressible, listed
from reducer.frameworks.jax.script import ReproScript
from reducer.frameworks.jax.shard_maps import key_of
from reducer.frameworks.jax.table import ELEMENTWISE
from reducer.frameworks.jax.writer import translate
from tests.programs import REPOSITORY, load

RELEASE = jax.__version_info__
rng = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return np.asarray(rng.uniform(0.1, 0.9, shape), dtype)


def ints(*shape):
    return np.asarray(rng.integers(0, 3, shape), np.int32)


def mesh():
    return Mesh(np.reshape(jax.devices()[:8], (2, 4)), ("data", "model"))


def sharded(*spec):
    return NamedSharding(mesh(), P(*spec))


def mapped(function, inputs, outputs, **more):
    options = {"in_specs": inputs, "out_specs": outputs, "check_vma": False, **more}
    return lambda *args: jax.shard_map(function, mesh=mesh(), **options)(*args)


def of_lax(names, *args):
    return lambda *values: [getattr(lax, name)(*values) for name in names.split()], *args


def pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 1), "SAME")


X, Y, Z = floats(4, 8), floats(4, 8), floats(8, 8)
UNARY = "abs cbrt ceil floor log rsqrt sign sqrt tan tanh cos sin exp expm1 log1p neg round erf"
BITS = "bitwise_and bitwise_or bitwise_xor shift_left shift_right_arithmetic shift_right_logical"
ALONE = {
    "unary": of_lax(UNARY, X),
    "binary": of_lax("add sub mul div rem pow min max atan2 complex", X, Y),
    "compare": of_lax("eq ne lt le gt ge", ints(8), ints(8)),
    "bits": of_lax(BITS, ints(8), ints(8)),
    "counts": of_lax("bitwise_not clz population_count", ints(8)),
    "parts": of_lax("real imag abs", X + 1j * Y),
    "choices": (lambda x, y: lax.select(x < y, lax.clamp(y, x, y + y), jnp.round(x)), X, Y),
    "types": (
        lambda x: (
            x.astype(jnp.bfloat16),
            x.astype(jnp.float8_e4m3fn),
            lax.bitcast_convert_type(x, np.uint8),
            lax.reduce_precision(x, 5, 3),
        ),
        X,
    ),
    "constants": (
        lambda x: (
            x * np.array([0.1, -np.inf, np.nan], np.float32),
            x.astype(jnp.bfloat16) + np.array([1.5, np.inf, 0.1], jnp.bfloat16),
            (x > 0.5) & np.array([True, False, True]),
            x.astype(np.complex64) * np.array([1j, 2 - 1j, 0], np.complex64),
        ),
        floats(3),
    ),
    "shapes": (
        lambda x: lax.concatenate([x.T.reshape(4, 8), lax.rev(x, (1,))], 1)[1:, ::3],
        X,
    ),
    "broadcast": (lambda x: x[:, None] + lax.broadcasted_iota(np.float32, (4, 2, 8), 1), X),
    "pad": (lambda x, zero: lax.pad(x, zero, [(1, -1, 0), (0, 2, 1)]), X, floats()),
    "dynamic slices": (
        lambda x, i: lax.dynamic_update_slice(x, lax.dynamic_slice(x, (i, i), (2, 2)), (i + 1, i)),
        X,
        ints(),
    ),
    "gather": (lambda x, i: x[i, 2:5], X, ints(3, 2)),
    "batched gather": (jax.vmap(lambda x, i: x[i]), X, ints(4, 3)),
    "scatters": (
        lambda x, i, y: [getattr(x.at[i], how)(y) for how in ("add", "multiply", "min", "max")],
        X,
        ints(4),
        Y,
    ),
    "batched scatter": (jax.vmap(lambda x, i, y: x.at[i].set(y)), X, ints(4), floats(4)),
    "dot": (
        lambda x, y: jnp.einsum("bij,bkj->bik", x, y, precision="highest"),
        *floats(2, 2, 3, 4),
    ),
    "widening dot": (
        lambda x: lax.dot(x, x, preferred_element_type=np.float32),
        floats(4, 4, dtype=jnp.bfloat16),
    ),
    "convolution": (
        lambda x, k: lax.conv_general_dilated(
            x, k, (2, 1), ((1, 0), (0, 2)), (1, 2), (2, 1), ("NHWC", "WHIO", "NCWH"), 2
        ),
        floats(1, 6, 5, 4),
        floats(2, 3, 2, 6),
    ),
    "reductions": (lambda x: (x.sum(0), x.max(), jnp.argmax(x, 1), (x > 0.5).all(1)), X),
    "windows": (
        lambda x, first: lax.reduce_window(
            x, first, lambda a, b: a * b + a, (2, 2), (1, 2), ((0, 1), (1, 0)), (1, 2), (2, 1)
        ),
        X,
        floats(),
    ),
    "pooling's gradient": (jax.grad(lambda x: pool(x).sum()), X),
    "sort": (lambda i, j, x: lax.sort((i, j, x), 0, num_keys=2), ints(8), ints(8), floats(8)),
    "top_k": (lambda x: lax.top_k(x, 2), X),
    "fft": (lambda x: jnp.fft.ifft2(jnp.fft.fft(jnp.fft.irfft(jnp.fft.rfft(x)))), X),
    "random bits": (lambda key: lax.rng_bit_generator(key, (2, 3)), np.arange(4, dtype=np.uint32)),
    "barrier": (lambda x, y: lax.optimization_barrier((x, y)), X, Y),
    "while": (lambda x: lax.while_loop(lambda a: a.sum() < 99, lambda a: a + a, x), X),
    "scan": (lambda x, y: lax.scan(lambda a, b: (a * b + y[0], a), x[0], x), X, Y),
    "branches": (
        lambda i, x: lax.switch(i, [lambda a: (a, -a), lambda a: (a * a, x), lambda a: (a, a)], x),
        ints(),
        X,
    ),
}
SHARDED = {
    "constraint": (lambda x: lax.with_sharding_constraint(x * x, sharded("model", "data")), Z),
    "open constraint": (
        lambda x: -lax.with_sharding_constraint(x * x, sharded(("model", "data"), P.UNCONSTRAINED)),
        Z,
    ),
    "psum": (mapped(lambda x: lax.psum(x, "model"), P("data", "model"), P("data")), Z),
    "pmax": (mapped(lambda x: lax.pmax(x, ("data", "model")), P("data", "model"), P()), Z),
    "partly manual": (
        mapped(lambda x: lax.psum(x, "data"), P("data"), P(), axis_names={"data"}),
        Z,
    ),
    "all_gather": (
        mapped(lambda x, y: lax.all_gather(x, "data", tiled=True) + y, (P("data"), P()), P()),
        Z,
        Z,
    ),
    "psum_scatter": (
        mapped(lambda x: lax.psum_scatter(x, "model", tiled=True), P(), P("model")),
        Z,
    ),
    "all_to_all": (
        mapped(
            lambda x: lax.all_to_all(x, "model", 1, 0, tiled=True), P("model"), P(None, "model")
        ),
        Z,
    ),
    "ppermute": (
        mapped(lambda x: lax.ppermute(x, "model", [(0, 1), (1, 3)]), P("model"), P("model")),
        Z,
    ),
    "axis_index": (mapped(lambda x: x + lax.axis_index("model"), P("model"), P("model")), ints(8)),
}
TRIPS = [(name, form, True) for name in ALONE | SHARDED for form in ("mlir", "hlo")]
TRIPS += [(name, "mlir", False) for name in SHARDED]
FREE = {"constant", "broadcast_in_dim", "convert", "reshape", "add", "func.call", "func.func"}
"""JAX adds or drops these by itself."""


def as_program(lowered, form):
    if form == "mlir":
        return load(lowered.as_text())
    with scratch_folder() as folder:
        (folder / "a.pb").write_bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
        default_toolchain().hlo_to_mlir(folder / "a.pb", folder / "a.mlir")
        return mlir.reader.read(folder / "a.mlir")


def rebuilt(program, devices=1):
    function = translate(program, devices, RELEASE, 48)
    text = ReproScript(function, [], JaxRoute(sys.executable)).text([])
    exec(text, names := {})
    return names["f"], function, text


def round_trip(name, form, shardy):
    jax.config.update("jax_use_shardy_partitioner", shardy)
    function, *args = (ALONE | SHARDED)[name]
    options = {"in_shardings": sharded("data")} if "constraint" in name else {}
    first = jax.jit(function, **options)
    program = as_program(first.lower(*args), form)
    second, _, text = rebuilt(program, 8 if name in SHARDED else 1)
    ops = Counter(map(key_of, program.graph.ops))
    if form == "mlir":
        again = Counter(map(key_of, load(second.lower(*args).as_text()).graph.ops))
        lost = {key for key in ops - again if key not in FREE and "return" not in key}
        assert not lost, f"{lost} in {text}"
    results = (jax.tree.leaves(each(*args)) for each in (first, second))
    for one, other in zip(*results, strict=True):
        assert one.dtype == other.dtype, text
        assert name not in SHARDED or one.sharding.is_equivalent_to(other.sharding, one.ndim), text
        np.testing.assert_allclose(
            *np.asarray([one, other], complex), rtol=1e-4, atol=1e-6, err_msg=text
        )


@pytest.mark.slow
@pytest.mark.long
def test_every_program_comes_back_the_same():
    env = {**os.environ, "XLA_FLAGS": "--xla_force_host_platform_device_count=8"}
    argv = [sys.executable, "-m", "tests.frameworks.jax.test_table"]
    done = subprocess.run(argv, env=env, cwd=REPOSITORY, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.parametrize("key", [key for key in ELEMENTWISE if key.startswith("chlo.")])
def test_a_special_function_lowers_to_its_op_or_to_what_that_stands_for(key):
    count = 2 if key in ("chlo.next_after", "chlo.polygamma", "chlo.zeta") else 1
    kind = "tensor<2xcomplex<f32>>" if key == "chlo.conj" else "tensor<2xf32>"
    program = load(f"""func.func @main(%a: {kind}) -> {kind} {{
      %0 = "{key}"({", ".join(["%a"] * count)}) : ({", ".join([kind] * count)}) -> {kind}
      return %0 : {kind}
    }}""")
    argument = np.ones(2, np.complex64 if key == "chlo.conj" else np.float32)
    spelt = {"chlo.conj": "complex", "chlo.tan": "stablehlo.tan"}
    assert spelt.get(key, key) in rebuilt(program)[0].lower(argument).as_text()


def main_of(result, body):
    return f"""func.func @main() -> tensor<{result}> {{
      %m = stablehlo.constant dense<[[4.0, 1.0, 2.0], [1.0, 5.0, 3.0], [2.0, 3.0, 9.0]]> : tensor<3x3xf32>
      {body}
      return %r : tensor<{result}>
    }}"""


M = "tensor<3x3xf32>"
NOT_FROM_JAX = {
    "broadcast that transposes": main_of(
        "3x2x3xf32",
        f"%r = stablehlo.broadcast_in_dim %m, dims = [2, 0] : ({M}) -> tensor<3x2x3xf32>",
    ),
    "if": main_of(
        "3x3xf32",
        f"""%p = stablehlo.constant dense<false> : tensor<i1>
        %r = "stablehlo.if"(%p) ({{ stablehlo.return %m : {M} }}, {{
          %n = stablehlo.logistic %m : {M}
          stablehlo.return %n : {M}
        }}) : (tensor<i1>) -> {M}""",
    ),
    "index vector first": main_of(
        "3xf32",
        f"""%i = stablehlo.constant dense<[[0, 2, 1], [1, 2, 1]]> : tensor<2x3xi32>
        %r = "stablehlo.gather"(%m, %i) <{{slice_sizes = array<i64: 1, 1>, dimension_numbers =
          #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1]>
        }}> : ({M}, tensor<2x3xi32>) -> tensor<3xf32>""",
    ),
    "reversed window": main_of(
        "3x3x1xf32",
        f"""%x = stablehlo.reshape %m : ({M}) -> tensor<3x1x3xf32>
        %r = stablehlo.convolution(%x, %x) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
          window = {{reverse = [true]}} {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
          : (tensor<3x1x3xf32>, tensor<3x1x3xf32>) -> tensor<3x3x1xf32>""",
    ),
    "descending sort": main_of(
        "3x3xf32",
        f"""%r = "stablehlo.sort"(%m) ({{
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
        }}) : ({M}) -> {M}""",
    ),
    "factor and solve": main_of(
        "3x3xf32",
        f"""%l = stablehlo.cholesky %m, lower = true : {M}
        %r = "stablehlo.triangular_solve"(%l, %m) <{{left_side = true, lower = true,
          unit_diagonal = false, transpose_a = #stablehlo<transpose TRANSPOSE>}}> : ({M}, {M}) -> {M}""",
    ),
}


@pytest.mark.parametrize("name", NOT_FROM_JAX)
def test_forms_that_jax_never_writes_keep_their_meaning(name):
    device = jax.devices()[0]
    (expected,) = device.client.compile_and_load(NOT_FROM_JAX[name], [device]).execute([])
    np.testing.assert_allclose(rebuilt(load(NOT_FROM_JAX[name]))[0](), expected, rtol=1e-5)


def test_a_collective_that_lost_its_shard_map_gets_one():
    program = load("""func.func @main(%x: tensor<2xf32>) -> tensor<4xf32> {
      %0 = "stablehlo.all_gather"(%x) <{all_gather_dim = 0 : i64,
        replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>}> : (tensor<2xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }""")
    function = translate(program, 4, RELEASE, 48)
    assert function.mesh.sizes == (2, 2)
    assert function.lines == [
        "def body(a):",
        '    return lax.all_gather(a, "x", axis=0, tiled=True)',
        "f = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False))",
    ]


def test_a_constraint_beside_a_bare_collective_leaves_the_other_axes_automatic():
    program = load("""sdy.mesh @mesh = <["data"=2, "model"=2]>
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %0 = "stablehlo.all_reduce"(%x) <{replica_groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %1 = sdy.sharding_constraint %b <@mesh, []> : tensor<f32>
        stablehlo.return %1 : tensor<f32>
      }) : (tensor<f32>) -> tensor<f32>
      return %0 : tensor<f32>
    }""")
    _, body, mapping = translate(program, 4, RELEASE, 48).lines
    assert 'lax.psum(a, "y")' in body and 'axis_names={"y"}' in mapping


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"%r = stablehlo.custom_call @mine(%m) : ({M}) -> {M}", "custom_call mine"),
        (f"%r = func.call @main() : () -> {M}", "no entry function"),
        (f"%r = stablehlo.cholesky %m, lower = false : {M}", "only the lower factor"),
    ],
)
def test_what_jax_cannot_say_is_named(body, reason):
    with pytest.raises(Inexpressible, match=reason):
        translate(load(main_of("3x3xf32", body)), 1, RELEASE, 48)


@pytest.mark.parametrize(
    "kind", [np.float32, np.float64, jnp.bfloat16, np.complex64, np.int8, bool]
)
def test_listed_data_is_exact(kind):
    numbers = np.array([0.1, -0.0, 1 / 3, 100, 1e-40]).astype(kind)
    for array in (numbers, numbers[:0], numbers[2:3].reshape(()), np.repeat(numbers[:1], 99)):
        again = np.asarray(eval(listed(array)))
        assert (again.dtype, again.shape, again.tobytes()) == (kind, array.shape, array.tobytes())
    assert listed(np.arange(99)) is None


if __name__ == "__main__":
    for trip in TRIPS:
        try:
            round_trip(*trip)
        except Exception:
            print(trip, traceback.format_exc())
