"""Runs of the compiler whose output is wanted whole, which the cache does not keep."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles import Outcome
from reducer.engine.diagnosis.inquiry import Setup
from reducer.errors import Stopped


@dataclass(frozen=True)
class SetupProbe:
    setup: Setup
    folder: Path
    purpose: str

    @property
    def flags(self) -> Sequence[str]:
        return self.setup.oracle.flags

    @property
    def stage(self) -> str:
        return self.setup.gate.target.signature.stage

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def output(self, *flags: str) -> str:
        return self._run(flags).output

    def failing_output(self, *flags: str) -> str | None:
        target = self.setup.gate.target
        runs = (self._run(flags) for _ in range(2 * target.patience - 1))
        return next((run.output for run in runs if target.matches(run)), None)

    def _run(self, flags: Sequence[str]) -> Outcome:
        runner = self.setup.gate.runner
        oracle = runner.oracle.with_flags([*self.flags, *flags])
        outcome = oracle.run(runner.files.file(self.setup.program), runner.limits())
        runner.spend(self.purpose, outcome.calls)
        if outcome.status == "cancelled":
            raise Stopped
        return runner.policy.judged(outcome)
