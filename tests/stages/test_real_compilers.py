import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import reducer
from reducer import Options
from tests.programs import CORPUS, REPOSITORY

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """What a diagnosis finds here must not depend on how busy the machine is."""
    monkeypatch.setattr("reducer.stages.proving.LEAST_SECONDS", 600)


@pytest.mark.long
def test_a_proto_comes_back_as_a_proto(tmp_path):
    result = reducer.reduce(CORPUS / "xla-spmd-ring-shift/input.pb", out=tmp_path / "out")
    assert (result.reduced, result.confirmed, result.elements_after) == ("reduced.pb", True, 8)
    assert result.ops_after <= 5
    assert (
        reducer.check(tmp_path / "out/reduced.pb", options=Options(devices=8)).signature
        == result.signature
    )


def miscompiles_dot_and_reduce():
    """Whether this CPU has the bug, by jax and numpy alone."""
    code = (
        "import jax, numpy as np\n"
        "m, x = (np.random.default_rng(0).uniform(-1, 1, (n, 3)).astype('f4') for n in (3, 40960))\n"
        "got = jax.jit(lambda m, x: jax.lax.dot_general(m, x, (([1], [1]), ([], []))).sum(0))(m, x)\n"
        "print(np.abs(got - (m @ x.T).sum(0)).max() > 0.1)"
    )
    env = {**os.environ, "JAX_PLATFORMS": "cpu"}
    said = subprocess.check_output([sys.executable, "-c", code], env=env, text=True, timeout=120)
    return said.strip() == "True"


@pytest.mark.long
def test_a_wrong_result_keeps_its_long_axis():
    if not miscompiles_dot_and_reduce():
        pytest.skip("this jaxlib computes it rightly on this CPU")
    source = """
func.func @main(%m: tensor<3x3xf32>, %x: tensor<40960x3xf32>) -> tensor<40960xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.tanh %m : tensor<3x3xf32>
  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [1] : (tensor<3x3xf32>, tensor<40960x3xf32>) -> tensor<3x40960xf32>
  %2 = stablehlo.reduce(%1 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3x40960xf32>, tensor<f32>) -> tensor<40960xf32>
  %3 = stablehlo.negate %2 : tensor<40960xf32>
  return %3 : tensor<40960xf32>
}"""
    options = Options(compare="xla_cpu_experimental_ynn_fusion_type=")
    result = reducer.reduce(source, "xla", options=options)
    assert (result.signature.kind, result.confirmed) == ("mismatch", True)
    assert result.ops_after <= 4
    assert result.elements_after > 8192


@pytest.mark.long
def test_a_long_chain_becomes_copies_of_one_op_and_says_so():
    flags = ["--iree-hal-target-backends=llvm-cpu", "--compile-to=stream"]
    source = CORPUS / "iree-window-usage-analysis/input.mlir"
    result = reducer.reduce(source, "iree", options=Options(flags=flags, diagnose=False))
    assert "usage analysis" in result.signature.message
    assert result.ops_after == result.text.count("stablehlo.pad") <= 18
    assert any("Copies of one stablehlo.pad" in doubt for doubt in result.doubts)


@pytest.mark.long
def test_the_failing_dispatch_goes_beside_the_result(tmp_path):
    flags = [
        "--iree-hal-target-device=hip",
        "--iree-rocm-target=gfx942",
        "--iree-opt-strip-assertions",
    ]
    source = REPOSITORY / "tests/oracles/programs/negated_sum.mlir"
    result = reducer.reduce(source, "iree", out=tmp_path / "out", options=Options(flags=flags))
    assert result.flags == {"needed": flags[:2], "unnecessary": flags[2:]}
    assert [part["kind"] for part in result.parts] == ["dispatch"]
    assert "hal.executable" in (tmp_path / "out/dispatch.mlir").read_text()


def test_a_nested_pipeline_is_reduced_to_its_last_pass(tmp_path):
    """What stands in for a crash is the sight of a multiplication that only two passes together make."""
    needed = ("iree-stablehlo-to-iree-input", "linalg-generalize-named-ops")
    pipeline = f"builtin.module(cse,{needed[0]},func.func(cse,{needed[1]}),symbol-dce)"
    command = [str(Path(sys.executable).with_name("iree-opt")), "{}", f"--pass-pipeline={pipeline}"]
    source = """
func.func @main(%a: tensor<4x6xf32>, %b: tensor<6x8xf32>) -> tensor<4x8xf32> {
  %0 = stablehlo.negate %a : tensor<4x6xf32>
  %1 = stablehlo.dot_general %0, %b, contracting_dims = [1] x [0] : (tensor<4x6xf32>, tensor<6x8xf32>) -> tensor<4x8xf32>
  %2 = stablehlo.tanh %1 : tensor<4x8xf32>
  return %2 : tensor<4x8xf32>
}"""
    result = reducer.reduce(
        source,
        "command",
        out=tmp_path / "out",
        options=Options(flags=command, match=r'(?s)"reduction".*arith\.mulf'),
    )
    assert result.pipelines == [
        {"given": pipeline, "needed": f"builtin.module({needed[0]},func.func({needed[1]}))"}
    ]
    assert result.diagnosis["pass"] == needed[1]
    (part,) = result.parts
    assert part["flags"] == [f"--pass-pipeline=builtin.module(func.func({needed[1]}))"]
    assert "stablehlo" not in (tmp_path / "out" / part["file"]).read_text()


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.long
def test_a_crash_reproducer_keeps_its_pipeline(tmp_path):
    command = ["mlir-opt-22", "{}", "--run-reproducer", "-o", "/dev/null"]
    result = reducer.reduce(
        CORPUS / "mlir-int-range-reproducer/input.mlir",
        "command",
        out=tmp_path / "out",
        options=Options(flags=command),
    )
    assert result.ops_after <= 5
    assert "ownership-based-buffer-deallocation" in result.text
    assert len(result.pipelines[0]["needed"]) < len(result.pipelines[0]["given"])


@pytest.mark.long
def test_a_bare_function_needs_no_main():
    source = """
func.func private @inner(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.tanh %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}
func.func @crop(%x: tensor<8xf32>, %init: tensor<f32>) -> tensor<7xf32> {
  %t = call @inner(%x) : (tensor<8xf32>) -> tensor<8xf32>
  %0 = "stablehlo.reduce_window"(%t, %init) <{window_dimensions = array<i64: 1>, padding = dense<[[-1, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<8xf32>, tensor<f32>) -> tensor<7xf32>
  return %0 : tensor<7xf32>
}"""
    result = reducer.reduce(source, "xla")
    assert (result.ops_after, result.signature.stage) == (2, "AlgebraicSimplifier")
    assert "@main(" in result.text
