"""Shrinks a program's arguments towards 0, 1 and a few plain numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from oracles.standalone import arrays
from reducer.engine.compiling.data import Array, Data
from reducer.engine.search.lists import minimize
from reducer.ir import Program, Value
from reducer.passes.probes import entry_block

PLAIN_NUMBERS = (0, 1, 2, -1)
RAMP = 7
"""Counts 1 to 7 and starts again. Being prime, it makes most rows differ."""
PARTS, MOST_ZEROINGS = 8, 8
"""Each zeroing tries eighths of what is left, so eight of them find one element in 16 million."""


def _inventions(array: Array) -> Iterator[Array]:
    """The plainest first."""
    for number in PLAIN_NUMBERS:
        yield np.full(array.shape, number).astype(array.dtype)
    yield (np.arange(array.size) % RAMP + 1).reshape(array.shape).astype(array.dtype)


def _is_same(first: Array, second: Array) -> bool:
    return bool(first.tobytes() == second.tobytes())


def is_plain(array: Array) -> bool:
    """An infinity is left alone too: it starts a maximum, and no other start is defined."""
    is_infinite = np.isinf(arrays.widen(array)).all()
    return bool(is_infinite) or any(
        _is_same(array, each) for each in (*_inventions(array), *_far_out(array))
    )


def _reach(array: Array) -> float:
    """How far an integer array may point outside a tensor. 0 for other types."""
    return float(np.abs(arrays.widen(array)).max(initial=0)) if array.dtype.kind in "iu" else 0.0


def _far_out(array: Array) -> Iterator[Array]:
    """Filled with the next power of two beyond its largest integer."""
    if (reach := _reach(array)) > RAMP:
        number = 2 ** math.ceil(math.log2(reach))
        number = -number if float(array.min()) == -reach else number
        limits = np.iinfo(array.dtype)
        yield np.full(array.shape, min(max(number, limits.min), limits.max), array.dtype)


def _weakens(old: Array, new: Array) -> bool:
    """Zeros are in any range, so a crash that stays with them does not come from this index."""
    return _reach(old) > RAMP and 0 < _reach(new) < _reach(old) / 2


def _rounded(array: Array, digits: int) -> Array:
    values = arrays.widen(array)
    unit = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - digits)
    rounded = np.round(values / unit) * unit
    return np.where(np.isfinite(rounded), rounded, values).astype(array.dtype)


def _extremes(array: Array) -> Iterator[Array]:
    """Filled with one of its own values, as a bug that needs a large or a tiny one allows."""
    values = arrays.widen(array).real.ravel()
    least = np.where(values == 0, np.inf, np.abs(values)).argmin()
    for index in dict.fromkeys([values.argmax(), values.argmin(), least]):
        yield np.full(array.shape, array.ravel()[index], array.dtype)


@dataclass
class Simplification:
    program: Program
    data: Data
    keeps: Callable[[Program], bool]
    """Says whether a program shows the bug. If so, it is the best from then on."""
    is_crash: bool = False
    """An index far out of bounds crashes anywhere, and one just outside only on this heap."""

    def run(self) -> Program:
        with np.errstate(all="ignore"):
            if len(positions := self._open()) > 1:
                plainest = zip(*(_inventions(self._held[i][1]) for i in positions), strict=True)
                together = (dict(zip(positions, each, strict=True)) for each in plainest)
                for changes in itertools.islice(together, 2):
                    if self._try(changes):
                        break
            for position in self._open():
                array = self._held[position][1]
                if not self._first_of(position, [*_inventions(array), *_far_out(array)]):
                    self._thin_out(position)
            for position in self._open():
                self._move_to_corner(position)
        return self.program

    @property
    def _held(self) -> dict[int, tuple[Value, Array]]:
        return held(self.program, self.data)

    def _open(self) -> list[int]:
        return [position for position, (_, array) in self._held.items() if not is_plain(array)]

    def _try(self, changes: Mapping[int, Array]) -> bool:
        now = self._held
        new = {now[i][0]: array for i, array in changes.items() if not _is_same(array, now[i][1])}
        if self.is_crash and any(_weakens(now[i][1], array) for i, array in changes.items()):
            return False
        if new and self.keeps(candidate := self.data.with_arrays(self.program, new)):
            self.program = candidate
            return True
        return not new

    def _first_of(self, position: int, choices: Iterable[Array]) -> bool:
        """Takes the first that shows the bug, if any does."""
        return any(self._try({position: array}) for array in choices)

    def _thin_out(self, position: int) -> None:
        if not self._first_of(position, _extremes(self._held[position][1])):
            for _ in range(MOST_ZEROINGS):
                if not self._zero_parts(position):
                    break
        array = self._held[position][1]
        signs = np.sign(arrays.widen(array)).astype(array.dtype)
        self._first_of(position, (signs, _rounded(array, 1), _rounded(array, 3)))

    def _zero_parts(self, position: int) -> bool:
        """Returns whether it is worth going on with smaller parts."""
        array = self._held[position][1]
        places = np.flatnonzero(arrays.widen(array))
        parts = np.array_split(places, max(min(PARTS, len(places)), 1))

        def holds(kept: list[Array]) -> bool:
            thinner = np.zeros(array.size, array.dtype)
            for part in kept:
                thinner[part] = array.ravel()[part]
            return self._try({position: thinner.reshape(array.shape)})

        return len(minimize(parts, holds)) <= len(parts) // 2 and len(places) > PARTS

    def _move_to_corner(self, position: int) -> None:
        """Shrinking a shape keeps the corner, so what the bug needs should lie there."""
        now = {i: array for i, (_, array) in self._held.items()}
        array = now[position]
        if not (places := np.argwhere(arrays.widen(array))).size:
            return
        shift, axes = tuple(-places.min(axis=0)), tuple(range(array.ndim))
        alike = {i: np.roll(x, shift, axes) for i, x in now.items() if x.shape == array.shape}
        if not self._try({position: alike[position]}):
            self._try(alike)


def held(program: Program, data: Data) -> dict[int, tuple[Value, Array]]:
    """By position, the arguments that are one tensor each, with their arrays."""
    bound, found, position = data.arguments(program), {}, 0
    for value in entry_block(program).arguments:
        if value.type.shaped and position in bound:
            found[position] = value, bound[position]
        position += len(list(value.type.leaves()))
    return found
