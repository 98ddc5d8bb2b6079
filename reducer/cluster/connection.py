"""The coordinator's side: which workers there are, and tasks that are pinned to one.

Left to the scheduler, a task could go to a worker that has been refused, or wait behind another
while its time runs out.
"""

from __future__ import annotations

import contextlib
import enum
import pickle
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reducer.cluster import visit
from reducer.cluster.visit import Errand, Heartbeat, Refusal, Visit
from reducer.errors import MachineTrouble, ReduceError

CONNECT_SECONDS = 30
CALL_IN_SECONDS = 2.0
NO_WORKER_SECONDS = 900
T = TypeVar("T")


class Unanswered(enum.Enum):
    LOST = enum.auto()
    """Its worker died."""
    NOT_STARTED = enum.auto()
    """Its worker has paused."""


@dataclass(eq=False)
class Assignment:
    id: str
    worker: str
    future: Any = None
    news: threading.Event = field(default_factory=threading.Event)
    """Set when it is done."""
    progress: object = None
    """The latest that its errand gave."""
    is_held_up: bool = False
    """Its worker has paused before it started."""


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ReduceError(
            "--scheduler needs Dask. Install it with `pip install distributed`."
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ReduceError(
            f"--scheduler {address}: {error}. Give the address that `dask scheduler` prints."
        ) from None


class Cluster:
    """Several threads may use it, if they hold one lock from `free_worker` to `reserve`."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        self._address, self._client = address, _connect(address)
        self._name = uuid.uuid4().hex
        self.threads: dict[str, int] = self._client.nthreads()
        """By worker."""
        self.paused: frozenset[str] = frozenset()
        self._last_contact = self._last_worker = time.monotonic()
        self._assigned: dict[str, Assignment] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._keep_in_touch, daemon=True).start()
        if not self.threads:
            say(f"Waiting for workers to join {address}.")

    def free_worker(self, among: Iterable[str]) -> str | None:
        load = Counter(each.worker for each in list(self._assigned.values()))
        threads = self.threads
        free = (
            each for each in among if each not in self.paused and load[each] < threads.get(each, 0)
        )
        return min(free, key=load.__getitem__, default=None)

    def reserve(self, worker: str) -> Assignment:
        """It holds one of the worker's threads until its answer is taken, or it is dropped."""
        assignment = Assignment(f"reduce-{uuid.uuid4().hex}", worker)
        self._assigned[assignment.id] = assignment
        return assignment

    def start(
        self, assignment: Assignment, function: Callable[[T, Visit, Errand], object], argument: T
    ) -> None:
        arguments = self._name, visit.own_build(), assignment.id, pickle.dumps((function, argument))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            assignment.future = self._client.submit(
                visit.run, *arguments, key=assignment.id, workers=[assignment.worker]
            )
        assignment.future.add_done_callback(lambda _: assignment.news.set())

    def answer(self, assignment: Assignment) -> Any:
        """None while it runs. Else what its function returned, a `Refusal`, or `Unanswered`."""
        if assignment.future.done():
            answer = self._fetch(assignment.future)
        elif assignment.worker not in self.threads:
            answer = Unanswered.LOST
        elif assignment.is_held_up:
            self.stop(assignment)  # In case the worker gets to it before it hears of the rest.
            answer = Unanswered.NOT_STARTED
        else:
            return None
        self.drop(assignment)
        return answer

    def stop(self, assignment: Assignment) -> None:
        """Asks it to end now with what it has."""
        # If this fails, the worker is gone, or will stop by itself once it has not heard from us.
        with contextlib.suppress(Exception):
            self._client.run(
                visit.stop_task,
                self._name,
                assignment.id,
                workers=[assignment.worker],
                callback_timeout=CALL_IN_SECONDS,
            )

    def drop(self, assignment: Assignment) -> None:
        if self._assigned.pop(assignment.id, None) and assignment.future:
            assignment.future.release()

    def require_workers(self, next_step: str) -> None:
        now = time.monotonic()
        if self.threads.keys() - self.paused or self._assigned:
            self._last_worker = now
        if self._client.status == "closed" or now - self._last_contact > visit.ABANDONED_SECONDS:
            trouble = "does not answer"
        elif now - self._last_worker > NO_WORKER_SECONDS:
            trouble = f"has had no worker that is not paused for {NO_WORKER_SECONDS // 60} minutes"
        else:
            return
        raise MachineTrouble(f"The scheduler at {self._address} {trouble}. {next_step}")

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(Exception):
            if self._client.status == "running":
                self._call_in(is_over=True)
        with contextlib.suppress(Exception):
            self._client.close(timeout=CONNECT_SECONDS)

    def _fetch(self, future: Any) -> Any:
        from distributed import KilledWorker

        if future.status == "error" and not isinstance(error := future.exception(), KilledWorker):
            return Refusal(f"It cannot run reduce: {error!r:.300}")
        if future.status == "finished":
            # The worker can still die before its answer is here.
            with contextlib.suppress(Exception):
                return pickle.loads(future.result(CONNECT_SECONDS))
        return Unanswered.LOST

    def _keep_in_touch(self) -> None:
        while not self._closed.wait(CALL_IN_SECONDS):
            # Dask raises all kinds. `require_workers` acts if the trouble lasts.
            with contextlib.suppress(Exception):
                self.threads = self._client.nthreads()
                self._last_contact = time.monotonic()
                self._call_in(is_over=False)

    def _call_in(self, is_over: bool) -> None:
        asked = list(self._assigned.values())
        answers = self._client.run(
            visit.call_in, self._name, is_over, on_error="ignore", callback_timeout=CONNECT_SECONDS
        )
        beats: dict[str, Heartbeat] = {name: pickle.loads(each) for name, each in answers.items()}
        self.paused = frozenset(worker for worker, beat in beats.items() if beat.is_paused)
        for assignment in asked:
            if beat := beats.get(assignment.worker):
                assignment.is_held_up = beat.is_paused and assignment.id not in beat.started
                assignment.progress = beat.progress.get(assignment.id, assignment.progress)
