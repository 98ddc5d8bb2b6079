"""The zip of a real failure works for a maintainer, and tells them nothing of the user."""

import json
import os
import re
import struct
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

from tests.cli.workbench import invoke

pytestmark = pytest.mark.slow

MARKER = "zebrafinch"
WEIGHTS = (MARKER.encode() * 12)[:120]
JAX_SCRIPT = f"""\
import jax, numpy
from jax import lax

weights = numpy.frombuffer({WEIGHTS!r}, numpy.float32).reshape(6, 5)

def {MARKER}_net({MARKER}_image):
    with jax.named_scope("{MARKER}_scope"):
        hidden = jax.numpy.tanh({MARKER}_image @ weights)
        return lax.reduce_window(hidden, 0.0, lax.add, (1, 1), (1, 1), ((-1, -1), (0, 0)))

print("what the script prints")
jax.jit({MARKER}_net).lower(numpy.ones((4, 6), numpy.float32)).compile()
"""
IREE_PROGRAM = f"""\
module @{MARKER}_model {{
  func.func @{MARKER}_net(%a: tensor<6x0xf32> {{iree.abi.name = "{MARKER}_input"}}, %b: tensor<0x5xf32>) -> tensor<6x5xf32> {{
    %w = stablehlo.constant dense<"0x{WEIGHTS.hex()}"> : tensor<6x5xf32>
    %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<6x0xf32>, tensor<0x5xf32>) -> tensor<6x5xf32> loc("/home/{MARKER}/net.py":7:0)
    %s = stablehlo.add %p, %w : tensor<6x5xf32> loc("{MARKER}_bias")
    return %s : tensor<6x5xf32>
  }}
}}
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / f"{MARKER} project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="module")
def maintainers_bin(tmp_path_factory):
    """An environment with our compilers, in which this project cannot be imported."""
    root = tmp_path_factory.mktemp("maintainer")
    venv.create(root, symlinks=True)
    (packages,) = root.glob("lib/*/site-packages")
    for entry in Path(distribution("jax").locate_file("")).iterdir():
        if not re.search(r"reduce|oracles|\.pth$", entry.name):
            (packages / entry.name).symlink_to(entry)
    python, launcher = root / "bin" / "python3", Path(sys.executable).with_name("iree-compile")
    if launcher.exists():
        (root / "bin" / launcher.name).write_text(f"#!{python}\n{launcher.read_text()}")
        (root / "bin" / launcher.name).chmod(0o755)
    for package in ("reducer", "oracles"):
        run = subprocess.run(
            [python, "-c", f"import {package}"], cwd=root, env={}, capture_output=True
        )
        assert b"ModuleNotFoundError" in run.stderr
    return root / "bin"


def assert_fit_to_share(out, maintainers_bin, elsewhere, error):
    result = json.loads((out / "result.json").read_text())
    assert (result["status"], result["private"]) == ("reduced", [])
    assert not [note for note in result["notes"] if "not confirmed" in note]
    with zipfile.ZipFile(out / "repro.zip") as archive:
        archive.extractall(elsewhere)
        names = archive.namelist()
        everything = (
            b" ".join(name.encode() + archive.read(name) for name in names).decode().lower()
        )
    assert {"reduced.mlir", "report.md", "repro.sh"} <= set(names)
    assert not [name for name in names if name.startswith(("result", "other", ".state"))]
    digits = f"{struct.unpack('f', WEIGHTS[:4])[0]:e}"[:6]
    for private in (MARKER, MARKER.encode().hex(), digits, str(out.parent.parent), sys.prefix):
        assert private.lower() not in everything
    env = {"PATH": f"{maintainers_bin}{os.pathsep}{os.defpath}"}
    run = subprocess.run(
        ["sh", elsewhere / "repro.sh"],
        cwd="/",
        env=env,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert run.returncode == 1 and re.search(error, run.stdout + run.stderr)
    assert re.search(error, (elsewhere / "report.md").read_text())
    assert len((elsewhere / "report.md").read_text().splitlines()) <= 100


@pytest.mark.long
def test_xla_from_a_captured_script(home, maintainers_bin, tmp_path):
    script = home / f"{MARKER}.py"
    script.write_text(JAX_SCRIPT)
    run = invoke(
        "capture",
        "--oracle",
        "xla",
        "--toolchain",
        sys.prefix,
        "--json",
        "--",
        sys.executable,
        script,
    )
    assert run.exit_code == 0, run.output
    assert "what the script prints" in run.stderr
    assert any(
        line.startswith(f"{script}:9: return lax.reduce_window")
        for line in json.loads(run.stdout)["source_lines"]
    )
    assert_fit_to_share(
        home / f"{MARKER}.reduced",
        maintainers_bin,
        tmp_path / "elsewhere",
        r"algebraic_simplifier\.cc",
    )


def test_iree(home, maintainers_bin, tmp_path):
    pytest.importorskip("iree.compiler")
    (home / f"{MARKER}.mlir").write_text(IREE_PROGRAM)
    run = invoke(
        home / f"{MARKER}.mlir",
        "--oracle",
        "iree",
        "--toolchain",
        sys.prefix,
        "--",
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        f"--iree-hal-dump-executable-files-to={home}/dump",
    )
    assert run.exit_code == 0, run.output
    assert f"/home/{MARKER}/net.py:7" in run.stdout
    out = home / f"{MARKER}.reduced"
    assert "cpu=host" not in (out / "repro.sh").read_text()
    assert_fit_to_share(out, maintainers_bin, tmp_path / "elsewhere", "Stack dump|SIGFPE")
