"""Runs the user's script as it would run without us, and keeps the end of what it prints.

It stays in our process group, so that it keeps the terminal. Signals are its to handle: it may
have a checkpoint to write, and we wait for that.
"""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TextIO

from oracles.process.watchdog import Watchdog
from oracles.standalone import sweep
from reducer.errors import Interrupted, ReduceError

POLL_SECONDS = 0.1
KEPT_BYTES = 1 << 26
"""The end of the output, which may hold a whole module."""
STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
WARNING = (signal.SIGUSR1, signal.SIGUSR2)
"""How a batch system says that the time will soon be up."""
WAITING = "reduce: waiting for the script to end.\n"


@dataclass(frozen=True)
class ScriptEnd:
    status: int
    output: bytes


class Witness:
    """A process beside the script, which tells whether a signal came to us alone.

    One that came to the whole group must not be passed on: a second Ctrl-C would interrupt
    what the script does about the first.
    """

    def __init__(self) -> None:
        self._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

    def end(self) -> bool:
        """Whether it has had a signal."""
        self._process.communicate()
        return self._process.returncode < 0


class RunningScript:
    def __init__(self, process: subprocess.Popen[bytes], marker: bytes) -> None:
        self._process, self._marker = process, marker
        self._witness = Witness()
        self._streams = selectors.DefaultSelector()
        assert process.stdout and process.stderr
        self._streams.register(process.stdout, selectors.EVENT_READ, sys.stdout)
        self._streams.register(process.stderr, selectors.EVENT_READ, sys.stderr)
        self._unheard: int | None = None
        """A signal that only the first process has had, which may be a shell around the others."""
        self.output = bytearray()
        self.stopped_by: int | None = None

    def wait(self, signals: list[int], stop: threading.Event) -> int:
        """A child that the script leaves is waited for only if it too has been told to stop."""
        while True:
            status = self._process.poll()
            if status is not None and self._unheard:
                self._tell_the_rest(self._unheard)
            self._relay(POLL_SECONDS if status is None or self.stopped_by else 0)
            if stop.is_set() and not self.stopped_by and not signals:
                signals.append(signal.SIGINT)
            if status is not None and self.stopped_by and signals:
                sweep.kill_marked(self._marker)
                return status
            if signals:
                self._pass_on(signals.pop(0))
            elif status is not None and not (self.stopped_by and self._streams.get_map()):
                return status

    def close(self) -> None:
        self._witness.end()
        self._streams.close()

    def _pass_on(self, number: int) -> None:
        time.sleep(POLL_SECONDS)  # A batch system signals a job's processes one by one.
        came_to_all, self._witness = self._witness.end(), Witness()
        is_first_stop = number in STOPPING and not self.stopped_by
        if is_first_stop:
            self.stopped_by = number
            _show(WAITING.encode(), sys.stderr)
        with contextlib.suppress(ProcessLookupError):
            if self._process.returncode is None and not (
                came_to_all and os.getpgid(self._process.pid) == os.getpgrp()
            ):
                self._process.send_signal(number)
                self._unheard = number if is_first_stop else self._unheard

    def _tell_the_rest(self, number: int) -> None:
        self._unheard = None
        for pid in sweep.pids_since(0):
            if sweep.carries(pid, self._marker):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)

    def _relay(self, seconds: float) -> None:
        if not self._streams.get_map():  # It has closed both, and may still be at work.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            return
        for key, _ in self._streams.select(seconds):
            chunk = os.read(key.fd, 1 << 20)  # More than a pipe holds, so one read empties it.
            if not chunk:
                self._streams.unregister(key.fileobj)
            self.output += chunk
            del self.output[:-KEPT_BYTES]
            _show(chunk, key.data)


def run(command: Sequence[str], env: Mapping[str, str], stop: threading.Event) -> ScriptEnd:
    """Raises `Interrupted` once the script has ended, if a signal or `stop` asked for that."""
    # Its own, since what a script leaves running on purpose is not ours to end.
    watchdog = Watchdog()
    name, value = watchdog.new_marker()
    try:
        with (
            _noted_signals() as signals,
            _start(command, {**env, name: value}) as process,
            contextlib.closing(RunningScript(process, name.encode())) as script,
        ):
            try:
                status = script.wait(signals, stop)
            except BaseException:
                process.kill()
                raise
        watchdog.dismiss()
    finally:
        watchdog.release()
    if script.stopped_by:
        if not stop.is_set():
            signal.raise_signal(script.stopped_by)  # Our caller's own handler has its turn.
        raise Interrupted("Interrupted before the input was seen to fail.")
    return ScriptEnd(status, bytes(script.output))


def _start(command: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        # A launcher may have handed it descriptors. Ours are not inherited.
        return subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, close_fds=False
        )
    except OSError as error:
        raise ReduceError(
            f"Cannot run {command[0]}: {error.strerror}. No shell is used, so name the program "
            "and each argument separately, as in `-- python train.py`."
        ) from error


@contextlib.contextmanager
def _noted_signals() -> Iterator[list[int]]:
    """Yields a list that signals are added to, in place of what they otherwise do."""
    noted: list[int] = []
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in (*STOPPING, *WARNING):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # As under nohup.
                before[number] = signal.signal(number, lambda number, _: noted.append(number))
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _show(chunk: bytes, stream: TextIO) -> None:
    with contextlib.suppress(OSError):  # A closed pipe or terminal must not end the script.
        if hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(chunk)
        else:  # A notebook's streams take only text.
            stream.write(chunk.decode(errors="replace"))
        stream.flush()
