"""How the time of `reduce corpus` grows with the number of cases, under a trivial oracle.

    python benchmarks/corpus_scale.py [--cases 100 1000] [--jobs 2] [--runs 1]

Every case is a different program, so none is answered from the history. A tenth of them pass, and
the rest show one of five errors. Exits with 1 if time grows more than 1.2 times as fast as cases.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ALLOWED_GROWTH = 1.2
FAILING_OPS = ("tanh", "sine", "cosine", "floor", "ceil")
PROGRAM = """\
HloModule case

ENTRY main {{
  x = f32[{size}] parameter(0)
  y = f32[{size}] abs(x)
  ROOT z = f32[{size}] {op}(y)
}}
"""
ORACLE = f"""\
#!/bin/sh
op=$(grep -Eo ' ({"|".join(FAILING_OPS)})\\(' "$1") || exit 0
echo "error: no lowering for$op)" >&2
exit 1
"""


def write_corpus(folder: Path, cases: int) -> None:
    folder.mkdir()
    for number in range(cases):
        op = "negate" if number % 10 == 9 else FAILING_OPS[number % len(FAILING_OPS)]
        (folder / f"case{number}.hlo").write_text(PROGRAM.format(size=number + 2, op=op))


def two_nights(cases: int, jobs: int) -> tuple[float, int, float]:
    """The seconds and compiles of a first night, and the seconds of a second."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_corpus(folder / "corpus", cases)
        (folder / "oracle").write_text(ORACLE)
        (folder / "oracle").chmod(0o755)
        argv = [sys.executable, "-m", "reducer", "corpus", "corpus", "-o", "out", "--json", "-q"]
        argv += ["--jobs", str(jobs), "--oracle", "command", "--", "./oracle", "{}"]
        nights = []
        for _ in range(2):
            start = time.monotonic()
            summary = json.loads(subprocess.check_output(argv, cwd=folder))
            nights.append((time.monotonic() - start, summary["oracle_calls"]))
            reduced = [each for each in summary["groups"] if each["repro"]]
            if len(reduced) != len(FAILING_OPS) or len(summary["cases"]) != cases:
                sys.exit(f"{cases} cases gave {len(reduced)} repros, not {len(FAILING_OPS)}.")
    if nights[1][1]:
        sys.exit(f"The second night made {nights[1][1]} compiles.")
    return *nights[0], nights[1][0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, nargs=2, default=(100, 1000))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=1, help="the median of so many is shown")
    args = parser.parse_args()
    # In turns, so that a change in the machine's load falls on both sizes.
    runs = [[two_nights(cases, args.jobs) for cases in args.cases] for _ in range(args.runs)]
    print("| Cases | First night | Compiles | Second night |\n|--:|--:|--:|--:|")
    times = []
    for cases, samples in zip(args.cases, zip(*runs, strict=True), strict=True):
        first, calls, second = map(statistics.median, zip(*samples, strict=True))
        print(f"| {cases:,} | {first:.1f} s | {calls:,.0f} | {second:.1f} s |")
        times.append(first)
    ratio, allowed = times[1] / times[0], ALLOWED_GROWTH * args.cases[1] / args.cases[0]
    print(f"\nThe larger corpus takes {ratio:.1f} times as long; {allowed:g} is allowed.")
    return int(ratio > allowed)


if __name__ == "__main__":
    sys.exit(main())
