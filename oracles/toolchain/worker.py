"""A process that has imported a toolchain, and forks to run a standalone script."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from oracles import process, standalone
from oracles.environment import path_with
from oracles.errors import SetupError
from oracles.process import Finished, Limits
from oracles.process.watchdog import watchdog
from oracles.scratch import lasting_folder
from oracles.standalone import sweep

Bindings = str
"""What `convert.preload` knows: jax, iree, triton, or `torch:` and a route."""

START_SECONDS = 300
ATTEMPTS = 3


class _WorkerDied(Exception):
    pass


class _Cancelled(Exception):
    pass


def _read_line(channel: socket.socket, cancel: threading.Event | None = None) -> bytes:
    """Reads byte by byte, so that what follows the line still makes `channel` readable."""
    events, deadline, line = select.poll(), time.monotonic() + START_SECONDS, b""
    events.register(channel, select.POLLIN)
    while not line.endswith(b"\n"):
        if events.poll(process.POLL_SECONDS * 1000):
            try:
                byte = channel.recv(1)
            except OSError as error:
                raise _WorkerDied from error
            if not byte:
                raise _WorkerDied
            line += byte
        elif cancel is not None and cancel.is_set() and not line:
            raise _Cancelled
        elif time.monotonic() > deadline:
            raise _WorkerDied
    return line


class _Server:
    """One life of a worker."""

    def __init__(self, python: Path, bindings: Bindings, variables: Mapping[str, str]) -> None:
        self.owner = os.getpid()
        self._log = lasting_folder() / "worker.log"
        self._ready = False
        self._lock = threading.Lock()
        self._requests, theirs = socket.socketpair()
        # The BLAS threads that numpy starts would not survive a fork.
        env = {**path_with(python.parent), "JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1"}
        with theirs, self._log.open("wb") as log:
            self.child = process.spawn(
                [python, standalone.FOLDER / "serve.py", str(theirs.fileno()), bindings],
                watchdog().new_marker(),
                {**env, **variables},
                cwd=self._log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        watchdog().watch(self.child.pid)

    def submit(self, descriptors: list[int], cancel: threading.Event | None) -> None:
        while not self._lock.acquire(timeout=process.POLL_SECONDS):
            if cancel is not None and cancel.is_set():
                raise _Cancelled
        try:
            if self._requests.fileno() < 0:
                raise _WorkerDied
            if not self._ready:
                _read_line(self._requests, cancel)
                self._ready = True
            socket.send_fds(self._requests, [b"r"], descriptors)
        except OSError as error:
            raise _WorkerDied from error
        finally:
            self._lock.release()

    def last_words(self) -> str:
        with contextlib.suppress(OSError, IndexError):
            return self._log.read_text(errors="replace").strip().splitlines()[-1][:500]
        return f"exit status {self.child.poll()}"

    def stop(self) -> None:
        self.child.kill()
        self.child.wait()
        with self._lock:
            self._requests.close()
        watchdog().forget(self.child.pid)


class Worker:
    """Started on demand, and again if it dies. Requests may overlap."""

    def __init__(
        self, python: Path, bindings: Bindings, variables: Mapping[str, str] | None = None
    ) -> None:
        """`variables` are those that the toolchain reads as it is imported."""
        self.python = python
        self._variables = variables or {}
        self.bindings: Bindings = bindings
        self._server: _Server | None = None
        self._lock = threading.Lock()

    def start(self) -> int:
        """Begin importing in the background. Returns the worker's pid."""
        return self._running().child.pid

    def run(
        self,
        script: str,
        args: Sequence[str | Path],
        *,
        cwd: Path,
        limits: Limits,
        env: Mapping[str, str] | None = None,
    ) -> Finished:
        """Call `main(args)` of a standalone script in a fork. Start-up is not timed."""
        request = {"script": script, "args": list(map(str, args)), "cwd": str(cwd)}
        for _ in range(ATTEMPTS):
            if limits.cancel is not None and limits.cancel.is_set():
                return Finished(None, stopped="cancelled")
            server = self._running()
            try:
                return _run_in(server, request, env or {}, limits)
            except _Cancelled:
                return Finished(None, stopped="cancelled")
            except _WorkerDied:
                self._retire(server)
        raise SetupError(
            f"{self.python} cannot keep {self.bindings} loaded: {server.last_words()}. "
            "Repair that environment, or name another with --toolchain."
        )

    def close(self) -> None:
        if (server := self._server) is not None:
            self._retire(server)

    def _running(self) -> _Server:
        with self._lock:
            if self._server is None or self._server.owner != os.getpid():
                self._server = _Server(self.python, self.bindings, self._variables)
            return self._server

    def _retire(self, server: _Server) -> None:
        with self._lock:
            if self._server is not server:
                return
            self._server = None
        if server.owner == os.getpid():
            server.stop()


def _run_in(
    server: _Server, request: Mapping[str, object], env: Mapping[str, str], limits: Limits
) -> Finished:
    marker = watchdog().new_marker()
    channel, theirs = socket.socketpair()
    reader, writer = os.pipe()
    with channel, open(reader, "rb", buffering=0):
        with theirs, open(writer, "wb", buffering=0):
            server.submit([theirs.fileno(), writer], limits.cancel)
        pid = int(_read_line(channel))
        if pid <= 1:  # The status of a child that died before it could give its pid.
            raise _WorkerDied
        try:
            line = json.dumps({**request, "env": {**env, marker[0]: marker[1]}})
            channel.sendall(line.encode() + b"\n")
        except OSError as error:
            sweep.kill(-pid)
            raise _WorkerDied from error
        events = select.poll()
        events.register(channel, select.POLLIN)

        def poll() -> int | None:
            return int(_read_line(channel)) if events.poll(0) else None

        return process.supervise(pid, marker, reader, channel.fileno(), poll, limits)
