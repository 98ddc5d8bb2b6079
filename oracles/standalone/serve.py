"""Imports a toolchain once, then forks for each request.

Usage: serve.py SOCKET_FD BINDINGS. A request is two descriptors: a channel, and a pipe for the
child's output. The channel brings one line of JSON, and takes back the child's pid and status.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import traceback
from typing import NoReturn


def run_request(channel: int, output: int) -> NoReturn:
    status = 1
    try:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        # Sent from here, so that the group exists by the time anyone knows its number.
        os.write(channel, b"%d\n" % os.getpid())
        with open(channel, "rb") as stream:
            request = json.loads(stream.readline())
        os.chdir(request["cwd"])
        os.environ.update(request["env"])
        status = importlib.import_module(request["script"]).main(request["args"])
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)


def report_exits(channels: dict[int, int]) -> None:
    for pid in list(channels):
        done, status = os.waitpid(pid, os.WNOHANG)
        if done:
            channel = channels.pop(pid)
            try:
                os.write(channel, b"%d\n" % os.waitstatus_to_exitcode(status))
            except OSError:
                pass  # The owner stopped this run and has moved on.
            finally:
                os.close(channel)


def serve(requests: socket.socket) -> None:
    exits, exit_signal = os.pipe()
    os.set_blocking(exit_signal, False)
    signal.set_wakeup_fd(exit_signal)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    events = select.poll()
    events.register(requests, select.POLLIN)
    events.register(exits, select.POLLIN)
    channels: dict[int, int] = {}
    while True:
        ready = dict(events.poll())
        if exits in ready:
            os.read(exits, 4096)
            report_exits(channels)
        if requests.fileno() not in ready:
            continue
        message, descriptors, _, _ = socket.recv_fds(requests, 1, 2)
        if not message:
            return
        channel, output = descriptors
        pid = os.fork()
        if pid == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for descriptor in (requests.detach(), exits, exit_signal, *channels.values()):
                os.close(descriptor)
            run_request(channel, output)
        os.close(output)
        channels[pid] = channel


def main(descriptor: str, bindings: str) -> None:
    gc.disable()
    # No backend may exist yet: after a compile, a fork deadlocks or aborts.
    importlib.import_module("convert").preload(bindings)
    gc.freeze()
    gc.enable()
    requests = socket.socket(fileno=int(descriptor))
    requests.sendall(b"ready\n")
    serve(requests)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
