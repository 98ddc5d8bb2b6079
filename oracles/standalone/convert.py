"""Reads, verifies and prints programs through the bindings inside jaxlib or IREE's wheel."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from pathlib import Path
from typing import Any

UNREADABLE = 3
"""The exit status for a program that the bindings reject."""
BYTECODE_MAGIC = b"ML\xefR"


def is_portable_artifact(head: bytes) -> bool:
    return head.startswith(BYTECODE_MAGIC) and b"StableHLO_v" in head[:32]


@functools.cache
def mlir_context(bindings: str) -> tuple[Any, Any]:
    """The `ir` module and a context without threads, which a fork would lose."""
    if bindings == "iree":
        from iree.compiler import ir

        context = ir.Context()
    else:
        from jax._src.interpreters import mlir

        ir, context = mlir.ir, mlir.make_ir_context()
    context.enable_multithreading(False)
    return ir, context


def hlo_bindings() -> tuple[Any, Any]:
    """The modules that hold HLO's classes and its converters to and from MLIR."""
    from jax._src.lib import xla_client

    try:
        hlo = importlib.import_module("jaxlib._hlo")
    except ImportError:
        hlo = xla_client._xla
    return hlo, xla_client._xla.mlir


def preload(bindings: str) -> None:
    if bindings.startswith("torch:"):
        importlib.import_module("torch_tasks").preload(bindings.removeprefix("torch:"))
        return
    if bindings == "triton":
        importlib.import_module("triton_tasks").preload()
        return
    mlir_context(bindings)
    if bindings == "jax":
        hlo_bindings()
        for name in ("jax.experimental.topologies", "xla_driver"):
            importlib.import_module(name)


def parse_mlir(bindings: str, strictness: str, source: str) -> Any:
    ir, context = mlir_context(bindings)
    context.allow_unregistered_dialects = strictness == "lenient"
    data = Path(source).read_bytes()
    if bindings == "jax" and is_portable_artifact(data):
        from jaxlib.mlir.dialects import stablehlo

        if hasattr(stablehlo, "deserialize_portable_artifact_str"):
            data = stablehlo.deserialize_portable_artifact_str(data)
        else:
            data = stablehlo.deserialize_portable_artifact(data)
    return ir.Module.parse(data, context)


def print_mlir(
    bindings: str, strictness: str, source: str, target: str, syntax: str, locations: str
) -> None:
    module = parse_mlir(bindings, strictness, source)
    text = module.operation.get_asm(
        binary=True,
        print_generic_op_form=syntax == "generic",
        enable_debug_info=locations == "locations",
        assume_verified=True,
    )
    Path(target).write_bytes(text)


def parse_hlo_text(source: str) -> Any:
    text = importlib.import_module("xla_driver").parsable(Path(source).read_bytes().decode())
    return hlo_bindings()[0].hlo_module_from_text(text)


def parse_hlo(source: str) -> Any:
    if not source.endswith(".pb"):
        return parse_hlo_text(source)
    return hlo_bindings()[0].HloModule.from_serialized_hlo_module_proto(Path(source).read_bytes())


def verify_hlo(source: str, strictness: str) -> None:
    hlo, converters = hlo_bindings()
    module = parse_hlo(source)
    if strictness == "lenient":
        return
    # HLO's verifier has no binding, and its parser accepts wrong shapes. MLIR's verifier does not.
    proto = module.as_serialized_hlo_module_proto()
    if hasattr(converters, "hlo_to_stablehlo"):
        converted = converters.hlo_to_stablehlo(proto)
    else:
        converted = converters.xla_computation_to_mlir_module(hlo.XlaComputation(proto))
    converters.mlir_module_to_xla_computation(converted)


def proto_to_text(source: str, target: str) -> None:
    hlo, _ = hlo_bindings()
    module = hlo.HloModule.from_serialized_hlo_module_proto(Path(source).read_bytes())
    options = hlo.HloPrintOptions()
    options.print_large_constants = options.print_metadata = options.print_backend_config = True
    options.print_operand_shape = False
    Path(target).write_bytes(module.to_string(options).encode())


def text_to_proto(source: str, target: str) -> None:
    Path(target).write_bytes(parse_hlo_text(source).as_serialized_hlo_module_proto())


def mlir_to_proto(source: str, target: str) -> None:
    _, converters = hlo_bindings()
    text = importlib.import_module("xla_driver").read_mlir(Path(source))
    computation = converters.mlir_module_to_xla_computation(text)
    Path(target).write_bytes(computation.as_serialized_hlo_module_proto())


def hlo_to_mlir(source: str, target: str) -> None:
    Path(target).write_bytes(importlib.import_module("xla_driver").read_mlir(Path(source)).encode())
    print_mlir("jax", "strict", target, target, "generic", "bare")


CONVERSIONS = (proto_to_text, text_to_proto, mlir_to_proto, hlo_to_mlir)
TASKS: dict[str, Any] = {
    task.__name__: task for task in (parse_mlir, print_mlir, verify_hlo, *CONVERSIONS)
}


def main(args: list[str]) -> int:
    try:
        TASKS[args[0]](*args[1:])
    except Exception as error:
        print(f"{os.linesep}{type(error).__name__}: {error}", file=sys.stderr)
        return UNREADABLE
    return 0
