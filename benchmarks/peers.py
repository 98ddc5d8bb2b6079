"""Runs `reduce` and other reducers on the example corpus, with one test, job count and time limit.

    python benchmarks/peers.py [--limit 120] [--jobs 2] [--out out/bench] [CASE...]

Needs Python 3.11. A peer that is not on PATH, or that cannot reduce a tiny control, is left out.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from cases import CASES, Case

import oracles
from oracles import Limits, Settings, process
from reducer.engine.search.order import size_of
from reducer.errors import ReduceError
from reducer.formats import loading

NATIVE = "reduce"
CONTROL_OPS = 44
Command = Callable[[Path, Path, int], list[str]]


def _mlir_reduce(test: Path, file: Path, jobs: int) -> list[str]:
    tree = f"--reduction-tree=traversal-mode=0 test={test}"
    return ["mlir-reduce-22", str(file), tree, "-o", os.devnull]


TOOLS: dict[str, Command] = {
    "reduce --oracle script": lambda test, file, jobs: [
        *(sys.executable, "-m", "reducer", str(file), "--oracle=script", f"--jobs={jobs}"),
        *("-o", "out", "--", str(test), "{}"),
    ],
    "Shrink Ray": lambda test, file, jobs: [
        *("shrinkray", f"--parallelism={jobs}", "--ui=basic", "--formatter=none", "--no-history"),
        *("--input-type=arg", "--timeout=60", "--memory-limit=0", str(test), str(file)),
    ],
    "C-Vise": lambda test, file, jobs: ["cvise", "--not-c", "-n", str(jobs), str(test), file.name],
    "mlir-reduce": _mlir_reduce,
}


def write_test(folder: Path, name: str, check: str, inverted: bool) -> Path:
    """A test that runs `check` on "$f", and keeps a dated copy of each file that it accepts."""
    (folder / "seen").mkdir(parents=True)
    yes, no = (1, 0) if inverted else (0, 1)  # mlir-reduce reads the status the other way round
    test = folder / "test.sh"
    test.write_text(
        f'#!/bin/sh\nf=$(realpath "${{1:-{name}}}")\nd=$(mktemp -d -p {folder})\n'
        f'cp "$f" "$d/{name}"; f="$d/{name}"; cd "$d"\n'
        f'if {check}; then mv "$f" "{folder}/seen/$(date +%s.%N)"; s={yes}; else s={no}; fi\n'
        'rm -rf "$d"; exit $s\n'
    )
    test.chmod(0o755)
    return test


def race(tool: str, source: Path, check: str, folder: Path, jobs: int, limit: float) -> list:
    """The time and the file of each accepted candidate."""
    test = write_test(folder, source.name, check, inverted=tool == "mlir-reduce")
    file = Path(shutil.copyfile(source, folder / source.name))
    start = time.time()
    finished = process.run(TOOLS[tool](test, file, jobs), cwd=folder, limits=Limits(limit))
    (folder / "log.txt").write_text(finished.output)
    seen = sorted((float(each.name) - start, each) for each in (folder / "seen").iterdir())
    return [(seconds, each) for seconds, each in seen if seconds <= limit]


def works(tool: str, folder: Path, jobs: int) -> bool:
    """Whether the tool can remove anything from a small program, under a `grep` for one op.

    Only that op is used, since mlir-reduce removes no op that has a user.
    """
    if not shutil.which(TOOLS[tool](folder, folder, 1)[0]):
        return False
    folder.mkdir(parents=True)
    kinds = ["mulf" if i == CONTROL_OPS // 2 else "addf" for i in range(CONTROL_OPS)]
    ops = "".join(f"  %{i + 1} = arith.{kind} %0, %0 : f32\n" for i, kind in enumerate(kinds))
    control = folder / "control.mlir"
    control.write_text(
        f"func.func @main(%0: f32) -> f32 {{\n{ops}  return %{CONTROL_OPS // 2 + 1} : f32\n}}\n"
    )
    seen = race(tool, control, 'grep -q arith.mulf "$f"', folder / "run", jobs, 10)
    return any(file.read_text().count("arith.addf") < CONTROL_OPS - 1 for _, file in seen)


def real_command(case: Case, oracle: oracles.Oracle, folder: Path) -> str:
    """The cold compile as a shell condition."""
    oracle.prepare(case.input, case.input.suffix[1:])
    repro, toolchain = oracle.repro(case.input), case.toolchain()
    for name, content in repro.files.items():
        (folder / name).write_bytes(content)
    words = [str(folder / word) if word in repro.files else word for word in repro.argv]
    env = {**repro.env, "PATH": f"{toolchain}/bin:{os.environ['PATH']}"}
    command = shlex.join(["env", *(f"{key}={value}" for key, value in env.items()), *words])
    return f"{command} 2>&1 | grep -qF {shlex.quote(case.error)}"


def ops_in(file: Path, case: Case, oracle: oracles.Oracle, folder: Path) -> int | None:
    form = case.input.suffix[1:]
    copy = Path(shutil.copyfile(file, folder / f"measured.{form}"))
    try:
        return size_of(loading.load(copy, form, copy.name, oracle.toolchain, folder)[0]).ops
    except ReduceError:
        return None


def native(case: Case, folder: Path, jobs: int, limit: float) -> dict:
    """`reduce` with the oracle that is made for the compiler."""
    settings, toolchain = case.settings, case.toolchain()
    argv = [sys.executable, "-m", "reducer", str(case.input), "-o", "out", f"--jobs={jobs}"]
    argv += [f"--{key}={settings[key]}" for key in ("oracle", "platform") if key in settings]
    argv += [f"--budget={limit}s", *([f"--toolchain={toolchain}"] if toolchain else [])]
    folder.mkdir()
    process.run([*argv, "--", *settings.get("flags", [])], cwd=folder, limits=Limits(2 * limit))
    result = json.loads((folder / "out" / "result.json").read_text())
    curve = [(0, result["ops_before"]), *((h["seconds"], h["ops"]) for h in result["history"])]
    return {"ops": result["ops_after"], "curve": curve}


def measure(case: Case, tools: list[str], folder: Path, jobs: int, limit: float) -> dict:
    folder.mkdir()
    settings = case.settings
    flags, platform = tuple(settings.get("flags", ())), settings.get("platform", "cpu")
    oracle = oracles.create(
        settings["oracle"], Settings(flags, case.toolchain(), platform=platform)
    )
    check, before = real_command(case, oracle, folder), ops_in(case.input, case, oracle, folder)
    rows = {NATIVE: native(case, folder / "native", jobs, limit)}
    for number, tool in enumerate(tools):
        seen = race(tool, case.input, check, folder / str(number), jobs, limit)
        if not seen:
            continue
        # The file that each tool would call its best: the last for us, the shortest for the others.
        best, curve = float("inf"), [(0, before)]
        for seconds, file in seen:
            if tool.startswith(NATIVE) or file.stat().st_size < best:
                best = file.stat().st_size
                curve.append(
                    (seconds, min(ops_in(file, case, oracle, folder) or before, curve[-1][1]))
                )
        rows[tool] = {"ops": curve[-1][1], "curve": curve}
        shutil.rmtree(folder / str(number) / "seen")
    oracle.close()
    return {"before": before, "tools": rows}


def plot(results: dict, limit: float, file: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(
        3, 3, figsize=(11, 8), sharex=True, sharey=True, layout="constrained"
    )
    colours, lines = {tool: f"C{n}" for n, tool in enumerate((NATIVE, *TOOLS))}, {}
    for panel, (name, result) in zip(axes.flat, results.items(), strict=False):
        for tool, row in result["tools"].items():
            seconds, ops = zip(*row["curve"], (limit, row["ops"]), strict=True)
            dashes = ":" if tool == "C-Vise" else "-"  # its line often lies on another's
            (lines[tool],) = panel.step(seconds, ops, dashes, where="post", color=colours[tool])
        panel.set(title=name, yscale="log", xlim=(0, limit))
    figure.supxlabel("seconds")
    figure.supylabel("ops")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--limit", type=float, default=120, help="seconds for each tool and case")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("out/bench"), help="a new folder")
    args = parser.parse_args()
    out = args.out.resolve()
    out.mkdir(parents=True)
    tools = [tool for n, tool in enumerate(TOOLS) if works(tool, out / f"control{n}", args.jobs)]
    print("Left out:", ", ".join(tool for tool in TOOLS if tool not in tools) or "none")
    print(f"| Case | Input | {' | '.join((NATIVE, *tools))} |\n" + "|---" * (len(tools) + 3) + "|")
    results = {}
    for case in (case for case in CASES if case.name in args.names or not args.names):
        result = results[case.name] = measure(case, tools, out / case.name, args.jobs, args.limit)
        cells = [str(result["tools"].get(tool, {}).get("ops", "-")) for tool in (NATIVE, *tools)]
        print(f"| {case.name} | {result['before']} | {' | '.join(cells)} |", flush=True)
        (out / "results.json").write_text(json.dumps(results))
    plot(results, args.limit, out / "size-against-time.png")


if __name__ == "__main__":
    main()
