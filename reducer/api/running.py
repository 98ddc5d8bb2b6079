"""What the stages add for a program that is run. For any other they do nothing.

The modules that need numpy are imported late, since that is slow.
"""

from __future__ import annotations

import contextlib
import shutil
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracles import Limits, Outcome
from oracles.errors import Unreadable
from oracles.results import INPUTS_FILE
from reducer.api.clock import Clock
from reducer.api.search import Found, Watcher
from reducer.dialects.names import known_as
from reducer.engine.compiling.threads import Threads
from reducer.engine.judging.input import Input
from reducer.engine.search import schedule
from reducer.engine.search.explore import Verdict, explore
from reducer.engine.search.known import NearMiss
from reducer.engine.search.reduction import ROUGH_PRECISION
from reducer.engine.search.steps import Move, SizeTried, finish
from reducer.errors import DoesNotFail, InputError, Stopped
from reducer.formats.source_lines import source_lines
from reducer.ir import Block, Op, Program

if TYPE_CHECKING:
    from reducer.engine.compiling.data import Data

FIRST_TRACE_SECONDS, TRACE_FACTOR, LEAST_TRACE_SECONDS = 600.0, 4, 20.0
"""A cut may make a loop endless, so the reference's first run sets a limit for the rest."""
DATA_ROUNDS = 3
"""Plainer data can let shapes shrink, and smaller shapes the data."""
PLAIN_SEVERITY = 10.0
"""On plain numbers, an error of this many times the tolerance is clear enough."""
SHRINK_DATA = Move("shrink data")


def with_inputs(source: Input, given: Path | str | None) -> Input:
    """With the user's arguments beside its file, and with data for its candidates."""
    runner, seconds = source.runner, None
    if not runner.oracle.runs:
        return source
    from reducer.engine.compiling.data import Data

    def evaluate(probe: Program) -> Sequence[Any] | None:
        nonlocal seconds
        try:
            file = running.files.file(probe)
        except Unreadable:
            return None
        limits = Limits(seconds or FIRST_TRACE_SECONDS, runner.policy.memory, runner.abort)
        start = time.monotonic()
        results, calls = runner.oracle.evaluate(file, limits)
        runner.spend("values", calls)
        if runner.abort.is_set():
            raise Stopped
        seconds = seconds or max(TRACE_FACTOR * (time.monotonic() - start), LEAST_TRACE_SECONDS)
        return results

    if given:
        try:
            shutil.copyfile(given, source.file.with_name(INPUTS_FILE))
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"--inputs {given}: {error.strerror}. Name an .npz file.") from None
    running = runner.with_files(data=Data(evaluate, Path(given) if given else None))
    return replace(source, runner=running)


def begin(source: Input, program: Program) -> None:
    """Once the input has been read. Raises if the user's arguments do not fit it."""
    if data := source.runner.files.data:
        from oracles.standalone.arrays import CannotRun

        try:
            data.begin(program)
        except CannotRun as error:
            raise InputError(f"--inputs {data.given}: {error}") from None


def refuse_if_right(source: Input, program: Program, last: Outcome) -> None:
    """Says what came of running a program that shows no bug."""
    runner, data = source.runner, source.runner.files.data
    if not data or last.status != "passed" or runner.policy.hang or runner.policy.match:
        return
    from reducer.engine.judging.nans import has_nan, source_of_nan

    ran = f"{source.label} compiles and runs under {runner.oracle.name}"
    if last.advice:
        raise DoesNotFail(f"{ran}, but its results could not be checked. {last.advice}")
    seeded = "" if data.given else " The arguments were made up: give the real ones with --inputs."
    results, calls = runner.oracle.evaluate(source.file, runner.limits())
    runner.spend("values", calls)
    if not any(map(has_nan, results or ())):
        raise DoesNotFail(f"{ran}, and its results are right to within rounding.{seeded}")
    raise DoesNotFail(
        f"{ran} and gives NaN, but so does the reference. The NaN is the model's own, and no "
        f"compiler bug.{seeded}{_whence(source_of_nan(program, data), program)}"
    )


def _whence(source: Op | int | None, program: Program) -> str:
    if not isinstance(source, Op):
        return "" if source is None else f" Argument {source} holds NaN already."
    alone = Block((), (replace(source, regions=()),))
    lines = source_lines(program.with_root(replace(program.root, regions=((alone,),))), program)
    place = f", from\n  {lines[0]}" if lines else ". The input gives no source line for it."
    return f" The first op that makes it is {known_as(source)}{place}"


def comparison(outcome: Outcome) -> str:
    """Expected and actual values side by side, for a wrong result."""
    is_mismatch = outcome.signature and outcome.signature.kind == "mismatch"
    return outcome.output.partition("\n")[2].rstrip() if is_mismatch else ""


def shrink_data(found: Found, clock: Clock, watcher: Watcher) -> Found:
    """With plainer arguments, and any smaller shapes that those allow."""
    if not (data := found.gate.runner.files.data):
        return found
    from reducer.engine.judging.plain_data import Simplification

    target = replace(found.gate.target, severity=min(found.gate.target.severity, PLAIN_SEVERITY))
    gate, trail = replace(found.gate, target=target), list(found.trail)
    misses = {miss.move.key: miss for miss in found.near_misses}

    def decide(candidate: Program, move: Move, cancel: threading.Event | None) -> Verdict:
        return gate.decide(candidate, move, cancel, hurry=False)

    def commit(move: Move, candidate: Program, verdict: Verdict) -> None:
        if verdict.kept:
            trail.append(candidate)
            gate.accept(candidate, verdict)
        elif verdict.outcome and move.description:
            misses[move.key] = NearMiss(move, verdict.outcome.status == "passed")
        watcher.step(move, candidate if verdict.kept else None)

    def keeps(candidate: Program) -> bool:
        if clock.stop_search.is_set():
            raise Stopped
        commit(SHRINK_DATA, candidate, verdict := decide(candidate, SHRINK_DATA, None))
        return verdict.kept

    shapes = schedule.polishing((), ROUGH_PRECISION)
    with contextlib.suppress(Stopped):
        for _ in range(DATA_ROUNDS):
            before = trail[-1]
            if (plainer := Simplification(before, data, keeps).run()) is before:
                break
            for key in [key for key in misses if isinstance(key, SizeTried)]:
                del misses[key]  # Which sizes matter can depend on the data.
            explore(
                shapes(plainer, finish), decide, commit, Threads(watcher.jobs), clock.stop_search
            )
            if trail[-1] is plainer:
                break
    private = (*found.private, *_private(trail[-1], data))
    return replace(
        found, trail=tuple(trail), gate=gate, near_misses=tuple(misses.values()), private=private
    )


def _private(program: Program, data: Data) -> list[str]:
    from reducer.engine.judging.plain_data import held, is_plain

    invented = {i for i, (value, _) in held(program, data).items() if value.uid in data.invented}
    return [
        f"values from your data, in argument {position} of {INPUTS_FILE}"
        for position, array in data.arguments(program).items()
        if data.is_private and position not in invented and not is_plain(array)
    ]
