"""The operands that hold indices, and which values of them are in range."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from reducer.dialects.names import xla
from reducer.ir import Op, Program, Value

CLAMPED, SKIPPED = "it is clamped into that range", "what falls outside is skipped"
SLICES, UPDATES = xla("dynamic_slice"), xla("dynamic_update_slice")
GATHERS, SCATTERS = xla("gather"), xla("scatter")


@dataclass(frozen=True)
class Indices:
    value: Value
    last: int
    """The greatest that is in range. The least is 0."""
    beyond: str
    """What the specification says of one that is not."""
    axis: int | None = None
    position: int = 0
    """If the value holds indices for several axes: these are at `position` along `axis`."""


def indices_of(program: Program, op: Op) -> Iterator[Indices]:
    """Nothing for an op whose shapes are not static."""
    if op.name not in SLICES | UPDATES | GATHERS | SCATTERS:
        return
    if not all(value.type.shaped and value.type.static for value in (*op.operands, *op.results)):
        return
    fields, extents = program.codec.fields(op), _extents(op.operands[0])
    if op.name in SLICES | UPDATES:
        window = _extents(op.results[0] if op.name in SLICES else op.operands[1])
        starts = op.operands[1 if op.name in SLICES else 2 :]
        if len(starts) == len(extents):
            for start, extent, size in zip(starts, extents, window, strict=True):
                yield Indices(start, extent - size, CLAMPED)
        return
    if op.name in GATHERS:
        starts_at, axes, beyond = 1, fields.get("start_index_map", ()), CLAMPED
        window = list(fields["slice_sizes"])
    else:
        starts_at, beyond = len(op.operands) // 2, SKIPPED
        axes = fields.get("scatter_dims_to_operand_dims", ())
        updates = _extents(op.operands[starts_at + 1])
        sizes = (updates[axis] for axis in fields.get("update_window_dims", ()))
        units = (*fields.get("inserted_window_dims", ()), *fields.get("input_batching_dims", ()))
        window = [1 if axis in units else next(sizes, 1) for axis in range(len(extents))]
    value, vector = op.operands[starts_at], fields.get("index_vector_dim", 0)
    for position, axis in enumerate(axes):
        along = vector if vector < len(value.type.dims) else None
        yield Indices(value, extents[axis] - window[axis], beyond, along, position)


def _extents(value: Value) -> list[int]:
    return [dim or 0 for dim in value.type.dims]
