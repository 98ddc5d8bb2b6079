"""Holds a program's results against what is expected of them. Needs only numpy and arrays.py.

    expectation = Expectation.of(want, "eager PyTorch", pairs=[(want, in_float64), (want, nudged)])
    if difference := expectation.worst(got):
        print(expectation.report(difference))

Each element has its own bound, from its own size and from how far rounding moves it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING or __package__:
    from . import arrays
else:
    import arrays

TOLERANCES = {"f64": 1e-12, "f32": 1e-5, "f16": 4e-3, "bf16": 2e-2, "f8": 0.25, "f4": 0.5}
"""As a fraction of an element's own size. Integers must be equal."""
MODELLED_MARGIN, SAMPLED_MARGIN = 2, 8
"""Bounds are this many times what was measured. A model of rounding exaggerates it already."""
STRAYS_PER_JUMP = 4
APPROXIMATION_STEPS = 64
"""Functions such as the logistic may be off by this many last places of 1, also near 0."""
CLEAR_SHARE = 1e-2
"""Severity counts in this share of the largest value at least, so a repro stays plain to see."""
MAX_SEVERITY = 1e6
SHOWN_ELEMENTS = 5
VALUES, LOST_NAN = "results differ from", "no NaN, unlike"
"""NaN in place of a number is a wrong value like any other: garbage reads as either."""

Results = Sequence[Any]


@dataclass(frozen=True)
class Expected:
    """One result."""

    values: Any
    allowed: Any
    """The bound on each element's error. Infinite for those that are not compared."""
    jumps: Any
    """The largest first: errors that a few elements may have all the same, as an argmax has at a
    near tie. Where some elements jumped in one run only, others will in a run that was not made."""


@dataclass(frozen=True)
class Difference:
    kind: str
    severity: float
    result: int
    got: Any
    errors: Any
    """Above 0 for the wrong elements. None if the shape is wrong."""


@dataclass(frozen=True)
class Expectation:
    results: Sequence[Expected]
    source: str
    """What computed them."""
    claim: str = "{} the reference"
    """The words of the failure, around its kind."""

    @classmethod
    def of(
        cls,
        want: Results,
        source: str,
        *,
        pairs: Iterable[tuple[Results, Results]] = (),
        choices: Iterable[Results] = (),
        tolerances: Mapping[str, float] | None = None,
        claim: str = "{} the reference",
        modelled: bool = False,
        nans_count: bool = True,
        strays: bool = True,
    ) -> Expectation:
        """Each of `pairs` holds two sets of results that only rounding sets apart.

        `choices` are results that the specification allows as well. What they change is left out.
        `modelled` says that the pairs show the rounding of every op, and not only of the arguments.
        Without `strays`, further pairs can only widen the bounds.
        """
        with np.errstate(all="ignore"):
            spreads = [_Spread(values) for values in want]
            for firsts, seconds in pairs:
                for spread, first, second in zip(spreads, firsts, seconds):  # noqa: B905
                    spread.add(first, second)
            for others in choices:
                for spread, other in zip(spreads, others):  # noqa: B905
                    spread.add_choice(other)
            results = [
                each.expected(tolerances or {}, modelled, nans_count, strays) for each in spreads
            ]
        return cls(results, source, claim)

    def save(self, file: Path) -> None:
        np.savez_compressed(
            file,
            about=json.dumps({"source": self.source, "claim": self.claim}),
            **{f"allowed_{i}": each.allowed for i, each in enumerate(self.results)},
            **{f"jumps_{i}": each.jumps for i, each in enumerate(self.results)},
            **arrays.storable({i: each.values for i, each in enumerate(self.results)}),
        )

    @classmethod
    def load(cls, file: Path) -> Expectation:
        with np.load(file) as stored:
            about = json.loads(str(stored["about"]))
            names = (name for name in stored if not name.startswith(("about", "allowed", "jumps")))
            results = [
                Expected(stored[name], stored[f"allowed_{i}"], stored[f"jumps_{i}"])
                for i, name in enumerate(names)
            ]
        return cls(results, about["source"], about["claim"])

    def worst(self, results: Results) -> Difference | None:
        pairs = enumerate(zip(results, self.results))  # noqa: B905
        with np.errstate(all="ignore"):
            found = [each for i, (got, want) in pairs if (each := _difference(i, got, want))]
        return max(found, key=lambda each: (each.kind == VALUES, each.severity), default=None)

    def compared(self, results: Results) -> int:
        """How many elements decide. One that is NaN, and should be, shows nothing."""
        count = 0
        for got, each in zip(results, self.results):  # noqa: B905
            if _fits(got, each.values):
                both_nan = np.isnan(arrays.widen(got)).reshape(each.values.shape)
                both_nan = both_nan & np.isnan(arrays.widen(each.values))
                count += int(np.count_nonzero(np.isfinite(each.allowed) & ~both_nan))
        return count

    def is_backed(self, difference: Difference, results: Results) -> bool:
        """Whether another evaluator's `results` are as expected in most of the wrong elements."""
        return self._is_near(difference, results, self.results[difference.result].values)

    def shares(self, difference: Difference, results: Results) -> bool:
        """Whether they have the wrong values there."""
        return self._is_near(difference, results, difference.got)

    def _is_near(self, difference: Difference, results: Results, values: Any) -> bool:
        if len(results) <= difference.result or results[difference.result].shape != values.shape:
            return False
        if difference.errors is None:
            return True
        allowed = self.results[difference.result].allowed
        is_near = distance(results[difference.result], values) <= allowed
        return bool(is_near[difference.errors > 0].mean() > 0.5)

    def report(self, difference: Difference) -> str:
        words = self.claim.replace("{}", difference.kind, 1)
        heading = f"MISMATCH: {words}; at least {difference.severity:.4g} times the tolerance"
        table = _table(difference, self.results[difference.result].values)
        return "\n".join([heading, *table, f"Expected values: {self.source}"])


def tolerance_for(dtype: Any, chosen: Mapping[str, float]) -> float:
    name = dtype.name.replace("bfloat", "bf").replace("float", "f").replace("int", "i")
    name = {"complex64": "f32", "complex128": "f64", "bool": "i1"}.get(name, name)
    family, table = name.partition("_")[0], {**TOLERANCES, **chosen}
    return table.get(name.replace("_", ""), table.get(family, 0.0))


def distance(first: Any, second: Any) -> Any:
    """0 between two NaNs or equal infinities, and infinite between those and anything else."""
    kinds = {first.dtype.kind, second.dtype.kind}
    if kinds == {"i", "u"} and first.itemsize == second.itemsize:
        first = first.view(second.dtype)  # A runtime's integers may have no sign of their own.
    one, other = arrays.widen(first), arrays.widen(second)
    with np.errstate(all="ignore"):
        gaps = np.abs(one - other)
    if kinds <= {"i", "u"}:  # Integers too large for a float64 to tell apart are still 1 apart.
        return np.asarray(np.maximum(gaps, first != second))
    is_same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.where(is_same, 0.0, np.where(np.isnan(gaps), np.inf, gaps))


class _Spread:
    """How far each element of one result has been seen to move."""

    def __init__(self, values: Any) -> None:
        self.values = values
        self.most = self.second_most = self.by_choice = np.zeros(values.shape)

    def add(self, first: Any, second: Any) -> None:
        if first.shape == second.shape == self.values.shape:
            gaps = distance(first, second)
            self.second_most = np.maximum(self.second_most, np.minimum(self.most, gaps))
            self.most = np.maximum(self.most, gaps)

    def add_choice(self, other: Any) -> None:
        if other.shape == self.values.shape:
            self.by_choice = np.maximum(self.by_choice, distance(other, self.values))

    def expected(
        self, chosen: Mapping[str, float], modelled: bool, nans_count: bool, strays: bool
    ) -> Expected:
        dtype, wide = self.values.dtype, arrays.widen(self.values)
        sizes, fraction = np.where(np.isfinite(wide), np.abs(wide), 0), tolerance_for(dtype, chosen)
        if arrays.is_inexact(dtype):
            # Whoever allows more than the default says that the compiler rounds more coarsely.
            coarseness = max(1.0, fraction / (tolerance_for(dtype, {}) or 1.0))
            margin = coarseness * (MODELLED_MARGIN if modelled else SAMPLED_MARGIN)
            own = np.maximum(fraction * sizes, _least_error(dtype, sizes, modelled))
            allowed = np.maximum(own, margin * self.most)
            jumped = (self.most > own) & (self.most > MODELLED_MARGIN * self.second_most)
        else:
            own = fraction * np.maximum(sizes, 1)
            allowed = np.where(self.most > own, np.inf, own)
            jumped = (self.most > own) & (self.second_most <= own)
        left_out = self.by_choice > allowed
        if not modelled:  # Nothing tells an overflow, which a wider type avoids, from a mask.
            left_out = left_out | np.isinf(wide)
        if not nans_count:
            left_out = left_out | np.isnan(wide)
        jumps = np.sort(np.asarray(allowed)[jumped & ~left_out & strays])[::-1]
        return Expected(self.values, np.where(left_out, np.inf, allowed), jumps)


def _least_error(dtype: Any, sizes: Any, modelled: bool) -> float:
    limits = arrays.limits(dtype)
    least = float(limits.tiny if arrays.may_flush(dtype) else limits.smallest_subnormal)
    if modelled:
        return least
    step = min(float(limits.eps), float(np.finfo(np.float32).eps))
    return max(least, APPROXIMATION_STEPS * step * min(1.0, float(sizes.max(initial=0))))


def _fits(got: Any, want: Any) -> bool:
    """Some runtimes have no scalars, and give a vector of one element."""
    return bool(got.squeeze().shape == want.squeeze().shape)


def _difference(index: int, got: Any, expected: Expected) -> Difference | None:
    if not _fits(got, expected.values):
        return Difference(VALUES, MAX_SEVERITY, index, got, None)
    got = got.reshape(expected.values.shape)
    want, gaps = arrays.widen(expected.values), distance(got, expected.values)
    errors = np.where(gaps > expected.allowed, gaps, 0)
    largest = np.sort(errors[errors > 0])[::-1]
    explained = np.repeat(expected.jumps[: len(largest)], STRAYS_PER_JUMP)[: len(largest)]
    if len(explained) == len(largest) and (largest <= explained).all():
        return None
    of_numbers = np.where(np.isnan(want), 0, errors)
    if not of_numbers.any():
        return Difference(LOST_NAN, MAX_SEVERITY, index, got, errors)
    share = CLEAR_SHARE if arrays.is_inexact(expected.values.dtype) else 0
    least_unit = max(share * float(np.abs(want[np.isfinite(want)]).max(initial=0)), 1e-300)
    units = np.where(errors > 0, np.maximum(expected.allowed, least_unit), 1)
    severity = float(np.clip((of_numbers / units).max(), 1, MAX_SEVERITY))
    return Difference(VALUES, severity, index, got, of_numbers)


def _table(difference: Difference, want: Any) -> list[str]:
    got, errors = difference.got, difference.errors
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
    if not arrays.is_inexact(value.dtype):
        return str(value)
    digits = 15 if arrays.epsilon(value.dtype) < 1e-10 else 7
    return f"{arrays.widen(value).item():.{digits}g}"
