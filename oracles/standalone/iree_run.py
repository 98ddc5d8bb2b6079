"""Builds a program with IREE, and runs it on the CPU.

Usage: [OPTIONS] -- iree-compile FILE FLAGS... Needs iree-base-runtime. Exits with 0 if all is well.
"""

from __future__ import annotations

import argparse
import functools
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from iree import runtime

if TYPE_CHECKING:
    from . import arrays, execution
else:
    import arrays
    import execution

TENSOR = r"tensor<(?:[^<>]|<[^<>]*>)*>"
DECLARED = re.compile(rf"%input\d+: ({TENSOR}|[^\s,)]+)(?: {{[^}}]*?abi.encoding = ({TENSOR}))?")
"""An unsigned type is declared without its sign, which is given as its encoding."""
NOT_FOR_THIS_MACHINE = re.compile(r"\b(?:INCOMPATIBLE|NOT_FOUND|UNAVAILABLE);|signature mismatch")
"""A device or a function of the runtime is missing. Other errors come from the module's code."""
LONGEST_SIGNATURE = 1 << 22
STRING = re.compile(r'"(?:[^"\\]|\\.)*"|->')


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


def source_text(command: list[str]) -> str:
    compiler, file = Path(shutil.which(command[0]) or command[0]), Path(command[1])
    if not (data := file.read_bytes()).startswith(b"ML\xefR"):
        return data.decode()
    printed = subprocess.run([compiler.with_name("iree-opt"), file], capture_output=True, text=True)
    return printed.stdout


def source_types(text: str, name: str) -> list[str]:
    """Of a function's arguments. The entry points of torch and ONNX programs declare none."""
    name = re.escape(name)
    custom = rf'\.func (?:public )?@"?{name}"?\('
    generic = rf'function_type = \((?=.*sym_name = "{name}")'
    if not (start := re.search(f"{custom}|{generic}", text)):
        raise arrays.CannotRun(f"The types of the arguments of {name} cannot be told.")
    ports, depth = [""], 0
    for character in STRING.sub("", text[start.end() :][:LONGEST_SIGNATURE]):
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            break
        if character == "," and not depth:
            ports.append("")
        else:
            ports[-1] += character
    return [re.sub(r"^%\S+ ?:", "", port.strip()).strip() for port in ports if port.strip()]


class Loaded:
    """Calls every function that a build exports, `main` first, as one function."""

    def __init__(self, command: list[str]) -> None:
        flatbuffer, self._config = build(command), runtime.Config("local-sync")
        try:
            self._module = runtime.VmModule.copy_buffer(self._config.vm_instance, flatbuffer)
        except (RuntimeError, ValueError) as error:
            raise _not_loaded(error) from None
        self.functions: dict[str, list[str]] = {}
        for name in sorted(self._module.function_names, key=lambda name: name != "main"):
            declared = self._module.lookup_function(name).reflection.get("iree.abi.declaration", "")
            if declared.startswith("sync "):
                self.functions[name] = [
                    signed or type for type, signed in DECLARED.findall(declared)
                ]
            elif not declared and not name.startswith("__") and not name.endswith("$async"):
                self.functions[name] = source_types(source_text(command), name)
        self.types = [each for types in self.functions.values() for each in types]

    @functools.cached_property
    def bound(self) -> Any:
        """Loading runs the module's initializer, so it is part of the first call."""
        try:
            return runtime.load_vm_module(self._module, self._config)
        except (RuntimeError, ValueError) as error:
            if NOT_FOR_THIS_MACHINE.search(str(error)):
                raise _not_loaded(error) from None
            raise

    def __call__(self, inputs: list[Any]) -> list[Any]:
        results, remaining, bound = [], iter(inputs), self.bound
        for name, types in self.functions.items():
            returned = bound[name](*(np.array(next(remaining)) for _ in types))
            values = returned if isinstance(returned, (list, tuple)) else [returned]
            results += [_on_host(value) for value in values if value is not None]
        return results


def _on_host(value: Any) -> Any:
    return np.array(value.to_host() if isinstance(value, runtime.DeviceArray) else value)


def _not_loaded(error: Exception) -> arrays.CannotRun:
    return arrays.CannotRun(f"IREE's runtime does not load it for the CPU: {str(error)[:300]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    execution.add_options(parser)
    parser.add_argument("--override", metavar="FLAG=VALUE")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    command = with_flag(options.command, options.override) if options.override else options.command
    try:
        loaded, rival = Loaded(command), None
        if options.compare:
            rival = execution.trials_of(Loaded(with_flag(command, options.compare)))
        return execution.execute(execution.trials_of(loaded), loaded.types, options, rival)
    except arrays.CannotRun as error:
        return execution.give_up(error)


if __name__ == "__main__":
    sys.exit(main())
