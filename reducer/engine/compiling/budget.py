"""When to stop: a deadline that can make shorter ones, and the run's budget.

Work does not pass deadlines around. It runs inside `until`, and every compile that is started
there, on any of the runner's threads, ends with the innermost deadline or any around it.
"""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar

from reducer.errors import Stopped

TICK_SECONDS = 0.05
"""How soon a wait notices that its deadline has come."""
LARGEST_RESERVE = 0.3
"""Of the budget. With slow compiles, the search must still get most of it."""


class Deadline(threading.Event):
    """An event that is also set once its time is up, or once any of `ends` is set."""

    def __init__(self, *ends: threading.Event | None, seconds: float = math.inf) -> None:
        super().__init__()
        self._ends = [end for end in ends if end]
        self._seconds, self._start = seconds, time.monotonic()
        self._pauses, self._paused_at = 0, 0.0
        self._pause_lock = threading.Lock()

    @property
    def spent(self) -> float:
        """Seconds, without the pauses."""
        with self._pause_lock:
            return (self._paused_at if self._pauses else time.monotonic()) - self._start

    def is_set(self) -> bool:
        if super().is_set() or self.spent >= self._seconds:
            return True
        return any(end.is_set() for end in self._ends)

    def wait(self, timeout: float | None = None) -> bool:
        patience = Deadline(self, seconds=math.inf if timeout is None else timeout)
        while not patience.is_set():
            super().wait(TICK_SECONDS)
        return self.is_set()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Its own time stands still. That of the deadlines around it does not."""
        with self._pause_lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1
        try:
            yield
        finally:
            with self._pause_lock:
                self._pauses -= 1
                if not self._pauses:
                    self._start += time.monotonic() - self._paused_at


_deadline: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def deadline() -> Deadline:
    """That of the work at hand."""
    return _deadline.get() or Deadline()


def stop_if_told() -> None:
    if deadline().is_set():
        raise Stopped


@contextlib.contextmanager
def only_until(end: Deadline) -> Iterator[Deadline]:
    """The block heeds `end`, and no deadline around it."""
    token = _deadline.set(end)
    try:
        yield end
    finally:
        _deadline.reset(token)


def until(
    end: threading.Event | None = None, seconds: float = math.inf
) -> contextlib.AbstractContextManager[Deadline]:
    """The block also stops once `end` is set, or after `seconds`."""
    return only_until(Deadline(deadline(), end, seconds=seconds))


class Budget:
    """The user's --budget and Ctrl-C."""

    def __init__(
        self, seconds: float | None = None, interrupt: threading.Event | None = None
    ) -> None:
        self.seconds = seconds
        self.interrupt = interrupt or threading.Event()
        self.end = Deadline(self.interrupt, seconds=seconds or math.inf)

    @property
    def spent(self) -> float:
        return self.end.spent

    def sparing(self, reserve: float) -> contextlib.AbstractContextManager[Deadline]:
        """The block stops in time to leave `reserve` seconds for checking and reporting."""
        whole = self.seconds or math.inf
        return until(seconds=whole - min(reserve, LARGEST_RESERVE * whole) - self.spent)
