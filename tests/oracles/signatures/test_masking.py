import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracles.signatures.masking import mask

SAME = [
    ("'tensor<4x?x8xbf16>' to 'memref<3xf32, strided<[1]>>'", "'tensor<f32>' to 'memref<i8>'"),
    ("got '!torch.vtensor<[1,24,4],f16>'", "got '!torch.vtensor<[],si64>'"),
    (
        "incompatible shapes: f32[4,6,4]{2,1,0} and s32[<=6]",
        "incompatible shapes: pred[] and bf16[1]",
    ),
    ("shape (f32[2], s32[], /*index=2*/(u8[1], token[]))", "shape (f8e4m3fn[2])"),
    ("unsupported type BF16, i64 or float32", "unsupported type F32, ui8 or int8"),
    ("dims [0, 1, -2] vs {3,2,1}", "dims [] vs {0}"),
    ("types ('f32', 'i32', 'f32')", "types ('f16')"),
    ("uses 65600 bytes, 12.5MB, 4x8x2 in 3ms", "uses 8 bytes, 1KB, 2 in 1.5s"),
    ("value %7588 and %arg3#1 of @main::@inner", 'value %0 and %x of @"a b"'),
    ("instruction reduce_window_sum.43 failed", "instruction reduce_op_123 failed"),
    ("all-reduce.15.clone, Arg_0.1", "dot.2"),
    ("in main$async_dispatch_12_matmul_128x256_f32", "in f_dispatch_0_matmul_2x2_bf16"),
    ("at /tmp/reduce-a1/b/c.mlir:67:11 and ./x/y", "at input.mlir:1:1 and ~/z"),
    ("external/xla/xla/shape.cc:17", "/build/shape.cc:20"),
    ("at 0x7f5450c40634 id 8f14e45f-ceea-467f-a0e6-0123456789ab", "at 0x10 id 0123456789abcdef"),
    ("2026-01-02T04:46:26.646Z stop", "11:00:00 stop"),
    ('op loc(callsite("f"("a.py":1:2) at "b")) bad', 'op loc("reduce_op_7") bad'),
    ('x, metadata={op_name="jit(f)/mul" stack_frame_id=128} y', "x y"),
    ("map affine_map<(d0, d1) -> (d1)> on d1", "map affine_map<() -> ()> on d0"),
    ('for #hal.executable.target<"rocm", {a = #b.c<>}>', 'for #hal.executable.target<"rocm">'),
    ("from {devices=[2,4]<=[8] last_tile_dim_replicate}", "from {replicated}"),
    ("no room for buf22 in ^bb12 of sg0002", "no room for buf7 in ^bb1 of sg0000"),
    ("live: buf1, buf2, buf30", "live: buf4"),
    ("shapes (64, 32), [64 32] and 64 x 32", "shapes (1,), [2] and 2"),
    ("shape (64, 32) strides [[8, 2], [1, 4]]", "shape () strides [[1, 1]]"),
    ("in tmpab12cd and tmp.XyZkPq as k3j9x", "in tmpqzxwvu_k and tmp.a1B2c3 as f7a77"),
    ("\x1b[1;31merror\x1b[0m:  a\n b", "error: a b"),
    ('"sum.43" (f32[8]{0}) vs "add" (f32[9]{0})', '"reduce-window" (f32[1]) vs "add" (f32[2])'),
    ("but found custom_call.17 live.", "but found custom_call live."),
    ("but found add.2 live", "but found transpose live"),
    ("no room for all_reduce.3 here", "no room for all_reduce here"),
    ("in instruction 'dynamic-slice.9'", "in instruction 'dynamic-slice'"),
    ("Undefined SB Memloc dot.4_set", "Undefined SB Memloc dot_set"),
]
DIFFERENT = [
    ("'tensor.empty' op failed", "'tensor.pad' op failed"),
    ("'linalg.conv_2d_nhwc_hwcf' op failed", "'linalg.conv_2d_nchw_fchw' op failed"),
    ("'torch.aten.max_pool2d' op failed", "'torch.aten.avg_pool2d' op failed"),
    ("'onnx.top_k' op", "'onnx.sort' op"),
    ("[NCC_IXCG967] internal error", "[NCC_IXCG968] internal error"),
    ("Invalid binary instruction opcode copy", "Invalid binary instruction opcode tuple"),
    ("in a/shape.cc:3", "in a/layout.cc:3"),
    ("cannot lower log2", "cannot lower log10"),
    ("cannot lower conv2d", "cannot lower conv3d"),
    ("cannot lower buf1", "cannot lower reg1"),
    ("for gfx942", "for gfx1100"),
    ("Unsupported instruction sort", "Unsupported instruction gather"),
    ("reduce_window is not implemented", "all_reduce is not implemented"),
    ("'stablehlo.all_reduce' op failed", "'stablehlo.all_gather' op failed"),
    ("found to be used with operator multiply", "found to be used with operator dot"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_what_varies_is_hidden(one, other):
    assert mask(one) == mask(other)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_what_tells_bugs_apart_is_kept(one, other):
    assert mask(one) != mask(other)


@pytest.mark.parametrize("piece", ["tensor<", "a.", "a-", "a_", "(", "1x", "/a", "loc(", "%"])
def test_hostile_text_gives_a_short_line(piece):
    assert len(mask(piece * 200_000)) <= 400


sizes = st.lists(st.integers(0, 1 << 32), min_size=1, max_size=6)
elements = st.sampled_from(["f32", "bf16", "i1", "s64", "u8"])


def error_about(dims, element):
    crossed, listed = "x".join(map(str, dims)), ",".join(map(str, dims))
    return (
        f"'tensor.pad' op cannot fit tensor<{crossed}x{element}> in {element}[{listed}]: "
        f"{crossed} needs {sum(dims)} bytes at {dims} of %v{dims[0]}, add.{dims[-1]}"
    )


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(sizes, elements)
def test_masking_ignores_sizes(dims, element):
    assert mask(error_about(dims, element)) == mask(error_about([1], "f32"))
