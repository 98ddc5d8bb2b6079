"""Waits for its owner to end, however it ends, then removes what the owner left behind.

Usage: sweep.py MARKER FOLDER. Standard input brings `+PGID` and `-PGID` lines until it closes.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import time
from collections.abc import Collection

MAX_ROUNDS = 50


def pids_since(first: int) -> list[int]:
    """Processes that may have started after `first` did. Empty where there is no /proc."""
    try:
        with open("/proc/loadavg") as file:
            last = int(file.read().split()[-1])
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    except (OSError, ValueError):
        return []
    wrapped = last < first
    return [pid for pid in pids if pid > first or (wrapped and pid <= last)]


def carries(pid: int, marker: bytes) -> bool:
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            return marker in file.read()
    except OSError:
        return False


def descendants(roots: Collection[int]) -> set[int]:
    children: dict[int, list[int]] = {}
    for pid in pids_since(0):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(pid)
    found, pending = set(), list(roots)
    while pending:
        for child in children.pop(pending.pop(), ()):
            found.add(child)
            pending.append(child)
    return found


def kill(pid: int) -> None:
    """A negative number is a process group."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)


def kill_marked(marker: bytes, since: int = 0) -> None:
    """Kill whatever inherited `marker` in its environment, which `setsid` does not shed."""
    for _ in range(MAX_ROUNDS):
        marked = {pid for pid in pids_since(since) if carries(pid, marker)}
        if not marked:
            return
        for pid in marked | descendants(marked):
            kill(pid)
        time.sleep(0.002)


def main(marker: str, folder: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for pid in descendants(groups) | {-group for group in groups}:
        kill(pid)
    kill_marked(marker.encode())
    # A process that is being killed can still finish creating a file.
    for _ in range(MAX_ROUNDS):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
