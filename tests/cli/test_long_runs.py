"""A run never loses work, however it ends."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from reducer.engine.compiling.journal import Journal
from tests.cli.workbench import PATIENCE, program, wait_for

MIDWAY = 7
"""By this compile the program has shrunk, and the search is not over."""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_holds_a_smaller_failure(bench, status):
    result = bench.result()
    assert result["status"] == status
    assert result["ops_after"] < result["ops_before"]
    assert bench.check(source=str(bench.out / result["reduced"])).exit_code == 0


def assert_leaves_nothing(bench, compiler):
    wait_for(lambda: is_gone(compiler) and not os.listdir(bench.scratch))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_the_best_result(bench, number):
    child, compiler = bench.stall(MIDWAY)
    child.send_signal(number)
    out, err = child.communicate(timeout=PATIENCE)
    assert child.returncode == 130
    assert "Interrupted at" in out and "--resume" in out and "Traceback" not in err
    assert_holds_a_smaller_failure(bench, "interrupted")
    assert_leaves_nothing(bench, compiler)


def test_a_signal_during_the_first_compile(bench):
    child, compiler = bench.stall(0)
    child.send_signal(signal.SIGINT)
    _, err = child.communicate(timeout=PATIENCE)
    assert (child.returncode, err) == (
        130,
        "reduce: Interrupted before the input was seen to fail.\n",
    )
    assert not bench.out.exists()
    assert_leaves_nothing(bench, compiler)


def test_sigterm_ends_a_captured_script(bench):
    script = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    child = bench.start(["capture", "--", sys.executable, "-c", script])
    script_id = int(child.stdout.readline())
    child.terminate()
    assert child.wait(PATIENCE) == 130
    assert_leaves_nothing(bench, script_id)


def test_a_second_ctrl_c_exits_at_once():
    code = (
        "import time; from reducer.cli.signals import stop_on_signals\n"
        "with stop_on_signals() as stop:\n"
        "    print(flush=True)\n"
        "    while not stop.is_set(): time.sleep(0.01)\n"
        "    print(flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        for _ in range(2):
            assert child.stdout.readline() == b"\n"
            child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130


def test_the_budget_ends_it_with_success(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("STANDIN_STALL_AFTER", str(MIDWAY))
        run = bench.reduce("--budget", "6s")
    assert run.exit_code == 0 and "The budget ended" in run.stdout
    assert_holds_a_smaller_failure(bench, "budget")


def test_resuming_after_kill_9_repeats_no_compile(bench):
    assert bench.reduce("-o", "whole").exit_code == 0
    uninterrupted = bench.compiles()
    bench.log.unlink()
    child, compiler = bench.stall(MIDWAY)
    child.kill()
    child.wait()
    assert_leaves_nothing(bench, compiler)
    assert bench.result()["status"] == "running"
    assert bench.reduce("--resume").exit_code == 0
    assert bench.compiles() == uninterrupted
    assert bench.result()["oracle_calls"] == len(uninterrupted)
    assert (bench.out / "reduced.mlir").read_text() == Path("whole/reduced.mlir").read_text()


def test_resuming_is_refused_once_anything_changed(bench):
    bench.reduce()
    result = bench.result()

    def assert_refused(what, **more):
        run = bench.reduce("--resume", **more)
        assert run.exit_code == 2 and f"the {what} changed" in run.stderr
        assert bench.result() == result

    assert_refused("command", flags=["--idle"])
    bench.input.write_text(program(length=11))
    assert_refused("input")
    bench.input.write_text(program())
    bench.compiler.write_text(bench.compiler.read_text() + "# The next release.\n")
    assert_refused("compiler version")


def test_nothing_is_overwritten_silently(bench):
    bench.reduce()
    result = bench.result()
    (bench.out / "notes.txt").write_text("mine")
    run = bench.reduce()
    assert run.exit_code == 2 and "--overwrite" in run.stderr
    assert (
        bench.reduce("--overwrite", "-o", bench.out, source="net.reduced/reduced.mlir").exit_code
        == 2
    )
    assert bench.reduce("--overwrite", "-o", ".").exit_code == 2
    assert bench.result() == result
    assert bench.reduce("--overwrite").exit_code == 0
    assert (bench.out / "notes.txt").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(bench):
    child, _ = bench.stall(MIDWAY)
    for option in ("--resume", "--overwrite"):
        run = bench.reduce(option)
        assert run.exit_code == 2 and "Another reduction is running" in run.stderr
    child.terminate()
    assert child.wait(PATIENCE) == 130
    assert bench.result()["status"] == "interrupted"


def assert_resumes_after_a_full_disk(bench, run):
    assert run.exit_code == 2 and "Free some space" in run.stderr, run.output
    assert "standin.bad" in (bench.out / bench.result()["reduced"]).read_text()
    assert bench.reduce("--resume").exit_code == 0
    assert (bench.result()["ops_after"], bench.result()["bundle"][-1]) == (1, "repro.zip")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_the_output_folder(bench):
    (bench.out / ".state").mkdir(parents=True)
    (bench.out / ".state" / "draft-repro.zip").symlink_to("/dev/full")
    run = bench.reduce()
    assert not (bench.out / "repro.zip").exists()
    assert_resumes_after_a_full_disk(bench, run)


def test_a_full_disk_under_the_checkpoint(bench, monkeypatch):
    append = Journal._append

    def append_while_there_is_room(journal, entry):
        if journal.calls > MIDWAY:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        append(journal, entry)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "_append", append_while_there_is_room)
        run = bench.reduce()
    assert_resumes_after_a_full_disk(bench, run)


def test_a_full_disk_under_the_compiler(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("STANDIN_STALL_AFTER", str(MIDWAY))
        patch.setenv("STANDIN_DISK_FULL", "1")
        run = bench.reduce()
    assert_resumes_after_a_full_disk(bench, run)
