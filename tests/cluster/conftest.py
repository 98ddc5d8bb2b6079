"""A real Dask scheduler with two workers, all on 127.0.0.1."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from tests.corpus.standin_compiler import wait_until

LOCAL_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """The scheduler's address, and for each worker the folder whose `bin` is on its PATH."""
    distributed = pytest.importorskip("distributed")
    root = tmp_path_factory.mktemp("cluster")
    homes, file = [root / "first", root / "second"], root / "scheduler.json"
    with contextlib.ExitStack() as stack:

        def start(home, *args) -> None:
            home.mkdir(exist_ok=True)
            path = f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *args, *LOCAL_ONLY],
                cwd=home,
                env={**os.environ, "PATH": path, "TMPDIR": str(home)},
                stderr=stack.enter_context((home / "log").open("w")),
            )
            stack.callback(process.wait)
            stack.callback(process.kill)

        start(root, "scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for home in homes:
            start(home, "worker", address, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, homes
