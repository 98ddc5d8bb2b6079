"""Writes the result as people read it, and checks that very file with the real command."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import Oracle, Outcome
from reducer.api.search import Found, Watcher
from reducer.digests import file_digest
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging.gate import RATE_SAMPLES, OracleGate
from reducer.engine.search.known import NearMiss
from reducer.engine.search.reduction import nearest_passing
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.faults import thread_pool
from reducer.formats.loading import format_of
from reducer.ir import Program

PURPOSE = "final check"
STABLE_TRIES, FLAKY_TRIES = 3, 20
"""A bug that shows in a quarter of the runs escapes 20 of them once in 300 times."""


@dataclass(frozen=True)
class Checked:
    """A program, and its file that failed under the real command in a fresh process."""

    program: Program
    file: Path
    gate: OracleGate
    oracle: Oracle
    """With the user's flags, and with targets such as `host` resolved if the bug allows."""
    outcome: Outcome
    failure_rate: float | None
    near_misses: tuple[NearMiss, ...] = ()
    passing: Program | None = None
    """The nearest program without the bug."""


def tries(gate: OracleGate) -> int:
    return FLAKY_TRIES if gate.target.is_flaky else STABLE_TRIES


def _cold_run(file: Path, runner: Runner, gate: OracleGate) -> Outcome | None:
    content = file_digest(file)
    runs = (runner.file(file, content, PURPOSE, index, cold=True) for index in range(tries(gate)))
    return next(filter(gate.target.matches, runs), None)


def _fallbacks(found: Found, original: Program) -> Iterator[tuple[Program, bool]]:
    """The best program, then ever earlier ones; each with whether to print it for people."""
    yield found.program, True
    yield found.program, False
    step = 2
    while step <= len(found.trail):
        yield found.trail[-step], True
        step *= 2
    yield original, False


def _first_confirmed(found: Found, original: Program, folder: Path) -> Checked | None:
    gate = found.gate
    files = gate.runner.files
    file = folder / f"reduced{files.suffix}"
    for program, pretty in _fallbacks(found, original):
        if pretty and format_of(program).form == files.form:
            files.readable(program, file)
        else:
            shutil.copyfile(files.file(program), file)
        files.copy_inputs(program, file)
        if outcome := _cold_run(file, gate.runner, gate):
            samples = gate.samples(program, RATE_SAMPLES) if gate.target.is_flaky else None
            rate = round(gate.target.share(samples), 2) if samples else None
            return Checked(program, file, gate, gate.runner.oracle, outcome, rate)
    return None


def confirm(found: Found, original: Program, folder: Path, watcher: Watcher) -> Checked | None:
    """The checked file is written into `folder`."""
    watcher.step(Move(PURPOSE))
    with thread_pool(min(watcher.jobs, 2)) as pool:
        confirming = pool.submit(_first_confirmed, found, original, folder)
        passing = pool.submit(nearest_passing, found.program, found.near_misses, found.gate)
    if not (checked := confirming.result()):
        watcher.note(
            "The result failed while reducing, but not under the real command in a fresh process."
        )
        return None
    if checked.program is not found.program:
        watcher.note(
            "The smallest candidate did not fail under the real command, so this is an earlier one."
        )
        return checked
    nearest = None if isinstance(passing.exception(), Stopped) else passing.result()
    return replace(checked, near_misses=found.near_misses, passing=nearest)


def made_portable(checked: Checked, watcher: Watcher) -> Checked:
    if not (portable := checked.oracle.portable()):
        return checked
    if outcome := _cold_run(checked.file, checked.gate.runner.with_oracle(portable), checked.gate):
        return replace(checked, oracle=portable, outcome=outcome)
    watcher.note(
        "The bug does not show with the host's target spelled out, so the repro keeps `host`."
    )
    return checked
