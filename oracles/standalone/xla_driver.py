"""Compiles one StableHLO (.mlir), HLO text (.hlo) or HloModuleProto (.pb) file with XLA.

Needs only jax and jaxlib, 0.4.31 or later. Exits with 0 if all is well. XLA_FLAGS applies.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import faulthandler
import fcntl
import importlib
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

SS_DISABLE = 2
NO_VERDICT = 3
"""The exit status where the trouble is not the compiler's. The last line says what it is."""
FUNCTION_NAME = re.compile(r'func\.func (?:\w+ )?@([\w$.]+)|"func\.func".*sym_name = "([^"]+)"')
FLOAT_LITERAL = re.compile(r'= (?:bf|f|c)\d\S* constant\([^"\n]*')
MINUS_ZERO = re.compile(r"-0(?=[,)} ])")
_handlers: list[Any] = []


def print_frames_on_crash() -> None:
    """A segfault in jaxlib prints nothing. Print each frame as library+offset."""
    libc = ctypes.CDLL(None)
    if sys.platform != "linux" or not hasattr(libc, "backtrace"):
        return
    frames, info = (ctypes.c_size_t * 128)(), (ctypes.c_size_t * 4)()
    libc.backtrace(frames, 1)  # The first call loads the unwinder, which a handler must not do.

    def handle(number: int) -> None:
        libc.signal(number, None)
        lines = ["", "Stack dump:"]
        for index, address in enumerate(frames[: libc.backtrace(frames, len(frames))]):
            if address and libc.dladdr(ctypes.c_void_p(address), info):
                library = os.fsdecode(ctypes.string_at(info[0]))
                lines.append(f"#{index} {address:#018x} ({library}+{address - info[1]:#x})")
        os.write(2, os.fsencode("\n".join(lines) + "\n"))
        libc["raise"](number)

    _handlers.append(ctypes.CFUNCTYPE(None, ctypes.c_int)(handle))
    for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL):
        libc.signal(number.value, _handlers[-1])

    # `handle` waits for ever if malloc's lock or the GIL is held. So faulthandler, which is C and
    # runs first, writes to a pipe that sends signal 3, whose handler is alarm(3).
    reader, writer = os.pipe()
    libc.signal(signal.SIGQUIT.value, libc.alarm)
    fcntl.fcntl(reader, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGQUIT)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    faulthandler.enable(writer, all_threads=False)
    libc.sigaltstack((ctypes.c_size_t * 3)(0, SS_DISABLE, 0), None)  # Too small for Python.


def with_main(text: str) -> str:
    """XLA starts at `main`. Without one, the first function that nothing calls takes that name."""
    found = [] if "@main(" in text else list(FUNCTION_NAME.finditer(text))
    if any("main" in match.groups() for match in found):
        return text
    for match in found:
        start, end = match.span(1 if match[1] else 2)
        if not re.search(rf"(?:call |callee = )@{re.escape(text[start:end])}\b", text):
            return f"{text[:start]}main{text[end:]}"
    return text


def parsable(text: str) -> str:
    """XLA prints some HLO that its parser refuses, and `-0`, which it reads as 0."""
    for refused in (", api_version=API_VERSION_UNSPECIFIED", " preserve_layout=true"):
        text = text.replace(refused, "")
    return FLOAT_LITERAL.sub(lambda literal: MINUS_ZERO.sub("-0.0", literal[0]), text)


def read_mlir(file: Path) -> str:
    """Python can compile only MLIR, so HLO is converted."""
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client
    from jaxlib.mlir.dialects import stablehlo

    data = file.read_bytes()
    if data.startswith(b"ML\xefR"):
        if b"StableHLO_v" in data[:32]:
            newer = getattr(stablehlo, "deserialize_portable_artifact_str", None)
            data = (newer or stablehlo.deserialize_portable_artifact)(data)
        module = mlir.ir.Module.parse(data, mlir.make_ir_context())
        return with_main(str(module.operation.get_asm(enable_debug_info=True)))
    if file.suffix not in (".hlo", ".pb"):
        return with_main(data.decode())
    try:
        hlo = importlib.import_module("jaxlib._hlo")
    except ImportError:
        hlo = xla_client._xla
    if file.suffix == ".hlo":
        data = hlo.hlo_module_from_text(parsable(data.decode())).as_serialized_hlo_module_proto()
    return str(xla_client._xla.mlir.xla_computation_to_mlir_module(hlo.XlaComputation(data)))


def get_devices(args: argparse.Namespace) -> list[Any]:
    import jax
    from jax.experimental import topologies

    jax.config.update("jax_platforms", "cpu" if args.gpu_target else args.platform)
    if args.gpu_target:
        config, shape = args.gpu_target.read_text(), f"1x1x{args.devices}"
        found = topologies.get_topology_desc("", "cuda", target_config=config, topology=shape)
        return list(found.devices)
    devices = list(jax.devices()[: args.devices])
    if len(devices) < args.devices:
        raise RuntimeError(f"{args.devices} devices are needed, and there are {len(devices)}")
    return devices


def typed(override: str) -> tuple[str, bool | int | str]:
    name, _, value = override.partition("=")
    with contextlib.suppress(ValueError):
        return name, int(value)
    return name, {"true": True, "false": False}.get(value.lower(), value)


def build(text: str, devices: list[Any], args: argparse.Namespace, *overrides: str) -> Any:
    import numpy
    from jax._src import lib
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client

    options = xla_client.CompileOptions()
    options.env_option_overrides = list(map(typed, [*args.override, *overrides]))
    grid = numpy.array([device.id for device in devices]).reshape(args.replicas, -1)
    target = options.executable_build_options
    target.num_replicas, target.num_partitions = grid.shape
    target.device_assignment = xla_client.DeviceAssignment.create(grid)
    target.use_spmd_partitioning = grid.shape[1] > 1
    if "sdy." in text and hasattr(target, "use_shardy_partitioner"):
        target.use_shardy_partitioner = True

    client = devices[0].client
    if not hasattr(client, "compile_and_load"):
        return client.compile(text, options)
    method = client.compile if args.gpu_target else client.compile_and_load
    listed = xla_client.DeviceList(tuple(devices))
    if lib.version < (0, 8):
        return method(text, listed, options)
    with mlir.make_ir_context() as context:
        # The parser holds the GIL, which the crash handler would wait for in another thread.
        context.enable_multithreading(False)
        return method(mlir.ir.Module.parse(text), listed, options)


def is_the_compilers(error: Exception) -> bool:
    """XLA's statuses and MLIR's diagnostics come as these. Any other is a fault of this script."""
    return isinstance(error, (RuntimeError, ValueError)) or type(error).__name__ == "MLIRError"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("file", type=Path)
    parser.add_argument("--platform", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--devices", type=int, default=1, help="replicas times partitions")
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--gpu-target", type=Path, help="compile for this GPU without having it")
    parser.add_argument("--override", action="append", default=[], metavar="FLAG=VALUE")
    parser.add_argument("--run", action="store_true", help="run it too; needs xla_run.py")
    args, rest = parser.parse_known_args(argv)
    if rest and not args.run:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    count = f"--xla_force_host_platform_device_count={args.devices}"
    os.environ["XLA_FLAGS"] = f"{count} {os.environ.get('XLA_FLAGS', '')}"
    try:
        devices = get_devices(args)
    except Exception as error:
        print(f"cannot get devices: {error}", file=sys.stderr)
        return 2
    print_frames_on_crash()
    try:
        text = read_mlir(args.file)
        if args.run:
            run = importlib.import_module("xla_run").run
            return int(run(build, text, devices, args, rest))
        build(text, devices, args)
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        if is_the_compilers(error) or isinstance(error, MemoryError):
            return 1
        print(f"The driver does not work with this jaxlib: {error!r:.300}.", file=sys.stderr)
        return NO_VERDICT
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
