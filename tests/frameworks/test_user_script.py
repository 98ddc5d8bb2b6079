"""Signals, with a process of its own in the place of `reduce`."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from reducer.errors import Interrupted
from reducer.frameworks import user_script
from tests.oracles.conftest import eventually, is_gone

__all__ = ["eventually", "is_gone"]

RUNNER = """
import os, signal, sys, threading
from reducer.frameworks import user_script
signal.signal(signal.SIGINT, signal.default_int_handler)
user_script.run(sys.argv[1:], os.environ, threading.Event())
"""
SAVES_SLOWLY = """
import os, signal, time
heard = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: heard.append(number))
print(os.getpid(), flush=True)
while not heard:
    time.sleep(0.01)
time.sleep(0.4)
print("saved after", *heard)
"""
SCRIPT = [sys.executable, "-c", SAVES_SLOWLY]


def started(*command):
    argv = [sys.executable, "-c", RUNNER, *command]
    runner = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, start_new_session=True)
    return runner, int(runner.stdout.readline())


@pytest.mark.parametrize(
    ("send", "number", "around"),
    [
        (os.killpg, signal.SIGINT, []),
        (os.kill, signal.SIGTERM, []),
        (os.kill, signal.SIGTERM, ["sh", "-c", '"$@"; true', "-"]),
    ],
)
def test_the_script_hears_a_signal_once_and_is_waited_for(send, number, around):
    runner, _ = started(*around, *SCRIPT)
    send(runner.pid, number)
    assert runner.communicate(timeout=60)[0] == f"saved after {number:d}\n"
    assert runner.returncode == -number


def test_nothing_runs_on_after_we_are_killed(eventually, is_gone):
    runner, script = started("setsid", *SCRIPT)
    runner.kill()
    runner.communicate()
    assert eventually(lambda: is_gone(script))


def test_the_stop_event_is_as_ctrl_c():
    stop = threading.Event()
    stop.set()
    ends = "import signal, time; signal.signal(2, signal.SIG_DFL); time.sleep(5)"
    with pytest.raises(Interrupted):
        user_script.run([sys.executable, "-c", ends], os.environ, stop)


def test_only_the_end_of_a_long_output_is_kept(monkeypatch, capfd):
    monkeypatch.setattr(user_script, "KEPT_BYTES", 4)
    end = user_script.run(["sh", "-c", "echo 123456789; exit 3"], os.environ, threading.Event())
    assert (end.status, end.output, capfd.readouterr().out) == (3, b"789\n", "123456789\n")
