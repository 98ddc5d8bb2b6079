"""Constants in loops."""

import pytest

from reducer.passes import constants
from tests.programs import exported, kinds, load, results, verified

LOOP = """
func.func @main(%x: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<1x4xf32> cond {
    %more = stablehlo.compare LT, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %flat = stablehlo.reshape %v : (tensor<1x4xf32>) -> tensor<4xf32>
    %sine = stablehlo.sine %flat : tensor<4xf32>
    %wide = stablehlo.reshape %sine : (tensor<4xf32>) -> tensor<1x4xf32>
    stablehlo.return %next, %wide : tensor<i32>, tensor<1x4xf32>
  }
  return %0#1 : tensor<1x4xf32>
}
"""


@pytest.fixture(params=["mlir", "hlo"])
def either(request):
    return lambda source: load(source) if request.param == "mlir" else load(exported(load(source)))


def test_a_condition_on_a_counter_becomes_true_or_false(either):
    found = results(constants.fold_to_constants, either(LOOP))
    assert all("sine" in kinds(each) for each in found)
    texts = [verified(each) for each in found if "compare" not in kinds(each)]
    assert [("true" in text, "false" in text) for text in texts] == [(True, False), (False, True)]
