"""What `reduce capture` costs a healthy JAX script: its own CPU seconds, and the MB that it writes.

python benchmarks/capture_overhead.py [REPEATS] [--run]

The figures are of the whole script, imports included, and the least of the repeats.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from reducer.errors import DoesNotFail
from reducer.frameworks import capture

SCRIPT = """
import json, sys, time, jax, psutil
leaves, elements, steps, programs = map(int, sys.argv[2:])
weights = [jax.numpy.ones(elements) for _ in range(leaves)]
for program in range(programs):
    step = jax.jit(lambda weights: [each * 0.999 + program for each in weights])
    for _ in range(steps):
        weights = step(weights)
jax.block_until_ready(weights)
written = psutil.Process().io_counters().write_chars / 1e6
json.dump([time.process_time(), written], open(sys.argv[1], "w"))
"""
WORKLOADS = {
    "10,000 steps on 50 small arrays": (50, 64, 10_000, 1),
    "20 steps on 100 MB": (4, 6_250_000, 20, 1),
    "50 compiles": (4, 64, 1, 50),
}


def cost(sizes: tuple[int, ...], captured: bool) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder, "figures.json")
        command = [sys.executable, "-c", SCRIPT, str(figures), *map(str, sizes)]
        if captured:
            with contextlib.suppress(DoesNotFail):
                capture(command, Path(folder), run="--run" in sys.argv)
        else:
            subprocess.run(command, check=True)
        return json.loads(figures.read_text())


def main() -> None:
    repeats = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 5)
    print("| Script | CPU seconds alone | Captured | More | MB written |\n|---|--:|--:|--:|--:|")
    for name, sizes in WORKLOADS.items():
        pairs = [(cost(sizes, False), cost(sizes, True)) for _ in range(repeats)]
        (alone, _), (captured, written) = map(min, zip(*pairs, strict=True))
        more = captured / alone - 1
        print(f"| {name} | {alone:.2f} | {captured:.2f} | {more:+.0%} | {written:.1f} |")


if __name__ == "__main__":
    main()
