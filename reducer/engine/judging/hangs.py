"""Telling a hang from a program that is merely large."""

from __future__ import annotations

from reducer.engine.compiling.request import Build, Request
from reducer.engine.compiling.runner import Runner
from reducer.engine.search.places import Place
from reducer.errors import DoesNotFail
from reducer.ir import Program
from reducer.passes.cutting.liveness import CutMode

PURPOSE = "hang check"
SHARE_OF_LIMIT = 0.5
"""Halves that together take less than this of the limit cannot explain the whole."""
GRACE = 3
"""The whole may take this many times what its halves do, and still be merely large."""


def refuse_if_merely_large(program: Program, runner: Runner, build: Build) -> None:
    """Takes a program that halving cannot cut further.

    If its halves together need much of the limit, the whole is given time in proportion.
    """
    graph = program.graph
    places = [Place(op.uid, 0, CutMode(coarse=True)) for op in (graph.root, *graph.entries)]
    place = max(places, key=lambda each: len(each.units(program)))
    ops = place.units(program)
    seconds = 0.0
    for part in (ops[: len(ops) // 2], ops[len(ops) // 2 :]):
        half = place.keeping(program, part)() if len(ops) > 8 else None
        run = half and runner.run(Request(half, PURPOSE, build))
        if not run or run.outcome.status != "passed":
            return
        seconds += run.outcome.seconds
    if seconds < SHARE_OF_LIMIT * build.policy.seconds:
        return
    patient = build.hanging_after(GRACE * seconds)
    run = runner.run(Request(program, PURPOSE, patient))
    if run.outcome.status == "passed":
        raise DoesNotFail(
            f"This is no hang: the time grows with the program's size. {len(ops)} of its ops "
            f"compile in {run.outcome.seconds:.1f} s, and their two halves in {seconds:.1f} s "
            "together. If the whole never finishes, try again with a much higher --hang."
        )
