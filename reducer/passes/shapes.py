"""Shrinking extents and dropping axes of size 1."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from reducer.dialects.constants import is_constant
from reducer.dialects.names import known_as
from reducer.dialects.shapes import Guessing, ShapeSystem
from reducer.dialects.shapes.extents import Extent
from reducer.dialects.structure import REGROUPINGS
from reducer.ir import Program
from reducer.ir.codec import Resizing
from reducer.passes import inferred_shapes
from reducer.passes.cutting.cut import cut
from reducer.passes.edit import Edit

Key = tuple[int, ...]


@lru_cache(maxsize=4)
def system(program: Program, guessing: Guessing) -> ShapeSystem:
    return ShapeSystem(program, guessing)


def _find(shapes: ShapeSystem, key: Key) -> Extent | None:
    return next((extent.root for extent in shapes.unknowns.extents if extent.key == key), None)


@dataclass(frozen=True)
class RuledDial:
    """A class of extents that can be turned down."""

    key: Key
    guessing: Guessing
    low: int
    description: str

    def role(self, program: Program) -> Hashable:
        """The same for the same extent in another layer."""
        return self.description, self.key[1:], self.size(program)

    def size(self, program: Program) -> int:
        extent = _find(system(program, self.guessing), self.key)
        return extent.size or 0 if extent and not extent.pinned else 0

    def turned(self, program: Program, limit: int) -> Program | None:
        shapes = system(program, self.guessing)
        extent = _find(shapes, self.key)
        return shapes.shrunk(extent, limit) if extent else None


Dial = RuledDial | inferred_shapes.InferredDial


def dials(program: Program, guessing: Guessing) -> list[Dial]:
    if isinstance(program.codec, Resizing):
        return [*inferred_shapes.dials(program)] if guessing is Guessing.RELATED else []
    shapes = system(program, guessing)
    if guessing is Guessing.EQUAL and not shapes.unruled:
        return []
    return [RuledDial(e.key, guessing, e.low, _describe(program, e)) for e in shapes.shrinkable()]


def _describe(program: Program, extent: Extent) -> str:
    graph = program.graph
    if op := graph.op_by_uid.get(extent.key[0]):
        return f"a size in the attributes of {known_as(op)}"
    value = graph.value_by_uid[extent.key[0]]
    if value in graph.producer:
        return f"axis {extent.key[-1]} of the result of {known_as(graph.producer[value])}"
    users = graph.users.get(value)
    place = (
        f"operand {users[0].operands.index(value)} of {known_as(users[0])}"
        if users
        else "an argument"
    )
    return f"axis {extent.key[-1]} of {place}"


def capped(program: Program, guessing: Guessing, cap: int) -> Program:
    """With all extents at once as near to `cap` as they can be."""
    if isinstance(program.codec, Resizing):
        return inferred_shapes.capped(program, cap)
    return system(program, guessing).capped(cap)


def _drop_axis(program: Program, key: Key) -> Program | None:
    shapes = system(program, Guessing.RELATED)
    extent = _find(shapes, key)
    if extent not in shapes.units():
        return None
    flat = shapes.without_axes({extent})
    used = {op.uid for op in program.graph.ops if is_constant(op) and program.graph.is_used(op)}
    idle = [op for op in flat.graph.ops if op.uid in used and not flat.graph.is_used(op)]
    same = {
        op: op.operands[0]
        for op in flat.graph.ops
        if op.name in REGROUPINGS and op.operands[0].type == op.results[0].type
    }
    rewire = {op.results[0]: operand for op, operand in same.items()}
    return cut(flat, [*idle, *same], rewire=rewire) if idle or same else flat


def drop_unit_dimensions(program: Program) -> Iterator[Edit]:
    if isinstance(program.codec, Resizing):
        return
    # Later axes first: a key holds an axis number, which dropping an earlier axis would shift.
    units = system(program, Guessing.RELATED).units()
    for extent in sorted(units, key=lambda extent: extent.key, reverse=True):
        description = f"without {_describe(program, extent)}, of size 1"
        yield Edit(("axis", extent.key), description, partial(_drop_axis, key=extent.key))
