"""What a large PyTorch model costs, and one Inductor failure beside PyTorch's own minifier.

    pytorch.py weights|inductor|minifier ENVIRONMENT

ENVIRONMENT has torch, and for `weights` also iree-turbine.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

INJECTED = Path(__file__).parents[1] / "tests" / "pytorch" / "scripts" / "inductor_relu.py"
SAVE = """
import sys, torch
width = int(sys.argv[1])
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(width, width) for _ in range(16))
    def forward(self, x):
        for number, layer in enumerate(self.layers):
            x = torch.diff(layer(x), dim=0) if number == 11 else layer(x).relu()
        return x
torch.export.save(torch.export.export(Net(), (torch.randn(4, width),)), "model.pt2")
"""
WIDTHS = (64, 4096)
"""Sixteen layers of the larger hold 1 GiB."""
REDUCE = (sys.executable, "-m", "reducer")


def measured(command: list[str], folder: str, **env: str) -> tuple[str, str]:
    """Its output, and what its whole tree of processes cost."""
    start, peak, seconds = time.monotonic(), 0, {}
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, cwd=folder, env=os.environ | env, stdout=log, stderr=log)
        while process.poll() is None:
            memory = 0
            try:
                for each in (process, *process.children(recursive=True)):
                    seconds[each.pid] = sum(each.cpu_times()[:2])
                    memory = max(memory, each.memory_info().rss)
            except psutil.Error:
                continue
            peak = max(peak, memory)
            time.sleep(0.05)
        log.seek(0)
        output = log.read()
    wall, cpu = time.monotonic() - start, sum(seconds.values())
    return output, f"{wall:.0f} s, {cpu:.0f} s of CPU, largest process {peak >> 20} MiB"


def outcome(folder: str) -> str:
    result = json.loads(Path(folder, "out", "result.json").read_text())
    return (
        "{ops_before} ops to {ops_after}, {elements_after} elements, {oracle_calls} calls".format(
            **result
        )
    )


def weights(python: str) -> None:
    for width in WIDTHS:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([python, "-c", SAVE, str(width)], cwd=folder, check=True)
            size = Path(folder, "model.pt2").stat().st_size
            options = ["-o", "out", "-j1", "--no-diagnose", "--toolchain", python]
            flags = ["--", "--iree-hal-target-backends=llvm-cpu"]
            _, cost = measured([*REDUCE, "model.pt2", *options, *flags], folder)
            print(f"{size / 2**20:,.1f} MiB: {outcome(folder)}; {cost}", flush=True)


def inductor(python: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [*REDUCE, "capture", "-o", "out", "-j1", "--no-diagnose", "--"]
        _, cost = measured([*command, python, str(INJECTED)], folder)
        print(f"reduce: {outcome(folder)}; {cost}", flush=True)
        print(Path(folder, "out", "torch_repro.py").read_text())


def minifier(python: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _, first = measured([python, str(INJECTED)], folder, TORCHDYNAMO_REPRO_AFTER="aot")
        launcher = next(Path(folder).rglob("minifier_launcher.py"))
        output, cost = measured([python, str(launcher), "minify", "--no-isolate"], folder)
        queries = re.findall(r"Made (\d+) queries", output)
        print(f"minifier: {queries} queries; the script {first}; minifying {cost}")
        repro = max(
            Path(folder).rglob("repro.py"), key=lambda file: file.stat().st_mtime
        ).read_text()
        print(
            f"Its repro has {len(repro.splitlines())} lines:\n{repro[repro.find('class Repro') :]}"
        )


if __name__ == "__main__":
    task, environment = sys.argv[1:]
    {"weights": weights, "inductor": inductor, "minifier": minifier}[task](
        os.path.abspath(f"{environment}/bin/python")
    )
