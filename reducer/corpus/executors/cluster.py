"""Runs tasks on a Dask cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import cast

from reducer.cluster.connection import Assignment, Cluster, Unanswered
from reducer.cluster.transfer import Packed, pack, pack_folder, unpack
from reducer.cluster.visit import Refusal
from reducer.corpus.cases import files_of
from reducer.corpus.executors.remote import Shipment, perform_shipment
from reducer.corpus.tasks import Failed, Lost, OutOfTime, Refused, Reply, Task


class ClusterExecutor:
    def __init__(self, address: str, jobs: int, say: Callable[[str], None]) -> None:
        self._cluster, self._jobs, self._say = Cluster(address, say), jobs, say
        self._queued: list[Task] = []
        self._running: dict[Assignment, Task] = {}
        self._refusals: dict[tuple[str, str], str] = {}
        """By worker and compiler."""
        self._accepted: set[str] = set()
        self._news, self._is_stopping = threading.Event(), False

    @property
    def slots(self) -> int:
        threads = self._cluster.threads
        useless = ({worker for worker, _ in self._refusals} - self._accepted) | self._cluster.paused
        usable = sum(count for worker, count in threads.items() if worker not in useless)
        # What a worker had started before it paused goes on, and takes no other's place.
        usable += sum(each.worker in self._cluster.paused for each in self._running)
        return usable or min(len(threads), 1)

    def jobs(self, reductions: int) -> int:
        return self._jobs

    def submit(self, task: Task) -> None:
        self._queued.append(task)

    def wait(self, seconds: float) -> list[tuple[Task, Reply]]:
        if ended := list(self._place()):
            return ended
        self._news.wait(seconds)
        self._news.clear()
        if ended := list(self._collect()):
            return ended
        self._cluster.require_workers("What was done is kept: run this again.")
        return []

    def stop(self) -> None:
        self._is_stopping = True
        for assignment in self._running:
            self._cluster.stop(assignment)

    def close(self) -> None:
        self._cluster.close()

    def _place(self) -> Iterator[tuple[Task, Reply]]:
        """Starts what it can. Yields the tasks that can never start."""
        for task in list(self._queued):
            compiler, workers = task.recipe.compiler.key, list(self._cluster.threads)
            willing = [worker for worker in workers if (worker, compiler) not in self._refusals]
            if self._is_stopping:
                yield task, OutOfTime()
            elif workers and not willing:
                reason = self._refusals[workers[0], compiler]
                yield task, Refused(f"Every worker is refused. {reason}")
            elif worker := self._cluster.free_worker(willing):
                try:
                    self._start(task, worker)
                except OSError as error:
                    yield task, Failed(f"It cannot be sent to a worker: {error}.")
            else:
                continue
            self._queued.remove(task)

    def _start(self, task: Task, worker: str) -> None:
        shipment = Shipment(
            task,
            pack(task.path.parent, files_of(task.path)),
            pack_folder(task.folder) if task.folder else (),
            task.recipe.inputs.read_bytes() if task.recipe.inputs else None,
        )
        assignment = self._cluster.reserve(worker)
        assignment.news = self._news
        self._cluster.start(assignment, perform_shipment, shipment)
        self._running[assignment] = task

    def _collect(self) -> Iterator[tuple[Task, Reply]]:
        for assignment, task in list(self._running.items()):
            checkpoint, assignment.progress = assignment.progress, None
            if checkpoint and task.folder:
                unpack(cast(Packed, checkpoint), task.folder)
            if (answer := self._cluster.answer(assignment)) is None:
                continue
            del self._running[assignment]
            if answer is Unanswered.LOST:
                yield task, Lost()
            elif answer is Unanswered.NOT_STARTED:
                self._queued.append(task)
            elif isinstance(answer, Refusal):
                self._refuse(assignment.worker, task, answer.reason)
            elif isinstance(answer[0], Refused):
                self._refuse(assignment.worker, task, answer[0].message)
            else:
                reply, files = answer
                self._accepted.add(assignment.worker)
                if task.folder:
                    unpack(files, task.folder)
                yield task, reply

    def _refuse(self, worker: str, task: Task, reason: str) -> None:
        if (worker, task.recipe.compiler.key) not in self._refusals:
            self._say(f"The worker at {worker} is refused. {reason}")
        self._refusals[worker, task.recipe.compiler.key] = reason
        self._queued.append(task)
