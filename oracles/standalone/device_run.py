"""Runs a program with a command that reaches a device, and checks its results.

Usage: [OPTIONS] --command=COMMAND [-- COMPILER...]. Needs only numpy. Exits with 0 if all is well.
In COMMAND, {inputs} stands for an .npz file of the arguments, and {outputs} for one to write.
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from . import arrays, execution
else:
    import arrays
    import execution

INPUTS, OUTPUTS = "{inputs}", "{outputs}"


def call(command: list[str]) -> None:
    """Ends as the command did, unless that succeeds."""
    try:
        status = subprocess.call(command)
    except OSError as error:
        raise arrays.CannotRun(f"{command[0]} does not start: {error.strerror}.") from None
    if status:
        sys.exit(status if status > 0 else 128 - status)


def results_in(file: Path) -> list[Any]:
    advice = f"Write them with numpy.savez({OUTPUTS}, *results)."
    if not file.exists():
        raise arrays.CannotRun(f"The command succeeded, but left no results. {advice}")
    try:
        found = arrays.load(file)
    except arrays.CannotRun:
        found = {-1: None}
    if sorted(found) != list(range(len(found))):
        raise arrays.CannotRun(f"The command's results cannot be read. {advice}")
    return [_as_numbers(found[number], number) for number in range(len(found))]


def _as_numbers(array: Any, number: int) -> Any:
    if array.dtype.name == "void16":  # How numpy saves bfloat16.
        return (array.view("u2").astype("u4") << 16).view("f4")
    if array.dtype.kind in "SUMm" or array.dtype.name.startswith("void"):
        raise arrays.CannotRun(f"The command's result {number} holds no numbers. Make it float32.")
    return array


def on_device(command: list[str], inputs: list[Any]) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        arrays.save(given, dict(enumerate(inputs)))
        call([word.replace(INPUTS, str(given)).replace(OUTPUTS, str(made)) for word in command])
        return results_in(made) if any(OUTPUTS in word for word in command) else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    execution.add_options(parser)
    parser.add_argument("--command", type=shlex.split, required=True)
    parser.add_argument("compiler", nargs="*", help="a command to run first")
    options = parser.parse_args()
    try:
        if options.compiler:
            call(options.compiler)
        given = arrays.load(options.inputs) if options.inputs else {}
        tensors = [(given[number].shape, given[number].dtype) for number in sorted(given)]
        make = execution.trials_of(lambda inputs: on_device(options.command, inputs))
        return execution.execute(make, tensors, options)
    except arrays.CannotRun as error:
        return execution.give_up(error)


if __name__ == "__main__":
    sys.exit(main())
