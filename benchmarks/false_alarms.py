"""Runs sound programs as `--run` does, and counts those that it calls a bug.

    python benchmarks/false_alarms.py [--oracle iree] [--toolchain DIR] [FILE...] [-- FLAGS]

Without files it takes the programs of sound_programs.py.
Calls of `check.*`, as in StableHLO's test data, are taken out first.
NAME.npz beside a file holds its arguments.
"""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import sound_programs

from oracles import Limits, Outcome, Settings, create
from oracles.results import INPUTS_FILE
from reducer.formats.hlo import proto

CHECK = re.compile(rb"^.*(?:custom_call @|^\s*)check\.\w+.*\n", re.M)
LIMITS = Limits(seconds=300, memory=12 << 30)


def verdict(outcome: Outcome) -> str:
    if outcome.signature is None:
        if outcome.status != "passed":
            return "not run"
        return "right" if outcome.compared else "not compared"
    is_alarm = outcome.signature.running or outcome.signature.kind == "mismatch"
    return "ALARM" if is_alarm else "does not compile"


def main(argv: list[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--oracle", default="xla")
    parser.add_argument("--toolchain", type=Path)
    parser.add_argument("--reference")
    args = parser.parse_args(argv[:split])
    flags = tuple(argv[split + 1 :])
    settings = Settings(flags, toolchain=args.toolchain, run=True, reference=args.reference)
    oracle, counts = create(args.oracle, settings), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for file in args.files or sound_programs.write(Path(folder, "made")):
            copy, content = Path(folder, file.name), file.read_bytes()
            is_proto = file.suffix == ".pb"
            copy.write_bytes(
                proto.for_old_readers(content) if is_proto else CHECK.sub(b"", content)
            )
            copy.with_name(INPUTS_FILE).unlink(missing_ok=True)
            if file.with_suffix(".npz").exists():
                shutil.copyfile(file.with_suffix(".npz"), copy.with_name(INPUTS_FILE))
            oracle.prepare(copy, file.suffix[1:])
            outcome = oracle.run(copy, LIMITS)
            counts[said := verdict(outcome)] += 1
            print(
                f"{said:17}{outcome.seconds:6.1f} s {outcome.calls:2} runs  {file.name}", flush=True
            )
            if said != "right" or outcome.advice:
                print(outcome.advice or outcome.output[:600] or outcome.status, flush=True)
    oracle.close()
    print(", ".join(f"{count} {said}" for said, count in counts.most_common()))
    return int(counts["ALARM"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
