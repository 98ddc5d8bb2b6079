"""Holds the references of `--run` against programs that state their own results.

    python benchmarks/evaluators.py [--reference NAME]... FILE...

The files are in the form of StableHLO's test data: `main` ends in calls of `check.*`, each with a
value and what it should be.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from oracles import Limits, Oracle, Settings, create
from oracles.standalone.mismatch import Expectation

CHECK = re.compile(r"^.*custom_call @check\.\w+\((\S+), (\S+)\).*: \((.*?), (.*?)\) -> .*\n", re.M)
HEADER = re.compile(r"(func\.func public @main\(\)).*\{$", re.M)
RETURN = re.compile(r"^    return .*", re.M)
TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "f16": 2e-2, "bf16": 5e-2}
"""The stated results were rounded by whatever made them."""


def returning_its_checks(text: str) -> str:
    checks = CHECK.findall(text)
    values = ", ".join(value for check in checks for value in check[:2])
    types = ", ".join(type for check in checks for type in check[2:])
    text = HEADER.sub(rf"\1 -> ({types}) {{", CHECK.sub("", text))
    return RETURN.sub(f"    return {values} : {types}", text, count=1)


def verdict(oracle: Oracle, file: Path) -> tuple[str, str]:
    if "rng_bit_generator" in file.read_text():
        return "left open", ""
    results, _ = oracle.evaluate(file, Limits(seconds=120))
    if results is None:
        return "cannot run", ""
    stated = Expectation.of(results[1::2], "the file", tolerances=TOLERANCES)
    difference = stated.worst(results[::2])
    return ("DIFFERS", stated.report(difference)) if difference else ("agrees", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--reference", action="append")
    args, differences = parser.parse_args(), 0
    for name in args.reference or ("numpy", "interpreter", "xla"):
        oracle, counts = create("xla", Settings(run=True, reference=name)), Counter[str]()
        with tempfile.TemporaryDirectory() as folder:
            for file in args.files:
                (copy := Path(folder, file.name)).write_text(returning_its_checks(file.read_text()))
                said, detail = verdict(oracle, copy)
                counts[said] += 1
                if said != "agrees":
                    print(f"{name}: {said}: {file.name}\n{detail}".rstrip(), flush=True)
        oracle.close()
        print(f"{name}: " + ", ".join(f"{count} {said}" for said, count in counts.most_common()))
        differences += counts["DIFFERS"]
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
