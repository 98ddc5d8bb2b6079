"""Calls a built program on its arguments, and saves or checks the results."""

from __future__ import annotations

import argparse
import ctypes
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING or __package__:
    from . import arrays
    from .mismatch import Expectation
else:
    import arrays
    from mismatch import Expectation

RUNNING = "Compiled. Running the program."
NO_VERDICT = 3
"""As in xla_driver.py, which must stand alone."""
GIVEN, AGAIN = "given", "again"
"""The trials on the arguments as they are: the first, and one on a dirty heap."""
NUDGES = {"up0": 1, "down0": -1, "up1": 1, "down2": -1, "up3": 1, "down4": -1}
"""The trials with the floats moved in their last places, and the direction. The digit is a seed."""
JITTERS = tuple(f"jitter{number}" for number in range(16))
CHOICES = ("choice1", "choice2", "choice3")
"""These two are for a build that models rounding, and what the specification leaves open."""
SAMPLED_TRIALS = (GIVEN, *NUDGES, AGAIN)
MODELLED_TRIALS = (GIVEN, *JITTERS[:2], *CHOICES, *JITTERS[2:])
EARLY_LOOKS, LEAST_TRIALS, MOST_SECONDS = (1, 3), 8, 3.0
"""Most right results are seen to be so after one trial or three. Large programs get fewer."""
SLOW_SECONDS = 6.0
"""For each trial of an evaluator. Beyond that, a compiled reference gives the bounds sooner."""
COMPLETE, SEEDED = "complete", "seeded"
"""Empty files that say that no more trials will be made, and that arguments were made up."""
M_PERTURB, HEAP_FILL = -6, 0xC0
"""New memory gets the complement of the fill, which reads as a plausible float."""

Call = Callable[[list[Any]], list[Any]]
Trial = Callable[[list[Any], str], list[Any]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--inputs", type=Path, help="an .npz file; what it lacks is seeded")
    parser.add_argument("--expected", type=Path, help="fail if the results are not these")
    parser.add_argument("--compare", metavar="FLAG=VALUE", help="fail if this changes the results")
    parser.add_argument("--tolerance", action="append", default=[], metavar="TYPE=FRACTION")
    parser.add_argument("--save", type=Path, help="a folder for the results")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--trial", action="append", help="how to vary the run")
    parser.add_argument("--until", type=Path, help="stop once these results are seen to be right")


def saved(folder: Path, trial: str, seed: int) -> Path:
    return folder / f"{trial}-{seed}.npz"


def trials_of(call: Call) -> Trial:
    def make(inputs: list[Any], trial: str) -> list[Any]:
        if direction := NUDGES.get(trial):
            first = int(trial[-1]) * len(inputs)
            return call([arrays.nudged(x, seed, direction) for seed, x in enumerate(inputs, first)])
        mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
        mallopt(M_PERTURB, HEAP_FILL if trial == AGAIN else 0)
        try:
            return call(inputs)
        finally:
            mallopt(M_PERTURB, 0)

    return make


def execute(
    make: Trial,
    types: Sequence[str | arrays.Tensor],
    options: argparse.Namespace,
    rival: Trial | None = None,
) -> int:
    """`types` are those of the arguments, `rival` is for --compare. Returns the exit status."""
    tensors = [arrays.parse_type(each) if isinstance(each, str) else each for each in types]
    sets = [arrays.arguments(tensors, options.inputs, seed) for seed in range(options.seeds)]
    if options.save and (not options.inputs or len(arrays.named(options.inputs)) < len(tensors)):
        (options.save / SEEDED).touch()
        arrays.save(saved(options.save, "inputs", 0), dict(enumerate(sets[0])))
    print(RUNNING, file=sys.stderr, flush=True)
    with np.errstate(all="ignore"):
        if options.save:
            _save_trials(make, sets, options)
            return 0
        results = make(sets[0], GIVEN)
        if rival:
            want, name = rival(sets[0], GIVEN), f"the build with {options.compare}"
            pairs = ((want, rival(sets[0], trial)) for trial in SAMPLED_TRIALS[1:])
            rules: Any = {"tolerances": _tolerances(options), "nans_count": False}
            claim = f"{{}} {name}"
            return check(results, Expectation.of(want, name, pairs=pairs, claim=claim, **rules))
    return check(results, Expectation.load(options.expected)) if options.expected else 0


def _tolerances(options: argparse.Namespace) -> dict[str, float]:
    pairs = (each.partition("=") for each in options.tolerance)
    return {type: float(fraction) for type, _, fraction in pairs}


def _save_trials(make: Trial, sets: list[list[Any]], options: argparse.Namespace) -> None:
    start, trials = time.process_time(), options.trial or [GIVEN]
    for count, trial in enumerate(trials, 1):
        for seed, inputs in enumerate(sets):
            if not (file := saved(options.save, trial, seed)).exists():
                draft = options.save / f"draft-{os.getpid()}.npz"
                arrays.save(draft, dict(enumerate(make(inputs, trial))))
                draft.rename(file)
        if options.until and count in EARLY_LOOKS and _is_right(trials[:count], options):
            return
        seconds = time.process_time() - start
        if count >= LEAST_TRIALS and seconds > MOST_SECONDS:
            break
        if JITTERS[0] in trials and count < LEAST_TRIALS and seconds > count * SLOW_SECONDS:
            raise arrays.CannotRun("The program is too large for it to measure rounding.")
    if len(trials) > 1:
        (options.save / COMPLETE).touch()


def _is_right(made: Sequence[str], options: argparse.Namespace) -> bool:
    want, *others = (list(arrays.load(saved(options.save, each, 0)).values()) for each in made)
    expectation = Expectation.of(
        want,
        "",
        pairs=[(want, other) for other in others],
        tolerances=_tolerances(options),
        modelled=JITTERS[0] in options.trial,
        strays=False,
    )
    return not expectation.worst(list(arrays.load(options.until).values()))


def check(results: list[Any], expectation: Expectation) -> int:
    if difference := expectation.worst(results):
        print(expectation.report(difference), file=sys.stderr)
    return int(difference is not None)


def give_up(error: Exception) -> int:
    print(" ".join(str(error).split()), file=sys.stderr)
    return NO_VERDICT
