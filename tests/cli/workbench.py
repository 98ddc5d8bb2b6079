"""A folder with a program that crashes the stand-in compiler, and ways to run `reduce` in it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from typer.testing import CliRunner

from reducer.cli.app import app

STANDINS = Path(__file__).parent / "standins"
OPT_TOOL = STANDINS / "standin_opt.sh"
REDUCE = (sys.executable, "-m", "reducer")
PATIENCE = 120


def program(length=12, bad=7):
    """A chain of ops, of which number `bad` is the one that crashes."""
    ops = "".join(
        f'    %{n + 1} = "standin.{"bad" if n == bad else f"good{n}"}"(%{n}) : (tensor<4xf32>) -> tensor<4xf32>'
        f' loc("/home/someone/net.py":{n + 1}:0)\n'
        for n in range(length)
    )
    return (
        '"builtin.module"() ({\n'
        '  "func.func"() <{function_type = (tensor<4xf32>) -> tensor<4xf32>, sym_name = "secret_layer"}> ({\n'
        f"  ^bb0(%0: tensor<4xf32>):\n{ops}"
        f'    "func.return"(%{length}) : (tensor<4xf32>) -> ()\n'
        "  }) : () -> ()\n}) : () -> ()\n"
    )


def invoke(*words, input=None):
    """In this process, which is quicker."""
    return CliRunner().invoke(app, list(map(str, words)), input=input, prog_name="reduce")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Workbench:
    def __init__(self, folder, monkeypatch):
        self.folder, self.out = folder / "work", folder / "work" / "net.reduced"
        self.input, self.log = self.folder / "net.mlir", folder / "compiles"
        self.compiler = folder / "bin" / "standin-cc"
        self.children = []
        self.folder.mkdir()
        self.compiler.parent.mkdir()
        self.input.write_text(program())
        source = (STANDINS / "standin_compiler.py").read_text()
        self.compiler.write_text(f"#!{os.path.realpath(sys.executable)} -S\n{source}")
        self.compiler.chmod(0o755)
        (folder / "scratch").mkdir()
        self.scratch = folder / "scratch"
        monkeypatch.chdir(self.folder)
        monkeypatch.setenv("PATH", f"{self.compiler.parent}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("STANDIN_LOG", str(self.log))
        for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "GITHUB_ACTIONS"):
            monkeypatch.delenv(name, raising=False)

    def line(self, *options, flags=(), source="net.mlir", command=()):
        settings = ["--oracle", "command", "--opt-tool", str(OPT_TOOL)]
        jobs = [] if command else ["--jobs", "1"]
        return [*command, source, *settings, *jobs, *options, "--", "standin-cc", *flags, "{}"]

    def reduce(self, *options, input=None, **more):
        return invoke(*self.line(*options, **more), input=input)

    def check(self, *options, **more):
        return self.reduce(*options, command=["check"], **more)

    def start(self, words, env=None, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        env = {**os.environ, "TMPDIR": str(self.scratch), **(env or {})}
        self.children.append(subprocess.Popen([*REDUCE, *words], env=env, text=True, **streams))
        return self.children[-1]

    def stall(self, after, *options):
        """Returns a reduction whose compile number `after` never ends, and that compile's id."""
        mark = Path(f"{self.log}.stalled")
        child = self.start(self.line(*options), {"STANDIN_STALL_AFTER": str(after)})
        wait_for(lambda: mark.exists() or child.poll() is not None)
        assert mark.exists(), child.communicate()
        return child, int(mark.read_text())

    def compiles(self):
        return self.log.read_text().split()

    def result(self):
        return json.loads((self.out / "result.json").read_text())

    def close(self):
        for child in self.children:
            child.kill()
            child.wait()
