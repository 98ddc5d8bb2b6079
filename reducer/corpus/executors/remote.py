"""What runs inside a Dask worker. It is given files, and never a path of the coordinator's."""

from __future__ import annotations

import contextlib
import pickle
import threading
import time
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from oracles.results import INPUTS_FILE
from oracles.scratch import scratch_folder
from reducer.corpus.executors.transfer import pack, pack_folder, unpack
from reducer.corpus.tasks import Refused, Reply, Task
from reducer.corpus.warm import WarmOracles
from reducer.corpus.work import perform
from reducer.output.folder import OutputFolder

ABANDONED_SECONDS = 120


@dataclass(frozen=True)
class Shipment:
    id: str
    task: Task
    case: bytes
    folder: bytes | None
    """Both as `pack` makes them."""
    inputs: bytes | None


class _Visit:
    """What a worker holds for one coordinator's night."""

    def __init__(self, night: str) -> None:
        self.warm, self.stop = WarmOracles(), threading.Event()
        self.folders: dict[str, Path] = {}
        self.sent: dict[str, int] = {}
        self.heard = time.monotonic()
        threading.Thread(target=self._end_with, args=(night,), daemon=True).start()

    def _end_with(self, night: str) -> None:
        while not self.stop.wait(1) and time.monotonic() - self.heard < ABANDONED_SECONDS:
            pass
        self.stop.set()
        with _lock:
            del _visits[night]
        self.warm.close()


_visits: dict[str, _Visit] = {}
_lock = threading.Lock()


def run(night: str, release: str, pickled: bytes) -> bytes:
    """Both ways as bytes, since Dask would search dataclasses and tuples for tasks."""
    if (own := version("reduce")) != release:
        return pickle.dumps((Refused(f"It has reduce {own}, not {release}."), None))
    with _lock:
        visit = _visits[night] = _visits.get(night) or _Visit(night)
    return pickle.dumps(_perform(pickle.loads(pickled), visit))


def _perform(shipment: Shipment, visit: _Visit) -> tuple[Reply, bytes | None]:
    with scratch_folder() as scratch:
        unpack(shipment.case, scratch / "case")
        task = replace(shipment.task, path=scratch / "case" / shipment.task.path.name)
        if shipment.inputs is not None:
            (inputs := scratch / INPUTS_FILE).write_bytes(shipment.inputs)
            task = replace(task, recipe=replace(task.recipe, inputs=inputs))
        if task.folder is None:
            return perform(task, visit.warm, visit.stop), None
        folder = visit.folders[shipment.id] = scratch / "reduction"
        try:
            assert shipment.folder is not None
            unpack(shipment.folder, folder)
            reply = perform(replace(task, folder=folder), visit.warm, visit.stop)
        finally:
            del visit.folders[shipment.id]
        return reply, pack_folder(folder)


def call_in(night: str, stop: bool) -> bytes:
    """Says that the coordinator lives, and returns the checkpoints that have grown."""
    checkpoints: dict[str, bytes] = {}
    if visit := _visits.get(night):
        visit.heard = time.monotonic()
        if stop:
            visit.stop.set()
        for name, folder in list(visit.folders.items()):
            journal = OutputFolder(folder).journal
            with contextlib.suppress(OSError):  # It has not begun, or has just ended.
                if (size := journal.stat().st_size) != visit.sent.get(name):
                    checkpoints[name], visit.sent[name] = pack(folder, [journal]), size
    return pickle.dumps(checkpoints)
