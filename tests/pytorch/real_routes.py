"""Each route on the real packages. They take minutes to install, so `make test-torch` runs these.

TORCH and TORCH_XLA name the two environments.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import reducer
from reducer.errors import InputError
from reducer.formats.fx import workaround
from tests.programs import REPOSITORY
from tests.standins.neuron_environment import PROTO_ONLY, install_standin, old_python  # noqa: F401

SCRIPTS = Path(__file__).with_name("scripts")
EXAMPLE = REPOSITORY / "examples" / "export_speech.py"
SAVE = """
import runpy, sys, torch
model = runpy.run_path(sys.argv[1])["Recognizer"]().eval()
torch.export.save(torch.export.export(model, (torch.randn(1, 50, 8),)), sys.argv[2])
"""
THROUGH_IREE = """
import runpy, sys, iree.compiler, iree.runtime, numpy, torch
from iree.turbine import aot
model, x = runpy.run_path(sys.argv[1])["Recognizer"]().eval(), torch.randn(1, 50, 8)
program = runpy.run_path(sys.argv[2])["apply"](torch.export.export(model, (x,)))
binary = iree.compiler.compile_str(str(aot.export(program).mlir_module), target_backends=["llvm-cpu"])
got = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync").main(x.numpy()).to_host()
numpy.testing.assert_allclose(got, model(x).detach(), atol=1e-4)
"""


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """torch_xla would otherwise ask a cloud's metadata server whether there is a TPU."""
    for name, value in {"PJRT_DEVICE": "CPU", "TPU_SKIP_MDS_QUERY": "1"}.items():
        monkeypatch.setenv(name, value)


def python(variable="TORCH"):
    return str(Path(os.environ[variable]).absolute() / "bin" / "python")


def captured(folder, *command, oracle=None, **options):
    options = reducer.Options(**{"jobs": 1, "diagnose": False, **options})
    return reducer.reduce(
        reducer.Script(list(map(str, command))), oracle, out=folder, options=options
    )


def read(folder, name):
    return (folder / name).read_text()


def test_turbine_with_a_workaround_that_gives_eagers_results(tmp_path):
    result = captured(tmp_path, python(), EXAMPLE, diagnose=True)
    assert result.ops_after == 1
    assert result.title.endswith("aten.diff is not supported")
    assert "export_speech.py:11" in result.source_lines[0]
    assert "features (Deltas)" in result.source_lines[0]
    assert [part["kind"] for part in result.parts] == ["lowered"]
    assert "--iree-hal-target-backends=llvm-cpu" in result.parts[0]["command"]
    report = read(tmp_path, "report.md")
    assert read(tmp_path, "lowered.mlir").strip() in report
    assert read(tmp_path, "torch_repro.py").strip() in report
    assert result.sharing["options"].count("--iree-hal-target-backends=llvm-cpu") == 1
    assert "Deltas" not in report
    assert "iree-turbine" in report
    subprocess.run([python(), "-c", THROUGH_IREE, EXAMPLE, tmp_path / "workaround.py"], check=True)


def test_turbine_with_keywords_a_dynamic_batch_and_a_subprocess(tmp_path):
    result = captured(tmp_path, python(), SCRIPTS / "turbine_diff.py")
    assert (result.ops_after, result.elements_after) == (1, 2)
    assert result.source_lines[0].startswith(f"{SCRIPTS / 'turbine_diff.py'}:14")


def test_turbine_gives_eagers_results(tmp_path):
    healthy = EXAMPLE.read_text().replace("torch.diff(frames, dim=1)", "frames[:, :-1]")
    (tmp_path / "healthy.py").write_text(healthy)
    with pytest.raises(reducer.DoesNotFail, match=r"Recognizer compiles and runs .* are right"):
        captured(tmp_path / "out", python(), tmp_path / "healthy.py", run=True)


def test_a_saved_program(tmp_path):
    subprocess.run([python(), "-c", SAVE, EXAMPLE, tmp_path / "model.pt2"], check=True)
    flags = ["--iree-hal-target-backends=llvm-cpu"]
    options = reducer.Options(toolchain=python(), flags=flags, jobs=1, diagnose=False)
    result = reducer.reduce(tmp_path / "model.pt2", out=tmp_path / "out", options=options)
    assert result.ops_after == 1
    assert "Deltas" in result.source_lines[0]
    assert "aten.diff" in read(tmp_path / "out", "torch_repro.py")


def test_an_exported_program_in_python():
    """Only the packages that the environment lacks come from ours."""
    script = (
        f"import runpy, sys, torch; sys.path += {[str(REPOSITORY), *sys.path]}; import reducer\n"
        f"model = runpy.run_path({str(EXAMPLE)!r})['Recognizer']()\n"
        "program = torch.export.export(model, (torch.randn(1, 50, 8),))\n"
        "options = reducer.Options(flags=['--iree-hal-target-backends=llvm-cpu'])\n"
        "print(reducer.check(program, 'iree', options=options).signature.detail)"
    )
    assert "aten.diff" in subprocess.check_output([python(), "-c", script], text=True)


def test_a_failure_in_torch_mlirs_lowering_is_its_own(tmp_path):
    result = captured(tmp_path, python(), SCRIPTS / "torch_mlir_magnitude.py")
    assert "aten.abs" in read(tmp_path, "torch_repro.py")
    assert result.ops_after == 1
    assert result.sharing["tracker"]["repository"] == "llvm/torch-mlir"


def test_a_failure_of_export_is_called_that(tmp_path):
    with pytest.raises(InputError, match=r"torch\.export itself fails on Gate"):
        captured(tmp_path, python(), SCRIPTS / "export_fails.py")


@pytest.mark.parametrize("bug", ["compile_error", "accuracy"])
def test_inductor(tmp_path, bug):
    result = captured(tmp_path, python(), SCRIPTS / "inductor_relu.py", bug, run=bug == "accuracy")
    assert result.ops_after == 1
    assert "4.activation (ReLU)" in result.source_lines[0]
    assert "torch.compile(model" in read(tmp_path, "torch_repro.py")
    assert "The failure is in Inductor" in result.sharing["remarks"][0]


def test_a_failure_of_autograd_is_not_inductors(tmp_path):
    result = captured(tmp_path, python(), SCRIPTS / "no_derivative.py")
    assert result.ops_after == 1 and result.title.startswith("PyTorch: aten.special_zeta")
    assert "not Inductor's failure" in read(tmp_path, "report.md")


def test_torchax_lowers_wrongly_and_xla_is_cleared(tmp_path):
    result = captured(tmp_path, python("TORCH_XLA"), SCRIPTS / "torchax_transposed.py", run=True)
    assert result.ops_after == 1
    assert "ConvTranspose1d" in result.source_lines[0]
    assert "torchax lowers it wrongly" in read(tmp_path, "report.md")


def test_torch_xla_gives_eagers_results():
    script = reducer.Script([python("TORCH_XLA"), str(SCRIPTS / "torch_xla_features.py")])
    with pytest.raises(reducer.DoesNotFail, match=r"Sequential compiles and runs .* are right"):
        reducer.check(script, options=reducer.Options(run=True))


def test_torch_xla_to_the_standin_for_neuronx_cc(tmp_path, old_python):  # noqa: F811
    compiler = install_standin(tmp_path / "neuron", old_python, PROTO_ONLY) / "bin" / "neuronx-cc"
    script, out = SCRIPTS / "torch_xla_features.py", tmp_path / "out"
    settings = {"oracle": "neuronx-cc", "compiler": compiler, "flags": ["--target=trn1"]}
    result = captured(out, python("TORCH_XLA"), script, **settings)
    assert result.ops_after == 1
    assert "aten.mul" in read(out, "torch_repro.py")
    assert "needs a device" in read(out, "report.md")
    assert "route=torch_xla" in json.loads(read(out, "repro.json"))["settings"]["oracle_options"]


def test_the_rewrites_keep_results():
    subprocess.run([python(), SCRIPTS / "rewrites_keep_results.py", workaround.SOURCE], check=True)
