"""Where tasks run: local processes, or a Dask cluster."""

from __future__ import annotations

from typing import Protocol

from reducer.corpus.tasks import Reply, Task


class Executor(Protocol):
    """Used from one thread. The paths in a task are the coordinator's."""

    @property
    def slots(self) -> int:
        """How many tasks can run at once. It may change, and be 0."""
        ...

    def jobs(self, reductions: int) -> int:
        """How many compiles each may run at once, if there are only so many `reductions`."""
        ...

    def submit(self, task: Task) -> None: ...

    def wait(self, seconds: float) -> list[tuple[Task, Reply]]:
        """The tasks that have ended, as soon as there is one. Their folders are up to date."""
        ...

    def stop(self) -> None:
        """Asks every task to end now with what it has."""
        ...

    def close(self) -> None: ...
