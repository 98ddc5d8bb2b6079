"""Whole nights with the stand-in compiler."""

from __future__ import annotations

import json
import shutil
import sqlite3
import threading

import filelock
import pytest

from reducer import Options, ReduceError
from reducer.corpus import history, reduce_corpus
from reducer.corpus.tasks import Failed, Lost, OutOfTime
from reducer.output.posted import posted_urls, record_post
from tests.corpus.standin_compiler import HANG, SILENT_CRASH, error, fill, program
from tests.standins.neuron_environment import install_script

TANH, SINE = error("cannot lower tanh"), error("sine is not supported")


def partition(summary) -> list[list[str]]:
    return sorted(group.cases for group in summary.groups if group.failing)


def statuses(summary) -> dict[str, str]:
    return {case.name: case.status for case in summary.cases}


def triage_only(task):
    return Failed("Not tonight.") if task.folder else None


def test_duplicates_are_grouped_and_only_the_cheapest_is_reduced(
    night, corpus, out, standin, executor
):
    standin.release(tanh=TANH, sine=SINE)
    long = program("abs", "tanh", "negate", "abs")
    files = {
        "a-long.hlo": long,
        "copy.txt": long,
        "deep/short.hlo": program("abs", "tanh", size=64, prefix="other"),
        "sine.hlo": program("sine", "abs"),
        "healthy.hlo": program("abs"),
        "corrupt.hlo": long[:90],
    }
    fill(corpus, files)

    first = night()

    assert partition(first) == [["a-long.hlo", "copy.txt", "deep/short.hlo"], ["sine.hlo"]]
    assert sorted(executor.reduced) == ["short.hlo", "sine.hlo"]
    assert [bool(task.folder) for task in executor.tasks] == [False] * 5 + [True] * 2
    # Each repro.sh is checked with a copy of the stand-in's log.
    calls = len(standin.calls)
    assert first.oracle_calls == calls + len(first.groups)
    stored = json.loads((out / "summary.json").read_text())
    assert (stored["schema"], stored["oracle_calls"]) == (1, first.oracle_calls)
    ungrouped = {each["name"]: each["status"] for each in stored["cases"] if each["group"] is None}
    assert ungrouped == {"healthy.hlo": "passes", "corrupt.hlo": "error"}
    for group in first.groups:
        assert (group.status, group.repro.ops_after) == ("new", 1)
        assert (out / group.repro.folder / "repro.zip").is_file()

    (corpus / "sine.hlo").rename(corpus / "renamed.hlo")
    second = night()

    assert second.oracle_calls == 0 and len(standin.calls) == calls
    assert {each.id: each.status for each in second.groups} == {
        each.id: "still failing" for each in first.groups
    }
    assert first.has(["new"]) and not second.has(["new"]) and second.has(["failing"])

    night(every_case=True)
    assert executor.reduced in (["a-long.hlo"], ["copy.txt"])


def test_weak_signatures_are_grouped_only_once_their_repros_agree(night, corpus, standin, executor):
    standin.release(tanh=SILENT_CRASH, sine=SILENT_CRASH)
    files = {
        "a.hlo": program("abs", "tanh"),
        "b.hlo": program("tanh", "negate", size=32, prefix="w"),
        "c.hlo": program("sine", "abs"),
    }
    fill(corpus, files)
    executor.answer = triage_only
    apart = night()
    assert partition(apart) == [["a.hlo"], ["b.hlo"], ["c.hlo"]]

    executor.answer = lambda task: None
    merged = night()
    assert partition(merged) == [["a.hlo", "b.hlo"], ["c.hlo"]]
    assert set(statuses(merged).values()) == {"still failing"}
    assert len(merged.groups) == 2
    assert [each.id for each in night().groups] == [each.id for each in merged.groups]


def test_a_new_release_fixes_changes_keeps_and_brings_back_bugs(night, corpus, standin, executor):
    ops = ("tanh", "sine", "cosine", "floor")
    fill(corpus, {f"{op}.hlo": program("abs", op) for op in ops})
    standin.release(tanh=TANH, sine=SINE, cosine=error("no pattern for cosine"))
    first = night()

    standin.release(sine=SINE, cosine=error("register spill"), floor=error("bad rounding"))
    executor.answer = triage_only
    second = night()

    assert statuses(second) == {
        "tanh.hlo": "fixed",
        "sine.hlo": "still failing",
        "cosine.hlo": "changed",
        "floor.hlo": "new",
    }
    assert [each.status for each in second.groups] == ["new", "changed", "still failing", "fixed"]
    assert "no pattern for cosine" in second.groups[1].was[0]["signature"]
    assert "sine.hlo" not in executor.reduced, "its old repro still fails"
    assert second.groups[2].repro.finished
    assert "cannot lower tanh" in second.groups[3].error and second.groups[3].repro

    standin.release(tanh=TANH)
    third = night()
    assert statuses(third)["tanh.hlo"] == "back again"
    assert third.groups[0].id in {each.id for each in first.groups}
    assert [each.counts["fixed"] for each in third.trend] == [0, 1, 3]


@pytest.mark.parametrize("survivor", ["original", "repro"])
def test_a_bug_is_not_fixed_while_the_original_or_the_repro_fails(
    night, corpus, standin, executor, survivor
):
    fill(corpus, {"a.hlo": program("abs", "tanh")})
    standin.release(tanh=TANH)
    night()
    standin.release(
        **({"abs": TANH} if survivor == "original" else {"abs": "exit 0", "tanh": TANH})
    )

    (group,) = night().groups

    assert group.status == "still failing"
    assert (" abs(" if survivor == "original" else " tanh(") in group.repro.text


def test_a_bug_whose_cases_cannot_be_run_or_are_gone_is_not_fixed(night, corpus, standin, executor):
    fill(corpus, {"a.hlo": program("tanh"), "b.hlo": program("sine")})
    executor.answer = triage_only
    standin.release(tanh=TANH, sine=SINE)
    night()
    (corpus / "b.hlo").unlink()
    standin.release(tanh=error("Unknown command line argument --x"))
    assert [each.status for each in night().groups] == ["unchecked", "removed"]
    standin.release(tanh=TANH)
    assert [each.status for each in night().groups] == ["still failing"]


def test_a_hang_that_has_become_an_error_is_not_fixed(night, corpus, standin):
    fill(corpus, {"a.hlo": program("abs", "tanh")})
    standin.release(tanh=TANH)
    (group,) = night({"hang": 100}).groups
    assert "cannot lower tanh" in group.signature.message and group.repro.finished


def test_a_hanging_case_leaves_time_for_the_rest(night, corpus, standin, executor):
    fill(corpus, {"a.hlo": program("cosine"), "b.hlo": program("abs")})
    standin.release(cosine=HANG)
    executor.answer = lambda task: OutOfTime() if task.path.name == "a.hlo" else None

    summary = night({"budget": 1000})

    assert [task.path.name for task in executor.tasks] == ["a.hlo", "b.hlo", "a.hlo"]
    assert executor.tasks[0].seconds <= 500
    assert (summary.status, statuses(summary)) == (
        "budget",
        {"a.hlo": "pending", "b.hlo": "passes"},
    )


def test_a_compile_that_is_cut_off_gives_no_verdict(night, corpus, standin):
    fill(corpus, {"a.hlo": program("cosine")})
    standin.release(cosine=HANG)
    assert statuses(night({"budget": 1})) == {"a.hlo": "pending"}


def test_an_unfinished_reduction_goes_on_after_those_that_had_no_turn(
    night, corpus, standin, executor
):
    fill(corpus, {"a.hlo": program("tanh"), "b.hlo": program("abs", "sine")})
    standin.release(tanh=TANH, sine=SINE)
    stop = threading.Event()

    def run_out(task):
        if task.folder:
            stop.set()
            return OutOfTime()

    executor.answer = run_out
    assert night({"budget": 1000}, stop=stop).status == "interrupted"
    assert executor.reduced == ["a.hlo"] and executor.tasks[-1].seconds <= 500

    executor.answer = lambda task: None
    summary = night()
    assert [task.path.name for task in executor.tasks] == ["b.hlo", "a.hlo"]
    assert (summary.status, summary.night, summary.counts["new"]) == ("complete", 1, 2)


def test_the_next_member_stands_in_for_one_that_cannot_be_reduced(night, corpus, standin, executor):
    fill(corpus, {"a.hlo": program("tanh"), "b.hlo": program("abs", "tanh")})
    standin.release(tanh=TANH)
    refusal = Failed("No.", lasting=True)
    executor.answer = lambda task: refusal if task.folder and task.path.name == "a.hlo" else None
    assert night().groups[0].repro.finished
    assert executor.reduced == ["a.hlo", "b.hlo"]


def test_a_damaged_checkpoint_is_started_again(night, corpus, standin, executor):
    fill(corpus, {"a.hlo": program("tanh")})
    standin.release(tanh=TANH)

    def damage(task) -> None:
        if task.folder:
            fill(task.folder, {".state/journal.jsonl": "?\n?\n"})

    executor.answer = damage
    assert night().groups[0].repro.finished


def test_a_case_that_kills_its_workers_is_an_error_for_one_night(night, corpus, standin, executor):
    fill(corpus, {"a.hlo": program("negate"), "b.hlo": program("abs")})
    standin.release()
    executor.answer = lambda task: Lost() if task.path.name == "a.hlo" else None
    assert statuses(night()) == {"a.hlo": "error", "b.hlo": "passes"}
    executor.answer = lambda task: None
    assert statuses(night()) == {"a.hlo": "passes", "b.hlo": "passes"}


def test_only_a_change_or_retry_runs_a_case_again(night, corpus, standin):
    fill(corpus, {"a.hlo": program("abs")})
    standin.release()
    assert [bool(night().oracle_calls) for _ in range(2)] == [True, False]
    assert night(retry=True).oracle_calls
    assert night({"match": "spill"}).oracle_calls
    fill(corpus, {"a.hlo": program("negate")})
    assert night().oracle_calls


def test_deleted_results_are_made_again_and_stale_ones_are_dropped(
    night, corpus, out, standin, monkeypatch
):
    monkeypatch.setattr(history, "KEPT_NIGHTS", 1)
    fill(corpus, {"a.hlo": program("tanh")})
    standin.release(tanh=TANH)
    folder = out / night().cases[0].reduction
    shutil.rmtree(folder)
    assert night().oracle_calls and folder.is_dir()
    (corpus / "a.hlo").unlink()
    assert night().groups[0].repro.finished and not folder.exists()


def test_an_output_folder_inside_the_corpus_holds_no_cases(corpus, standin, executor):
    fill(corpus, {"a.hlo": program("abs"), "out/stray.hlo": program("negate")})
    options = Options(flags=standin.release().command)
    summary = reduce_corpus(corpus, "command", out=corpus / "out", options=options)
    assert statuses(summary) == {"a.hlo": "passes"}


def test_a_neuron_entry_is_compiled_with_its_own_flags(corpus, out, tmp_path, executor):
    script = (
        '[ "$1" = --version ] && echo "NeuronX Compiler version 2.0" && exit 0\n'
        'case "$*" in *trn2*--broken*) echo "[ERROR] [NCC_ITEN404] Bad tiling"; exit 70;; esac\n'
        "touch out.neff"
    )
    options = Options(toolchain=install_script(tmp_path / "sdk", script))
    for name, flags in {"MODULE_1": ["--target=trn2", "--broken"], "MODULE_2": []}.items():
        files = {"graph.hlo": program("abs"), "compile_flags.json": json.dumps(flags)}
        fill(corpus / name, files)
    # In a work folder each module has its own flags, and here only the second fails.
    for name, flags in {"MODULE_3": [], "MODULE_4": ["--target=trn2", "--broken"]}.items():
        fill(corpus / "work", {f"model.{name}.hlo_module.pb": program("abs")})
        fill(corpus / "work", {f"compile_flags.{name}.json": json.dumps(flags)})
    executor.answer = triage_only
    summary = reduce_corpus(corpus, out=out, options=options)
    assert statuses(summary) == {"MODULE_1": "new", "MODULE_2": "passes", "work": "new"}
    assert summary.groups[0].signature.code == "TEN404"


def test_bad_set_ups_are_refused(night, corpus, out, standin):
    corpus.mkdir()
    with pytest.raises(ReduceError, match="holds no program"):
        night()
    fill(corpus, {"a.hlo": program("abs")})
    with pytest.raises(ReduceError, match=r"No case can be run.*no such program"):
        night()
    standin.release()
    fill(out, {"index.html": "mine"})
    with pytest.raises(ReduceError, match="not ours"):
        night()
    (out / "index.html").unlink()
    with filelock.FileLock(out / ".lock"), pytest.raises(ReduceError, match="Another run"):
        night()
    database = sqlite3.connect(out / "history.sqlite")
    database.execute(f"PRAGMA user_version = {history.SCHEMA + 1}")
    database.close()
    with pytest.raises(ReduceError, match="newer release"):
        night()
    (out / "history.sqlite").write_text("no database" * 100)
    with pytest.raises(ReduceError, match="delete it to start a new history"):
        night()


def test_a_fixed_bug_names_the_releases(night, corpus, out, standin, executor):
    fill(corpus, {"a.hlo": program("tanh")})
    executor.answer = triage_only
    standin.release(tanh=TANH)
    ((name, (bad,)),) = night().versions.items()
    standin.release()
    (good,) = night().versions[name]
    standin.release()
    summary = night()
    assert summary.groups[0].note == f"Last failed with {name} {bad}; passes with {name} {good}."
    assert [each.open_bugs for each in summary.trend] == [1, 0, 0]


def test_a_bug_shows_its_diagnosis_and_keeps_its_issue(night, corpus, out, standin):
    fill(corpus, {"long.hlo": program("abs", "tanh", "abs"), "short.hlo": program("abs", "tanh")})
    standin.release(tanh=TANH)
    first = night()
    (group,), case = first.groups, first.cases[1]
    assert (group.oracle, group.example, case.cause) == ("command", "short.hlo", "confirmed")

    record_post(out / group.repro.folder, "https://github.com/a/b/issues/7", "issue")
    file = out / case.reduction / "result.json"
    workaround = {"add": ["-O0"], "remove": [], "cures_input": True, "line": "FLAGS=-O0"}
    diagnosis = {"cause": "unconfirmed", "pass": "algsimp", "workarounds": [workaround]}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"diagnosis": diagnosis}))

    assert night().cases[1].cause == "unconfirmed"
    assert posted_urls(out / group.repro.folder)
    for name in ("index.html", "summary.md"):
        for words in ("algsimp", "FLAGS=-O0", "short.hlo", "a/b#7", "unconfirmed"):
            assert words in (out / name).read_text()
    standin.release(tanh=TANH)
    assert "That was with " in night().groups[0].repro.workaround_proof


def test_no_file_is_passed_over_in_silence(night, corpus, out, standin):
    others = ["notes.txt", "deep/model.bin", "logs/1.log", "logs/2.log", "README.md", ".git/HEAD"]
    fill(corpus, {"deep/a.hlo": program("abs"), **dict.fromkeys(others, "words")})
    (corpus / "link").symlink_to(corpus / "deep")
    standin.release()
    assert night().ignored == ["deep/model.bin", "link/", "logs/", "notes.txt"]
    assert all("notes.txt" in (out / name).read_text() for name in ("index.html", "summary.md"))


def test_archives_and_earlier_results_are_cases(night, corpus, out, standin, tmp_path):
    fill(tmp_path / "packed", {"a.hlo": program("abs", "tanh")})
    for kind in ("zip", "gztar"):
        shutil.make_archive(corpus / kind, kind, tmp_path / "packed")
    (corpus / "cut.zip").write_bytes((corpus / "zip.zip").read_bytes()[:60])
    standin.release(tanh=TANH)
    first = night()
    assert statuses(first) == {"zip.zip": "new", "gztar.tar.gz": "new", "cut.zip": "error"}

    shutil.copytree(out / first.groups[0].repro.folder, tmp_path / "others" / "earlier")
    with pytest.raises(ReduceError, match="--allow-commands"):
        reduce_corpus(tmp_path / "others", out=tmp_path / "second")
    allowed = reduce_corpus(
        tmp_path / "others", out=tmp_path / "second", options=Options(allow_commands=True)
    )
    assert [(each.id, each.cases) for each in allowed.groups] == [(first.groups[0].id, ["earlier"])]


def passes_then_crashes(standin, passes):
    """As a flaky crash may."""
    return f'[ "$(wc -l < {standin.folder}/calls)" -gt {passes} ] && {SILENT_CRASH}'


def test_a_crash_that_stays_away_once_is_not_fixed(night, corpus, standin, executor, monkeypatch):
    monkeypatch.setattr("reducer.engine.judging.input.FIRST_TRIES", 1)  # As for a slow compiler.
    fill(corpus, {"a.hlo": program("tanh")})
    executor.answer = triage_only
    standin.release(tanh=SILENT_CRASH)
    night()
    standin.release(tanh=passes_then_crashes(standin, len(standin.calls) + 1))
    assert night().groups[0].status == "still failing"
    # It is now known to be flaky, and must pass more often than a steady crash.
    standin.release()
    fixed = night()
    assert fixed.groups[0].status == "fixed" and fixed.oracle_calls > 2


@pytest.mark.parametrize(("bug", "runs"), [(TANH, 1), (SILENT_CRASH, 2)])
def test_a_steady_bug_is_fixed_after_few_runs(
    night, corpus, standin, executor, monkeypatch, bug, runs
):
    monkeypatch.setattr("reducer.engine.judging.input.FIRST_TRIES", 1)
    fill(corpus, {"a.hlo": program("tanh")})
    executor.answer = triage_only
    standin.release(tanh=bug)
    night()
    standin.release()
    fixed = night()
    assert (fixed.groups[0].status, fixed.oracle_calls) == ("fixed", runs)
