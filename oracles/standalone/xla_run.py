"""Runs a program that XLA has built."""

from __future__ import annotations

import argparse
import importlib
import re
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax._src.interpreters import mlir

if TYPE_CHECKING or __package__:
    from . import arrays, execution
else:
    import arrays
    import execution

PYTHON_CALLBACK = re.compile(r"xla_(?:ffi_)?(?:partitioned_)?python_\w+_callback")


def main_of(module: Any) -> Any:
    functions = [op for op in module.body.operations if op.operation.name == "func.func"]
    if not (named := [each for each in functions if each.name.value == "main"]):
        raise arrays.CannotRun("The program has no function to call.")
    return named[0]


def caller(
    executable: Any, devices: list[Any], replicas: int, results: list[str]
) -> execution.Trial:
    """Sharded results come back whole, and those of replicas stacked."""
    from jax._src.sharding_impls import GSPMDSharding

    is_partitioned = len(devices) > replicas
    if is_partitioned and replicas > 1:
        raise arrays.CannotRun("A program with both replicas and partitions cannot be run.")

    def sharding(known: list[Any] | None, index: int) -> Any:
        if known and is_partitioned:
            return GSPMDSharding(devices, known[index])
        return GSPMDSharding.get_replicated(devices)

    def gathered(shards: list[Any], index: int) -> Any:
        if not is_partitioned:
            return np.stack(shards) if replicas > 1 else np.array(shards[0])
        whole = np.empty(*arrays.parse_type(results[index]))
        places = sharding(of_results, index).devices_indices_map(whole.shape)
        for device, shard in zip(devices, shards):  # noqa: B905
            whole[places[device]] = np.asarray(shard)
        return whole

    of_arguments = executable.get_parameter_shardings() if is_partitioned else None
    of_results = executable.get_output_shardings() if is_partitioned else None

    def call(inputs: list[Any]) -> list[Any]:
        # Copies, since the program may write over a donated argument.
        placed = [
            jax.device_put(np.array(x), sharding(of_arguments, i)) for i, x in enumerate(inputs)
        ]
        returned = executable.execute_sharded(placed).disassemble_into_single_device_arrays()
        return [gathered(shards, index) for index, shards in enumerate(returned)]

    return execution.trials_of(call)


def run(
    build: Any, text: str, devices: list[Any], args: argparse.Namespace, rest: list[str]
) -> int:
    parser = argparse.ArgumentParser()
    execution.add_options(parser)
    options, executable = parser.parse_args(rest), build(text, devices, args)
    other = options.compare and build(text, devices, args, options.compare)
    jax.config.update("jax_enable_x64", True)
    try:
        with mlir.make_ir_context():
            signature = main_of(module := mlir.ir.Module.parse(text)).type
            arguments, results = list(map(str, signature.inputs)), list(map(str, signature.results))
            del module
        if PYTHON_CALLBACK.search(text):
            raise arrays.CannotRun("The program calls back into the Python process that made it.")
        if "lapack_" in text or "blas_" in text:  # JAX does this as it lowers such a call.
            importlib.import_module("jaxlib.cpu._lapack").initialize()
        call = caller(executable, devices, args.replicas, results)
        rival = caller(other, devices, args.replicas, results) if other else None
        return execution.execute(call, arguments, options, rival)
    except arrays.CannotRun as error:
        return execution.give_up(error)
