"""Shrinking the sizes of a program whose own toolchain infers shapes, so that it needs no rules."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from reducer.dialects.names import known_as
from reducer.ir import Op, Program
from reducer.ir.codec import FreeSize, Resizing

Key = tuple[int, ...]


def _key(size: FreeSize) -> Key:
    return size.holder.uid, 0 if size.is_axis else -1, size.position


@lru_cache(maxsize=4)
def _free_sizes(program: Program) -> dict[Key, FreeSize]:
    assert isinstance(program.codec, Resizing)
    return {_key(size): size for size in program.codec.free_sizes(program)}


@dataclass(frozen=True)
class InferredDial:
    """A size that can be turned down. The toolchain finds those that must follow it."""

    key: Key
    low: int
    description: str

    def role(self, program: Program) -> Hashable:
        return self.description, self.key[1:], self.size(program)

    def size(self, program: Program) -> int:
        found = _free_sizes(program).get(self.key)
        return found.size if found else 0

    def turned(self, program: Program, limit: int) -> Program | None:
        assert isinstance(program.codec, Resizing)
        if self.size(program) <= limit:
            return None
        return program.codec.resized(program, list(_free_sizes(program)).index(self.key), limit)


def _describe(program: Program, size: FreeSize) -> str:
    if isinstance(size.holder, Op):
        return f"a size among the arguments of {known_as(size.holder)}"
    users = program.graph.users.get(size.holder)
    if not users:
        return f"axis {size.position} of an argument"
    operand = users[0].operands.index(size.holder)
    return f"axis {size.position} of operand {operand} of {known_as(users[0])}"


def dials(program: Program) -> list[InferredDial]:
    sizes = _free_sizes(program)
    extents = {n for op in program.graph.ops for value in op.results for n in value.type.dims}
    # A number that no result has as an extent is a setting, or follows an axis when that shrinks.
    free = (s for s in sizes.values() if s.size > s.least and (s.is_axis or s.size in extents))
    return [InferredDial(_key(size), size.least, _describe(program, size)) for size in free]


def capped(program: Program, cap: int) -> Program:
    assert isinstance(program.codec, Resizing)
    is_needless = all(size.size <= cap for size in _free_sizes(program).values() if size.is_axis)
    return program if is_needless else program.codec.resized(program, None, cap) or program
