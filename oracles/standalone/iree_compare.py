"""Runs a program as IREE builds it with and without one flag, and compares the results.

Usage: --compare=FLAG=VALUE -- iree-compile FILE FLAGS... Needs iree-base-runtime, and a target
of the CPU. Exits with 0 if the results agree.
"""

from __future__ import annotations

import argparse
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from iree import runtime

mismatch = importlib.import_module("mismatch")

DECLARED_INPUT = re.compile(r"%input\d+: (tensor<(?:[^<>]|<[^<>]*>)*>|[^\s,)]+)")


def with_flag(command: list[str], flag: str) -> list[str]:
    """`flag` takes the place of one with the same name, which IREE would reject as a repeat."""
    name, kept, skip_value = flag.partition("=")[0], [], False
    for word in command:
        is_same = word.startswith("-") and word.lstrip("-").partition("=")[0] == name
        if not is_same and not (skip_value and not word.startswith("-")):
            kept.append(word)
        skip_value = is_same and "=" not in word
    return [*kept, f"--{flag}"]


def build(command: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "module.vmfb")
        if status := subprocess.call([*command, "-o", str(output)]):
            sys.exit(status if status > 0 else 128 - status)
        return output.read_bytes()


class Loaded:
    """Calls every function that a build exports, as one function of all their arguments."""

    def __init__(self, flatbuffer: bytes) -> None:
        config = runtime.Config("local-sync")
        try:
            module = runtime.VmModule.copy_buffer(config.vm_instance, flatbuffer)
            self.bound = runtime.load_vm_module(module, config)
        except (RuntimeError, ValueError) as error:
            raise mismatch.CannotRun(
                f"IREE's runtime does not load it for the CPU: {error}"
            ) from None
        self.functions: dict[str, list[str]] = {}
        for name in sorted(module.function_names):
            declaration = module.lookup_function(name).reflection.get("iree.abi.declaration", "")
            if declaration.startswith("sync "):
                self.functions[name] = DECLARED_INPUT.findall(declaration)
        self.types = [each for types in self.functions.values() for each in types]

    def __call__(self, inputs: list[Any]) -> list[Any]:
        results, remaining = [], iter(inputs)
        for name, types in self.functions.items():
            returned = self.bound[name](*(np.array(next(remaining)) for _ in types))
            values = returned if isinstance(returned, (list, tuple)) else [returned]
            results += [np.array(value) for value in values if value is not None]
        return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", required=True, metavar="FLAG=VALUE")
    mismatch.add_options(parser)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    try:
        actual = Loaded(build(options.command))
        if options.write_inputs:
            mismatch.write_inputs(actual.types, options.write_inputs)
            return 0
        reference = Loaded(build(with_flag(options.command, options.compare)))
        program = Path(options.command[1]).read_text(errors="replace")
        flag = options.compare
        return int(mismatch.compare(actual, reference, actual.types, program, flag, options))
    except mismatch.CannotRun as error:
        print(f"cannot run the program: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
