"""Small programs, by name, that between them use every op with a shape rule.

Each takes `n`, which draws a size, so that a seed gives other shapes.
"""

import random

import jax
import jax.numpy as jnp
from jax import lax


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def i32(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def convolution(n, groups=1, **options):
    options = {"window_strides": (2, 1), "padding": ((2, 1), (0, 3)), **options}
    channels = n()
    kernel = f32(groups * 3, channels, 3, 2)
    return (
        lambda x, k: lax.conv_general_dilated(x, k, feature_group_count=groups, **options),
        f32(n(), groups * channels, n() + 6, n() + 6),
        kernel,
    )


def pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 2), (1, 2, 1), ((0, 0), (1, 2), (0, 0)))


def depthwise_gradient(x, k):
    return jax.grad(
        lambda k: lax.conv_general_dilated(x, k, (1,), "SAME", feature_group_count=6).sum()
    )(k)


TRACED = {
    "elementwise": lambda n: (
        lambda x: jnp.where(x > 0, jnp.tanh(x), x * x).astype(jnp.bfloat16),
        f32(n(), 1, n()),
    ),
    "chlo": lambda n: (lambda x: lax.erf_inv(x) + lax.lgamma(x), f32(n(), n())),
    "broadcast": lambda n: (lambda x, y: x[:, None] + y[None, :], f32(n()), f32(n())),
    "transpose": lambda n: (lambda x: x.transpose(2, 0, 3, 1)[::-1], f32(n(), 1, n(), n())),
    "reshape": lambda n: (lambda x: x.reshape(3, -1, 1, 2).reshape(-1), f32(6 * n(), n())),
    "bitcast": lambda n: (lambda x: lax.bitcast_convert_type(x, jnp.int8), f32(n(), n())),
    "slice": lambda n: (
        lambda x: lax.slice(x, (2, 1, 0), (5, x.shape[1], x.shape[2]), (1, 3, 1)),
        f32(n() + 4, n() + 4, n()),
    ),
    "dynamic_slice": lambda n: (
        lambda x, i: lax.dynamic_slice(x, (i, i, i), (3, 1, x.shape[2])),
        f32(n() + 3, 1, n()),
        i32(),
    ),
    "dynamic_update_slice": lambda n: (
        lambda x, i: lax.dynamic_update_slice(x, x[:3], (i, i)),
        f32(n() + 3, n()),
        i32(),
    ),
    "pad": lambda n: (
        lambda x: lax.pad(x, 0.0, ((3, -1, 2), (0, 0, 0), (-2, 5, 0))),
        f32(n(), n(), n() + 2),
    ),
    "concatenate": lambda n: (
        lambda x, y: jnp.concatenate([x, y, x], 1),
        f32(7, n(), 1),
        f32(7, n(), 1),
    ),
    "dot_general": lambda n: (
        lambda x, y: jnp.einsum("bik,kbj->bij", x, y),
        f32(6, n(), 9),
        f32(9, 6, n()),
    ),
    "convolution": convolution,
    "grouped_convolution": lambda n: convolution(n, 4, rhs_dilation=(2, 3)),
    "transposed_convolution": lambda n: convolution(n, lhs_dilation=(2, 3)),
    "batch_groups": lambda n: (depthwise_gradient, f32(n(), 6, n() + 4), f32(6, 1, 3)),
    "reduce": lambda n: (lambda x: (x.sum((0, 2)), x.argmax(1)), f32(n(), n(), n())),
    "reduce_window": lambda n: (pool, f32(n(), n() + 3, n() + 3)),
    "select_and_scatter": lambda n: (jax.grad(lambda x: pool(x).sum()), f32(n(), n() + 3, n() + 3)),
    "gather": lambda n: (lambda x, i: x[i, 1:], f32(n(), n(), n()), i32(n(), n())),
    "batched_gather": lambda n: (jax.vmap(lambda x, i: x[i]), f32(7, n(), n()), i32(7, n())),
    "scatter": lambda n: (lambda x, i: x.at[i, :2].add(1.0), f32(n(), n(), n()), i32(n())),
    "batched_scatter": lambda n: (
        jax.vmap(lambda x, i: x.at[i].set(1.0)),
        f32(7, n(), n()),
        i32(7, n()),
    ),
    "sort": lambda n: (lambda x: jnp.argsort(x, 1), f32(n(), n(), 1)),
    "top_k": lambda n: (lambda x: lax.top_k(x, 5), f32(n(), n() + 5)),
    "fft": lambda n: (lambda x: jnp.fft.irfft(jnp.fft.fft2(jnp.fft.rfft(x))), f32(n(), n(), n())),
    "rng": lambda n: (lambda x: x + lax.rng_uniform(0.0, 1.0, x.shape), f32(n(), n())),
    "rng_bit_generator": lambda n: (
        lambda k: lax.rng_bit_generator(k, (9, 7)),
        jax.ShapeDtypeStruct((4,), jnp.uint32),
    ),
    "while": lambda n: (lambda x: lax.scan(lambda c, row: (c + row, c), x[0], x), f32(n(), n())),
    "case": lambda n: (
        lambda i, x: lax.switch(i, [jnp.sin, jnp.negative, lambda x: x[::-1]], x),
        i32(),
        f32(n(), n()),
    ),
    "call": lambda n: (lambda x: jax.nn.relu(jax.nn.relu(x) - 1), f32(n(), n())),
    "constant": lambda n: (lambda x: x + jnp.array([[1.0, 2, 3, 4, 5, 6, 7]]), f32(n(), 7)),
    "barrier": lambda n: (lambda x, y: lax.optimization_barrier((x, y)), f32(n()), f32(n(), n())),
}

SHARDED = """
sdy.mesh @mesh = <["data"=2, "model"=4]>
func.func @main(%x: tensor<24x1x40xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"data"}, {}, {"model"}]>}) -> tensor<24x1x40xf32> {
  %0 = sdy.sharding_constraint %x <@mesh, [{"data", "model"}, {}, {}]> : tensor<24x1x40xf32>
  %1 = sdy.manual_computation(%0) in_shardings=[<@mesh, [{}, {}, {"model"}]>] out_shardings=[<@mesh, [{}, {}, {"model"}]>] manual_axes={"model"} (%y: tensor<24x1x10xf32>) {
    %2 = stablehlo.negate %y : tensor<24x1x10xf32>
    %3 = stablehlo.tanh %2 : tensor<24x1x10xf32>
    %4 = stablehlo.add %3, %2 : tensor<24x1x10xf32>
    sdy.return %4 : tensor<24x1x10xf32>
  } : (tensor<24x1x40xf32>) -> tensor<24x1x40xf32>
  %5 = stablehlo.abs %1 {sdy.sharding = #sdy.sharding_per_value<[<@mesh, [{"data"}, {}, {}]>]>} : tensor<24x1x40xf32>
  return %5 : tensor<24x1x40xf32>
}"""
GSPMD = """
func.func @main(%x: tensor<24x1x40xf32> {mhlo.sharding = "{devices=[2,1,4]<=[8]}"}) -> tensor<12x1x10xf32> {
  %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2,1,4]<=[8]}"} : (tensor<24x1x40xf32>) -> tensor<24x1x40xf32>
  %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {mhlo.sharding = "{manual}"} : (tensor<24x1x40xf32>) -> tensor<12x1x10xf32>
  return %1 : tensor<12x1x10xf32>
}"""
COLLECTIVES = """
func.func @main(%x: tensor<12x20xf32>) -> tensor<24x10xf32> {
  %0 = "stablehlo.all_gather"(%x) <{all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (tensor<12x20xf32>) -> tensor<24x20xf32>
  %1 = "stablehlo.reduce_scatter"(%0) <{scatter_dimension = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<24x20xf32>) -> tensor<12x20xf32>
  %2 = "stablehlo.collective_permute"(%1) <{source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}> : (tensor<12x20xf32>) -> tensor<12x20xf32>
  %3 = "stablehlo.all_to_all"(%2) <{split_dimension = 1 : i64, concat_dimension = 0 : i64, split_count = 2 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (tensor<12x20xf32>) -> tensor<24x10xf32>
  return %3 : tensor<24x10xf32>
}"""
ALGEBRA = """
func.func @main(%a: tensor<5x9x9xf32>, %b: tensor<5x9x7xf32>, %s: tensor<7xf32>) -> tensor<6x5x9x7xf32> {
  %0 = stablehlo.cholesky %a, lower = true : tensor<5x9x9xf32>
  %1 = "stablehlo.triangular_solve"(%0, %b) <{left_side = true, lower = true, transpose_a = #stablehlo<transpose NO_TRANSPOSE>, unit_diagonal = false}> : (tensor<5x9x9xf32>, tensor<5x9x7xf32>) -> tensor<5x9x7xf32>
  %2 = "stablehlo.batch_norm_inference"(%1, %s, %s, %s, %s) <{epsilon = 1.0 : f32, feature_index = 2 : i64}> : (tensor<5x9x7xf32>, tensor<7xf32>, tensor<7xf32>, tensor<7xf32>, tensor<7xf32>) -> tensor<5x9x7xf32>
  %3 = stablehlo.broadcast %2, sizes = [6] : (tensor<5x9x7xf32>) -> tensor<6x5x9x7xf32>
  return %3 : tensor<6x5x9x7xf32>
}"""
WRITTEN = {"shardy": SHARDED, "gspmd": GSPMD, "collectives": COLLECTIVES, "algebra": ALGEBRA}
NAMES = [*TRACED, *WRITTEN]

LINALG = """
#id = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
util.global private @weights = dense<2.0> : tensor<12x10xf32>
func.func @main(%x: tensor<1x18x14x6xf32>, %k: tensor<3x3x6x12xf32>, %d: tensor<?x12xf32>, %n: index) -> (tensor<1x48x10xf32>, tensor<?x10xf32>, tensor<10x48xf32>, tensor<48xf32>) {
  %zero = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 1, 0, 0] high[0, 2, 1, 0] {
  ^bb0(%a: index, %b: index, %c: index, %e: index):
    tensor.yield %zero : f32
  } : tensor<1x18x14x6xf32> to tensor<1x21x15x6xf32>
  %0 = tensor.empty() : tensor<1x10x7x12xf32>
  %1 = linalg.fill ins(%zero : f32) outs(%0 : tensor<1x10x7x12xf32>) -> tensor<1x10x7x12xf32>
  %2 = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>} ins(%p, %k : tensor<1x21x15x6xf32>, tensor<3x3x6x12xf32>) outs(%1 : tensor<1x10x7x12xf32>) -> tensor<1x10x7x12xf32>
  %3 = tensor.extract_slice %2[0, 2, 1, 0] [1, 8, 6, 12] [1, 1, 1, 1] : tensor<1x10x7x12xf32> to tensor<8x6x12xf32>
  %4 = tensor.collapse_shape %3 [[0, 1], [2]] : tensor<8x6x12xf32> into tensor<48x12xf32>
  %w = util.global.load @weights : tensor<12x10xf32>
  %5 = tensor.empty() : tensor<48x10xf32>
  %6 = linalg.matmul ins(%4, %w : tensor<48x12xf32>, tensor<12x10xf32>) outs(%5 : tensor<48x10xf32>) -> tensor<48x10xf32>
  %7 = tensor.expand_shape %6 [[0, 1], [2]] output_shape [1, 48, 10] : tensor<48x10xf32> into tensor<1x48x10xf32>
  %8 = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<1x48x10xf32>) outs(%7 : tensor<1x48x10xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = math.exp %a : f32
    linalg.yield %c : f32
  } -> tensor<1x48x10xf32>
  %9 = tensor.empty(%n) : tensor<?x10xf32>
  %10 = linalg.matmul ins(%d, %w : tensor<?x12xf32>, tensor<12x10xf32>) outs(%9 : tensor<?x10xf32>) -> tensor<?x10xf32>
  %11 = tensor.insert_slice %w into %10[3, 0] [12, 10] [1, 1] : tensor<12x10xf32> into tensor<?x10xf32>
  %12 = tensor.empty() : tensor<10x48xf32>
  %13 = linalg.transpose ins(%6 : tensor<48x10xf32>) outs(%12 : tensor<10x48xf32>) permutation = [1, 0]
  %14 = tensor.empty() : tensor<48xf32>
  %15 = linalg.reduce { arith.addf } ins(%13 : tensor<10x48xf32>) outs(%14 : tensor<48xf32>) dimensions = [0]
  return %8, %11, %13, %15 : tensor<1x48x10xf32>, tensor<?x10xf32>, tensor<10x48xf32>, tensor<48xf32>
}"""


def stablehlo(name, seed=0):
    if name in WRITTEN:
        return WRITTEN[name]
    draw = random.Random(f"{name}{seed}")
    function, *arguments = TRACED[name](lambda: draw.randint(5, 24))
    return jax.jit(function).lower(*arguments).as_text()
