"""Calls a built program on its arguments, and saves or checks the results."""

from __future__ import annotations

import argparse
import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING or __package__:
    from . import arrays, mismatch
else:
    import arrays
    import mismatch

RUNNING = "Compiled. Running the program."
NO_VERDICT = 3
"""As in xla_driver.py, which must stand alone."""
DIRECTIONS = {"up": 1, "down": -1}
TRIALS = ("given", "again", *DIRECTIONS)
"""On the arguments; the same on a dirty heap; with the floats nudged one way, and the other."""
SPARE_SECONDS = 0.5
"""Trials after the first are made only this long, since they may never be looked at."""
NUDGE_STEPS = 2
M_PERTURB, HEAP_FILL = -6, 0xC0
"""New memory gets the complement of the fill, which reads as a plausible float."""

Call = Callable[[list[Any]], list[Any]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--inputs", type=Path, help="an .npz file; what it lacks is seeded")
    parser.add_argument("--expected", type=Path, help="fail if the results are not these")
    parser.add_argument("--compare", metavar="FLAG=VALUE", help="fail if this changes the results")
    parser.add_argument("--tolerance", action="append", default=[], metavar="TYPE=FRACTION")
    parser.add_argument("--save", type=Path, help="a folder for the results")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--trial", choices=TRIALS, action="append")


def saved(folder: Path, trial: str, seed: int) -> Path:
    return folder / f"{trial}-{seed}.npz"


def nudged(value: Any, number: int, direction: int) -> Any:
    """Moved in its last places. Small whole numbers are exact, and may be indices, so they stay."""
    if not arrays.is_inexact(value.dtype) or arrays.epsilon(value.dtype) > 0.01:
        return value
    wide, step = arrays.widen(value), arrays.epsilon(value.dtype)
    signs = np.random.default_rng(number).choice([-direction, direction], value.shape)
    moved = np.asarray(wide * (1 + NUDGE_STEPS * step * signs)).astype(value.dtype)
    is_exact = (wide == np.round(wide)) & (np.abs(wide) < 1 / step)
    return np.where(is_exact | ~np.isfinite(arrays.widen(moved)), value, moved)


def make_trial(call: Call, inputs: list[Any], trial: str) -> list[Any]:
    if direction := DIRECTIONS.get(trial):
        return call([nudged(value, number, direction) for number, value in enumerate(inputs)])
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
    mallopt(M_PERTURB, HEAP_FILL if trial == "again" else 0)
    try:
        return call(inputs)
    finally:
        mallopt(M_PERTURB, 0)


def execute(
    call: Call, types: Sequence[str], options: argparse.Namespace, rival: Call | None = None
) -> int:
    """`types` are those of the arguments, `rival` is for --compare. Returns the exit status."""
    tensors = [arrays.parse_type(each) for each in types]
    sets = [arrays.arguments(tensors, options.inputs, seed) for seed in range(options.seeds)]
    if options.save and not options.inputs:
        arrays.save(saved(options.save, "inputs", 0), dict(enumerate(sets[0])))
    held = arrays.named(options.inputs) if options.inputs else {}
    if options.save and len(held) < len(tensors):
        saved(options.save, "seeded", 0).touch()
    print(RUNNING, file=sys.stderr, flush=True)
    start = time.monotonic()
    for trial in options.trial or TRIALS[:1]:
        with np.errstate(all="ignore"):
            made = [make_trial(call, inputs, trial) for inputs in sets]
        for seed, results in enumerate(made if options.save else ()):
            arrays.save(draft := options.save / "draft.npz", dict(enumerate(results)))
            draft.rename(saved(options.save, trial, seed))
        if time.monotonic() - start > SPARE_SECONDS:
            break
    if rival:
        pairs = (each.partition("=") for each in options.tolerance)
        chosen, name = {type: float(x) for type, _, x in pairs}, f"the build with {options.compare}"
        results = [mismatch.expected(each, chosen, nans_count=False) for each in rival(sets[0])]
        return check(made[0], mismatch.Expectation(results, name, f"{{}} {name}"))
    return check(made[0], mismatch.Expectation.load(options.expected)) if options.expected else 0


def check(results: list[Any], expectation: mismatch.Expectation) -> int:
    if difference := expectation.worst(results):
        print(expectation.report(difference), file=sys.stderr)
    return int(difference is not None)


def give_up(error: Exception) -> int:
    print(" ".join(str(error).split()), file=sys.stderr)
    return NO_VERDICT
