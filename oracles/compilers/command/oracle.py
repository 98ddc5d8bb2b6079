"""The `command` oracle: any compiler, which fails if it does not exit with 0."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.compilers import iree, neuron
from oracles.compilers.command.command_line import DIALECT_FLAG, CommandLine
from oracles.compilers.iree.diagnosis import IreeDiagnoser
from oracles.compilers.neuron.diagnosis import NeuronDiagnoser
from oracles.diagnosis import Diagnoser
from oracles.diagnosis.mlir import OptDiagnoser
from oracles.llvm_run import run_in, run_mlir_tool
from oracles.options import Settings, reject_unused
from oracles.outcome import Form, Outcome
from oracles.process import Limits
from oracles.protocol import Oracle, Preparation, Repro
from oracles.scratch import scratch_folder
from oracles.toolchain import Toolchain
from oracles.tracker import Tracker

TRACKERS = {
    "iree-compile": iree.TRACKER,
    "iree-opt": iree.TRACKER,
    "neuronx-cc": neuron.TRACKER,
    "mlir-opt": Tracker(repository="llvm/llvm-project"),
    "mlir-translate": Tracker(repository="llvm/llvm-project"),
    "stablehlo-opt": Tracker(repository="openxla/stablehlo"),
    "hlo-opt": Tracker(repository="openxla/xla"),
    "torch-mlir-opt": Tracker(repository="llvm/torch-mlir"),
    "triton-opt": Tracker(repository="triton-lang/triton"),
}
"""By the program that the command runs, without a release such as that of `mlir-opt-22`."""
UNREGISTERED = "allow-unregistered-dialect"


class CommandOracle(Oracle):
    name = "command"
    takes_proto_as_held = True

    def __init__(self, settings: Settings) -> None:
        reject_unused(self.name, settings, "toolchain", "compiler", "opt_tool")
        self._command = CommandLine.parse(self.name, settings)
        self.flags = self._command.options()
        self.smaller_is_faster = self._command.program.name != "neuronx-cc"
        name = self._command.program.name
        self.tracker = replace(TRACKERS.get(name.rstrip("-.0123456789"), Tracker()), compiler=name)
        self._toolchain = self._command.reading_toolchain(settings.opt_tool)

    @property
    def toolchain(self) -> Toolchain:
        return self._toolchain

    def prepare(self, file: Path, form: Form) -> Preparation:
        self._toolchain.start(hlo=form != "mlir")
        self._command = self._command.marking(file)
        self.flags = self._command.options()
        return Preparation(form)

    def run(self, file: Path, limits: Limits) -> Outcome:
        argv, env = self._command.argv(file.absolute()), self._command.env
        if self._command.is_opt_tool or self._command.program.name == "iree-compile":
            return run_mlir_tool(argv, limits, env, [file])
        with scratch_folder() as folder:
            self._command.furnish(folder)
            return run_in(folder, argv, limits, env, [file])

    def versions(self) -> Mapping[str, str]:
        return self._command.versions()

    def describe(self) -> Mapping[str, Any]:
        command = [self._command.program.name, *self._command.words]
        return {"command": command, "flags": list(self.flags)}

    def with_flags(self, flags: Sequence[str]) -> Oracle:
        other = copy.copy(self)
        other._command = self._command.with_options(flags)
        other.flags = other._command.options()
        return other

    def repro(self, file: Path) -> Repro:
        argv, files = self._command.standalone(file)
        return Repro(argv, files=files)

    def programs(self) -> Sequence[Path]:
        return (self._command.program,)

    def diagnoser(self) -> Diagnoser:
        return _diagnoser_of(self._command)

    def close(self) -> None:
        self._toolchain.close()


def _diagnoser_of(command: CommandLine) -> Diagnoser:
    program = command.program
    if command.is_opt_tool:
        reading = (g for g in command.groups if DIALECT_FLAG.match(g[0]) or UNREGISTERED in g[0])
        return OptDiagnoser(program, program.name, [word for group in reading for word in group])
    if program.name == "iree-compile":
        return IreeDiagnoser(program)
    return NeuronDiagnoser(program, "command") if program.name == "neuronx-cc" else Diagnoser()
