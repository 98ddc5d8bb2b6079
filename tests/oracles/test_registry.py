import subprocess
import sys
from pathlib import Path

import pytest

import oracles
import reducer
from oracles import Limits, Oracle, Outcome, Settings, SetupError, Signature, registry
from reducer.inputs import find_sources
from tests.inputs.programs import MLIR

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
        ("xla", Settings(tolerances=("f32=1",)), "Add --run, or --compare"),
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


def test_an_oracle_that_has_only_a_name_and_run_reduces_and_is_left_open():
    class NoSine(Oracle):
        name, closed = "no-sine", False

        def run(self, file, limits):
            if "sine" in file.read_text():
                return Outcome("failed", Signature("diagnostic", "no sine"))
            return Outcome("passed")

        def close(self):
            self.closed = True

    oracle = NoSine()
    result = reducer.reduce(MLIR, oracle, options=reducer.Options(jobs=1))
    assert "sine" in result.text and result.confirmed and not oracle.closed


def test_another_package_recognizes_its_own_files(write, tmp_path, monkeypatch):
    write("toy-1.dist-info/METADATA", "Name: toy\nVersion: 1\n")
    write(
        "toy-1.dist-info/entry_points.txt",
        "[reduce.recognizers]\ntoy = toy_files:Toy\nbroken = absent:X\n",
    )
    write(
        "toy_files.py",
        "from oracles.recognition import Origin, Recognizer\n"
        "class Toy(Recognizer):\n"
        "    suffixes = ('.toy',)\n"
        "    def of_program(self, program):\n"
        "        if program.original.suffix == '.toy':\n"
        "            return Origin('of its name', ('-a',), settings={'devices': 2})\n",
    )
    file = write("cases/a.toy", MLIR.replace("\n", "\r\n"))
    monkeypatch.syspath_prepend(tmp_path)
    registry.recognizers.cache_clear()
    try:
        [source] = find_sources(file, tmp_path / "scratch")
    finally:
        registry.recognizers.cache_clear()
    assert (source.oracle, source.file.suffix) == ("toy", ".toy")
    options = source.options_for("toy", reducer.Options(flags=["-b"]))
    assert (options.flags, options.devices) == (("-a", "-b"), 2)
    assert source.options_for("toy", reducer.Options(devices=4)).devices == 4
    assert source.options_for("xla", reducer.Options()) == reducer.Options()
