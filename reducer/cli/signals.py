"""Ctrl-C and SIGTERM: the first asks for the best result so far, and a second Ctrl-C exits."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

from reducer.errors import Interrupted

SHOW_CURSOR = b"\x1b[?25h\n"


@contextlib.contextmanager
def stop_on_signals(has_begun: Callable[[], bool] = lambda: True) -> Iterator[threading.Event]:
    """Yields the event that a signal sets.

    Until `has_begun` there is nothing to save, and we may be waiting for standard input or for the
    user's script, which no event ends. A signal then raises `Interrupted`.
    """
    stop = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        if not stop.is_set():
            stop.set()
            if not has_begun():
                raise Interrupted("Interrupted before the input was seen to fail.")
        elif number == signal.SIGINT:
            if os.isatty(2):
                os.write(2, SHOW_CURSOR)
            # The watchdog process ends the compilers and removes the scratch folders.
            os._exit(Interrupted.exit_status)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
