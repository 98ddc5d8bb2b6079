"""Real bugs of jaxlib 0.10.2, from a small program to a script that is then run."""

import os
import subprocess
import sys

import numpy as np
import pytest

import reducer
from reducer import Options
from tests.programs import REPOSITORY
from tests.standins.neuron_environment import PROTO_ONLY, install_standin, old_python  # noqa: F401

pytestmark = pytest.mark.slow

CROPPING_WINDOW = REPOSITORY / "tests/oracles/programs/cropping_window.hlo"
MERGED_SLICES = """
func.func @main(%i: tensor<i32>, %j: tensor<i32>, %x: tensor<3xf32>) -> tensor<1xf32> {
  %a = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<3xf32>, tensor<i32>) -> tensor<2xf32>
  %b = stablehlo.dynamic_slice %a, %j, sizes = [1] : (tensor<2xf32>, tensor<i32>) -> tensor<1xf32>
  return %b : tensor<1xf32>
}"""
BROADCAST_PRODUCT = """
func.func @main(%x: tensor<2x2xf32>, %y: tensor<2xf32>) -> tensor<2x2xf32> {
  %a = stablehlo.broadcast_in_dim %y, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %b = stablehlo.multiply %x, %a : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}"""
UNKNOWN_TARGET = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %a = stablehlo.custom_call @xla.unheard_of(%x) : (tensor<f32>) -> tensor<f32>
  return %a : tensor<f32>
}"""


def ending(folder, flags=""):
    script = folder / "jax_repro.py"
    assert len(script.read_text().splitlines()) <= 30
    env = {**os.environ, "XLA_FLAGS": flags}
    return subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)


@pytest.mark.long
def test_hlo_that_aborts_becomes_a_script_that_aborts(tmp_path):
    result = reducer.reduce(CROPPING_WINDOW, out=tmp_path, options=Options(diagnose=False))
    assert "jax_repro.py" in result.bundle
    assert "lax.reduce_window(" in (tmp_path / "report.md").read_text()
    assert "Check failed" in ending(tmp_path).stderr


@pytest.mark.long
def test_a_wrong_result_ends_in_an_assertion_that_the_workaround_satisfies(tmp_path):
    np.savez(tmp_path / "in.npz", np.int32(0), np.int32(2), np.float32([1, 2, 3]))
    options, out = Options(inputs=tmp_path / "in.npz", diagnose=False), tmp_path / "out"
    reducer.reduce(MERGED_SLICES, "xla", out=out, options=options)
    assert "AssertionError" in ending(out).stderr
    assert ending(out, "--xla_disable_hlo_passes=algsimp").returncode == 0


def test_without_a_script_the_report_says_why(tmp_path):
    reducer.reduce(UNKNOWN_TARGET, "xla", out=tmp_path, options=Options(diagnose=False))
    assert not (tmp_path / "jax_repro.py").exists()
    assert "no JAX call is known" in (tmp_path / "report.md").read_text()


@pytest.mark.long
def test_for_the_neuron_standin_only_the_lowering_is_checked(tmp_path, old_python):  # noqa: F811
    toolchain = install_standin(tmp_path / "sdk", old_python, PROTO_ONLY)
    options, out = Options(toolchain=toolchain, diagnose=False), tmp_path / "out"
    reducer.reduce(BROADCAST_PRODUCT, "neuronx-cc", out=out, options=options)
    assert "lax.mul(" in (out / "jax_repro.py").read_text()
    assert "What it lowers to shows the bug" in (out / "report.md").read_text()
