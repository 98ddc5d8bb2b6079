"""What the stages add for a program that is run. For any other they do nothing.

The modules that need numpy are imported late, since that is slow.
"""

from __future__ import annotations

import contextlib
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from oracles import Outcome
from oracles.errors import Unreadable
from oracles.results import INPUTS_FILE
from reducer.dialects.names import known_as
from reducer.engine.compiling import limits
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.request import Build
from reducer.engine.judging import searching
from reducer.engine.judging.input import Input
from reducer.engine.judging.searching import Found
from reducer.engine.search.steps import Move, SizeTried
from reducer.errors import DoesNotFail, InputError, Stopped
from reducer.formats.source_lines import source_lines
from reducer.ir import Block, Op, Program, Value
from reducer.passes.probes import outer_values
from reducer.report.audit import data_words

DATA_ROUNDS = 3
"""Plainer data can let shapes shrink, and smaller shapes the data."""
PLAIN_SEVERITY = 10.0
"""On plain numbers, an error of this many times the tolerance is clear enough."""
SHRINK_DATA = Move("shrink data")


def with_inputs(source: Input, given: Path | str | None) -> Input:
    """With the user's arguments beside its file, and with data for its candidates."""
    seconds: float | None = None
    if not source.build.oracle.runs:
        return source
    from reducer.engine.compiling.data import Data

    def evaluate(probe: Program) -> Sequence[Any] | None:
        nonlocal seconds
        try:
            file = build.files.file(probe)
        except Unreadable:
            return None
        start = time.monotonic()
        results = source.runner.evaluate(build, file, "values", limits.for_values(seconds))
        seconds = seconds or time.monotonic() - start
        return results

    if given:
        try:
            shutil.copyfile(given, source.file.with_name(INPUTS_FILE))
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"--inputs {given}: {error.strerror}. Name an .npz file.") from None
    build = source.build.with_files(data=Data(evaluate, Path(given) if given else None))
    return replace(source, build=build)


def begin(source: Input, program: Program) -> None:
    """Once the input has been read. Raises if the user's arguments do not fit it."""
    if data := source.build.files.data:
        from oracles.standalone.arrays import CannotRun

        try:
            data.begin(program)
        except CannotRun as error:
            raise InputError(f"--inputs {data.given}: {error}") from None
        if data.is_seeded:
            data.write(program, source.file.with_name(INPUTS_FILE))


def refuse_if_right(source: Input, program: Program, last: Outcome) -> None:
    """Says what came of running a program that shows no bug."""
    build, data = source.build, source.build.files.data
    if not data or last.status != "passed" or build.policy.hang or build.policy.match:
        return
    from reducer.engine.judging.nans import has_nan, source_of_nan

    ran = f"{source.label} compiles and runs under {build.oracle.name}"
    seeded = ""
    if data.is_seeded and data.given:
        seeded = " The arguments that --inputs lacks were made up."
    elif data.is_seeded:
        seeded = " The arguments were made up: give the real ones with --inputs."
    results = source.runner.evaluate(build, source.file, "values") if last.uncompared else None
    if not any(map(has_nan, results or ())):
        if not last.compared:
            raise DoesNotFail(f"{ran}, but its results could not be checked. {last.advice}".strip())
        count = f"{last.compared:,} {'element' if last.compared == 1 else 'elements'} compared"
        right = f"{ran}, and its results are right to within rounding ({count})."
        raise DoesNotFail(f"{right} {last.advice}".strip() + seeded)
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


def with_plain_data(found: Found, context: Context) -> Found:
    """With plainer arguments, and any smaller shapes that those allow."""
    if not (data := found.gate.build.files.data):
        return found
    from reducer.engine.judging.plain_data import Simplification

    target = replace(found.gate.target, severity=min(found.gate.target.severity, PLAIN_SEVERITY))
    found = replace(found, gate=replace(found.gate, target=target))
    reduction = searching.refinement(found, context)
    misses = {miss.move.key: miss for miss in found.near_misses}
    with contextlib.suppress(Stopped):
        for _ in range(DATA_ROUNDS):
            before = reduction.best
            keeps = partial(reduction.keeps, SHRINK_DATA)
            if (plainer := Simplification(before, data, keeps, target.is_crash).run()) is before:
                break
            # Which sizes matter can depend on the data.
            misses = {key: miss for key, miss in misses.items() if not isinstance(key, SizeTried)}
            if found.finished:
                reduction.polish_roughly()
            if reduction.best is plainer:
                break
    misses |= reduction.known.near_misses
    trail = tuple(reduction.trail)
    return replace(found, trail=trail, near_misses=tuple(misses.values()))


def own_arguments(program: Program, build: Build) -> tuple[int, ...]:
    """The positions of those that still hold values of the user's."""
    if not (data := build.files.data) or not data.is_private:
        return ()
    from reducer.engine.judging.plain_data import held, is_plain

    invented = {i for i, (value, _) in held(program, data).items() if value.uid in data.invented}
    return tuple(
        position
        for position, array in data.arguments(program).items()
        if position not in invented and not is_plain(array)
    )


def values_of(program: Program, build: Build, values: Sequence[Value]) -> dict[Value, Any]:
    """What they hold in a run, for those outside any loop or call. It may cost a reference run."""
    if not (data := build.files.data):
        return {}
    from reducer.engine.judging.plain_data import held

    outer = outer_values(program)
    computed = data.trace(program, [each for each in values if each in outer])
    return {**dict(held(program, data).values()), **computed}


def private_data(program: Program, build: Build) -> list[str]:
    return list(map(data_words, own_arguments(program, build)))
