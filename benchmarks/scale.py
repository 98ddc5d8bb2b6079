"""What `reduce` itself costs, under an oracle that costs nothing.

python benchmarks/scale.py [ops] [weights]
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TYPE = "tensor<64x64xf32>"
KINDS = ("add", "multiply", "maximum", "subtract")
# Runs the command line, and prints its own peak memory, without that of the toolchain.
MEASURED = """
import atexit, re
from reducer.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""
PARSE_AND_PRINT = """
import sys, time
from jax._src.interpreters import mlir
start = time.monotonic()
with mlir.make_ir_context(), open(sys.argv[1]) as source, open(sys.argv[1] + ".out", "w") as target:
    target.write(mlir.ir.Module.parse(source.read()).operation.get_asm(print_generic_op_form=True))
print(time.monotonic() - start)
"""


def write_model(file: Path, ops: int, weights: int = 0) -> None:
    """A chain with skip connections and a cosine at five eighths. `weights` is in megabytes."""
    with file.open("w") as stream:
        stream.write(f"func.func @main(%0: {TYPE}) -> {TYPE} {{\n")
        for i in range(1, ops + 1):
            op = f"{KINDS[i % 4]} %{i - 1}, %{max(i - 7, 0)}"
            stream.write(
                f"  %{i} = stablehlo.{f'cosine %{i - 1}' if i == ops * 5 // 8 else op} : {TYPE}\n"
            )
            if weights and i % (ops // 100) == 0:
                count = weights * 10**6 // 100 // 8
                data, type = "0000803F" * (count - 1) + f"{i:08X}", f"tensor<{count}xf32>"
                stream.write(f'  %w{i} = stablehlo.constant dense<"0x{data}"> : {type}\n')
                stream.write(f"  %u{i} = stablehlo.abs %w{i} : {type}\n")
        stream.write(f"  return %{ops} : {TYPE}\n}}\n")


def run(file: Path, test: str) -> tuple[float, int, dict]:
    """Seconds, our peak memory in bytes, and result.json."""
    out = Path(tempfile.mkdtemp(dir=file.parent))
    argv = [sys.executable, "-c", MEASURED, file, "-q", "-o", out, "--jobs=2"]
    argv += ["--oracle=script", "--", "sh", "-c", test, "test", "{}"]
    start = time.monotonic()
    printed = subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, result = time.monotonic() - start, json.loads((out / "result.json").read_text())
    if result["ops_after"] != 1:
        sys.exit(f"ended at {result['ops_after']} ops")
    return seconds, 1024 * int(printed.split()[-1]), result


def ops(folder: Path) -> None:
    times = []
    for count in (20_000, 200_000):
        write_model(file := folder / f"{count}.mlir", count)
        start = time.monotonic()
        alone = float(subprocess.check_output([sys.executable, "-c", PARSE_AND_PRINT, file]))
        whole = time.monotonic() - start
        seconds, memory, _ = run(file, 'grep -q cosine "$1"')
        times.append(seconds)
        print(
            f"{count} ops: {seconds:.1f} s, {memory / 1e6:.0f} MB. The toolchain parses and prints "
            f"it in {whole:.1f} s ({seconds / whole:.1f} times), "
            f"or {alone:.1f} s without starting up ({seconds / alone:.1f} times)."
        )
    print(f"Ten times the ops take {times[1] / times[0]:.1f} times as long.")


def weights(folder: Path) -> None:
    write_model(file := folder / "weights.mlir", 2000, weights=1000)
    sizes = folder / "sizes.txt"
    seconds, memory, result = run(file, f'wc -c < "$1" >> {sizes}; grep -q cosine "$1"')
    heavy = sum(int(size) > 10**6 for size in sizes.read_text().split())
    print(
        f"{file.stat().st_size / 1e6:.0f} MB of weights: {seconds:.0f} s, {memory / 1e6:.0f} MB. "
        f"{heavy} of {result['oracle_calls']} files given to the oracle held weights."
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("ops", "weights"):
        with tempfile.TemporaryDirectory() as scratch:
            {"ops": ops, "weights": weights}[name](Path(scratch))
