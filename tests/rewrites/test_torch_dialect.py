"""The rewritten programs are run by IREE, and held against JAX and NumPy."""

import numpy as np
import pytest
from jax import lax

from reducer.rewrites import barriers, torch_dialect
from reducer.rewrites.places import offers
from reducer.rewrites.rewrite import rewritten
from tests.programs import load, render

compiler = pytest.importorskip("iree.compiler")
runtime = pytest.importorskip("iree.runtime")
pytestmark = pytest.mark.slow


def vtensor(array):
    return f"!torch.vtensor<[{','.join(map(str, array.shape))}],f32>"


def test_the_results_stay():
    rng = np.random.default_rng(0)
    groups, taken, made = (int(n) for n in rng.integers(2, 4, 3))
    shapes = [(1, groups * taken, 4, 5), (groups * made, taken, 2, 2), (groups * made,)]
    x, w, b = arrays = [rng.uniform(-1, 1, shape).astype("float32") for shape in shapes]
    y = lax.conv_general_dilated(x, w, (1, 1), [(1, 1)] * 2, feature_group_count=groups)
    y = np.asarray(y) + b[:, None, None]
    X, W, B, Y, Z = map(vtensor, (x, w, b, y, y[0]))
    ints = "!torch.list<int>"
    program = load(
        f"""func.func @main(%x: {X}, %w: {W}, %b: {B}) -> {Z} {{
          %one = torch.constant.int 1
          %groups = torch.constant.int {groups}
          %ones = torch.prim.ListConstruct %one, %one : (!torch.int, !torch.int) -> {ints}
          %y = torch.aten.conv2d %x, %w, %b, %ones, %ones, %ones, %groups : {X}, {W}, {B}, {ints}, {ints}, {ints}, !torch.int -> {Y}
          %z = torch.aten.squeeze %y : {Y} -> {Z}
          return %z : {Z}
        }}""",
        iree=True,
    )
    for rewrite in (
        barriers.util_barrier,
        torch_dialect.convolution_by_group,
        torch_dialect.as_reshape,
    ):
        offer = next(offers(program, program, [rewrite]))
        program = rewritten(program, rewrite, offer.places)
    binary = compiler.compile_str(render(program), target_backends=["vmvx"])
    got = runtime.load_vm_flatbuffer(binary, driver="local-sync").main(*arrays).to_host()
    np.testing.assert_allclose(got, y[0], atol=1e-5)
