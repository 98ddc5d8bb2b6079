"""The wrapper, around a stand-in for neuronx-cc."""

import os
import shlex
import subprocess
import sys

import pytest

from reducer.errors import DoesNotFail, InputError
from reducer.frameworks import capture
from tests.inputs.conftest import write
from tests.inputs.programs import PROTO

__all__ = ["write"]

STANDIN = """#!/bin/sh
printf '[%s]' "$@" "$PATH" "$(cat)"; echo said >&2
case "$*" in *--fail*) exit 70 ;; *--die*) kill -TERM $$ ;; esac
"""


@pytest.fixture
def compiler(write, monkeypatch):
    compiler = write("bin/neuronx-cc", STANDIN)
    compiler.chmod(0o755)
    write("work/module.hlo.pb", PROTO)
    monkeypatch.chdir(compiler.parent.parent)
    monkeypatch.setenv("PATH", f"{compiler.parent}:{os.environ['PATH']}")
    return compiler


def shell(code):
    return ["sh", "-c", f"exec </dev/null; {code}"]


def test_the_failed_compile_is_kept_with_its_exact_flags(compiler, tmp_path):
    compile = "neuronx-cc compile work/module.hlo.pb --target trn2 --output work/a.neff"
    script = f"{compile}; {compile} --fail '--options= --a b '; rm -r work; exit 1"
    [source] = capture(shell(script), tmp_path)
    assert (source.oracle, source.file.read_bytes()) == ("neuronx-cc", PROTO)
    assert source.flags == ("--target", "trn2", "--fail", "--options= --a b ")
    assert (source.label, source.settings["compiler"]) == ("module.hlo.pb", str(compiler))


def test_the_folder_of_a_trace(compiler, write, tmp_path):
    write("work/model/graph.hlo", PROTO), write("work/model/weights/p1.npy", "1")
    [source] = capture(shell("neuronx-cc compile work/model --fail; rm -r work; exit 1"), tmp_path)
    assert source.file.parts[-2:] == ("model", "graph.hlo")
    assert any("inlines" in note for note in source.notes)


@pytest.mark.parametrize(
    "words", ["--version", "compile work/module.hlo.pb --fail", "compile --die"]
)
def test_the_script_sees_no_difference(compiler, tmp_path, capfd, words):
    code = f"""import subprocess
done = subprocess.run({["neuronx-cc", *words.split(), "a b"]}, input=b"in", capture_output=True)
print(done.returncode, done.stdout, done.stderr)"""
    alone = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    with pytest.raises(DoesNotFail):
        capture([sys.executable, "-c", code], tmp_path)
    assert capfd.readouterr().out == alone


def test_a_failure_beside_the_compiler_is_told_apart(compiler, tmp_path):
    with pytest.raises(InputError, match=r"in none of the programs .* \(1\)"):
        capture(shell("neuronx-cc compile work/module.hlo.pb; exit 1"), tmp_path)


def test_an_environment_that_the_script_activates(compiler, write, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", os.defpath)
    write("torch.py")
    code = "import torch, os; os.system('neuronx-cc compile work/module.hlo.pb --fail'); exit(1)"
    python = shlex.join([sys.executable, "-c", code])
    script = f"command -v neuronx-cc || echo none; PATH=$PWD/bin:$PATH {python}"
    [source] = capture(shell(script), tmp_path)
    assert source.oracle == "neuronx-cc" and capfd.readouterr().out.startswith("none")
