"""Starts a process, and follows it to its end."""

from __future__ import annotations

import os
import resource
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oracles.errors import SetupError
from oracles.process.transcript import Transcript
from oracles.process.usage import Usage
from oracles.process.watchdog import watchdog
from oracles.standalone import sweep

Stop = Literal["timeout", "memory", "cancelled"]

POLL_SECONDS = 0.01
SAMPLE_SECONDS = 0.05
CHUNK_BYTES = 1 << 16
MAX_PIPE_CHUNKS = 32

_FATAL_SIGNALS = frozenset(
    signal.Signals[f"SIG{name}"].value
    for name in ("ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "SEGV")
)
_core_limit_lock = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """The bounds of one run."""

    seconds: float | None = None
    """Time that the compiler spends waiting for a core on a busy machine does not count."""
    memory: int | None = None
    cancel: threading.Event | None = None
    cold: bool = False
    """Run the user's real command in a fresh process, with no short cut."""
    compares: bool = True
    """A program that is run is held against a reference. The search for a crash needs none."""


@dataclass(frozen=True)
class Finished:
    """How a process ended."""

    status: int | None
    """The exit status, negative after a signal; None if we stopped the process."""
    signal: int | None = None
    """What killed it or, through a wrapper that exits with 139 or 245, its child."""
    output: str = ""
    """Standard output and error, interleaved."""
    seconds: float = 0.0
    """By the wall clock."""
    peak_memory: int = 0
    stopped: Stop | None = None


def signal_of(status: int) -> int | None:
    """Shells report a signal as 128 + n, and Python wrappers as 256 - n."""
    if status < 0:
        return -status
    return next((n for n in (status - 128, 256 - status) if n in _FATAL_SIGNALS), None)


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    limits: Limits,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Run `argv` in a process group of its own; `env` adds to our environment.

    Raises `SetupError` if the program cannot be started.
    """
    if limits.cancel is not None and limits.cancel.is_set():
        return Finished(None, stopped="cancelled")
    marker = watchdog().new_marker()
    reader, writer = os.pipe()
    try:
        try:
            child = spawn(
                argv, marker, env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer
            )
        finally:
            os.close(writer)
        exit_notice = _open_exit_notice(child.pid)
        try:
            return supervise(child.pid, marker, reader, exit_notice, child.poll, limits)
        finally:
            if exit_notice is not None:
                os.close(exit_notice)
            child.wait()
    finally:
        os.close(reader)


def spawn(
    argv: Sequence[str | Path],
    marker: tuple[str, str],
    env: Mapping[str, str] | None,
    **options: Any,
) -> subprocess.Popen[bytes]:
    """Start a marked process in a new session, with core dumps off."""
    environment = {**os.environ, **(env or {}), marker[0]: marker[1]}
    # The limit is inherited because `preexec_fn` is unsafe with threads.
    with _core_limit_lock:
        core_limit = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (0, core_limit[1]))
        try:
            return subprocess.Popen(argv, env=environment, start_new_session=True, **options)
        except OSError as error:
            raise SetupError(
                f"Cannot start {argv[0]}: {error.strerror}. Check that it is installed and "
                "executable, and that a script starts with a #! line."
            ) from error
        finally:
            resource.setrlimit(resource.RLIMIT_CORE, core_limit)


def supervise(
    pid: int,
    marker: tuple[str, str],
    output: int,
    exit_notice: int | None,
    poll: Callable[[], int | None],
    limits: Limits,
) -> Finished:
    """Follow the leader of a process group to its end, then kill all that it started.

    `output` is the pipe that it prints to. `exit_notice` becomes readable once `poll` has a status.
    """
    started = time.monotonic()
    transcript, usage, events = Transcript(), Usage(pid), select.poll()
    status: int | None = None
    stopped: Stop | None = None
    try:
        watchdog().watch(pid)
        os.set_blocking(output, False)
        for descriptor in (output, exit_notice):
            if descriptor is not None:
                events.register(descriptor, select.POLLIN)
        next_sample = started + SAMPLE_SECONDS
        while stopped is None and (status := poll()) is None:
            ready = dict(events.poll(POLL_SECONDS * 1000))
            if output in ready and not _drain(output, transcript):
                events.unregister(output)
            if limits.cancel is not None and limits.cancel.is_set():
                stopped = "cancelled"
            elif exit_notice not in ready and (now := time.monotonic()) >= next_sample:
                cost = time.thread_time()
                usage.sample()
                # Sampling reads the whole process table, which is slow on a crowded machine.
                next_sample = now + max(SAMPLE_SECONDS, 50 * (time.thread_time() - cost))
                stopped = _exceeded(usage, limits)
        seconds = time.monotonic() - started
    finally:
        usage.kill(look_again=status is None)
        sweep.kill(-pid)
        sweep.kill_marked("=".join(marker).encode(), since=pid)
        watchdog().forget(pid)
    _drain(output, transcript)
    killer = None if status is None else signal_of(status)
    return Finished(status, killer, transcript.text(), seconds, usage.peak_memory, stopped)


def _exceeded(usage: Usage, limits: Limits) -> Stop | None:
    if usage.starves_machine() if limits.memory is None else usage.memory > limits.memory:
        return "memory"
    if limits.seconds is not None and usage.seconds > limits.seconds:
        return "timeout"
    return None


def _drain(pipe: int, transcript: Transcript) -> bool:
    """Read what is there now. Returns whether more may come."""
    for _ in range(MAX_PIPE_CHUNKS):
        try:
            chunk = os.read(pipe, CHUNK_BYTES)
        except BlockingIOError:
            break
        if not chunk:
            return False
        transcript.add(chunk)
    return True


def _open_exit_notice(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None


def _renew_lock() -> None:
    global _core_limit_lock
    _core_limit_lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)
