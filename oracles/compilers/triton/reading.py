"""Has Triton's wheel read, verify and print programs. It holds no opt tool."""

from __future__ import annotations

from pathlib import Path

from oracles.readers import limits_for, require_success
from oracles.toolchain import Toolchain
from oracles.toolchain.worker import Worker

TASKS = "triton_tasks"


class TritonToolchain(Toolchain):
    """No other tool knows these dialects, so none is tried.

    A reproducer's trailer is left behind: nothing here can run its pipeline.
    """

    def __init__(self, worker: Worker, description: str, target: str) -> None:
        super().__init__()
        self._worker = worker
        self._description = description
        self.target = target
        """It decides which vendor's dialects are known."""

    @property
    def description(self) -> str:
        return self._description

    def start(self, *, hlo: bool = False) -> None:
        self._worker.start()

    def to_generic(self, source: Path, target: Path) -> None:
        self._task("print", source, target.absolute(), "generic", "locations")

    def to_custom(self, source: Path, target: Path, *, locations: bool = False) -> None:
        style = "locations" if locations else "bare"
        self._task("print", source, target.absolute(), "custom", style)

    def verify(self, file: Path, *, strict: bool = True) -> None:
        self._task("verify", file)

    def close(self) -> None:
        self._worker.close()
        super().close()

    def _task(self, name: str, file: Path, *rest: str | Path) -> None:
        args = [name, file.absolute(), self.target, *rest]
        require_success(self._worker.run(TASKS, args, cwd=Path("/"), limits=limits_for(file)), file)
