"""The arguments that each candidate is run on.

They go by the identity of a value. An argument of the input has the user's array or a seeded one.
One that a cut has made has what the reference computed there. One that has shrunk has a corner.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import math
import threading
import weakref
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oracles.standalone import arrays
from reducer.dialects.associativity import order_dependent
from reducer.dialects.indices import index_range
from reducer.faults import guarded
from reducer.ir import Program, Type, Value
from reducer.ir.nodes import new_uid
from reducer.ir.rewrite import substitute
from reducer.passes import probes

MOST_TRACED = 1 << 26
"""One run of the reference returns about this many elements, wanted or not."""
MOST_OPENINGS = 8
"""Calls and loops are opened this deep for a value. Deeper ones are seeded."""

Array = Any
Evaluate = Callable[[Program], Sequence[Array] | None]


def tensor_of(type: Type) -> arrays.Tensor | None:
    with contextlib.suppress(arrays.CannotRun):
        return (type.dims, arrays.dtype_of(type.element)) if type.shaped else None
    return None


def fitted(array: Array, tensor: arrays.Tensor) -> Array | None:
    """The corner of `array` that has the shape. Axes are dropped where that cuts the least."""
    shape, dtype = tensor

    def corner(axes: Sequence[int]) -> Array:
        kept = dict(zip(axes, shape, strict=True))
        return array[(*(slice(kept[i]) if i in kept else 0 for i in range(array.ndim)), ...)]

    def misfit(axes: Sequence[int]) -> tuple[bool, int]:
        pairs = [(array.shape[i], size) for i, size in zip(axes, shape, strict=True) if size]
        return any(held < size for held, size in pairs), sum(held != size for held, size in pairs)

    best = min(itertools.combinations(range(array.ndim), len(shape)), key=misfit, default=None)
    if best is None or misfit(best)[0] or not array.size:
        return None
    real = corner(best).real if array.dtype.kind == "c" != dtype.kind else corner(best)
    with np.errstate(all="ignore"):
        return (real if real.dtype.isbuiltin == 1 else real.astype("f4")).astype(dtype, copy=False)


def _around(centre: Value, values: list[Value], wanted: set[int]) -> list[Value]:
    """Those wanted, and as many as there is room for near `centre`, where the next cuts will be."""
    place = values.index(centre)
    nearest = [value for _, value in sorted(enumerate(values), key=lambda x: abs(x[0] - place))]
    totals = itertools.accumulate(value.type.elements for value in nearest)
    pairs = zip(nearest, totals, strict=True)
    return [v for v, total in pairs if total <= MOST_TRACED or v is centre or v.uid in wanted]


def seeded_indices(program: Program) -> dict[int, Array]:
    """By position, for the arguments that are indices: numbers from all of their range."""
    found, position = {}, 0
    for value in probes.entry_block(program).arguments:
        tensor = tensor_of(value.type)
        is_integer = tensor is not None and tensor[1].kind in "iu" and value.type.static
        if (
            tensor
            and is_integer
            and (span := guarded("values", partial(index_range, program, value)))
        ):
            generator, size = (
                np.random.default_rng(position),
                math.prod(dim or 0 for dim in value.type.dims),
            )
            count = min(span.count, int(np.iinfo(tensor[1]).max) + 1)
            numbers = generator.choice(count, size, replace=not span.is_unique or size > count)
            numbers = np.sort(numbers) if span.is_sorted else numbers
            found[position] = numbers.reshape(tensor[0]).astype(tensor[1])
        position += len(list(value.type.leaves()))
    return found


class Data:
    def __init__(self, evaluate: Evaluate, given: Path | None = None) -> None:
        """`evaluate` gives the reference's results for a program. `given` is the user's file."""
        self._evaluate, self.given = evaluate, given
        self.is_private = given is not None
        """The user's arguments or weights may be in the values."""
        self._lock = threading.RLock()
        self._known: dict[int, Sequence[Array | None]] = {}
        """By a value's uid: an array for each tensor in it."""
        self._makers: dict[int, Program] = {}
        """By a value's uid: the first program that was seen to compute it."""
        self._bound: weakref.WeakKeyDictionary[Program, dict[int, Array]]
        self._bound = weakref.WeakKeyDictionary()
        self.invented: set[int] = set()
        """The uids of the values that tell nothing about the user's data."""
        self.is_seeded = False
        """Some of the input's arguments are made up."""
        self._order_dependent: frozenset[int] = frozenset()

    def begin(self, program: Program) -> None:
        """Takes the input. Raises `CannotRun` if the user's arguments do not fit it."""
        literals = (program.codec.literal(op) for op in program.graph.ops if not op.operands)
        self.is_private |= any(literal and not literal.splat for literal in literals)
        values = probes.entry_block(program).arguments
        tensors = [tensor_of(leaf) for value in values for leaf in value.type.leaves()]
        slots = [each or ((), np.dtype("V1")) for each in tensors]
        given = arrays.given(self.given, slots) if self.given else {}
        self.is_seeded = any(tensor and n not in given for n, tensor in enumerate(tensors))
        held = {**seeded_indices(program), **given} if self.is_seeded else given
        self._order_dependent = order_dependent(program.graph)
        numbers = itertools.count()
        for value in values:
            own = [next(numbers) for _ in value.type.leaves()]
            self._known[value.uid] = [
                held[n] if n in held else (tensor := tensors[n]) and arrays.seeded(tensor, 0, n)
                for n in own
            ]
            if given.keys().isdisjoint(own):
                self.invented.add(value.uid)
        self._meet(program)

    def has_one_answer(self, program: Program) -> bool:
        """False if an edit has made a reduction or a sort depend on the order of its steps."""
        return program.graph.derived(order_dependent) <= self._order_dependent

    def arguments(self, program: Program) -> Mapping[int, Array]:
        """By position, tuples being spread out. Those that are no tensors are left out."""
        with self._lock:
            if program not in self._bound:
                self._meet(program)
                self._bound[program] = dict(self._bind(program))
            return self._bound[program]

    def write(self, program: Program, file: Path) -> None:
        arrays.save(file, self.arguments(program))

    def digest(self, program: Program) -> str:
        summed = hashlib.sha256()
        for array in self.arguments(program).values():
            summed.update(array.tobytes())
        return summed.hexdigest()

    def with_arrays(self, program: Program, changes: Mapping[Value, Array]) -> Program:
        """The same ops, whose arguments are other values."""
        new = {value: replace(value, uid=new_uid(), copy_of=value.origin) for value in changes}
        with self._lock:
            self._known |= {new[value].uid: [array] for value, array in changes.items()}
        return program.with_root(substitute(program.root, new))

    def trace(self, program: Program, values: Sequence[Value]) -> dict[Value, Array]:
        """What the reference computes for some of `probes.outer_values`. Empty if it cannot."""
        probe = probes.returning(program, values) if values else None
        results = self._evaluate(probe) if probe else None
        is_whole = results is not None and len(results) >= len(values)
        return dict(zip(values, results or (), strict=False)) if is_whole else {}

    def _meet(self, program: Program) -> None:
        # A copy, since a candidate's files last as long as it does.
        copy = replace(program)
        for op in program.graph.ops:
            for value in op.results:
                self._makers.setdefault(value.uid, copy)

    def _bind(self, program: Program) -> Iterator[tuple[int, Array]]:
        values = probes.entry_block(program).arguments
        wanted = {value.uid for value in values}
        numbers, seen = itertools.count(), Counter[Type]()
        for value in values:
            leaves = list(value.type.leaves())
            held = self._look_up(value, wanted)
            held = held if len(held) == len(leaves) else [None] * len(leaves)
            found = []
            for leaf, array, number in zip(leaves, held, numbers, strict=False):
                tensor = tensor_of(leaf)
                fit = fitted(array, tensor) if tensor and array is not None else None
                if tensor and fit is None:
                    seen[leaf] += 1
                    seed = zlib.crc32(arrays.describe(*tensor).encode())
                    fit = arrays.seeded(tensor, seed, seen[leaf])
                found.append(fit)
                if fit is not None:
                    yield number, fit
            if value.uid not in self._known:
                self._known[value.uid] = found
                self.invented.add(value.uid)

    def _look_up(self, value: Value, wanted: set[int]) -> Sequence[Array | None]:
        for uid in (value.uid, value.origin):
            if uid not in self._known and (maker := self._makers.pop(uid, None)):
                self._compute(maker, uid, wanted)
            if uid in self._known:
                if uid in self.invented:
                    self.invented.add(value.uid)
                return self._known.setdefault(value.uid, self._known[uid])
        return ()

    def _compute(self, maker: Program, uid: int, wanted: set[int]) -> None:
        """Learns the value of `uid`, and others that the same run can tell."""
        origin, program = maker.graph.value_by_uid[uid].origin, maker
        values = probes.outer_values(maker)
        found = next((each for each in values if each.uid == uid), None)
        for _ in range(MOST_OPENINGS):
            if found or not (opened := probes.opened_towards(program, origin)):
                break
            outside = {each.uid for each in probes.outer_values(program)}
            values = [each for each in probes.outer_values(opened) if each.uid not in outside]
            program, found = opened, next((each for each in values if each.origin == origin), None)
        if not found:
            return
        values = _around(found, values, wanted)
        traced = self.trace(program, values)
        for value in values:
            # What an opened call computes stands for the callee's own values.
            key = value.uid if value.uid in maker.graph.value_by_uid else value.origin
            if value in traced:
                self._known.setdefault(uid if value is found else key, [traced[value]])
            else:
                self._makers.pop(key, None)
