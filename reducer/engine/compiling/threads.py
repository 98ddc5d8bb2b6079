"""Workers for a search that are threads of this process."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from reducer.faults import thread_pool

T = TypeVar("T")


@dataclass(frozen=True)
class Threads:
    jobs: int

    def spawn(self, function: Callable[..., T], /, *args: Any) -> Future[T]:
        pool = thread_pool(1)
        future = pool.submit(function, *args)
        pool.shutdown(wait=False)
        return future
