"""Runs tasks in processes on this machine."""

from __future__ import annotations

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import queue
import signal
import threading
from multiprocessing.connection import Connection

from reducer.corpus.tasks import Lost, Reply, Task
from reducer.corpus.warm import WarmOracles
from reducer.corpus.work import perform

STOP = "stop"


def _serve(connection: Connection) -> None:
    # Ctrl-C is the coordinator's to handle. Not SIG_IGN, which compilers would inherit.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()
    stop, warm = threading.Event(), WarmOracles()

    def listen() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                message = connection.recv()
                if message == STOP:
                    stop.set()
                else:
                    tasks.put(message)
        # The coordinator is done, or dead. Our watchdog ends the compilers.
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(OSError):
        while True:
            connection.send(perform(tasks.get(), warm, stop))


class _Process:
    """Not a process pool: there one death breaks every task, and workers outlive a `kill -9`."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), name="reduce-worker")
        self._process.start()
        theirs.close()

    def send(self, message: Task | str) -> None:
        with contextlib.suppress(OSError):  # Its death shows when the reply is read.
            self.connection.send(message)

    def close(self) -> None:
        self.connection.close()
        self._process.kill()
        self._process.join()


class LocalExecutor:
    """Processes start when they are first needed, so a night without work starts none."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._idle: list[_Process] = []
        self._busy: dict[_Process, Task] = {}

    def jobs(self, reductions: int) -> int:
        return max(self.slots // reductions, 1)

    def submit(self, task: Task) -> None:
        process = self._idle.pop() if self._idle else _Process()
        self._busy[process] = task
        process.send(task)

    def wait(self, seconds: float) -> list[tuple[Task, Reply]]:
        ready = multiprocessing.connection.wait([each.connection for each in self._busy], seconds)
        ended: list[tuple[Task, Reply]] = []
        for process in [each for each in self._busy if each.connection in ready]:
            task = self._busy.pop(process)
            try:
                ended.append((task, process.connection.recv()))
                self._idle.append(process)
            except (EOFError, OSError):
                ended.append((task, Lost()))
                process.close()
        return ended

    def stop(self) -> None:
        for process in self._busy:
            process.send(STOP)

    def close(self) -> None:
        for process in (*self._idle, *self._busy):
            process.close()
        self._idle, self._busy = [], {}
