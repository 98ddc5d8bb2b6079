import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import typer.main

from reducer import Options, api
from reducer.cli.app import app
from reducer.cli.reduction import default_folder
from tests.cli.workbench import PATIENCE, REDUCE, invoke, program

DOCS = Path(__file__).parents[2] / "docs"
PROGRESS_LINE = re.compile(r"\[ *[\d.ms]+\] \d+ ops?, \d+ elements?, \d+ calls? \(.*\)")


@pytest.fixture
def calls(monkeypatch):
    """What the command line asks of the API."""
    seen = []

    def record(subject, oracle, **more):
        seen.append({"subject": subject, "oracle": oracle, **more})
        raise typer.Exit

    monkeypatch.setattr(api, "reduce", record)
    return seen


def test_a_reduction_tells_what_it_found_and_what_is_next(bench):
    run = bench.reduce(flags=["--needs-opt", "--opt", "--idle"])
    assert run.exit_code == 0, run.output
    assert bench.input.read_text() == program()
    assert "Reduced to 1 op of 12" in run.stdout
    assert "The bug also shows without:" in run.stdout and "--idle" in run.stdout
    assert "/home/someone/net.py:8 (standin.bad)" in run.stdout
    assert "reduce attach net.reduced OWNER/REPO" in run.stdout
    assert "\x1b" not in run.output
    lines = [line for line in run.stderr.splitlines() if PROGRESS_LINE.fullmatch(line)]
    assert len(lines) == 1 + len(bench.result()["history"])
    assert bench.result()["oracle_calls"] == len(bench.compiles())


def test_what_had_to_stay_is_told(bench):
    run = bench.reduce("--match", "cannot lower", flags=["--needs-name"])
    assert "Still private" in run.stdout and "the name secret_layer" in run.stdout


def test_quiet_prints_nothing_and_json_prints_the_result(bench):
    assert bench.reduce("--quiet").output == ""
    run = bench.reduce("--json", "--overwrite")
    assert json.loads(run.stdout) == bench.result()


def test_verbose_names_passes_that_gain_nothing(bench):
    run = bench.reduce("--verbose")
    assert "(final check)" in run.stderr and "Cost by pass:" in run.stdout


def test_standard_input(bench):
    run = bench.reduce(source="-", input=program())
    assert run.exit_code == 0, run.output
    assert "standin.bad" in (bench.folder / "stdin.reduced" / "reduced.mlir").read_text()


def test_check_prints_the_signature_and_writes_nothing(bench):
    run = bench.check()
    assert run.exit_code == 0
    assert "Signature: check | cannot lower standin.bad" in run.stdout
    assert os.listdir() == ["net.mlir"]
    found = json.loads(bench.check("--json").stdout)
    assert (found["fails"], found["ops"], found["signature"]["kind"]) == (True, 12, "check")
    bench.input.write_text(program(bad=None))
    run = bench.check("--json")
    assert (run.exit_code, json.loads(run.stdout)["fails"]) == (1, False)


def test_text_from_a_compiler_or_a_user_stays_text(bench, monkeypatch):
    monkeypatch.setenv("STANDIN_SAYS", "[bold]x[/nothing] :smile: \x1b]0;title\x07\x1b[2J\x9b1m")
    run = bench.check("--verbose")
    assert "[bold]x[/nothing] :smile:" in run.stdout
    assert not set("\x1b\x07\x9b") & set(run.output)
    run = bench.reduce(source="[red]\x1b[2Jgone.mlir")
    assert "[red]gone.mlir" in run.stderr and "\x1b" not in run.output


def test_every_option_reaches_the_api(calls):
    invoke(
        *["--oracle", "xla", "--budget", "20m", "in.mlir", "--memory", "8G", "-j", "3"],
        *["--tolerance", "f32=1e-3", "--tolerance", "bf16=0.1", "--compare", "a=b", "--no-scrub"],
        *["--overwrite", "--insist", "--toolchain", "t", "--compiler", "c", "--opt-tool", "o"],
        *["--platform", "cuda", "--devices", "8", "--gpu-target", "h100", "--match", "x"],
        *["--timeout", "90", "--", "--help", "-o", "a b", "--", "{}"],
    )
    (call,) = calls
    assert (call["subject"], call["oracle"], call["out"]) == (
        Path("in.mlir"),
        "xla",
        Path("in.reduced"),
    )
    assert call["options"] == Options(
        flags=("--help", "-o", "a b", "--", "{}"),
        budget=1200,
        memory=8 << 30,
        jobs=3,
        tolerances=["f32=1e-3", "bf16=0.1"],
        compare="a=b",
        scrub=False,
        overwrite=True,
        insist=True,
        toolchain=Path("t"),
        compiler=Path("c"),
        opt_tool=Path("o"),
        platform="cuda",
        devices=8,
        gpu_target="h100",
        match="x",
        timeout=90,
    )


def test_the_options_and_their_defaults_are_those_of_the_api(calls):
    taken = {each.name for each in typer.main.get_command(app).commands["reduce"].params}
    assert {*taken, "flags"} >= {field.name for field in dataclasses.fields(Options)}
    invoke("in.mlir")
    assert calls[0]["options"] == Options()


def test_capture_takes_the_script_after_the_dashes_and_flags_by_option(calls):
    invoke("capture", "--flag=--xla_a=1", "--flag", "--xla_b=2", "--", "python", "train.py", "-v")
    (call,) = calls
    assert call["subject"] == api.Script(("python", "train.py", "-v"))
    assert (call["options"].flags, call["out"]) == (
        ("--xla_a=1", "--xla_b=2"),
        Path("train.reduced"),
    )


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("a/b/model.mlir", "model"),
        ("model.mlir.gz", "model"),
        ("dump/", "dump"),
        ("-", "stdin"),
        ("/", "input"),
    ],
)
def test_the_default_folder_is_in_the_working_directory(source, name):
    assert default_folder(source) == Path(f"{name}.reduced")


def test_a_bug_of_ours_is_not_taken_for_an_input_that_passes(monkeypatch):
    monkeypatch.setattr(api, "reduce", lambda *args, **more: 1 / 0)
    run = invoke("in.mlir")
    assert run.exit_code == 2
    assert "Internal error" in run.stderr and "Traceback" not in run.stderr
    assert "Traceback" in invoke("in.mlir", "--verbose").stderr


def test_help_has_examples_and_loads_nothing_heavy():
    code = (
        "import atexit, sys; from reducer.cli import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    run = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True)
    assert run.returncode == 0
    assert all(word in run.stdout for word in ("Examples", "budget", "capture", "attach"))
    assert not {"jax", "jaxlib", "networkx", "reducer.api"} & set(run.stderr.split())


@pytest.mark.parametrize("command", ["", "check", "capture", "corpus", "diagnose", "attach"])
def test_help_names_its_values(command):
    shown = invoke(*command.split(), "--help").stdout
    assert not re.search(r"^  -.*? (?:<\w+>|TEXT|INTEGER)(?:  |$)", shown, re.M)
    assert command or shown.index("Commands:") < shown.index("--budget TIME")


def test_version():
    assert re.fullmatch(r"reduce \d+\.\d+\S*\n", invoke("--version").stdout)


@pytest.mark.parametrize(
    ("line", "offer"),
    [("reduce ch", "check"), ("reduce --bud", "--budget"), ("reduce in.mlir --oracle ir", "iree")],
)
def test_shell_completion(line, offer):
    env = {
        "_REDUCE_COMPLETE": "complete_bash",
        "COMP_WORDS": line,
        "COMP_CWORD": str(line.count(" ")),
    }
    run = subprocess.run(REDUCE, env={**os.environ, **env}, capture_output=True, text=True)
    assert run.stdout.split() == [offer]


def test_a_closed_pipe_does_not_end_the_reduction(bench):
    reader, writer = os.pipe()
    os.close(reader)
    child = bench.start(bench.line(), stdout=writer, stderr=writer)
    os.close(writer)
    assert child.wait(PATIENCE) == 0
    assert bench.result()["status"] == "reduced"


def test_the_reference_has_every_command_and_option():
    reference, group = (DOCS / "cli.md").read_text(), typer.main.get_command(app)
    assert [name for name in group.commands if f"reduce {name}" not in reference] == ["reduce"]
    names = {
        name
        for command in (group, *group.commands.values())
        for parameter in command.params
        for name in (*parameter.opts, *parameter.secondary_opts)
        if name.startswith("-")
    }
    assert {name for name in names if not re.search(rf"`{name}[` =]", reference)} == set()


def test_the_manual_has_every_field_of_the_result(bench):
    bench.reduce()
    manual = (DOCS / "files.md").read_text()
    assert [field for field in bench.result() if f"`{field}`" not in manual] == []
    header = json.loads((bench.out / ".state" / "journal.jsonl").read_text().splitlines()[0])
    assert f"`schema` is {bench.result()['schema']}." in manual
    assert f"`version`, which is {header['version']}," in manual
