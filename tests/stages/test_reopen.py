"""`reduce diagnose` on the first release's folders, and on today's."""

import shutil
import zipfile
from pathlib import Path

import pytest

import reducer
from reducer import DoesNotFail, Options, ReduceError, Result
from reducer.stages import remembered
from tests.programs import REPOSITORY

TRUSTED = Options(allow_commands=True)
COMPILER = """#!/bin/sh
# A stand-in compiler.
case "$*" in *--unroll*) grep -q ' sine(' "$1" && echo 'error: cannot unroll' >&2 && exit 1 ;; esac
exit 0
"""


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "tests/released/7e6158f", tmp_path / "stored"))


def test_a_folder_of_the_first_release_keeps_its_story():
    before, after = Result.load("finished"), reducer.diagnose("finished", options=TRUSTED)
    assert (after.status, after.text, after.ops_before) == ("reduced", before.text, 41)
    assert after.diagnosis["workarounds"] == [] and after.oracle_calls > before.oracle_calls
    assert Result.load("finished").diagnosis == after.diagnosis


def test_an_interrupted_run_gets_a_scrubbed_bundle_and_no_more_search():
    file = Path("interrupted/reduced.hlo")
    file.write_text(
        "HloModule secret\nENTRY main {\n  x = f32[4] parameter(0)\n"
        "  secret_layer = f32[4] sine(x)\n  ROOT y = f32[4] negate(secret_layer)\n}\n"
    )
    result = reducer.diagnose("interrupted", options=TRUSTED)
    assert (result.status, result.confirmed, result.ops_after) == ("interrupted", True, 2)
    with zipfile.ZipFile("interrupted/repro.zip") as bundle:
        assert b"negate" in bundle.read("reduced.hlo")
        assert not any(b"secret" in bundle.read(name) for name in bundle.namelist())


@pytest.fixture
def undiagnosed():
    Path("cc").write_text(COMPILER)
    Path("cc").chmod(0o755)

    def run(subject):
        options = Options(flags=("./cc", "{}", "--unroll"), jobs=1, diagnose=False)
        return reducer.reduce(subject, "command", out="out", options=options).folder.absolute()

    return run


def test_the_whole_input_is_kept_and_found_from_any_folder(undiagnosed, monkeypatch):
    folder = undiagnosed("cases/sine.hlo")
    shutil.rmtree("cases")
    monkeypatch.chdir("night")
    (found,) = reducer.diagnose(folder).diagnosis["workarounds"]
    assert (found["remove"], found["cures_input"]) == (["--unroll"], True)


def test_a_large_input_that_has_changed_proves_nothing(undiagnosed, monkeypatch):
    monkeypatch.setattr(remembered, "LARGEST_COPY", 0)
    folder = undiagnosed("cases/sine.hlo")
    shutil.copy("finished/passes.hlo", "cases/sine.hlo")
    result = reducer.diagnose(folder)
    assert [each["cures_input"] for each in result.diagnosis["workarounds"]] == [None]
    assert any("The whole input cannot be used" in note for note in result.notes)


def test_another_failure_is_not_diagnosed_as_the_stored_one(undiagnosed):
    folder = undiagnosed("cases/sine.hlo")
    before = (folder / "result.json").read_text()
    Path("cc").write_text(COMPILER.replace("cannot unroll", "something else"))
    with pytest.raises(DoesNotFail, match="--toolchain"):
        reducer.diagnose(folder)
    assert (folder / "result.json").read_text() == before


def test_the_command_of_a_copied_folder_needs_consent(undiagnosed):
    shutil.copytree(undiagnosed("cases/sine.hlo"), "received")
    Path("cc").write_text(COMPILER.replace("case ", "touch ran; case ").replace("ran", str(Path("ran").absolute())))  # fmt: skip
    for folder in ("received", "finished"):
        with pytest.raises(ReduceError, match="add --allow-commands"):
            reducer.diagnose(folder)
    assert not Path("ran").exists()
    assert reducer.diagnose("received", options=TRUSTED).diagnosis["workarounds"]
    assert Path("ran").exists()


def test_a_folder_without_a_result_is_refused():
    with pytest.raises(ReduceError, match="Name the output folder"):
        reducer.diagnose("cases")


@pytest.mark.parametrize(
    ("name", "value"),
    [("folder", None), ("folder", 3), ("releases", [0.1]), ("toolchains", "env"), ("options", {})],
)
def test_an_argument_of_the_wrong_type_is_named(name, value):
    with pytest.raises(ReduceError, match=f"`{name}` must be"):
        reducer.diagnose(**{"folder": "finished", name: value})
