"""Races llvm-reduce on one program, which we get in the LLVM dialect and it gets as LLVM IR.

Each planted bug is a `grep` on the LLVM IR. With `--jobs 0` the test costs nothing, and the tests
are counted. With any other number the test sleeps as a slow compiler would, and the wait is timed.
"""

from __future__ import annotations

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simulation import PASSING, SMALLEST

from oracles import Limits, process

PROGRAM = Path(__file__).with_name("llvm-kernels.mlir")
TRANSLATE = ["mlir-translate-22", "--mlir-to-llvmir"]
OURS, THEIRS = "reduce", "llvm-reduce"
BUGS = {
    "one instruction": (2, ["= fdiv "]),
    "two in one function": (3, ["call .*@llvm.sin", "= fsub "]),
    "two in two functions": (4, ["call .*@llvm.sqrt", "call .*@llvm.round"]),
    "one and a branch": (4, ["= fmul ", "br i1 "]),
}
"""The fewest instructions that show each, and the patterns that must all have a line."""
INSTRUCTION = re.compile(r"^  [%a-z]", re.M)
WHOLE_SECONDS, SLACK, LIMIT_SECONDS = 20, 2, 3600
TEST = """#!/bin/sh
date +%s.%N >> {folder}/starts
ir=$({read} "$1") || exit 1
count=$(echo "$ir" | grep -c '{instruction}')
if {shows}; then status=0 factor=1; else status=1 factor={passing}; fi
sleep $(awk "BEGIN {{ print $factor * ({least} + {per_instruction} * $count) }}")
[ $status = 0 ] && [ $count -le {small} ] && date +%s.%N >> {folder}/repros
exit $status
"""


class Written(threading.Event):
    """Set once the file has a line."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file

    def is_set(self) -> bool:
        return self.file.exists() and "\n" in self.file.read_text()


def translated(file: Path) -> str:
    return subprocess.run([*TRANSLATE, file], capture_output=True, text=True, check=True).stdout


@contextmanager
def prepared(tool: str, bug: str, jobs: int, seconds: float) -> Iterator[tuple[list[str], Path]]:
    """The tool's command and its folder. A failing test of the whole program takes `seconds`."""
    fewest, patterns = BUGS[bug]
    ir = translated(PROGRAM)
    with tempfile.TemporaryDirectory() as name:
        folder, test = Path(name), Path(name, "test.sh")
        test.write_text(
            TEST.format(
                folder=shlex.quote(name),
                read=shlex.join(TRANSLATE) if tool == OURS else "cat",
                instruction=INSTRUCTION.pattern,
                shows=" && ".join(f'echo "$ir" | grep -q {shlex.quote(p)}' for p in patterns),
                passing=PASSING,
                least=seconds * SMALLEST,
                per_instruction=seconds * (1 - SMALLEST) / len(INSTRUCTION.findall(ir)),
                small=fewest + SLACK,
            )
        )
        test.chmod(0o755)
        if tool == OURS:
            argv = [sys.executable, "-m", "reducer", str(PROGRAM), f"--jobs={jobs}", "-o", "out"]
            argv += ["--opt-tool=mlir-opt-22", "--no-diagnose", "--oracle=script"]
            yield [*argv, "--", str(test), "{}"], folder
        else:
            (folder / "input.ll").write_text(ir)
            yield ["llvm-reduce-22", f"--test={test}", f"-j={jobs}", "input.ll"], folder


def tests(tool: str, bug: str) -> str:
    with prepared(tool, bug, 1, seconds=0) as (argv, folder):
        process.run(argv, cwd=folder, limits=Limits(LIMIT_SECONDS))
        if tool == OURS:
            left = translated(folder / "out/reduced.mlir")
        else:
            left = (folder / "reduced.ll").read_text()
        count = len((folder / "starts").read_text().split())
    return f"{len(INSTRUCTION.findall(left))} instructions left after {count} tests"


def wait(tool: str, bug: str, jobs: int) -> str:
    with prepared(tool, bug, jobs, WHOLE_SECONDS) as (argv, folder):
        found = Written(folder / "repros")
        process.run(argv, cwd=folder, limits=Limits(LIMIT_SECONDS, cancel=found))
        if not found.is_set():
            return "no repro"
        start, end = (float((folder / f).read_text().split()[0]) for f in ("starts", "repros"))
    return f"a repro after {(end - start) / WHOLE_SECONDS:.1f} whole tests"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[0, 1, 4, 16, 64])
    parser.add_argument("--tools", nargs="+", default=[OURS, THEIRS], choices=[OURS, THEIRS])
    parser.add_argument("--bugs", nargs="+", default=list(BUGS), choices=BUGS)
    arguments = parser.parse_args()
    for jobs in arguments.jobs:
        for bug in arguments.bugs:
            for tool in arguments.tools:
                figure = wait(tool, bug, jobs) if jobs else tests(tool, bug)
                print(f"{bug}, {tool}, --jobs {jobs}: {figure}", flush=True)


if __name__ == "__main__":
    main()
