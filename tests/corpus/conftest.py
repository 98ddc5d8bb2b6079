from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path

import pytest

from reducer import Options
from reducer.corpus import Summary, entry, reduce_corpus
from reducer.corpus.tasks import Reply, Task
from reducer.corpus.warm import WarmOracles
from reducer.corpus.work import perform
from tests.corpus.standin_compiler import Standin


class InlineExecutor:
    """Performs tasks in this process, which saves each night the start of its workers."""

    slots = 1

    def __init__(self, warm: WarmOracles) -> None:
        self.tasks: list[Task] = []
        self.answer: Callable[[Task], Reply | None] = lambda task: None
        """Replies in place of the worker."""
        self._warm = warm

    def jobs(self, reductions: int) -> int:
        return 1

    def submit(self, task: Task) -> None:
        self.tasks.append(task)
        self._waiting = [task]

    def wait(self, seconds: float) -> list[tuple[Task, Reply]]:
        tasks, self._waiting = getattr(self, "_waiting", []), []
        return [(t, self.answer(t) or perform(t, self._warm, threading.Event())) for t in tasks]

    def stop(self) -> None:
        self._waiting = []

    def close(self) -> None:
        self._waiting = []

    @property
    def reduced(self) -> list[str]:
        return [task.path.name for task in self.tasks if task.folder]


@pytest.fixture
def standin(tmp_path) -> Standin:
    return Standin(tmp_path / "standin")


@pytest.fixture
def corpus(tmp_path) -> Path:
    return tmp_path / "corpus"


@pytest.fixture
def out(tmp_path) -> Path:
    return tmp_path / "out"


@pytest.fixture
def executor(monkeypatch):
    warm = WarmOracles()
    inline = InlineExecutor(warm)
    monkeypatch.setattr(entry, "_executor", lambda *args: inline)
    yield inline
    warm.close()


@pytest.fixture
def night(corpus, out, standin, executor) -> Callable[..., Summary]:
    """Runs a night with the stand-in."""

    def run(options: dict | None = None, **more) -> Summary:
        executor.tasks.clear()
        given = Options(flags=standin.command, **(options or {}))
        return reduce_corpus(corpus, "command", out=out, options=given, **more)

    return run
