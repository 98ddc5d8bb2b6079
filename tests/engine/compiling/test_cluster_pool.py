"""One reduction on a real Dask scheduler with two workers, which work in other folders."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import reducer
from reducer import Note, Options, ReduceError
from tests.cluster.conftest import machines
from tests.corpus.standin_compiler import Standin, error, program

__all__ = ["machines"]

MODEL = program("abs", "negate", "floor", "tanh", "abs", "cosine", "sine")


@pytest.fixture
def standin(tmp_path, monkeypatch):
    """It is named by a relative path, and reads a file beside it, so both must travel."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.hlo").write_text(MODEL)
    (tmp_path / "rules.txt").touch()
    return Standin(tmp_path).release(tanh=f"test -f rules.txt && {error('cannot lower tanh')}")


def reduced(scheduler, notes, command=("bin/standin-cc", "{}"), **more):
    def listen(event):
        if isinstance(event, Note):
            notes.append(event.text)

    options = Options(flags=command, scheduler=scheduler, diagnose=False, **more)
    return reducer.reduce("net.hlo", "command", options=options, on_event=listen)


def test_a_compiler_that_no_worker_has(machines, standin, monkeypatch):
    monkeypatch.setenv("PATH", str(standin.program.parent), prepend=os.pathsep)
    with pytest.raises(ReduceError, match=r"Every worker is refused\. standin-cc: no such program"):
        reduced(machines[0], [], command=(standin.name, "{}"))


def test_a_function_cannot_be_sent():
    with pytest.raises(ReduceError, match="by its name"):
        reducer.reduce(MODEL, lambda file: True, options=Options(scheduler="unused"))


# The last to use the cluster, since it leaves one worker.
def test_the_result_is_that_of_one_machine_though_a_worker_dies(machines, standin):
    notes = []
    standin.hold_after(3)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(reduced, machines[0], notes)
        try:
            worker = standin.wait_until_held()
            assert worker != os.getpid()
            os.kill(worker, signal.SIGKILL)
        finally:
            standin.let_go()
        result = running.result()
    assert any("died, so its compile is redone" in note for note in notes)
    assert (result.jobs, result.ops_after, result.confirmed) == (2, 1, True)
    assert result.text == reduced(None, [], jobs=1).text
