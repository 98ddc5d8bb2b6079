"""The stage that diagnoses a confirmed result."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import oracles
from oracles import Oracle, Settings, SetupError
from reducer.api.case import Case
from reducer.api.clock import Clock
from reducer.api.confirm import Checked
from reducer.api.search import Watcher
from reducer.engine.diagnosis.allowance import Allowance
from reducer.engine.diagnosis.inquiry import Finding, Inquiry, Setup
from reducer.engine.diagnosis.schedule import DIAGNOSES, diagnose
from reducer.formats.source_lines import source_lines
from reducer.ir import Op
from reducer.options import Options

LEAST_SECONDS = 30.0
"""Diagnosing may take as long as the search did, or this."""
STOPPING_SECONDS = 1.0


@dataclass(frozen=True)
class CaseSurroundings:
    case: Case
    whole_input: Callable[[], Path | None]

    @contextlib.contextmanager
    def oracle_with(self, **options: Any) -> Iterator[Oracle]:
        own = self.case.input.runner.oracle
        if own.name not in oracles.names():
            raise SetupError(f"The {own.name} oracle is an object, and cannot be made anew.")
        settings = Settings.of(replace(self.case.options, **options))
        with contextlib.closing(oracles.create(own.name, settings)) as oracle:
            if "toolchain" not in options and oracle.versions() != own.versions():
                raise SetupError(f"The options do not name the compiler of the {own.name} oracle.")
            yield oracle

    def source_lines(self, ops: Sequence[Op]) -> list[str]:
        return source_lines(self.case.program, self.case.program, ops)


def inquiry_into(
    checked: Checked,
    surroundings: CaseSurroundings,
    clock: Clock,
    folder: Path,
    watcher: Watcher,
    seconds: float = math.inf,
) -> Inquiry:
    left = (clock.budget or math.inf) - clock.seconds
    allowance = Allowance(min(seconds, left), clock.stop_search)
    gate = replace(checked.gate, runner=replace(checked.gate.runner, abort=allowance.stop))
    return Inquiry(
        Setup(checked.program, gate),
        folder,
        watcher.jobs,
        allowance,
        watcher.step,
        watcher.note,
        surroundings,
        checked.near_misses,
    )


def findings(
    checked: Checked, case: Case, options: Options, clock: Clock, folder: Path, watcher: Watcher
) -> Iterator[Finding]:
    if options.diagnose:
        surroundings = CaseSurroundings(case, lambda: case.input.file)
        seconds = max(clock.seconds, LEAST_SECONDS) - STOPPING_SECONDS
        inquiry = inquiry_into(checked, surroundings, clock, folder, watcher, seconds)
        yield from diagnose(inquiry, DIAGNOSES)
