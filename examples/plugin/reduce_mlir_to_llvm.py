"""An oracle for failures of `mlir-translate --mlir-to-llvmir`.

pip install ./examples/plugin
reduce lowered.mlir --oracle mlir-to-llvm --toolchain llvm-project/build
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from oracles import Limits, Oracle, Outcome, Repro, Settings, SetupError, Toolchain
from oracles.environment import find_program, reported_version
from oracles.llvm_run import run_mlir_tool
from oracles.options import reject_unused
from oracles.readers import OptReader

ARGS = ("--mlir-to-llvmir", "-o", "/dev/null")


class TranslateOracle(Oracle):
    name = "mlir-to-llvm"

    def __init__(self, settings: Settings) -> None:
        reject_unused(self.name, settings, "toolchain")
        program = find_program("mlir-translate", settings.toolchain)
        if program is None:
            raise SetupError("mlir-translate is not installed. Give --toolchain a build of LLVM.")
        self._program = program
        self._args = (*ARGS, *settings.flags)
        opt_tool = find_program("mlir-opt", settings.toolchain)
        self._toolchain = Toolchain([OptReader(opt_tool)] if opt_tool else [])

    @property
    def toolchain(self) -> Toolchain:
        return self._toolchain

    def run(self, file: Path, limits: Limits) -> Outcome:
        return run_mlir_tool([str(self._program), str(file.absolute()), *self._args], limits)

    def versions(self) -> Mapping[str, str]:
        return {"mlir-translate": reported_version(self._program) or "unknown"}

    def describe(self) -> Mapping[str, list[str]]:
        return {"args": list(self._args)}

    def repro(self, file: Path) -> Repro:
        return Repro(("mlir-translate", file.name, *self._args))

    def close(self) -> None:
        self._toolchain.close()
