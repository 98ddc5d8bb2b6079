"""Programs whose entry points declare no types, and modules that fail as they are loaded."""

import sys
from pathlib import Path

import numpy as np
import pytest

from oracles import Limits, Settings, create, process
from oracles.results.builds import IREE_RUNNER

pytest.importorskip("iree.runtime")
pytestmark = pytest.mark.slow

LIMITS = Limits(seconds=60)
X, I, Y = "!torch.vtensor<[3,2],f32>", "!torch.vtensor<[2],si64>", "!torch.vtensor<[2,2],f32>"  # noqa: E741
META = "torch.onnx_meta.ir_version = 9 : si64, torch.onnx_meta.opset_version = 17 : si64"
ONNX = f"""func.func @"a model"(%x: {X} {{a.b = "c, d)"}}, %i: {I}) -> {Y} attributes {{{META}}} {{
  %0 = torch.operator "onnx.Constant"() {{torch.onnx.value = dense_resource<w> : tensor<2xsi64>}} : () -> {I}
  %1 = torch.operator "onnx.Add"(%i, %0) : ({I}, {I}) -> {I}
  %2 = torch.operator "onnx.Gather"(%x, %1) {{torch.onnx.axis = 0 : si64}} : ({X}, {I}) -> {Y}
  return %2 : {Y}
}}
{{-# dialect_resources: {{ builtin: {{ w: "0x0800000001000000000000000000000000000000" }} }} #-}}
"""
INITIALIZER = """util.initializer {
  %0 = arith.constant 3 : i32
  %1 = util.optimization_barrier %0 : i32
  util.status.check_ok %1, "planted"
  util.return
}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }
"""


@pytest.fixture(scope="module")
def iree():
    flags = ("--iree-hal-target-backends=vmvx",)
    oracle = create("iree", Settings(flags, toolchain=Path(sys.prefix), run=True))
    yield oracle
    oracle.close()


def test_an_onnx_program_is_called_and_held_against_onnx(iree, write):
    pytest.importorskip("onnx")
    file, table = write("a.mlir", ONNX), np.float32([[1, 2], [3, 4], [5, 6]])
    np.savez(file.with_name("inputs.npz"), table, np.int64([1, 0]))
    outcome = iree.run(file, LIMITS)
    assert (outcome.status, outcome.compared, outcome.calls) == ("passed", 4, 2), outcome
    assert iree.evaluate(file, LIMITS)[0][0].tolist() == [[5, 6], [1, 2]]


def test_the_types_are_read_from_the_generic_form_too():
    generic = f'"func.func"() <{{function_type = ({X}, {I}) -> ({Y}), sym_name = "f"}}> ({{'
    code = f"import iree_run; print(*iree_run.source_types({generic!r}, 'f'))"
    ran = process.run([sys.executable, "-Bc", code], cwd=IREE_RUNNER.parent, limits=LIMITS)
    assert ran.output.split() == [X, I]


def test_an_error_in_an_initializer_is_a_failure(iree, write):
    signature = iree.run(write("a.mlir", INITIALIZER), LIMITS).signature
    assert signature.running and "planted" in signature.message
