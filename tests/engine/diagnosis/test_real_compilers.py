import shlex
import subprocess

import pytest

import reducer
from oracles.environment import find_program
from reducer import Options

pytestmark = pytest.mark.slow

CROP = """func.func @main(%x: tensor<6xf32>, %start: tensor<f32>) -> tensor<4xf32> {
  %0 = "stablehlo.reduce_window"(%x, %start) <{window_dimensions = array<i64: 1>, padding = dense<-1> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<6xf32>, tensor<f32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"""
EMPTY_DOT = """func.func @main(%a: tensor<3x0xf32>, %b: tensor<0xf32>) -> tensor<3xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<3x0xf32>, tensor<0xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}"""


@pytest.mark.long
def test_xla_is_cured_by_turning_off_the_pass_that_aborts():
    found = reducer.reduce(CROP, "xla").diagnosis
    (cure,) = (each for each in found["workarounds"] if "hlo_passes" in each["line"])
    assert (found["pass"], cure["line"]) == ("algsimp", "XLA_FLAGS=--xla_disable_hlo_passes=algsimp")  # fmt: skip
    assert cure["cures_input"] and cure["results_checked"]


def test_irees_test_shows_a_crash_of_its_nested_compile_with_one_pass(tmp_path):
    if not (tool := find_program("iree-opt", None)):
        pytest.skip("IREE is not installed")
    flags = ("--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu")
    found = reducer.reduce(EMPTY_DOT, "iree", out=tmp_path, options=Options(flags=flags)).diagnosis
    assert found["pass"] == "iree-flow-annotate-dispatches"
    line = (tmp_path / "test.mlir").read_text().splitlines()[0]
    argv = shlex.split(line.removeprefix("// RUN: iree-opt").replace("%s", "test.mlir"))
    run = subprocess.run([tool, *argv], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert found["pass"] in line and run.returncode and "Stack dump" in run.stderr


def test_a_pass_of_a_pipeline_is_blamed_for_what_shows_only_after_all_of_them():
    if not (tool := find_program("iree-opt", None)):
        pytest.skip("IREE is not installed")
    model = "func.func @f(%x: i32) -> i32 {\n %0 = arith.subi %x, %x : i32\n return %0 : i32\n}"
    command = (str(tool), "{}", "--pass-pipeline=builtin.module(canonicalize,symbol-dce)")
    options = Options(flags=command, match=r"arith.constant 0 : i32\n *return %c0", jobs=1)
    found = reducer.reduce(model, "command", options=options).diagnosis
    assert found["pass"] == "canonicalize"
    assert found["workarounds"][0]["add"] == ["--pass-pipeline=builtin.module(symbol-dce)"]
