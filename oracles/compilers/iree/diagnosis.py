"""IREE's switches and optimisation levels."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from oracles.diagnosis import Packages, Probe, Switch
from oracles.diagnosis.diagnoser import MEANINGFUL_FLAG
from oracles.diagnosis.mlir import OptDiagnoser

OPT_TOOL = "iree-opt"
BOOLEAN_OPTION = re.compile(r"^ +(--iree-[\w-]+) +- ", re.M)
STAGE = re.compile(
    r"--iree-(?:opt|global-opt|dispatch-creation|flow|scheduling|stream|codegen|llvmcpu|llvmgpu"
    r"|rocdl|rocm|hip|spirv)-"
)
FEATURE = re.compile(
    r"enable|disable|use-|fuse|fusion|propagate|tiling|hoisting|const-eval|optimize|generalize"
    r"|concat|loop-|vectoriz|specialize|block-"
)
NO_FEATURE = re.compile(
    r"test|debug|warn|check|fail|verif|fast|round|reassoc|emulation|ptxas|spirv$"
)
"""These are about numbers, checks or tools. Without a check, a bad program merely gets further."""
PHASES = ("input", "global-optimization", "flow", "stream", "executable-configurations")
"""Those before code generation, which takes most of the time. Every release has them."""
OWN_PHASES = re.compile(r"--?compile-(?:to|from|mode)")
LEVEL = re.compile(r"--?iree-opt-level[= ]O(\d)")


def switches_in(help_text: str) -> list[Switch]:
    """The help gives no defaults, so some of these change nothing."""
    names = [name for name in BOOLEAN_OPTION.findall(help_text) if STAGE.match(name)]
    return [
        Switch((f"{name}={'true' if 'disable' in name else 'false'}",))
        for name in names
        if FEATURE.search(name) and not NO_FEATURE.search(name)
    ]


class IreeDiagnoser(OptDiagnoser):
    lists_pipeline = False
    packages = Packages(
        {"iree-compiler": ("iree-runtime=={}",), "iree-base-compiler": ("iree-base-runtime=={}",)},
        oldest="20240129",
    )

    def __init__(self, compiler: Path) -> None:
        beside = (path.with_name(OPT_TOOL) for path in (compiler, compiler.resolve()))
        super().__init__(next((path for path in beside if path.exists()), None), OPT_TOOL)

    def switches(self, probe: Probe) -> Sequence[Switch]:
        return switches_in(probe.output("--help-hidden"))

    def lower_levels(self, flags: Sequence[str]) -> Sequence[Switch]:
        level = max(map(int, LEVEL.findall(" ".join(flags))), default=0)
        return [Switch((f"--iree-opt-level=O{lower}",)) for lower in range(level)[::-1]]

    def phases(self, flags: Sequence[str]) -> Mapping[str, Switch]:
        if any(OWN_PHASES.match(flag) for flag in flags):
            return {}
        return {phase: Switch((f"--compile-to={phase}",)) for phase in PHASES}

    def may_drop(self, flag: Sequence[str]) -> bool:
        # Code for a generic CPU runs on the user's too.
        name = flag[0].partition("=")[0]
        return name.startswith("--iree-llvmcpu-target-cpu") or not MEANINGFUL_FLAG.search(name)
