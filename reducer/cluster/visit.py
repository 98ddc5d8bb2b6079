"""What a Dask worker holds for one coordinator, and the two functions that it is sent.

Values cross as pickled bytes, since Dask would search dataclasses and tuples for tasks.
"""

from __future__ import annotations

import contextlib
import functools
import pickle
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import oracles
from reducer.digests import digest, file_digest

ABANDONED_SECONDS = 120
T = TypeVar("T")


@dataclass(frozen=True)
class Refusal:
    """The worker cannot do the work as the coordinator would."""

    reason: str


@dataclass
class Errand:
    """One task, as the function that does it sees it."""

    stop: threading.Event = field(default_factory=threading.Event)
    progress: Callable[[], object] = lambda: None
    """What it returns, unless None, reaches the coordinator even if the worker then dies."""


@dataclass(frozen=True)
class Heartbeat:
    is_paused: bool
    """Dask starts nothing on a worker that is short of memory, or is about to leave."""
    started: frozenset[str] = frozenset()
    progress: dict[str, object] = field(default_factory=dict)


class Visit:
    def __init__(self, name: str) -> None:
        self.heard = time.monotonic()
        self.errands: dict[str, Errand] = {}
        self.started: set[str] = set()
        self.over = threading.Event()
        self._kept: dict[Hashable, Any] = {}
        self._resources, self._keeping = contextlib.ExitStack(), threading.Lock()
        threading.Thread(target=self._end, args=(name,), daemon=True).start()

    def kept(self, key: Hashable, make: Callable[[], contextlib.AbstractContextManager[T]]) -> T:
        """Made once, and closed when the coordinator is done or has gone silent."""
        with self._keeping:
            if key not in self._kept:
                self._kept[key] = self._resources.enter_context(make())
            value: T = self._kept[key]
            return value

    def _end(self, name: str) -> None:
        while not self.over.wait(1) and time.monotonic() - self.heard < ABANDONED_SECONDS:
            pass
        with _lock:
            del _visits[name]
        while self.errands.keys() & self.started.copy():
            for errand in list(self.errands.values()):
                errand.stop.set()
            time.sleep(0.05)
        self._resources.close()


_visits: dict[str, Visit] = {}
_lock = threading.Lock()


@functools.cache
def own_build() -> str:
    """Of our source, since copies of the repository have one version number."""
    roots = Path(__file__).parent.parent, Path(oracles.__file__).parent
    return digest(" ".join(file_digest(f) for root in roots for f in sorted(root.rglob("*.py"))))[
        :12
    ]


def _visit(name: str) -> Visit:
    with _lock:
        if name not in _visits:
            _visits[name] = Visit(name)
        return _visits[name]


def run(name: str, build: str, task: str, pickled: bytes) -> bytes:
    """`pickled` is a function and its first argument. It is also given the visit and the errand."""
    if own_build() != build:
        return pickle.dumps(Refusal(f"It has the build {own_build()} of reduce, not {build}."))
    visit = _visit(name)
    errand = visit.errands.setdefault(task, Errand())
    visit.started.add(task)
    try:
        function, argument = pickle.loads(pickled)
        return pickle.dumps(function(argument, visit, errand))
    finally:
        visit.errands.pop(task, None)


def stop_task(name: str, task: str) -> None:
    """It may not have started yet."""
    _visit(name).errands.setdefault(task, Errand()).stop.set()


def call_in(name: str, is_over: bool, dask_worker: Any = None) -> bytes:
    """Says that the coordinator lives, or that it is done."""
    is_paused = dask_worker is not None and dask_worker.status.name != "running"
    if not (visit := _visits.get(name)):
        return pickle.dumps(Heartbeat(is_paused))
    visit.heard = time.monotonic()
    if is_over:
        visit.over.set()
    news = {task: errand.progress() for task, errand in list(visit.errands.items())}
    progress = {task: each for task, each in news.items() if each is not None}
    return pickle.dumps(Heartbeat(is_paused, frozenset(visit.started), progress))
