"""What a compiler may do differently: round, and choose where the specification leaves it open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING or __package__ != "evaluator":
    from .. import arrays
else:
    import arrays

SINGLE_STEP, COARSE_STEP = 2.0**-23, 2.0**-7
"""The last place of 1 in f32 and in bf16, to which accelerators round the factors of a product."""
APPROXIMATION_STEPS = 4
"""A polynomial stands for most functions, and a multiplication by the inverse for a division."""
RANDOM_DRIFT, BIASED_DRIFT = 1 / 2, 1 / 12
"""A sum of n terms, added one by one, drifts by the root of n steps, or by n if they are alike."""


@dataclass(frozen=True)
class Promises:
    """What is known of the compiler under test, beyond the specification."""

    xla: bool = False
    """It defines integer overflow as XLA does, and adds narrow products up in f32."""
    coarse_products: bool = False
    """It may round the factors of a dot or convolution that asks for no precision."""


class Leeway:
    """Rounds each op to its type, and takes the first of all choices."""

    def __init__(self, promises: Promises, choice: int = 0) -> None:
        self.promises, self.choice = promises, choice

    def held(self, array: Any, dtype: Any) -> Any:
        """In the type in which values of `dtype` are passed from op to op."""
        return np.asarray(array).astype(dtype, copy=False)

    def entered(self, array: Any, dtype: Any) -> Any:
        """An argument or constant, as an op reads it."""
        return array

    def rounded(self, exact: Any, dtype: Any) -> Any:
        return np.asarray(exact).astype(dtype)

    def approximated(self, exact: Any, dtype: Any, size: Any) -> Any:
        """The error is in proportion to `size`."""
        return self.rounded(exact, dtype)

    def summed(
        self, total: Any, squares: Any, count: int, dtype: Any, product: str | None = None
    ) -> Any:
        """`squares()` sums the terms' squares. `product` is a dot's precision."""
        return self.rounded(total, dtype)

    def open(self, array: Any, where: Any = True) -> Any:
        """`array`, whose elements could be anything `where` that is true."""
        if not self.choice:
            return array
        if arrays.is_inexact(array.dtype):
            other = np.full(array.shape, np.nan)
        elif array.dtype == bool:
            other = ~array
        else:
            other = array.astype(np.int64) ^ (1, -1, 2)[self.choice - 1]
        return np.where(where, other.astype(array.dtype), array)

    def order(self, count: int) -> Any:
        """In which like things are taken."""
        places = np.arange(count)
        return (places, places[::-1], np.roll(places, 1), places)[self.choice]


class Jitter(Leeway):
    """Computes in f64, and moves each inexact result by one or two steps of its own type.

    That is several times what rounding does, so an element that rounding can tip over a threshold
    tips in about every other run.
    """

    def __init__(self, promises: Promises, seed: int) -> None:
        super().__init__(promises)
        self._random, self._narrows = np.random.default_rng(seed), bool(seed % 2)

    def held(self, array: Any, dtype: Any) -> Any:
        if arrays.is_inexact(dtype):
            dtype = np.complex128 if dtype.kind == "c" else np.float64
        return super().held(array, dtype)

    def entered(self, array: Any, dtype: Any) -> Any:
        return self._flushed(arrays.widen(array), dtype) if arrays.is_inexact(dtype) else array

    def rounded(self, exact: Any, dtype: Any) -> Any:
        exact = np.asarray(exact)
        # In f64 there is nothing wider to tell by, but small whole numbers are exact.
        nearest = np.round(exact) if exact.dtype == dtype else exact.astype(dtype)
        is_exact = (nearest.astype(exact.dtype) == exact) & (np.abs(exact) < 2.0**53)
        return self._moved(exact, np.where(is_exact, 0, _step(exact, dtype)), dtype)

    def approximated(self, exact: Any, dtype: Any, size: Any) -> Any:
        fine = min(arrays.epsilon(dtype), SINGLE_STEP)
        return self._moved(exact, _step(exact, dtype) + APPROXIMATION_STEPS * fine * size, dtype)

    def summed(
        self, total: Any, squares: Any, count: int, dtype: Any, product: str | None = None
    ) -> Any:
        of_terms = of_sum = arrays.epsilon(dtype)
        if product and self.promises.xla:
            of_sum = min(of_sum, SINGLE_STEP)
        if product == "coarse" or (product == "default" and self.promises.coarse_products):
            of_terms = max(of_terms, COARSE_STEP) if of_terms >= SINGLE_STEP else of_terms
        squares, size = np.abs(squares()), np.abs(total)
        likeness = np.nan_to_num(size**2 / (count * squares))
        errors = np.sqrt(squares + size**2) * (of_terms + RANDOM_DRIFT * of_sum * count**0.5)
        errors = errors + BIASED_DRIFT * of_sum * count * likeness * size
        # Small whole numbers add up exactly, in any order.
        is_exact = (total == np.round(total)) & (squares == np.round(squares)) & (squares >= 1)
        is_exact &= squares * of_terms < 1
        errors = np.where(is_exact | (squares == 0), 0, errors + _step(total, dtype))
        return self._moved(total, errors, dtype)

    def _moved(self, exact: Any, errors: Any, dtype: Any) -> Any:
        exact = np.asarray(exact)
        factors = self._factors(exact.shape)
        if exact.dtype.kind == "c":
            factors = factors + 1j * self._factors(exact.shape)
        moved = np.where(np.isfinite(errors), exact + errors * factors, exact)
        if self._narrows and moved.dtype.kind != "c":  # Where an op overflows is not exact either.
            most = float(arrays.limits(dtype).max)
            moved = np.clip(moved, -most, most)
        return self._flushed(moved, dtype)

    def _factors(self, shape: tuple[int, ...]) -> Any:
        drawn = self._random.uniform(-1, 1, shape)
        return drawn + np.sign(drawn)

    def _flushed(self, array: Any, dtype: Any) -> Any:
        if not self._narrows or not arrays.may_flush(dtype):
            return array
        return np.where(np.abs(array) < float(arrays.limits(dtype).tiny), array * 0, array)


def _step(exact: Any, dtype: Any) -> Any:
    """About the distance to the next number of that type."""
    sizes = np.maximum(np.abs(exact), float(arrays.limits(dtype).tiny))
    return np.where(exact == 0, 0, arrays.epsilon(dtype) * sizes)
