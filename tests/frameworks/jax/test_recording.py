import sys
from types import SimpleNamespace

import numpy as np
import pytest

from reducer.frameworks import capture
from reducer.frameworks.jax import recording
from reducer.frameworks.jax.framework import Jax
from reducer.frameworks.protocol import Recording

SCRIPT = """
import os, sys
os.environ["XLA_FLAGS"] += " --xla_cpu_enable_fast_math=false"
import jax, numpy as np
from jax._src.interpreters import pxla

seen = []
execute = pxla.ExecuteReplicated.__call__
pxla.ExecuteReplicated.__call__ = lambda *args: seen.append(1) or execute(*args)

def step(x):
    return x + 1

def ahead(x):
    return x - 1

def broken(x):
    return jax.ffi.ffi_call("no_such_target", x)(x)

for function in (jax.jit(step), jax.jit(ahead).lower(np.int32(0)).compile()):
    x = function(function(np.int32(0)))
    with jax.no_tracing():
        for _ in range(2998):
            x = function(x)
    print(x)
print(len(seen) < 3000)
try:
    jax.jit(broken, compiler_options={"xla_disable_hlo_passes": ""})(np.float32(1))
finally:
    os._exit(9)
"""


@pytest.mark.slow
def test_a_real_script(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    sources = capture([sys.executable, "-c", SCRIPT], tmp_path / "with space é")
    assert capfd.readouterr().out.split() == ["3000", "-3000", "True"]
    by_name = {source.label: source for source in sources}
    assert by_name.keys() == {"jit_step", "jit_ahead", "jit_broken"}
    flags = ("--xla_cpu_enable_fast_math=false", "--xla_disable_hlo_passes=")
    assert by_name["jit_broken"].flags == flags
    assert by_name["jit_ahead"].flags == flags[:1]
    assert "an earlier call" in by_name["jit_step"].notes[-1]
    with np.load(by_name["jit_step"].settings["inputs"]) as inputs:
        assert 0 <= inputs["arr_0"] < 3000
    assert not list(tmp_path.glob("*/*/dump/*"))


@pytest.mark.parametrize(
    ("marks", "order"),
    [
        ("1_1.running.7 1_2.compiling 1.alive", "1_2 1_1"),  # A loader thread beside an abort.
        ("2_1.running.7 2.alive 1_1.refused", "1_1 2_1"),  # A loader process beside an exception.
        ("1_1.refused 1_2.running.7 1.alive", "1_2 1_1"),  # A crash after a caught exception.
        ("1_1.unwatched 1.alive", "1_1"),
        ("1_1.unwatched", ""),  # The script raised something of its own.
    ],
)
def test_which_program_is_blamed(tmp_path, marks, order):
    for mark in marks.split():
        (tmp_path / mark).touch()
        if "_" in mark:
            (tmp_path / f"{mark.partition('.')[0]}.mlir").write_text("module {}")
    failed = Jax().programs(Recording(tmp_path)).failed
    assert [source.file.stem for source in failed] == order.split()


def test_writing_keeps_to_its_share_of_the_disk_and_never_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(recording.shutil, "disk_usage", lambda _: SimpleNamespace(free=400))
    files = recording.Files(tmp_path)

    def full(file):
        raise OSError(28, "No space left on device")

    assert not files.write("large.npz", 101, print) and not files.write("a.npz", 1, full)
    assert files.write("b.npz", 100, lambda file: None)
    assert files.write_text("c.mlir", "x" * 50)
    assert [file.name for file in tmp_path.iterdir()] == ["c.mlir"]


def test_a_first_call_has_its_share_of_the_compile_when_the_allowance_is_spent():
    allowance = recording.Allowance()
    assert allowance.admits(1, 100, None) and not allowance.admits(1, 1 << 30, 1.0)
    allowance.spent = 1e6
    assert allowance.admits(1, 1 << 20, 1.0)
    assert not allowance.admits(1, 100, None) and not allowance.admits(1, 100, 0.001)
