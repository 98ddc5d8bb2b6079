"""Where compiles run, and how many at once."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from oracles import Form, Limits, Oracle, Outcome, Settings
from oracles.process.memory import available_memory
from oracles.process.usage import core_count
from reducer.engine.compiling.budget import TICK_SECONDS, stop_if_told
from reducer.engine.compiling.request import Build

MEMORY_SHARE = 0.7
"""Of the free memory. A compile can need more than those of its size did."""


class Pool(Protocol):
    def jobs(self, oracle: Oracle) -> int:
        """How many small compiles it holds at once."""
        ...

    def introduce(self, oracle: Oracle, settings: Settings, file: Path, form: Form) -> None:
        """Says how the run's own oracle was made and prepared, for a pool that must do the same."""
        return None

    def room(self, jobs: int, memory: int) -> contextlib.AbstractContextManager[None]:
        """Waits until one of `jobs` is free, with so many bytes. Raises `Stopped`."""
        ...

    def run(self, build: Build, file: Path, limits: Limits) -> Outcome: ...


class LocalPool(Pool):
    """This machine. Many small compiles fit where one whole one does."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[object] = []
        self._held: list[int] = []
        self._memory = 0.0

    def jobs(self, oracle: Oracle) -> int:
        return max(min(core_count(), oracle.max_jobs or core_count()), 1)

    @contextlib.contextmanager
    def room(self, jobs: int, memory: int) -> Iterator[None]:
        with self._changed:
            self._wait_for_turn(jobs, memory)
            self._held.append(memory)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(memory)
                self._changed.notify_all()

    def run(self, build: Build, file: Path, limits: Limits) -> Outcome:
        return build.oracle.run(file, limits)

    def _wait_for_turn(self, jobs: int, memory: int) -> None:
        """First come, first served, so that small compiles cannot starve a large one."""
        self._waiting.append(ticket := object())
        try:
            stop_if_told()
            while self._waiting[0] is not ticket or not self._fits(jobs, memory):
                self._changed.wait(TICK_SECONDS)
                stop_if_told()
        finally:
            self._waiting.remove(ticket)
            self._changed.notify_all()

    def _fits(self, jobs: int, memory: int) -> bool:
        if not self._held:
            if jobs > 1:  # Only now is it known what others use.
                self._memory = MEMORY_SHARE * available_memory()
            return True
        if len(self._held) >= jobs or sum(self._held) + memory > self._memory:
            return False
        # What is running may have outgrown its estimate.
        return memory <= MEMORY_SHARE * available_memory()
