"""Programs that jaxlib cannot compile here as they were meant, so that a failure would be ours.

They are for another device, call code that only their script registers, or are optimised already.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.compilers.xla.devices import chunks
from oracles.outcome import Outcome

TARGET = re.compile(rb'custom_call @"?([\w$.:/-]+)|call_target(?:_name)? ?= ?"([^"\n]{1,200})"')
OPTIMISED = re.compile(rb"^HloModule [^\n]*\bis_scheduled=true|\), kind=k\w+, calls=", re.M)
"""A schedule, or a fusion."""
TILED_LAYOUT = re.compile(rb"\{[\d,]*:T\(\d")
XLA_OWN = re.compile(
    r"Sharding|SPMD\w+|(?:Approx)?TopK|MoveTo(?:Host|Device)|LayoutConstraint|AllocateBuffer|Qr|Eigh"
    r"|PadToStatic|SliceToDynamic|annotate_device_placement|shape_assertion"
    r"|(?:xla|mhlo|stablehlo|sdy)\..*|__xla_internal.*"
)
"""A pass should remove these on every device, so it is a bug if one is left."""
NO_HANDLER = re.compile(
    r"(?:No registered implementation for [\w ]*custom call to |No FFI handler registered for "
    r"|Custom call target |Unable to resolve runtime symbol: `)([^\s']+)"
)
OPTIMISED_ADVICE = (
    "is HLO that was dumped after optimisation. jaxlib cannot compile that again, and a failure "
    "would not be yours. Give the module's `before_optimizations` file, or its dump folder. To "
    "reduce this file itself, give a command that reads it, as in `-- hlo-opt --platform=cpu {}`."
)


@dataclass(frozen=True)
class Device:
    name: str
    platform: str | None
    """Our `--platform` for it."""
    targets: re.Pattern[str]
    advice: str


TPU = Device(
    "a TPU",
    None,
    re.compile(r"tpu_|PartialReduce|X64(?:Combine|Split)"),
    "Reduce it on a TPU machine, with a command that compiles a file: `-- python compile.py {}`.",
)
DEVICES = (
    TPU,
    Device(
        "an AMD GPU",
        None,
        re.compile(r"hip|rocm"),
        "Reduce it with a command that compiles a file for one: `-- python compile.py {}`.",
    ),
    Device(
        "an NVIDIA GPU",
        "cuda",
        re.compile(r"_*cu(?:_|da|blas|dnn|solver|sparse|b\b)|__gpu\$|__triton|triton_|mosaic_gpu"),
        "Add --platform cuda. That needs jax's CUDA plugin, but no GPU.",
    ),
    Device("a Neuron device", None, re.compile(r"AwsNeuron"), "Give --oracle neuronx-cc."),
    Device("a CPU", "cpu", re.compile(r"lapack_|blas_|cpu_|ducc_"), "Give --platform cpu."),
)


@dataclass(frozen=True)
class Needs:
    """What a program asks of the compiler."""

    targets: frozenset[str] = frozenset()
    """Of its custom calls, without XLA's own."""
    is_tiled: bool = False
    is_optimised: bool = False

    def notes(self, platform: str) -> list[str]:
        """It is still compiled: a bug in a pass that all devices share may show."""
        devices = [_other_device(target, platform) for target in sorted(self.targets)]
        device = next(filter(None, devices), TPU if self.is_tiled else None)
        if device is None:
            return []
        return [
            f"The program is for {device.name}, and is compiled for --platform {platform}, "
            f"where only a bug that they share can show."
        ]

    def judged(self, outcome: Outcome, platform: str) -> Outcome:
        if outcome.status != "failed":
            return outcome
        missing = (name for name in NO_HANDLER.findall(outcome.output) if name in self.targets)
        if not (target := next(missing, None)):
            return outcome
        if device := _other_device(target, platform):
            advice = f"Its custom call {target} is for {device.name}, so this is no compiler bug. "
            advice += device.advice
        else:
            advice = (
                f"Nothing has registered its custom call {target}, which is no compiler bug. If "
                "that comes from a library or another jaxlib, give --toolchain, or a command "
                "that imports it and compiles a file: `-- python compile.py {}`."
            )
        return replace(outcome, status="setup", signature=None, others=(), advice=advice)


def read_needs(text: Path) -> Needs:
    targets: set[str] = set()
    is_tiled = is_optimised = False
    for chunk in chunks(text):
        targets |= {b"".join(each).decode(errors="replace") for each in TARGET.findall(chunk)}
        is_tiled = is_tiled or bool(TILED_LAYOUT.search(chunk))
        is_optimised = is_optimised or bool(OPTIMISED.search(chunk))
    foreign = frozenset(target for target in targets if not XLA_OWN.fullmatch(target))
    return Needs(foreign, is_tiled, is_optimised)


def _other_device(target: str, platform: str) -> Device | None:
    others = (device for device in DEVICES if device.platform != platform)
    return next((device for device in others if device.targets.match(target)), None)
