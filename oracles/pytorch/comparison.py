"""Holds what a compiled graph gave against eager PyTorch. The driver has left both in a folder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oracles.outcome import Outcome
from oracles.process import Finished
from oracles.signatures import bare_outcome, outcome_of
from oracles.standalone import arrays
from oracles.standalone.mismatch import Expectation

REFERENCE = "eager PyTorch"
USUAL_TOLERANCE = 1e-5
"""That of `torch.testing`. A script with a tighter one might still fail once the bug is fixed."""


@dataclass(frozen=True)
class Compared:
    outcome: Outcome
    tolerance: float = 0.0
    """For a wrong result: an error that rounding does not explain, and that its worst exceeds."""
    is_right: Callable[[Sequence[Any]], bool] = lambda results: True
    """Whether other results agree with eager's in the elements that are wrong."""


def results_in(folder: Path, name: str) -> list[Any] | None:
    file = folder / f"{name}.npz"
    return list(arrays.load(file).values()) if file.exists() else None


def compared(folder: Path, finished: Finished, tolerances: Mapping[str, float]) -> Compared:
    want, got = results_in(folder, "eager") or [], results_in(folder, "compiled") or []
    passed = bare_outcome(finished)
    if len(got) != len(want):
        advice = f"It gives {len(got)} results, and {REFERENCE} {len(want)}."
        return Compared(replace(passed, advice=advice))
    with np.errstate(all="ignore"):  # A route may compute in 32 bits what PyTorch holds in 64.
        got = [_as_type(each, like.dtype) for each, like in zip(got, want, strict=True)]
    names = sorted(file.stem for file in (*folder.glob("nudged*.npz"), *folder.glob("wide.npz")))
    pairs = [(want, others) for name in names if (others := results_in(folder, name))]
    claim = f"{{}} {REFERENCE}"
    expectation = Expectation.of(want, REFERENCE, pairs=pairs, tolerances=tolerances, claim=claim)
    count = expectation.compared(got)
    rest = sum(each.size for each in got) - count
    if not (difference := expectation.worst(got)):
        return Compared(replace(passed, compared=count, uncompared=rest))
    report = expectation.report(difference)
    outcome = outcome_of(replace(finished, status=1, signal=None, output=report))
    allowed = np.asarray(expectation.results[difference.result].allowed, float)
    tolerance = max(allowed[np.isfinite(allowed)].max(initial=0), USUAL_TOLERANCE)
    if difference.errors is not None:
        tolerance = min(tolerance, difference.errors.max() / 2)
    outcome = replace(outcome, compared=count, uncompared=rest)
    return Compared(outcome, float(tolerance), partial(expectation.is_backed, difference))


def _as_type(array: Any, dtype: Any) -> Any:
    is_alike = arrays.is_inexact(array.dtype) == arrays.is_inexact(dtype)
    return (
        array.astype(dtype)
        if is_alike and (array.dtype.kind == "c") == (dtype.kind == "c")
        else array
    )
