import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oracles import Limits, Settings, SetupError, create, process
from oracles.signatures import outcome_of

pytestmark = pytest.mark.slow

OURS = Path(sys.prefix)
LIMITS = Limits(seconds=30)
SHARDED = """\
func.func @main(%a: tensor<8xf32> {mhlo.sharding = "{devices=[4]<=[4]}"}) -> tensor<8xf32> {
  %0 = stablehlo.reverse %a, dims = [0] : tensor<8xf32>
  return %0 : tensor<8xf32>
}
"""
SHARDY = 'sdy.mesh @mesh = <["x"=4]>\n' + SHARDED.replace(
    'mhlo.sharding = "{devices=[4]<=[4]}"', 'sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>'
)


@pytest.fixture(scope="module")
def xla():
    oracle = create("xla", Settings(toolchain=OURS))
    yield oracle
    oracle.close()


@pytest.fixture(scope="module")
def comparing():
    oracle = create("xla", Settings(toolchain=OURS, compare="xla_disable_hlo_passes=algsimp"))
    yield oracle
    oracle.close()


def run_repro(oracle, file, folder):
    repro = oracle.repro(file)
    for name, data in {**repro.files, file.name: file.read_bytes()}.items():
        (folder / name).write_bytes(data)
    return process.run([sys.executable, *repro.argv[1:]], cwd=folder, limits=LIMITS, env=repro.env)


@pytest.mark.parametrize("name", ["add.mlirbc", "add.portable"])
def test_a_healthy_program_passes(name, xla, binary_programs):
    assert xla.prepare(binary_programs / name, "mlir").notes == ()
    assert xla.run(binary_programs / name, LIMITS).status == "passed"


def test_one_signature_warm_cold_smaller_and_in_the_repro(xla, programs, write, tmp_path):
    file, proto = programs / "cropping_window.hlo", tmp_path / "a.pb"
    xla.prepare(file, "hlo")
    signature = xla.run(file, LIMITS).signature
    assert (signature.kind, signature.stage) == ("check", "AlgebraicSimplifier")
    other = file.read_text().replace(",6]", ",1]").replace("f32", "s32")
    xla.toolchain.text_to_proto(write("b.hlo", other.replace("crop ", "reduce_op_12 ")), proto)
    assert xla.run(proto, LIMITS).signature == signature
    assert xla.run(file, Limits(cold=True)).signature == signature
    assert outcome_of(run_repro(xla, file, tmp_path)).signature == signature


def test_flags_apply_to_one_run(xla, programs):
    file = programs / "cropping_window.hlo"
    xla.prepare(file, "hlo")
    without = xla.with_flags(["--xla_disable_hlo_passes", "algsimp"])
    assert without.run(file, LIMITS).signature != xla.run(file, LIMITS).signature
    assert without.repro(file).env == {"XLA_FLAGS": "--xla_disable_hlo_passes=algsimp"}
    rejected = xla.with_flags(["--xla_bogus=1"]).run(file, LIMITS)
    assert (rejected.status, "xla_bogus" in rejected.advice) == ("setup", True)


@pytest.mark.parametrize("text", [SHARDED, SHARDY], ids=["gspmd", "shardy"])
def test_devices_are_settled_once(text, comparing, programs, write):
    file = write("a.mlir", text)
    assert "4 devices" in comparing.prepare(file, "mlir").notes[0]
    assert comparing.run(file, LIMITS).status == "passed"
    assert comparing.run(programs / "add.mlir", LIMITS).status == "passed"
    assert comparing.describe()["devices"] == 4


def test_devices_of_a_proto(xla, write, tmp_path):
    xla.toolchain.mlir_to_proto(write("a.mlir", SHARDED), tmp_path / "a.pb")
    xla.prepare(tmp_path / "a.pb", "pb")
    assert xla.describe()["devices"] == 4


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_real_gpu_is_used_where_there_is_one(gpus, write, programs, tmp_path, monkeypatch):
    write("nvidia-smi", "#!/bin/sh\n" + "echo Stand-in GPU\n" * gpus, executable=True)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_to=/absent --xla_gpu_enable_triton_gemm=false")
    oracle = create("xla", Settings(toolchain=OURS, platform="cuda"))
    oracle.close()
    oracle.prepare(programs / "add.mlir", "mlir")
    assert ("gpu_target.pbtxt" in oracle.repro(programs / "add.mlir").files) == (gpus == 0)
    assert oracle.flags == ("--xla_gpu_enable_triton_gemm=false",)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs glibc and cc")
def test_silent_segfaults_get_native_frames(tmp_path):
    library, here = tmp_path / "libstandin.so", Path(__file__).parents[1]
    source = here / "standins" / "standin_crashes.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-pthread", source, "-o", library], check=True)

    def crash(loader, function):
        code = (
            "import ctypes; from oracles.standalone import xla_driver as driver\n"
            f"driver.print_frames_on_crash(); ctypes.{loader}({str(library)!r}).{function}()"
        )
        finished = process.run([sys.executable, "-c", code], cwd=here.parents[1], limits=LIMITS)
        return outcome_of(finished).signature

    assert crash("CDLL", "crash_in_folding").exact == "signal | SIGSEGV | fold_constants"
    assert crash("CDLL", "crash_in_layouts").exact == "signal | SIGSEGV | assign_layouts"
    # PyDLL keeps the GIL, so that the handler cannot run. That must not become a hang.
    assert crash("PyDLL", "crash_in_folding").weak


def calling(target):
    return f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
      %0 = stablehlo.custom_call @"{target}"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }}"""


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ("tpu_custom_call", "TPU"),
        ("__cublas$gemm", "--platform cuda"),
        ("AwsNeuronRmsNorm", "--oracle neuronx-cc"),
        ("my_kernel", "Nothing has registered"),
    ],
)
def test_a_custom_call_for_elsewhere_is_no_bug(xla, write, target, advice):
    file = write("a.mlir", calling(target))
    notes = xla.prepare(file, "mlir").notes
    outcome = xla.run(file, LIMITS)
    assert (outcome.status, outcome.signature) == ("setup", None) and advice in outcome.advice
    assert any("they share" in note for note in notes) == (target != "my_kernel")


@pytest.mark.parametrize(
    "text",
    [
        "HloModule m, is_scheduled=true\nENTRY e { ROOT x = f32[] parameter(0) }",
        "HloModule m\nENTRY e { ROOT y = f32[] fusion(x), kind=kLoop, calls=fused }",
    ],
)
def test_optimised_hlo_is_refused(xla, write, text):
    with pytest.raises(SetupError, match="before_optimizations"):
        xla.prepare(write("a.hlo", text), "hlo")
