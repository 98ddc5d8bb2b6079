import json
import subprocess
import sys
from pathlib import Path

import pytest

from reducer.frameworks.protocol import Recording
from reducer.frameworks.torch import recording
from reducer.frameworks.torch.captured import recorded, sent_on
from reducer.inputs import Source

OF_COMPILE_STR = [
    *("-", "--iree-input-type=auto", "--iree-vm-bytecode-module-output-format=flatbuffer-binary"),
    "--iree-hal-target-backends=llvm-cpu",
    "--iree-llvmcpu-embedded-linker-path=/env/iree/compiler/_mlir_libs/iree-lld",
    *("--mlir-print-debuginfo", "--mlir-print-op-on-diagnostic=false", "--iree-opt-level=O2"),
]
LOWERED = {"event": "lowered"}
COMPILE = {"event": "iree", "words": OF_COMPILE_STR, "piped": "/r/1.mlir", "cwd": "/r"}


def graph(route):
    return {"event": "graph", "file": "/r/0.fx", "label": "Net", "options": {"route": route}}


@pytest.fixture
def after(tmp_path):
    def read(*events, runs=False):
        lines = (json.dumps({"python": "/env/bin/python", **event}) for event in events)
        (tmp_path / recording.EVENTS).write_text("\n".join(lines) + '\n{"event": "cut sh')
        return recorded(Recording(tmp_path, runs))

    return read


def test_the_graph_gets_the_scripts_own_flags_and_the_ir_follows_it(after):
    failure = {"event": "not compiled", "why": "\n<stdin>:3:1: error: no such thing as this\n"}
    first, second = after(graph("turbine"), LOWERED, COMPILE, failure).suspected
    assert (first.form, second.form) == ("fx", "mlir")
    assert first.flags == ("--iree-hal-target-backends=llvm-cpu", "--iree-opt-level=O2")
    assert second.flags == first.flags
    assert first.settings["toolchain"] == Path("/env/bin/python")
    assert first.past.error.message == "no such thing as this"


def test_a_script_that_dies_in_the_lowering_is_only_lowered(after):
    (source,) = after(graph("torch-mlir")).suspected
    assert source.settings["oracle_options"] == ("route=torch-mlir", "compile=no")


def test_a_module_whose_call_returned_is_known_to_lower(after):
    assert after(graph("torchax"), LOWERED).suspected[0].was_lowered
    assert not after(graph("torchax")).suspected[0].was_lowered


def test_a_model_that_compiled_is_tried_only_under_run(after):
    events = (graph("turbine"), LOWERED, COMPILE, {"event": "compiled"})
    assert not after(*events).suspected
    assert after(*events).healthy == 1
    assert after(*events, runs=True).ran[0].form == "fx"


def test_without_a_graph_the_ir_is_reduced_and_the_user_hears_why(after):
    none = {"event": "no graph", "label": "Net", "why": "it calls mine.op"}
    (source,) = after(none, LOWERED, COMPILE).suspected
    assert source.form == "mlir"
    assert "no graph could be recorded: it calls mine.op" in source.notes[0]


def test_a_failure_of_export_is_called_that_unless_the_script_got_past_it(after):
    failure = {"event": "not exported", "label": "Net", "why": "GuardOnDataDependentSymNode"}
    assert after(failure).notes[0].startswith("torch.export itself fails on Net")
    assert not after(failure, {"event": "exported"}).notes


def test_a_graph_goes_to_the_compiler_that_its_route_was_seen_to_start(after):
    (source,) = after(graph("torch_xla")).suspected
    settings = {"compiler": "/opt/neuronx-cc", "inputs": "ir.npz"}
    failed = Source(Path("m.pb"), "pb", "m", oracle="neuronx-cc", flags=("-O1",), settings=settings)
    sent = sent_on(source, [failed])
    assert (sent.form, sent.oracle, sent.flags) == ("fx", "neuronx-cc", ("-O1",))
    assert sent.settings.keys() == {"compiler", "toolchain", "oracle_options"}


def test_the_hook_keeps_a_copy_of_what_a_subprocess_gives_iree(tmp_path):
    (tmp_path / "iree-compile").symlink_to("/bin/false")
    (tmp_path / "net.mlir").write_text("module {}")
    script = (
        "import pathlib, runpy, subprocess, sys\n"
        "runpy.run_path(sys.argv[1])['record'](pathlib.Path.cwd(), False)\n"
        "subprocess.run('./iree-compile net.mlir --iree-opt-level=O1 -o net.vmfb', shell=True)\n"
        "pathlib.Path('net.mlir').unlink()"
    )
    subprocess.run([sys.executable, "-c", script, recording.__file__], cwd=tmp_path, check=True)
    (source,) = recorded(Recording(tmp_path)).suspected
    assert (source.file.read_text(), source.flags) == ("module {}", ("--iree-opt-level=O1",))
