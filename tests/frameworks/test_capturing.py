from __future__ import annotations

import sys

import psutil
import pytest

from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.frameworks import capture
from reducer.inputs import find_sources
from tests.inputs.conftest import write
from tests.inputs.programs import MLIR, PROTO

__all__ = ["write"]

JAX_SCRIPT = """
import jax, jax.numpy as jnp

def healthy(x):
    return jnp.sin(x)

def broken(x):
    return jax.ffi.ffi_call("no_such_target", x)(x)

jax.jit(broken)(jax.jit(healthy)(jnp.ones(4)))
"""
DUMP = f"import os; open(os.environ['JAX_DUMP_IR_TO'] + '/jax_ir0_f.mlir', 'wb').write({MLIR.encode()!r})\n"


def python(code: str, *arguments: str) -> list[str]:
    return [sys.executable, "-c", code, *arguments]


@pytest.mark.slow
def test_a_real_jax_script(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    scratch = tmp_path / "with space é"
    first, *others = capture(python(JAX_SCRIPT), scratch)
    assert "no_such_target" in capfd.readouterr().err
    assert first.label.endswith("jit_broken_compile.mlir") and first.oracle == "xla"
    assert "no_such_target" in first.file.read_text()
    assert any("healthy" in source.label for source in others)

    for file in first.file.parent.glob("jax_ir*"):
        file.unlink()
    latest = find_sources(first.file.parent, scratch)[0]
    assert "jit_broken" in latest.label and latest.wrapped


def test_output_arguments_and_flags_pass_through(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_a=1 --xla_dump_hlo_as_text")
    code = DUMP + "import sys; print(sys.argv[1]); sys.exit(os.environ['XLA_FLAGS'])"
    [source] = capture(python(code, "$HOME; *"), tmp_path)
    out, err = capfd.readouterr()
    assert out == "$HOME; *\n" and err.startswith("--xla_a=1 --xla_dump_hlo_as_text --xla_dump_to=")
    assert source.label == "jax_ir0_f.mlir"


def test_the_module_that_neuron_names_comes_first(tmp_path, write):
    file = write("a.pb", PROTO)
    line = f"Failed compilation with {['neuronx-cc', 'compile', str(file), '-O1']}: error"
    sources = capture(python(DUMP + f"raise SystemExit({line!r})"), tmp_path)
    assert (sources[0].oracle, sources[0].flags) == ("neuronx-cc", ("-O1",))
    assert sources[1].form == "mlir"


def test_a_child_that_outlives_the_script_does_not_block(tmp_path, capfd):
    code = DUMP + "import subprocess; print(subprocess.Popen(['sleep', '60']).pid); os.abort()"
    sources = capture(
        python("import resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0))\n" + code), tmp_path
    )
    child = psutil.Process(int(capfd.readouterr().out))
    assert len(sources) == 1 and child.is_running()
    child.kill()


def test_a_script_that_succeeds(tmp_path):
    with pytest.raises(DoesNotFail, match="succeeded"):
        capture(python(DUMP), tmp_path)


def test_a_script_that_fails_before_compiling(tmp_path):
    with pytest.raises(InputError, match=r"status 3\) before"):
        capture(python("raise SystemExit(3)"), tmp_path)


@pytest.mark.parametrize("command", [[], ["python train.py"]])
def test_a_command_that_cannot_run(tmp_path, command):
    with pytest.raises(ReduceError, match=r"-- python train\.py"):
        capture(command, tmp_path)
