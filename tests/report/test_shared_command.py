import os
from dataclasses import dataclass, field, replace

import pytest

from oracles import Oracle, Outcome, Repro
from oracles.flags import bundle_paths
from reducer.output.python_repro import JAX_REPRO, PythonRepro
from tests.report.conftest import ERROR, SIGNATURE


@dataclass
class StandinCompiler(Oracle):
    """It has the bug where the shell's `condition` holds."""

    flags: tuple
    condition: str = "true"
    more: dict = field(default_factory=dict)
    name = "standin"

    def with_flags(self, flags):
        return replace(self, flags=tuple(flags))

    def repro(self, file):
        words, files = bundle_paths(self.flags, os.getcwd())
        code = f"{self.condition} && echo '{ERROR}' && exit 1; exit 0"
        more = {**self.more, "files": files | self.more.get("files", {})}
        return Repro(("sh", "-c", code, file.name, *words), **more)


@pytest.fixture
def shared(bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.lic").write_text("KEY=MADEUP-1")

    def write(oracle, verdicts=None, diagnosis=None, **evidence):
        echo = Outcome("failed", SIGNATURE, output=f"{ERROR}\nRun with {' '.join(oracle.flags)}")
        result, files = bundle(
            settings=oracle.describe(),
            versions={"site.lic": "stamp", "cc": "1.0"},
            flags=verdicts,
            diagnosis=diagnosis or {},
            evidence={"oracle": oracle, "outcome": echo, **evidence},
        )
        return result, files, "".join([*files, *files.values()])

    return write


FLAGS = ("--api-key=madeup", "--licence", "site.lic", "--fuse", "--target=x86-64-v3")


@pytest.mark.parametrize("verdicts", [None, {"needed": [], "unnecessary": list(FLAGS)}])
def test_private_flags_and_their_files_stay_out_with_or_without_a_diagnosis(shared, verdicts):
    line = " ".join([*FLAGS, "--no-fold"])
    found = {"workarounds": [{"add": ["--no-fold"], "line": line, "cures_input": True}]}
    result, files, everything = shared(StandinCompiler(FLAGS), verdicts, found)
    assert "madeup" not in everything.lower() and "site.lic" not in everything
    assert result.private == [] and result.notes == []
    assert "--target=x86-64-v3" in files["repro.sh"] and "`--no-fold`" in files["report.md"]
    assert ("--fuse" in files["repro.sh"]) is (verdicts is None)


def test_what_the_bug_needs_is_shared_and_listed(shared):
    result, files, everything = shared(StandinCompiler(FLAGS, "grep -qs KEY site.lic"))
    assert result.private == ["your file site.lic"] and files["site.lic"] == "KEY=MADEUP-1"
    assert "api-key" not in everything
    result, _, everything = shared(StandinCompiler(FLAGS, 'echo "$*" | grep -q api-key'))
    assert result.private == ["--api-key=madeup in the command"] and "MADEUP" not in everything


def test_a_needed_flag_does_not_bring_a_file_that_is_never_read(shared):
    result, files, _ = shared(StandinCompiler(FLAGS, 'echo "$*" | grep -q licence'))
    assert "site.lic" not in files and "The bug shows without `site.lic`" in files["report.md"]
    assert result.private == ["--licence site.lic in the command"]


def test_nothing_private_is_shared_on_the_word_of_a_script_that_fails(shared):
    result, _, everything = shared(StandinCompiler(FLAGS, "false"))
    assert "madeup" not in everything.lower() and "not confirmed" in result.notes[0]
    assert "lacks them: --api-key=madeup, --licence site.lic" in result.notes[1]


def test_a_flag_stays_if_a_sound_program_cannot_pass_without_it(shared):
    flags = ("--fuse", "--with-runtime")
    verdicts = {"needed": [], "unnecessary": list(flags)}
    _, files, _ = shared(StandinCompiler(flags), verdicts, can_pass=lambda left: flags[1] in left)
    assert "reduced.mlir --with-runtime\n" in files["report.md"]


def test_a_python_repro_that_repeats_a_withheld_flag_stays_out(shared):
    python = PythonRepro(JAX_REPRO, "FLAGS = '--api-key=madeup'")
    result, files, everything = shared(StandinCompiler(FLAGS), python=python)
    assert "madeup" not in everything and JAX_REPRO in result.notes[0]
    assert "```sh" in files["report.md"]


def test_a_kernel_travels_though_it_is_found_here_without_and_what_it_lacks_is_said(shared):
    kernels = {"7a/used.klir": b"/tmp/a/b"}
    more = {"files": kernels, "private": tuple(kernels), "lacks": ("lost.klir",)}
    result, files, _ = shared(StandinCompiler((), "true", more))
    assert result.private == ["your file 7a/used.klir"] and files["7a/used.klir"] == "/tmp/a/b"
    assert "refers to `lost.klir`" in files["report.md"]


def test_the_name_of_the_output_is_not_shared(shared):
    _, files, _ = shared(StandinCompiler(("--output", "ranker.neff"), 'test "$1" = --output'))
    assert "--output out.neff" in files["repro.sh"] and "ranker" not in files["repro.json"]
