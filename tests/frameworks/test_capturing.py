from __future__ import annotations

import sys

import psutil
import pytest

from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.frameworks import capture, capturing
from reducer.frameworks.protocol import Framework, Recorded
from tests.inputs.conftest import write
from tests.inputs.programs import MLIR, PROTO

__all__ = ["write"]

DUMP = f"import os; open(os.environ['JAX_DUMP_IR_TO'] + '/jax_ir0_f.mlir', 'wb').write({MLIR.encode()!r})\n"


def python(code: str, *arguments: str) -> list[str]:
    return [sys.executable, "-c", code, *arguments]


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


def test_a_script_that_fails_unseen(tmp_path):
    with pytest.raises(InputError, match=r"status 3\), and no program was seen"):
        capture(python("raise SystemExit(3)"), tmp_path)


@pytest.mark.parametrize("command", [[], ["python train.py"]])
def test_a_command_that_cannot_run(tmp_path, command):
    with pytest.raises(ReduceError, match=r"-- python train\.py"):
        capture(command, tmp_path)


def test_xla_flags_that_name_a_file_are_read(tmp_path, write, capfd, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", str(write("flags.txt", "--xla_a=1\n")))
    capture(python(DUMP + "raise SystemExit(os.environ['XLA_FLAGS'])"), tmp_path)
    assert capfd.readouterr().err.startswith("--xla_a=1 --xla_dump_to=")


def test_the_users_own_dump_folders_stay(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_to=mine")
    monkeypatch.setenv("JAX_DUMP_IR_TO", "also-mine")
    with pytest.raises(DoesNotFail):
        capture(["sh", "-c", "echo $XLA_FLAGS $JAX_DUMP_IR_TO"], tmp_path)
    assert capfd.readouterr().out == "--xla_dump_to=mine also-mine\n"


def test_every_hook_of_a_module_runs_and_so_does_the_users_sitecustomize(
    tmp_path, write, capfd, monkeypatch
):
    class Standin(Framework):
        def __init__(self, name, code):
            self.name, self.file = name, write(f"{name}.py", f"def record(folder, runs): {code}")

        def hooks(self):
            return {"colorsys": self.file}

        def programs(self, recording):
            return Recorded()

    frameworks = [Standin("broken", "1 / 0"), Standin("sound", "print(folder.name, runs)")]
    monkeypatch.setattr(capturing, "FRAMEWORKS", frameworks)
    monkeypatch.setenv("PYTHONPATH", str(write("own/sitecustomize.py", "word = 'mine'").parent))
    with pytest.raises(DoesNotFail):
        capture(python("import sitecustomize as s; print(s.word); import colorsys"), tmp_path)
    out, err = capfd.readouterr()
    assert out == "mine\nsound False\n" and "ZeroDivisionError" in err
