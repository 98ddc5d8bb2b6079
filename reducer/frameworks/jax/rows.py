"""What a row of the table sees of an op."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from reducer.frameworks.jax.code import Code, dtype, numpy_type
from reducer.frameworks.jax.mesh import Axes, Mesh
from reducer.ir import Block, Fields, Op

RAW_INDICES = (0, 5, 3)
"""The release from which a dynamic slice can do without Python's rule for negative indices."""
SHARD_MAP = (0, 6, 1)
"""The release that has `jax.shard_map`."""


@dataclass(frozen=True)
class OpView:
    op: Op
    operands: tuple[Code, ...]
    fields: Fields
    bodies: list[Block]
    """Its regions, or the function that it calls."""
    function: Callable[..., Code]
    """Gives a body as a Python function. See `JaxWriter.function`."""
    mesh: Mesh
    manual: Axes
    """The axes of the `shard_map`s around it."""
    release: tuple[int, ...]
    """That of the JAX that will run it."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self.op.results[0].type.dims

    @property
    def dtype(self) -> Code:
        return dtype(numpy_type(self.op.results[0].type))


Row = Callable[[OpView], Code]
"""Gives an expression: an array for one result, and a sequence of them for several."""
