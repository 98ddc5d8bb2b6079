"""Runs a program as XLA builds it with and without one flag, and compares the results."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir

mismatch = importlib.import_module("mismatch")


def typed(value: str) -> bool | int | str:
    with contextlib.suppress(ValueError):
        return int(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def argument_types(text: str) -> list[str]:
    with mlir.make_ir_context():
        module = mlir.ir.Module.parse(text)
        functions = [op for op in module.body.operations if op.operation.name == "func.func"]
        named = [function for function in functions if function.name.value == "main"]
        if not functions:
            return []
        return [str(argument.type) for argument in (named or functions)[0].arguments]


def runner(executable: Any, devices: list[Any], replicas: int) -> Callable[[list[Any]], list[Any]]:
    """Each result comes back as the stack of its shards."""
    from jax._src.sharding_impls import GSPMDSharding

    layouts = executable.get_parameter_shardings() if len(devices) > replicas else None
    if layouts and replicas > 1:
        raise mismatch.CannotRun("it has both replicas and partitions")

    def place(index: int, value: Any) -> Any:
        if layouts:
            return jax.device_put(value, GSPMDSharding(devices, layouts[index]))
        return jax.device_put(value, GSPMDSharding.get_replicated(devices))

    def run(inputs: list[Any]) -> list[Any]:
        # Copies, since the program may write over a donated argument.
        placed = [place(index, np.array(value)) for index, value in enumerate(inputs)]
        results = executable.execute_sharded(placed).disassemble_into_single_device_arrays()
        return [np.stack([np.asarray(shard) for shard in shards]) for shards in results]

    return run


def compare(
    text: str, devices: list[Any], args: argparse.Namespace, rest: list[str], build: Any
) -> int:
    parser = argparse.ArgumentParser()
    mismatch.add_options(parser)
    options = parser.parse_args(rest)
    jax.config.update("jax_enable_x64", True)
    name, _, value = args.compare.partition("=")
    try:
        types = argument_types(text)
        if options.write_inputs:
            mismatch.write_inputs(types, options.write_inputs)
            return 0
        actual = runner(build(text, devices, args), devices, args.replicas)
        reference = runner(build(text, devices, args, (name, typed(value))), devices, args.replicas)
        return int(mismatch.compare(actual, reference, types, text, args.compare, options))
    except mismatch.CannotRun as error:
        print(f"cannot run the program: {error}", file=sys.stderr)
        return 2
