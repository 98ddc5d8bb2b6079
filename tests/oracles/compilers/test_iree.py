import os
import sys
from pathlib import Path

import pytest

from oracles import Limits, Settings, SetupError, create, process
from oracles.environment import own_environment, path_with
from oracles.signatures import outcome_of

pytest.importorskip("iree")
pytestmark = pytest.mark.slow

OURS = Path(sys.prefix)
LIMITS = Limits(seconds=120)
CPU = ("--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu")
GENERIC = (*CPU, "--iree-llvmcpu-target-cpu=generic")
ROUNDING = """\
func.func @main(%a: tensor<64xi32>) -> tensor<64xi32> {
  %offset = stablehlo.constant dense<4096> : tensor<64xi32>
  %0 = stablehlo.add %a, %offset : tensor<64xi32>
  %1 = stablehlo.convert %0 : (tensor<64xi32>) -> tensor<64xf32>
  %2 = stablehlo.convert %1 : (tensor<64xf32>) -> tensor<64xi32>
  return %2 : tensor<64xi32>
}
"""
UNINITIALISED = """\
func.func @main(%a: tensor<8xbf16>) -> (tensor<4096xbf16>, tensor<8xbf16>) {
  %0 = tensor.empty() : tensor<4096xbf16>
  %1 = tensor.insert_slice %a into %0[0] [8] [1] : tensor<8xbf16> into tensor<4096xbf16>
  return %1, %a : tensor<4096xbf16>, tensor<8xbf16>
}
"""


def iree(*flags, **settings):
    return create("iree", Settings(flags, toolchain=OURS, **settings))


def run_repro(oracle, file, folder):
    repro = oracle.repro(file)
    for name, data in {**repro.files, file.name: file.read_bytes()}.items():
        (folder / name).write_bytes(data)
    return process.run(repro.argv, cwd=folder, limits=LIMITS, env=path_with(OURS / "bin"))


def test_a_crash_has_names_without_llvm_symbolizer(programs, monkeypatch, tmp_path):
    oracle, file = iree(*GENERIC), programs / "empty_contraction.mlir"
    assert run_repro(oracle, file, tmp_path).signal == 8
    monkeypatch.setenv("PATH", "/absent")
    outcome = oracle.run(file, LIMITS)
    assert (outcome.signature.code, outcome.signature.stage) == ("SIGFPE", "AnnotateDispatchesPass")
    assert "summarizeDispatchRegion" in outcome.output
    assert oracle.run(file, Limits(cold=True)).signature == outcome.signature


def test_a_pasted_command_passes_and_writes_nothing(programs, tmp_path):
    oracle = iree("iree-compile", "model.mlir", *GENERIC, "-o", str(tmp_path / "out.vmfb"))
    assert oracle.flags == GENERIC
    assert oracle.run(programs / "add.mlir", LIMITS).status == "passed"
    assert os.listdir(tmp_path) == []
    assert oracle.portable() is None


@pytest.mark.parametrize("flags", [(), ("--bogus",), CPU[:1], ("--iree-hal-target-backends=no",)])
def test_rejected_flags(flags, programs):
    assert iree(*flags).run(programs / "add.mlir", LIMITS).status == "setup"


def test_hlo_is_refused(programs):
    with pytest.raises(SetupError, match="--oracle xla"):
        iree(*GENERIC).prepare(programs / "cropping_window.hlo", "hlo")


def test_a_build_from_source(programs):
    binary = own_environment().iree_programs / "iree-compile"
    oracle = create("iree", Settings(GENERIC, compiler=binary))
    assert oracle.toolchain.description == str(binary.with_name("iree-opt"))
    assert ", build " in oracle.versions()["iree-compile"]
    assert oracle.run(programs / "empty_contraction.mlir", LIMITS).status == "failed"


@pytest.mark.parametrize(
    "flag", ["--iree-llvmcpu-target-cpu", "--iree-llvmcpu-target-cpu-features"]
)
def test_host_is_resolved(flag, programs):
    portable = iree(*CPU, f"{flag}=host").portable()
    assert portable.flags[-1].startswith(f"{flag}=")
    assert "host" not in portable.flags[-1]
    assert portable.run(programs / "add.mlir", LIMITS).status == "passed"


def test_the_failing_dispatch_fails_alone(programs, tmp_path):
    oracle = iree("--iree-hal-target-device=hip", "--iree-rocm-target=gfx942")
    file = programs / "negated_sum.mlir"
    signature = oracle.run(file, LIMITS).signature
    assert "neutral element" in signature.message
    ((part, alone),) = oracle.split(file, tmp_path / "parts", LIMITS)
    assert "hal.executable" in part.read_text()
    assert alone.run(part, LIMITS).signature == signature


def test_uninitialised_memory_is_not_a_wrong_result(write):
    oracle = iree(*GENERIC, compare="iree-opt-level=O2")
    assert oracle.run(write("a.mlir", UNINITIALISED), LIMITS).status == "passed"


@pytest.mark.long
def test_wrong_results(write, tmp_path):
    # The flag stands in for a wrong build: in f16, 4097 rounds to 4096.
    oracle = iree(*GENERIC, compare="iree-input-demote-f32-to-f16=true")
    assert oracle.run(write("a.mlir", ROUNDING.replace("4096", "1")), LIMITS).status == "passed"
    file = write("in/b.mlir", ROUNDING)
    outcome = oracle.run(file, LIMITS)
    assert outcome.signature.message.startswith("in the build with iree-input-demote")
    assert outcome_of(run_repro(oracle, file, tmp_path)).signature == outcome.signature
    assert (tmp_path / "inputs.npz").exists()


def test_what_stablehlo_leaves_open_is_no_wrong_result(write):
    overflowing = """
func.func @main(%a: tensor<8xf32>) -> tensor<8xi32> {
  %large = stablehlo.constant dense<1.0e12> : tensor<8xf32>
  %0 = stablehlo.multiply %a, %large : tensor<8xf32>
  %1 = stablehlo.convert %0 : (tensor<8xf32>) -> tensor<8xi32>
  return %1 : tensor<8xi32>
}"""
    oracle = iree(*GENERIC, run=True)
    outcome = oracle.run(write("a.mlir", overflowing), LIMITS)
    oracle.close()
    assert (outcome.status, outcome.compared) == ("passed", 0)
    assert "8 of 8 elements were not compared" in outcome.advice
