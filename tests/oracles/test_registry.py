import subprocess
import sys
from pathlib import Path

import pytest

import oracles
from oracles import Limits, Settings, SetupError

ROOT = Path(__file__).parents[2]


def test_importing_loads_no_compiler():
    code = "import sys, oracles; print({'jax', 'iree', 'numpy', 'reducer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("xls", Settings(), "no oracle called 'xls'. Choose one of: xla, iree"),
        ("iree", Settings(platform="cuda"), "--platform does not apply to the iree oracle"),
        ("script", Settings(("true",), compare="a=b"), "--compare does not apply"),
        ("iree", Settings(compiler=Path("/absent")), "--compiler /absent: no such program"),
        ("iree", Settings(toolchain=Path("/absent")), "no such folder"),
        ("iree", Settings(toolchain=ROOT / "docs"), "iree-compile is not in --toolchain"),
        ("xla", Settings(toolchain=ROOT / "docs"), "no Python with jax"),
        ("xla", Settings(platform="tpu"), "Choose cpu or cuda"),
        ("xla", Settings(devices=0), "--devices 0"),
        ("xla", Settings(("model.mlir",)), "not an XLA flag"),
        ("xla", Settings(gpu_target="a100"), "Add --platform cuda"),
        ("xla", Settings(platform="cuda", gpu_target="z80"), "not a known GPU"),
        ("xla", Settings(platform="cuda", gpu_target="h100", compare="xla_a=1"), "real GPUs"),
        ("xla", Settings(compare="fast"), "xla_name=value"),
        ("xla", Settings(tolerances=("f32=1",)), "Add --compare"),
        ("xla", Settings(compare="xla_a=1", tolerances=("f32=big",)), "as in f32=1e-3"),
    ],
)
def test_bad_settings(name, settings, message):
    with pytest.raises(SetupError, match=message):
        oracles.create(name, settings)


def test_the_example_plugin(write, tmp_path, monkeypatch):
    example = ROOT / "examples" / "plugin"
    declared = (example / "pyproject.toml").read_text().partition('entry-points."reduce.oracles"]')
    entry = declared[2].strip().partition("\n")[0].replace('"', "")
    write("plugin-1.dist-info/METADATA", "Name: plugin\nVersion: 1\n")
    write("plugin-1.dist-info/entry_points.txt", f"[reduce.oracles]\n{entry}\nbroken = absent:X\n")
    write("bin/mlir-translate", "#!/bin/sh\necho '<unknown>:0: error: no'; exit 1", executable=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(example)

    assert oracles.names()[-2:] == ["broken", "mlir-to-llvm"]
    oracle = oracles.create("mlir-to-llvm", Settings(toolchain=tmp_path))
    assert oracle.run(write("a.mlir", ""), Limits()).signature.exact == "diagnostic | no"
    with pytest.raises(SetupError, match="does not load"):
        oracles.create("broken", Settings())
