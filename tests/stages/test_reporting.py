import pytest

import reducer
from reducer import Options

MODEL = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.cosine %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}"""


@pytest.mark.parametrize(("needs", "tells"), [("", False), ("tensor<4x", True)])
def test_a_passing_program_is_shared_only_with_the_same_ops(needs, tells, standin, tmp_path):
    compiler = standin(lambda text, *_: "cosine" in text and needs in text)
    result = reducer.reduce(MODEL, compiler, out=tmp_path, options=Options(jobs=1, diagnose=False))
    assert ("passes.mlir" in result.bundle) is tells is (tmp_path / "passes.mlir").exists()
