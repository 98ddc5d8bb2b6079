"""Writes the result as people read it, and checks that very file with the real command."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import Limits, Oracle, Outcome
from reducer.api.case import Case
from reducer.api.ledger import Ledger
from reducer.api.options import Options
from reducer.api.search_path import search_path
from reducer.engine.explore import Stopped
from reducer.engine.gate import RATE_SAMPLES, OracleGate
from reducer.engine.reduction import Reduction
from reducer.engine.steps import Move
from reducer.formats import text
from reducer.ir import Op, Program
from reducer.report.bundle import write_bundle
from reducer.report.findings import Findings
from reducer.report.matters import merged

PURPOSE = "final check"
STABLE_TRIES, FLAKY_TRIES = 3, 20


@dataclass
class Delivery:
    case: Case
    reduction: Reduction
    gate: OracleGate
    ledger: Ledger
    scratch: Path
    options: Options

    @property
    def tries(self) -> int:
        return FLAKY_TRIES if self.gate.target.is_flaky else STABLE_TRIES

    def publish(self, program: Program, pretty: bool = True) -> None:
        """Unless `pretty`, writes the very file that the oracle was given."""
        result, folder, medium = self.ledger.result, self.ledger.folder, self.gate.trials.medium
        with folder.replacing(result.readable) as draft:
            if pretty or result.readable != result.reduced:
                medium.readable(program, draft)
            else:
                shutil.copyfile(medium.file(program), draft)
        if result.readable != result.reduced:
            folder.copy(medium.file(program), result.reduced)
        self.ledger.measure(program)

    def _check(self, oracle: Oracle, tries: int) -> Outcome | None:
        """A cold run of the written file, repeated until the bug shows."""
        file = self.scratch / self.ledger.result.reduced
        shutil.copyfile(self.ledger.folder.path / file.name, file)
        trials, target = replace(self.gate.trials, oracle=oracle), self.gate.target
        content = text.file_digest(file)
        for index in range(tries):
            outcome = trials.file(file, content, PURPOSE, index, cold=True)
            if target.matches(outcome):
                return outcome
        return None

    def _fallbacks(self) -> Iterator[tuple[Program, bool]]:
        """The best program, then ever earlier ones, in case the real command disagrees."""
        trail = self.reduction.trail or [self.reduction.best]
        yield trail[-1], True
        yield trail[-1], False
        step = 2
        while step <= len(trail):
            yield trail[-step], True
            step *= 2
        yield self.case.program, False

    def confirm(self) -> tuple[Program, Outcome] | None:
        ledger, best = self.ledger, self.reduction.best
        ledger.step(Move(PURPOSE))
        for program, pretty in self._fallbacks():
            self.publish(program, pretty)
            if outcome := self._check(self.gate.trials.oracle, self.tries):
                if program is not best:
                    ledger.note(
                        "The smallest candidate did not fail under the real command, "
                        "so this is an earlier one."
                    )
                ledger.result.confirmed = True
                if self.gate.target.is_flaky:
                    samples = self.gate.samples(program, RATE_SAMPLES)
                    ledger.result.failure_rate = round(self.gate.target.share(samples), 2)
                return program, outcome
        self.publish(best)
        ledger.note(
            "The result failed while reducing, but not under the real command in a fresh process."
        )
        return None

    def report(self, program: Program, outcome: Outcome, suspects: list[int]) -> None:
        ledger, trials = self.ledger, self.gate.trials
        ledger.step(Move("report"))
        oracle = trials.oracle
        if portable := oracle.portable():
            if seen := self._check(portable, self.tries):
                oracle, outcome = portable, seen
            else:
                ledger.note(
                    "The bug does not show with the host's target spelled out, "
                    "so the repro keeps `host`."
                )
        findings = Findings(
            program,
            self.case.program,
            oracle,
            outcome,
            _blamed(program, suspects),
            self._what_matters() if program is self.reduction.best else None,
            trials.rules.hang,
            trials.rules.match.pattern if trials.rules.match else None,
            self.tries if self.gate.target.is_flaky else 1,
            Limits(trials.rules.seconds * self.tries, trials.rules.memory, trials.abort),
            lambda: trials.spend("repro script"),
            ledger.note,
            search_path(oracle, self.options),
            Path(self.case.source.label)
            if os.path.exists(self.case.source.label)
            else self.case.input.file,
            (Path(self.options.toolchain),) if self.options.toolchain else (),
        )
        if trials.abort.is_set():
            raise Stopped
        write_bundle(findings, ledger.result, ledger.folder)
        if trials.abort.is_set():
            raise Stopped

    def _what_matters(self) -> str | None:
        """Lists what the last rounds learned. Returns the nearest file that compiles."""
        result, medium = self.ledger.result, self.gate.trials.medium
        misses = [miss for miss in self.reduction.near_misses.values() if miss.compiles]
        result.matters = merged(miss.description for miss in misses)
        nearest = self.reduction.nearest_passing()
        if not nearest:
            return None
        name = f"passes{Path(result.readable).suffix}"
        with self.ledger.folder.replacing(name) as draft:
            medium.readable(nearest, draft)
        return name


def _blamed(program: Program, suspects: list[int]) -> Op | None:
    by_origin = {op.origin: op for op in program.graph.ops}
    return next((by_origin[uid] for uid in suspects if uid in by_origin), None)
