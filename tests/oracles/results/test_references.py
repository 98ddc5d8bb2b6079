"""`--run` with the real XLA and the real references."""

import sys
from pathlib import Path

import numpy as np
import pytest

from oracles import Limits, Settings, SetupError, create, process
from oracles.results.builds import driver_outcome
from oracles.signatures import RUNNING, outcome_of
from oracles.standalone import execution, xla_driver

pytestmark = pytest.mark.slow

LIMITS = Limits(seconds=60)


def function(result, *lines, arguments="%x: tensor<64xf32>"):
    body = "\n".join(f"%{i} = stablehlo.{line}" for i, line in enumerate(lines))
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %{len(lines) - 1} : {result}\n}}"


F, I32 = "tensor<64xf32>", "tensor<64xi32>"
SOUND = {
    "cancellation": function(
        F,
        f"constant dense<1.0e9> : {F}",
        f"constant dense<-1.0e9> : {F}",
        f"add %x, %0 : {F}",
        f"add %2, %1 : {F}",
    ),
    "reciprocal": function(
        I32,
        f"constant dense<41.0> : {F}",
        f"iota dim = 0 : {F}",
        f"divide %1, %0 : {F}",
        f"convert %2 : ({F}) -> {I32}",
    ),
    "denormals": function(
        F,
        f"constant dense<1.0e-20> : {F}",
        f"multiply %x, %0 : {F}",
        f"multiply %1, %0 : {F}",
        f"sign %2 : {F}",
    ),
    "start of a sum": function(
        "tensor<f32>",
        "constant dense<1.0e3> : tensor<f32>",
        "reduce(%x init: %0) applies stablehlo.add across dimensions = [0] : (tensor<4096xf32>, tensor<f32>) -> tensor<f32>",
        arguments="%x: tensor<4096xf32>",
    ),
    "lapack": function(
        "tensor<2x2xf32>",
        "custom_call @lapack_spotrf_ffi(%x) {mhlo.backend_config = {uplo = 76 : ui8}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>]} : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<i32>)",
        arguments="%x: tensor<2x2xf32>",
    )
    .replace("%0 =", "%0:2 =")
    .replace("return %0", "return %0#0"),
}
WINDOWS = function(
    "tensor<1xf32>",
    "dynamic_slice %x, %i, sizes = [2] : (tensor<4xf32>, tensor<i32>) -> tensor<2xf32>",
    "dynamic_slice %0, %j, sizes = [1] : (tensor<2xf32>, tensor<i32>) -> tensor<1xf32>",
    arguments="%x: tensor<4xf32>, %i: tensor<i32>, %j: tensor<i32>",
)
TRANSPOSE = function(
    "tensor<2x2xf32>",
    "transpose %x, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>",
    arguments="%x: tensor<2x2xf32>",
)


def xla(**settings):
    return create("xla", Settings(toolchain=Path(sys.prefix), **settings))


def run_repro(repro, file, folder):
    for name, data in {**repro.files, file.name: file.read_bytes()}.items():
        (folder / name).write_bytes(data)
    return outcome_of(process.run([sys.executable, *repro.argv[1:]], cwd=folder, limits=LIMITS))


@pytest.fixture(scope="module")
def running():
    oracle = xla(run=True)
    yield oracle
    oracle.close()


def test_the_scripts_agree_on_their_words():
    assert (execution.RUNNING, execution.NO_VERDICT) == (RUNNING, xla_driver.NO_VERDICT)


@pytest.mark.parametrize("name", SOUND)
def test_what_a_compiler_may_do_is_no_bug(name, running, write):
    outcome = running.run(write("a.mlir", SOUND[name]), LIMITS)
    assert outcome.status == "passed" and "reference" not in outcome.advice, outcome


@pytest.mark.parametrize("element", ["bf16", "i1", "i4", "complex<f32>", "f8E4M3FN", "ui64"])
def test_the_reference_takes_and_gives_every_type(element, running, write, tmp_path):
    type = f"tensor<5x{element}>"
    file = write(
        "a.mlir", function(type, f"reverse %x, dims = [0] : {type}", arguments=f"%x: {type}")
    )
    (result,), calls = running.evaluate(file, LIMITS)
    (given,) = execution.arrays.arguments([execution.arrays.parse_type(type)], None)
    assert (result.dtype, result.tobytes(), calls) == (given.dtype, given[::-1].tobytes(), 1)


def test_an_op_that_the_evaluator_lacks_falls_back(running, write):
    (result,), calls = running.evaluate(write("a.mlir", SOUND["lapack"] + " "), LIMITS)
    assert (result.shape, calls) == ((2, 2), 2)


def test_a_wrong_result_and_its_repro(running, write, tmp_path):
    file = write("in/a.mlir", WINDOWS)
    assert running.run(file, LIMITS).status == "passed"
    np.savez(file.with_name("inputs.npz"), np.float32([1, 2, 3, 4]), 0, 3)
    outcome = running.run(file, LIMITS)
    if outcome.status == "passed":
        pytest.skip("this jaxlib clamps both slices")
    assert outcome.output.splitlines()[3].split() == ["[0]", "2", "4"]
    assert run_repro(running.repro(file), file, tmp_path).signature == outcome.signature


def test_a_wrong_reference_is_named_as_such(write):
    oracle = xla(compare="xla_disable_all_hlo_passes=true")
    file = write("a.mlir", TRANSPOSE)
    outcome = oracle.run(file, LIMITS)
    if outcome.status == "passed":
        pytest.skip("this jaxlib transposes rightly without its passes")
    assert outcome.signature.message.startswith("in the build with xla_disable_all_hlo_passes")
    assert "--override=xla_disable_all_hlo_passes=true" in oracle.repro(file).argv
    oracle.close()


def test_the_repro_of_a_comparison_makes_both_builds(write, tmp_path):
    oracle, file = xla(compare="xla_disable_hlo_passes=algsimp"), write("in/a.mlir", WINDOWS)
    np.savez(file.with_name("inputs.npz"), np.float32([1, 2, 3, 4]), 0, 3)
    outcome, repro = oracle.run(file, LIMITS), oracle.repro(file)
    oracle.close()
    if outcome.status == "passed":
        pytest.skip("this jaxlib clamps both slices")
    assert (
        outcome.signature.message
        == "results differ from the build with xla_disable_hlo_passes=algsimp"
    )
    assert "expected.npz" not in repro.files
    assert run_repro(repro, file, tmp_path).signature == outcome.signature


def test_an_unknown_reference():
    with pytest.raises(SetupError, match="numpy, interpreter, xla"):
        xla(reference="scipy")


def test_an_error_of_the_driver_is_no_signature(write, tmp_path):
    code = (
        "import sys; from oracles.standalone import xla_driver as driver\n"
        "driver.build = lambda *args: len(1); sys.exit(driver.main(sys.argv[1:]))"
    )
    argv = [sys.executable, "-c", code, write("a.mlir", TRANSPOSE)]
    outcome = driver_outcome(process.run(argv, cwd=Path(__file__).parents[3], limits=LIMITS))
    assert (outcome.status, outcome.signature, "TypeError" in outcome.advice) == (
        "setup",
        None,
        True,
    )
