"""Makes sure that no process or scratch file outlives us, even after `kill -9`."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from oracles import standalone


class Watchdog:
    """A process that holds the far end of a pipe, and sweeps up when ours closes."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="reduce-")).resolve()
        self._variable = f"REDUCE_RUN_{os.urandom(8).hex()}"
        self._serials = itertools.count()
        self._groups: set[int] = set()
        self._lock = threading.Lock()
        self._closed = False
        self._start()

    def _start(self) -> None:
        script = standalone.FOLDER / "sweep.py"
        reader, self._pipe = os.pipe()
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", script, self._variable, self.folder],
                stdin=reader,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        finally:
            os.close(reader)

    def new_marker(self) -> tuple[str, str]:
        """An environment variable and its value, by which one run's processes are known."""
        return self._variable, f"{next(self._serials)}."

    def watch(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self._send(f"+{group}\n")

    def forget(self, group: int) -> None:
        with self._lock:
            self._groups.discard(group)
            self._send(f"-{group}\n")

    def _send(self, line: str) -> None:
        if self._closed:
            return
        try:
            os.write(self._pipe, line.encode())
        except BrokenPipeError:
            os.close(self._pipe)
            self.process.wait()
            self._start()
            os.write(self._pipe, "".join(f"+{group}\n" for group in self._groups).encode())

    def dismiss(self) -> None:
        """End it without its sweep of processes."""
        self.process.kill()
        self.process.wait()
        self.release()
        shutil.rmtree(self.folder, ignore_errors=True)

    def release(self) -> None:
        """Close our end. It takes no lock, since a forked child may inherit one that is held."""
        if not self._closed:
            self._closed = True
            os.close(self._pipe)


_current: Watchdog | None = None
_creation = threading.Lock()


def watchdog() -> Watchdog:
    """The watchdog of this process, started on first use."""
    global _current
    with _creation:
        if _current is None:
            _current = Watchdog()
        return _current


def _sweep_at_exit() -> None:
    if _current is not None:
        _current.release()
        with contextlib.suppress(subprocess.TimeoutExpired):
            _current.process.wait(5)


def _disown_after_fork() -> None:
    # A pool worker that kept its parent's pipe open would hide the parent's death.
    global _current, _creation
    if _current is not None:
        _current.release()
    _current, _creation = None, threading.Lock()


atexit.register(_sweep_at_exit)
os.register_at_fork(after_in_child=_disown_after_fork)
