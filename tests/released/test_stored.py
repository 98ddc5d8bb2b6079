"""What each release wrote, from the programs and the stand-in compiler in its folder.

`/STORED` stands for that folder where a file holds its absolute path.
"""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest

import reducer
from reducer import Options, Result
from reducer.corpus import reduce_corpus
from reducer.output.posted import posted_urls

ISSUES = "https://github.com/example/compiler/issues"
COMMAND = ("./standin-cc", "{}")


@pytest.fixture(autouse=True, params=["7e6158f", "7f6e90c"])
def release(request, tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored")
    for file in folder.rglob("start.json"):
        file.write_text(file.read_text().replace("/STORED", str(folder)))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("STANDIN_CALLS", str(tmp_path / "calls"))
    (tmp_path / "calls").touch()
    return request.param


def compiled():
    return Path("../calls").read_text().splitlines()


def resume(folder):
    options = Options(flags=COMMAND, jobs=1, resume=True)
    return reducer.reduce("cases/sine.hlo", "command", out=folder, options=options)


@pytest.mark.parametrize("folder", ["finished", "interrupted"])
def test_a_result_opens_whole(folder):
    written = json.loads(Path(folder, "result.json").read_text())
    opened = Result.load(folder).to_json()
    assert {key: opened[key] for key in written} == written


def test_a_finished_checkpoint_repeats_no_compile():
    before = Result.load("finished")
    after = resume("finished")
    assert (after.status, after.text) == ("reduced", before.text)
    assert set(Path("interrupted-calls.txt").read_text().splitlines()).isdisjoint(compiled())


def test_an_interrupted_checkpoint_goes_on_where_it_stopped():
    assert resume("interrupted").text == Result.load("finished").text
    earlier = Path("interrupted-calls.txt").read_text().splitlines()
    assert len(earlier) > 5 and compiled()
    assert set(earlier).isdisjoint(compiled())


@pytest.mark.parametrize("release", ["7f6e90c"], indirect=True)
def test_a_finished_folder_is_diagnosed_again_and_keeps_its_post():
    before = Result.load("finished")
    assert reducer.diagnose("finished", options=Options(allow_commands=True)).text == before.text
    assert compiled() and posted_urls(Path("finished")) == [f"{ISSUES}/1"]


def test_a_history_keeps_its_bugs(release):
    before = json.loads(Path("night/summary.json").read_text())
    after = reduce_corpus(Path("cases"), "command", out=Path("night"), options=Options(flags=COMMAND, jobs=1))  # fmt: skip
    assert {group.id: group.status for group in after.groups} == {
        group["id"]: "still failing" for group in before["groups"]
    }
    assert len(after.groups) == 2
    posts = {"7e6158f": [], "7f6e90c": [f"{ISSUES}/2"]}[release]
    assert [address for group in after.groups for address in group.issues] == posts
    assert len(set(compiled())) <= 4  # Each failing case is signed anew, and none is reduced.
    assert sqlite3.connect("night/history.sqlite").execute("SELECT count(*) FROM nights").fetchone() == (2,)  # fmt: skip
