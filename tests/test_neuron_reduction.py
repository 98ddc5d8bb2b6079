"""`reduce FILE --oracle neuronx-cc` from start to end."""

from __future__ import annotations

import base64
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oracles.compilers.neuron.oracle import NeuronOracle
from oracles.options import Settings
from oracles.process import Limits
from oracles.toolchain import default_toolchain
from reducer.formats.hlo.proto import for_old_readers
from tests.standins.neuron_environment import (
    PROTO_ONLY,
    WITH_STABLEHLO,
    install_script,
    install_standin,
    old_python,  # noqa: F401
)

pytestmark = pytest.mark.slow

STANDINS = Path(__file__).with_name("standins")


@pytest.fixture(scope="module")
def programs(tmp_path_factory) -> Path:
    """`llama.mlir`, and `entry`, a failed entry of the Neuron cache."""
    folder = tmp_path_factory.mktemp("programs")
    subprocess.run(
        [sys.executable, STANDINS / "neuron_programs.py", folder], check=True, timeout=300
    )
    proto = folder / "entry" / "model.hlo_module.pb"
    proto.parent.mkdir()
    default_toolchain().text_to_proto(folder / "checksum.hlo", proto)
    proto.write_bytes(for_old_readers(proto.read_bytes()))
    flags = [
        "--target=trn2",
        "--tensorizer-options= --a --b ",
        "--pipeline",
        "compile",
        "SaveTemps",
    ]
    proto.with_name("compile_flags.json").write_text(json.dumps(flags))
    proto.with_name("model.log").touch()
    return folder


@pytest.fixture
def on_path(tmp_path, old_python, monkeypatch):  # noqa: F811
    """Puts a release of the stand-in on PATH."""

    def install(release: str) -> None:
        toolchain = install_standin(tmp_path / "sdk", old_python, release)
        monkeypatch.setenv("PATH", str(toolchain / "bin"), prepend=":")
        monkeypatch.setenv("NEURON_STANDIN_JOURNAL", str(tmp_path / "journal"))
        monkeypatch.delenv("NEURON_CC_FLAGS", raising=False)

    return install


def reduce(given: Path, out: Path, *options: str, seconds: int = 900) -> dict:
    command = [sys.executable, "-m", "reducer", given, "-o", out, *options]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return json.loads((out / "result.json").read_text())


def assert_still_fails(result: dict, out: Path) -> None:
    outcome = NeuronOracle(Settings()).run(out / result["reduced"], Limits(seconds=600))
    assert outcome.signature and outcome.signature.to_json() == result["signature"]


@pytest.mark.parametrize(
    ("release", "reduced"), [(PROTO_ONLY, "reduced.pb"), (WITH_STABLEHLO, "reduced.mlir")]
)
@pytest.mark.long
def test_a_llama_training_step(programs, on_path, tmp_path, release, reduced):
    on_path(release)
    out = tmp_path / "out"
    result = reduce(programs / "llama.mlir", out, "--oracle", "neuronx-cc")
    assert result["ops_before"] > 500 and result["ops_after"] <= 4
    assert (result["signature"]["code"], result["signature"]["stage"]) == (
        "TEN404",
        "BirCodeGenLoop",
    )
    assert "does not support broadcast patterns" in result["signature"]["message"]
    assert result["reduced"] == reduced and (out / "reduced.mlir").exists()
    assert_still_fails(result, out)


@pytest.mark.long
def test_a_sharded_bitcast_in_a_cache_entry(programs, on_path, tmp_path):
    on_path(PROTO_ONLY)
    out = tmp_path / "out"
    result = reduce(programs / "entry", out)
    assert result["ops_after"] <= 4 and result["reduced"] == "reduced.pb"
    assert result["signature"]["message"].endswith(
        "Output dtype must match input: CollectiveCompute"
    )
    runs = [
        json.loads(line)["arguments"] for line in (tmp_path / "journal").read_text().splitlines()
    ]
    assert (
        all("--target=trn2" in run for run in runs) and "--tensorizer-options= --a --b " in runs[1]
    )
    assert_still_fails(result, out)


@pytest.mark.parametrize(
    ("body", "easier"),
    [
        ("f32[4] parameter(0)\n ROOT r = f32[4] multiply(p, p)", "identical function name"),
        ("bf16[4,2] parameter(0)\n ROOT r = u32[4] bitcast-convert(p)", "Memset"),
    ],
)
def test_the_standin_has_easier_bugs_to_slide_to(on_path, tmp_path, body, easier):
    on_path(PROTO_ONLY)
    text, proto = tmp_path / "a.hlo", tmp_path / "a.pb"
    text.write_text(f"HloModule m\nENTRY e {{\n p = {body}\n}}\n")
    default_toolchain().text_to_proto(text, proto)
    proto.write_bytes(for_old_readers(proto.read_bytes()))
    signature = NeuronOracle(Settings()).run(proto, Limits(seconds=60)).signature
    assert signature.code in ("TEN404", "NLA001") and easier in signature.message


UNSUPPORTED_CALL = """module {
  func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
    %0 = stablehlo.tanh %x : tensor<8x8xf32>
    %1 = stablehlo.add %0, %x : tensor<8x8xf32>
    %2 = stablehlo.custom_call @NoSuchTarget(%1) : (tensor<8x8xf32>) -> tensor<8x8xf32>
    %3 = stablehlo.exponential %2 : tensor<8x8xf32>
    %4 = stablehlo.add %3, %0 : tensor<8x8xf32>
    return %4 : tensor<8x8xf32>
  }
}
"""


@pytest.mark.skipif(shutil.which("neuronx-cc") is None, reason="neuronx-cc is not on PATH")
def test_the_real_compiler(tmp_path):
    """No release compiles an unknown custom call, so this needs no particular bug."""
    file, out = tmp_path / "call.mlir", tmp_path / "out"
    file.write_text(UNSUPPORTED_CALL)
    result = reduce(file, out, "--oracle", "neuronx-cc", "--budget", "20m", seconds=3600)
    assert result["ops_after"] < result["ops_before"]
    assert b"NoSuchTarget" in (out / result["reduced"]).read_bytes()
    assert_still_fails(result, out)


KERNEL_CALL = """HloModule step
ENTRY main {
  x = bf16[8,4] parameter(0)
  ring = bf16[8,4] custom-call(x), custom_call_target="AwsNeuronTransferWithStaticRing", api_version=API_VERSION_UNSPECIFIED
  k = bf16[8,4] custom-call(ring), custom_call_target="AwsNeuronCustomNativeKernel", api_version=API_VERSION_UNSPECIFIED, backend_config="CONFIG"
  ROOT y = bf16[8,4] negate(k)
}
"""
NEEDS_THE_KERNEL = """[ "$1" = --version ] && echo NeuronX Compiler version 2.0 && exit
grep -q NativeKernel "$2" || { echo > out.neff; exit; }
[ -f HOME/ab12/k.klir -o -f ab12/k.klir ] || { echo '[NCC_EVRF059] no kernel file'; exit 70; }
echo '[NCC_ILLC059] Could not find MemoryLocation'; exit 70"""


def test_a_pytorch_graph_with_a_kernel_gives_a_zip_that_fails_elsewhere(tmp_path, monkeypatch):
    kernel, out = tmp_path / "nki/ab12/k.klir", tmp_path / "out"
    kernel.parent.mkdir(parents=True)
    kernel.write_text("traced")
    config = base64.b64encode(json.dumps({"klir_binary": {"binary": str(kernel)}}).encode())
    (tmp_path / "step.hlo").write_text(KERNEL_CALL.replace("CONFIG", config.decode()))
    script = NEEDS_THE_KERNEL.replace("HOME", str(kernel.parents[1]))
    monkeypatch.setenv("PATH", str(install_script(tmp_path / "sdk", script) / "bin"), prepend=":")
    result = reduce(tmp_path / "step.hlo", out, "--no-diagnose", "-j1")
    text = (out / "reduced.hlo").read_text()
    assert result["ops_after"] == 1 and "bf16[8,4]" in text and "API_VERSION_UNSPECIFIED" in text
    assert any("ab12/k.klir" in each for each in result["private"])
    kernel.unlink()
    shutil.unpack_archive(out / "repro.zip", tmp_path / "far")
    assert subprocess.run(["sh", tmp_path / "far/repro.sh"], capture_output=True).returncode == 1
