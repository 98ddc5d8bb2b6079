"""Holds a program's results against what is expected of them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING or __package__:
    from . import arrays
else:
    import arrays

TOLERANCES = {"f64": 1e-6, "f32": 1e-2, "f16": 2e-2, "bf16": 5e-2, "f8": 0.25, "f4": 0.5}
"""As a fraction of a result's largest magnitude. Integers must be equal."""
NOISE_MARGIN = 4
ROUNDING_STEPS = 64
"""A result near 0 is held to this many units in the last place of 1, and not to its own scale."""
MAX_SEVERITY = 1e6
SHOWN_ELEMENTS = 5
VALUES, NOT_FINITE, LOST_NAN = "results differ from", "NaN or infinity, unlike", "no NaN, unlike"
"""Each gives a signature of its own, so that wrong values cannot slide into NaNs."""


@dataclass(frozen=True)
class Expected:
    """One result."""

    values: Any
    unsure: Any
    """True for the elements that are not compared."""
    tolerance: float
    """The error in which severity is measured."""
    allowed: float
    """The tolerance, or more where rounding explains more."""
    strays: int = 0
    """How many elements may be wrong all the same, as an argmax is at a near tie."""


@dataclass(frozen=True)
class Difference:
    kind: str
    severity: float
    result: int
    got: Any
    want: Any
    errors: Any
    """Above 0 for the wrong elements."""


@dataclass(frozen=True)
class Expectation:
    results: Sequence[Expected]
    source: str
    """What computed them."""
    claim: str = "{} the reference"
    """The words of the failure, around its kind."""

    def save(self, file: Path) -> None:
        limits = [[each.tolerance, each.allowed, each.strays] for each in self.results]
        np.savez_compressed(
            file,
            about=json.dumps({"source": self.source, "claim": self.claim, "limits": limits}),
            **{f"unsure_{i}": each.unsure for i, each in enumerate(self.results)},
            **arrays.storable({i: each.values for i, each in enumerate(self.results)}),
        )

    @classmethod
    def load(cls, file: Path) -> Expectation:
        with np.load(file) as stored:
            about = json.loads(str(stored["about"]))
            values = [stored[name] for name in stored if not name.startswith(("about", "unsure"))]
            results = [
                Expected(values[i], stored[f"unsure_{i}"], *limits)
                for i, limits in enumerate(about["limits"])
            ]
        return cls(results, about["source"], about["claim"])

    def worst(self, results: Sequence[Any]) -> Difference | None:
        pairs = enumerate(zip(results, self.results))  # noqa: B905
        with np.errstate(all="ignore"):
            found = [each for i, (got, want) in pairs if (each := _difference(i, got, want))]
        return max(found, key=lambda each: (each.kind == VALUES, each.severity), default=None)

    def compared(self, results: Sequence[Any]) -> int:
        """How many elements decide. One that is NaN, and should be, shows nothing."""
        count = 0
        for got, each in zip(results, self.results):  # noqa: B905
            if got.shape == each.values.shape:
                both_nan = np.isnan(arrays.widen(got)) & np.isnan(arrays.widen(each.values))
                count += int(np.count_nonzero(~each.unsure & ~both_nan))
        return count

    def report(self, difference: Difference) -> str:
        words = self.claim.replace("{}", difference.kind, 1)
        heading = f"MISMATCH: {words}; at least {difference.severity:.4g} times the tolerance"
        return "\n".join([heading, *_table(difference), f"Expected values: {self.source}"])


def tolerance_for(dtype: Any, chosen: Mapping[str, float]) -> float:
    name = dtype.name.replace("bfloat", "bf").replace("float", "f").replace("int", "i")
    name = {"complex64": "f32", "complex128": "f64", "bool": "i1"}.get(name, name)
    family, table = name.partition("_")[0], {**TOLERANCES, **chosen}
    return table.get(name.replace("_", ""), table.get(family, 0.0))


def expected(
    want: Any,
    chosen: Mapping[str, float],
    pairs: Sequence[tuple[Any, Any]] = (),
    *,
    nans_count: bool = True,
) -> Expected:
    """Each of `pairs` holds two values of this result that only rounding or chance sets apart."""
    fraction, values = tolerance_for(want.dtype, chosen), arrays.widen(want)
    finite = np.isfinite(values)
    unsure = np.asarray(~finite & ~(np.isnan(values) & nans_count))
    pairs = [(a, b) for a, b in pairs if a.shape == b.shape == want.shape]
    with np.errstate(all="ignore"):
        gaps = [distance(a, b) for a, b in pairs]
    if not arrays.is_inexact(want.dtype):
        tolerance = fraction * float(np.abs(values).max(initial=1))
        strays = NOISE_MARGIN * max((int(np.count_nonzero(gap)) for gap in gaps), default=0)
        return Expected(want, unsure, tolerance, tolerance, strays)
    for first, second in ((arrays.widen(a), arrays.widen(b)) for a, b in pairs):
        unsure |= np.isfinite(first) != np.isfinite(second)
        unsure |= np.isnan(first) != np.isnan(second)
    noise = max((float(gap[np.isfinite(gap)].max(initial=0)) for gap in gaps), default=0.0)
    tolerance = fraction * float(np.abs(values[finite]).max(initial=1e-6))
    floor = min(ROUNDING_STEPS * arrays.epsilon(want.dtype), fraction)
    return Expected(want, unsure, tolerance, max(tolerance, NOISE_MARGIN * noise, floor))


def distance(first: Any, second: Any) -> Any:
    """Integers too large for a float64 to tell apart are still 1 apart."""
    gaps = np.abs(arrays.widen(first) - arrays.widen(second))
    return np.asarray(gaps if arrays.is_inexact(first.dtype) else np.maximum(gaps, first != second))


def _difference(index: int, got: Any, expected: Expected) -> Difference | None:
    want, sure = expected.values, ~expected.unsure
    if got.shape != want.shape:
        return Difference(VALUES, MAX_SEVERITY, index, got, want, None)
    finite = sure & np.isfinite(arrays.widen(want))
    for kind, wrong in (
        (NOT_FINITE, finite & ~np.isfinite(arrays.widen(got))),
        (LOST_NAN, sure & np.isnan(arrays.widen(want)) & ~np.isnan(arrays.widen(got))),
    ):
        if wrong.any():
            return Difference(kind, MAX_SEVERITY, index, got, want, np.asarray(wrong, float))
    gaps = distance(got, want)
    errors = np.where(finite & (gaps > expected.allowed), gaps, 0)
    if np.count_nonzero(errors) <= expected.strays:
        return None
    severity = min(float(errors.max()) / max(expected.tolerance, 1e-300), MAX_SEVERITY)
    return Difference(VALUES, severity, index, got, want, errors)


def _table(difference: Difference) -> list[str]:
    got, want, errors = difference.got, difference.want, difference.errors
    result = f"Result {difference.result}, {arrays.describe(got.shape, got.dtype)}"
    if errors is None:
        return [f"{result}, should have the shape {list(want.shape)}"]
    count = np.count_nonzero(errors)
    worst = np.argsort(-errors, axis=None, kind="stable")[: min(count, SHOWN_ELEMENTS)]
    rows: list[tuple[str, ...]] = [("element", "expected", "actual")]
    for flat in sorted(worst):
        place = [int(each) for each in np.unravel_index(flat, errors.shape)]
        rows.append((str(place), *(_number(each[tuple(place)]) for each in (want, got))))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = [f"  {a:{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}" for a, b, c in rows]
    return [f"{result}, differs in {count:,} of {errors.size:,} elements:", *lines]


def _number(value: Any) -> str:
    return f"{arrays.widen(value).item():.7g}" if arrays.is_inexact(value.dtype) else str(value)
