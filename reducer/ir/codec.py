"""Typed access to attributes, so that a rule is written once for every format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from reducer.ir.attrs import Attrs
from reducer.ir.nodes import Op, Value
from reducer.ir.types import Type

if TYPE_CHECKING:
    from reducer.ir.program import Program

Fields = Mapping[str, Any]
"""Integers, strings and nested tuples of them, under StableHLO's names."""


@dataclass(frozen=True)
class Literal:
    """The data of a constant."""

    splat: bool
    number: float | None = None
    """The repeated value, if it is a finite real number."""
    bulky: bool = False
    """Held by reference: weights."""


class Codec(Protocol):
    def fields(self, op: Op) -> Fields: ...

    def with_fields(self, op: Op, changes: Fields) -> Op:
        """Fields that the op does not spell out are left at their defaults."""
        ...

    def literal(self, op: Op) -> Literal | None: ...

    def with_splat(self, op: Op, number: int) -> Op:
        """With all its data set to `number`; also gives a new constant its data."""
        ...

    def retyped(self, op: Op, changes: Mapping[Type, Type]) -> Op:
        """With the types in its attributes changed, and its data made to fit them."""
        ...

    def tiling(self, attrs: Attrs, symbols: Mapping[str, list[Op]]) -> tuple[int, ...]:
        """Into how many shards a sharding among `attrs` cuts each axis; may be short or long."""
        ...

    def manual_tiling(
        self, op: Op, attrs: Attrs, symbols: Mapping[str, list[Op]]
    ) -> tuple[int, ...]:
        """The same, counting only the mesh axes that `op` makes manual."""
        ...

    def attrs_without_axis(self, attrs: Attrs, axis: int) -> Attrs:
        """With an unsharded axis taken out of a sharding among `attrs`."""
        ...

    def type_without_axis(self, type: Type, axis: int) -> Type: ...

    def label(self, name: str) -> str:
        """A location that compilers quote as `name` in their errors."""
        ...


@dataclass(frozen=True)
class FreeSize:
    """An axis of an argument or a weight, or a number among an op's settings."""

    holder: Value | Op
    position: int
    size: int
    least: int
    is_axis: bool


@runtime_checkable
class Resizing(Protocol):
    """The codec of a format whose toolchain infers shapes, so that its ops need no rules."""

    def free_sizes(self, program: Program) -> list[FreeSize]: ...

    def resized(self, program: Program, index: int | None, limit: int) -> Program | None:
        """With one of `free_sizes` at `limit`, or with as many as can be. None if none fit."""
        ...
