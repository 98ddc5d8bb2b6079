"""Triton's guilty pass, from the reproducer that MLIR writes, and the options that only tune."""

from __future__ import annotations

import re
from collections.abc import Sequence

from oracles.compilers.triton.errors import PTXAS
from oracles.compilers.triton.recognition import reproducers
from oracles.compilers.triton.settings import PIPELINE, by_name, default_of
from oracles.diagnosis import Diagnoser, Packages, PassCommand, PassRun, Probe, Switch, Trace
from oracles.standalone.triton_driver import REPRODUCER_PATH

ONE_PASS = re.compile(r"(?:[\w.]+\()+ ?([\w-]+)(?:\{[^{}]*\})?\)+")
LOCATION = re.compile(r"^#loc\d* = .*\n| loc\((?:#loc\d*|unknown|\"[^\"]*\":\d+:\d+)\)", re.M)
SWITCHES = {
    "sm_": ("DISABLE_MMA_V3=1", "DISABLE_MMA_V5=1", "DISABLE_PTXAS_OPT=1", "DISABLE_LLVM_OPT=1"),
    "gfx": (
        "AMDGCN_USE_BUFFER_OPS=0",
        "AMDGCN_USE_BUFFER_ATOMICS=0",
        "TRITON_HIP_USE_ASYNC_COPY=0",
        "TRITON_HIP_USE_BLOCK_PINGPONG=0",
        "TRITON_HIP_USE_IN_THREAD_TRANSPOSE=0",
        "DISABLE_LLVM_OPT=1",
    ),
}
"""By the start of the target's name."""
TUNING = re.compile(
    r"num_(?:warps|ctas|stages)|maxnreg|kpack|matrix_instr_nonkdim|waves_per_eu|schedule_hint"
    r"|ptx_options|PTXAS_OPTIONS"
    r"|AMDGCN_\w+|TRITON_HIP_USE_\w+"
)


class TritonDiagnoser(Diagnoser):
    packages = Packages({"triton": ()}, oldest="3.6.0")

    def __init__(self, target: str) -> None:
        self._target = target

    def trace(self, probe: Probe) -> Trace | None:
        """Asked for a file, MLIR puts in it the failing pass alone, and that pass's input."""
        folder = probe.new_folder()
        in_pass = probe.stage not in ("", PTXAS)
        if not (in_pass and probe.failing_output(f"{REPRODUCER_PATH}={folder / 'kernel'}")):
            return super().trace(probe)
        text = LOCATION.sub("", "".join(file.read_text() for file in reproducers(folder)[:1]))
        pipeline = PIPELINE.search(text)
        alone = pipeline and ONE_PASS.fullmatch(pipeline[1])
        return Trace(failing=PassRun(alone[1], text)) if alone else super().trace(probe)

    def alone(self, run: PassRun) -> Sequence[PassCommand]:
        pipelines = PIPELINE.findall(run.before)
        return [PassCommand("triton-opt", (f"--pass-pipeline={each}",)) for each in pipelines]

    def switches(self, probe: Probe) -> Sequence[Switch]:
        return [Switch((word,)) for word in SWITCHES[self._target[:3]]]

    def lower_levels(self, flags: Sequence[str]) -> Sequence[Switch]:
        stages = int(
            by_name(flags).get("num_stages") or default_of("num_stages", self._target) or 0
        )
        return [Switch((f"num_stages={fewer}",)) for fewer in range(stages - 1, 0, -1)]

    def may_drop(self, flag: Sequence[str]) -> bool:
        return bool(TUNING.fullmatch(flag[0].partition("=")[0]))
