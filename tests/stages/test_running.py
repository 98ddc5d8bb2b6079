"""Programs that compile, reduced with the real XLA."""

import sys

import numpy as np
import pytest

import reducer
from reducer import DoesNotFail, Options
from reducer.errors import InputError

pytestmark = pytest.mark.slow

# jaxlib 0.10.2 merges the slices, and does not clamp the second start.
WINDOWS = """
func.func @main(%x: tensor<6xf32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<1xf32> {
  %0 = stablehlo.add %j, %j : tensor<i32>
  %1 = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<6xf32>, tensor<i32>) -> tensor<2xf32>
  %2 = stablehlo.dynamic_slice %1, %0, sizes = [1] : (tensor<2xf32>, tensor<i32>) -> tensor<1xf32>
  return %2 : tensor<1xf32>
}"""
LOGARITHM = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.negate %x : tensor<2xf32> loc("model.py":3:1)
  %1 = stablehlo.log %0 : tensor<2xf32> loc("model.py":4:1)
  %2 = stablehlo.add %1, %x : tensor<2xf32> loc("model.py":5:1)
  return %2 : tensor<2xf32>
}"""
DIES_AT_THE_THIRD_STEP = """
import jax, numpy as np
jax.config.update("jax_debug_nans", True)
step = jax.jit(lambda unused, x: jax.numpy.log(x))
for x in (2.0, 1.0, -7.0):
    step(0, np.float32([x, 3]))
"""


@pytest.fixture
def given(tmp_path):
    def options(*arrays):
        np.savez(tmp_path / "real.npz", *arrays)
        return Options(inputs=tmp_path / "real.npz", diagnose=False)

    return options


@pytest.mark.long
def test_a_bug_that_needs_real_values(given, tmp_path):
    options = given([0.3, -0.1, 0.25, 0.8, -0.9, 0.6], 0, 2)
    try:
        result = reducer.reduce(WINDOWS, "xla", out=tmp_path / "out", options=options)
    except DoesNotFail:
        pytest.skip("this jaxlib clamps both slices")
    assert (result.ops_after, result.confirmed, result.private) == (2, True, [])
    assert result.elements_after <= 5
    assert "expected  actual" in result.comparison
    with np.load(tmp_path / "out/inputs.npz") as inputs:
        assert all((array == np.round(array)).all() for array in inputs.values())


def test_the_models_own_nan_gets_no_report(given, tmp_path):
    with pytest.raises(DoesNotFail, match=r"(?s)model's own.*stablehlo\.log.*model\.py:4"):
        reducer.reduce(LOGARITHM, "xla", out=tmp_path / "out", options=given([1.0, -1.0]))
    assert not (tmp_path / "out/report.md").exists()


def test_inputs_that_do_not_fit(given):
    with pytest.raises(InputError, match=r"real\.npz: Array 'arr_0' .* argument 0"):
        reducer.check(LOGARITHM, "xla", options=given([1.0]))


def test_capture_records_the_failing_call(tmp_path):
    (source,) = reducer.frameworks.capture([sys.executable, "-c", DIES_AT_THE_THIRD_STEP], tmp_path)
    assert (source.oracle, source.settings["run"]) == ("xla", True)
    with np.load(source.settings["inputs"]) as inputs:
        assert [array.tolist() for array in inputs.values()] == [[-7, 3]]


def test_a_sound_program_is_told_what_was_compared_and_on_what():
    with pytest.raises(DoesNotFail, match=r"right to .* \(1 element compared\)\. .* were made up"):
        reducer.check(
            WINDOWS.replace("add %j, %j", "subtract %j, %j"), "xla", options=Options(run=True)
        )
