"""The threads on which work waits for compiles. Answers never depend on how many there are."""

from __future__ import annotations

import contextlib
import contextvars
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from reducer.engine.compiling.budget import Deadline, deadline, only_until

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 4096
"""Tasks wait for other tasks, so none may have to queue. The pool bounds the compiles."""
JOBS_FOR_A_GUESS = 3
"""A whole compile that may not be needed holds its job for long, so only one job in so many."""


class Threads:
    def __init__(self, jobs: int = 1) -> None:
        self.jobs = jobs
        self._executor = ThreadPoolExecutor(MOST_THREADS, "reduce-job")

    @property
    def whole_jobs(self) -> int:
        """How many compiles of the whole model to have under way for one question."""
        return max(self.jobs // JOBS_FOR_A_GUESS, 1)

    def close(self) -> None:
        self._executor.shutdown()

    def spawn(self, function: Callable[..., T], /, *args: Any) -> Future[T]:
        """It has the caller's deadline, and reports its faults where the caller does."""
        return self._executor.submit(contextvars.copy_context().run, function, *args)

    @contextlib.contextmanager
    def _beside(self, function: Callable[..., T], /, *args: Any) -> Iterator[Future[T]]:
        """Runs while the block does, and is stopped at its end."""
        with only_until(end := Deadline(deadline())):
            future = self.spawn(function, *args)
        try:
            yield future
        finally:
            end.set()
            wait([future])

    @contextlib.contextmanager
    def alongside(self, function: Callable[..., T], /, *args: Any) -> Iterator[Callable[[], T]]:
        """Gives a function that waits for the answer. One job starts on it only then."""
        if self.jobs == 1:
            yield lambda: function(*args)
        else:
            with self._beside(function, *args) as future:
                yield future.result

    def ahead(
        self, function: Callable[..., object], /, *args: Any
    ) -> contextlib.AbstractContextManager[object]:
        """With jobs to spare, fills the journal with runs that the block will probably ask for.

        Its answer and its errors are dropped, since the block comes to the same ones.
        """
        if self.jobs <= JOBS_FOR_A_GUESS:
            return contextlib.nullcontext()
        return self._beside(function, *args)

    def each(
        self, task: Callable[[T], R], items: Iterable[T], width: int | None = None
    ) -> Generator[R, None, None]:
        """As `map`, but up to `width` ahead. Closing it stops the tasks that were not asked for."""
        end, pending = Deadline(deadline()), deque[Future[R]]()
        try:
            for item in items:
                with only_until(end):
                    pending.append(self.spawn(task, item))
                if len(pending) >= (width or self.jobs):
                    yield pending[0].result()
                    pending.popleft()
            while pending:
                yield pending[0].result()
                pending.popleft()
        finally:
            end.set()
            wait(pending)

    def first_that(
        self, items: Sequence[T], test: Callable[[T], bool], width: int | None = None
    ) -> int:
        """Bisects for the place of the first that passes `test`, as all after it do.

        It is `len(items)` if none does. Further jobs try the next levels of the same bisection.
        """
        low, high = 0, len(items)
        while low < high:
            places = _middles(low, high, ((width or self.jobs) + 1).bit_length() - 1)
            answers = self.each(test, [items[place] for place in places], len(places))
            passes = dict(zip(places, answers, strict=True))
            while low < high and (middle := (low + high) // 2) in passes:
                low, high = (low, middle) if passes[middle] else (middle + 1, high)
        return low


def _middles(low: int, high: int, levels: int) -> list[int]:
    if low >= high or not levels:
        return []
    middle = (low + high) // 2
    return [middle, *_middles(low, middle, levels - 1), *_middles(middle + 1, high, levels - 1)]
