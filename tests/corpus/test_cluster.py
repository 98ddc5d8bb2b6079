"""Nights on a real Dask scheduler with two workers, all on 127.0.0.1."""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from reducer import Options, ReduceError
from reducer.cluster import visit
from reducer.cluster.transfer import pack, unpack
from reducer.corpus import reduce_corpus
from reducer.corpus.executors import cluster, remote
from reducer.corpus.tasks import ReductionDone, Refused
from tests.cluster.conftest import machines
from tests.corpus.standin_compiler import Standin, error, fill, program, wait_until

__all__ = ["machines"]

distributed = pytest.importorskip("distributed")

TANH = error("cannot lower tanh")


@pytest.fixture
def on_cluster(machines, corpus, out):
    notes = []

    def run(*command: str):
        summary = reduce_corpus(
            corpus,
            "command",
            out=out,
            options=Options(flags=command),
            scheduler=machines[0],
            on_event=lambda note: notes.append(note.text),
        )
        return summary, "\n".join(notes)

    return run


def performed(shipment, build=None):
    name, pickled = uuid.uuid4().hex, pickle.dumps((remote.perform_shipment, shipment))
    answer = visit.run(name, build or visit.own_build(), "task", pickled)
    visit.call_in(name, is_over=True)
    return pickle.loads(answer)


def test_a_worker_with_another_compiler_is_refused(machines, on_cluster, corpus, out, monkeypatch):
    right, wrong = (Standin(home) for home in machines[1])
    right.release(tanh=TANH)
    wrong.release()
    monkeypatch.setenv("PATH", str(right.program.parent), prepend=os.pathsep)
    fill(corpus, {f"{size}.hlo": program("abs", "tanh", size=size) for size in (4, 8, 16)})

    summary, notes = on_cluster(right.name, "{}")

    (group,) = summary.groups
    assert len(group.cases) == 3 and group.repro.ops_after == 1
    assert os.access(out / group.repro.folder / "repro.sh", os.X_OK)
    assert notes.count("is refused. It has standin-cc") == 1
    assert not wrong.calls and summary.oracle_calls == len(right.calls)


def test_a_compiler_that_no_worker_has_is_an_error(on_cluster, corpus, tmp_path, monkeypatch):
    local = Standin(tmp_path / "only-here", "local-cc").release()
    monkeypatch.setenv("PATH", str(local.program.parent), prepend=os.pathsep)
    fill(corpus, {"a.hlo": program("abs")})
    (case,) = on_cluster(local.name, "{}")[0].cases
    assert case.status == "error" and "Every worker is refused" in case.message


def test_a_paused_worker_holds_no_case(machines, on_cluster, corpus, standin):
    def set_status(name, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # It would resume at once.
        dask_worker.status = type(dask_worker.status)[name]

    fill(corpus, {f"{size}.hlo": program("abs", size=size) for size in (4, 8)})
    with distributed.Client(machines[0], set_as_default=False) as client:
        first = list(client.nthreads())[:1]
        client.run(set_status, "paused", workers=first)
        try:
            summary, notes = on_cluster(*standin.release().command)
        finally:
            client.run(set_status, "running", workers=first)
    assert [case.status for case in summary.cases] == ["passes"] * 2 and "died" not in notes


# The last to use the cluster, since it leaves one worker.
def test_a_killed_workers_case_is_redone_from_its_checkpoint(on_cluster, corpus, out, standin):
    fill(corpus, {"a.hlo": program("abs", "negate", "tanh", "abs", "floor")})
    standin.release(tanh=TANH).hold_after(6)

    def journaled() -> int:
        return sum(file.read_text().count("\n") for file in out.rglob("journal.jsonl"))

    with ThreadPoolExecutor(1) as pool:
        night = pool.submit(on_cluster, *standin.command)
        try:
            worker = standin.wait_until_held()
            wait_until(lambda: journaled() >= 6)  # A header, and each run but that of triage.
            os.kill(worker, signal.SIGKILL)
        finally:
            standin.let_go()
        summary, notes = night.result()

    assert "its worker died" in notes and summary.groups[0].repro.finished
    assert not set(standin.calls[:6]) & set(standin.calls[6:])


def test_a_worker_needs_none_of_the_coordinators_files(night, corpus, out, standin, executor):
    fill(corpus, {"a.hlo": program("abs", "tanh")})
    standin.release(tanh=TANH)
    executor.answer = lambda task: Refused("Not here.") if task.folder else None
    night()
    task = replace(executor.tasks[-1], seconds=None)
    shipment = remote.Shipment(task, pack(corpus, [task.path]), (), None)
    shutil.rmtree(corpus)
    shutil.rmtree(out)

    reply, files = performed(shipment)

    assert isinstance(reply, ReductionDone) and not out.exists()
    unpack(files, out)
    assert " tanh(" in (out / "reduced.hlo").read_text()
    assert isinstance(performed(shipment, build="another"), visit.Refusal)


def test_inputs_travel_with_their_case(night, corpus, standin, executor, monkeypatch):
    fill(corpus, {"a.hlo": program("abs")})
    standin.release()
    night()
    monkeypatch.setattr(remote, "perform", lambda task, *_: task.recipe.inputs.read_bytes())
    assert performed(remote.Shipment(executor.tasks[0], (), (), b"arrays")) == (b"arrays", ())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ReduceError, match="pip install distributed"):
        cluster.ClusterExecutor("unused", 1, print)
