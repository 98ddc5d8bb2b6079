"""The `script` oracle: an interestingness test, as for C-Vise and llvm-reduce."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles import process
from oracles.compilers.command.command_line import CommandLine
from oracles.flag_files import with_private_files
from oracles.options import Settings, reject_unused
from oracles.outcome import Form, Outcome, Signature
from oracles.process import Limits
from oracles.protocol import Oracle, Preparation, Repro
from oracles.scratch import scratch_folder
from oracles.signatures import bare_outcome
from oracles.signatures.setup_errors import DISK_FULL, on_full_disk
from oracles.toolchain import Toolchain

NOT_EXECUTABLE, NOT_FOUND = 126, 127


class ScriptOracle(Oracle):
    name = "script"
    takes_proto_as_held = True

    def __init__(self, settings: Settings) -> None:
        reject_unused(self.name, settings, "toolchain", "opt_tool")
        self._command = CommandLine.parse(self.name, settings)
        self._toolchain = self._command.reading_toolchain(settings.opt_tool)
        self._input_name: str | None = None

    @property
    def toolchain(self) -> Toolchain:
        return self._toolchain

    def prepare(self, file: Path, form: Form) -> Preparation:
        self._toolchain.start(hlo=form != "mlir")
        self._command = self._command.marking(file)
        self._input_name = file.name
        return Preparation(form)

    def run(self, file: Path, limits: Limits) -> Outcome:
        with scratch_folder() as folder:
            self._command.furnish(folder)
            # A copy and not a link, since a test is free to change its file.
            candidate = Path(shutil.copyfile(file, folder / (self._input_name or file.name)))
            env = {**self._command.env, "TMPDIR": str(folder)}
            program, *words = self._command.argv(candidate)
            argv = [program, *with_private_files(words, folder)]
            finished = process.run(argv, cwd=folder, limits=limits, env=env)
        outcome = bare_outcome(finished)
        if DISK_FULL.search(finished.output):
            return on_full_disk(outcome)
        if finished.status == 0:
            return replace(outcome, status="failed", signature=Signature("accepted"))
        if finished.status in (NOT_EXECUTABLE, NOT_FOUND):
            last_line = finished.output.strip().rpartition("\n")[2][:300]
            advice = (
                f"The test could not run a program: {last_line or f'exit {finished.status}'}. "
                "It runs in a folder of its own; try absolute paths inside it."
            )
            return replace(outcome, status="setup", advice=advice)
        return outcome

    def versions(self) -> Mapping[str, str]:
        return self._command.versions()

    def describe(self) -> Mapping[str, Any]:
        return {"command": [self._command.program.name, *self._command.words], "flags": []}

    def repro(self, file: Path) -> Repro:
        argv, files = self._command.standalone(file)
        # A test for C-Vise opens the file by its first name.
        name = self._input_name
        if name and name != file.name and any(name.encode() in text for text in files.values()):
            files[name] = file.read_bytes()
        return Repro(argv, files=files, fails_on_zero=True)

    def programs(self) -> Sequence[Path]:
        return (self._command.program,)

    def close(self) -> None:
        self._toolchain.close()
