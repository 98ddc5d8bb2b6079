"""Which integers are used as indices, and how many places there are for them to pick from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reducer.dialects.names import known_as, named, stablehlo, xla
from reducer.dialects.regions import slots
from reducer.ir import Fields, Op, Program, Value


@dataclass(frozen=True)
class IndexRange:
    """From 0 to one less than `count`."""

    count: int
    is_sorted: bool = False
    is_unique: bool = False


def _places(size: int | None, window: int | None = 1) -> int:
    return max((size or 1) - (window or 1) + 1, 1)


def _gather(op: Op, place: int, fields: Fields) -> int | None:
    dims, sizes = op.operands[0].type.dims, fields.get("slice_sizes", ())
    axes = fields.get("start_index_map", ()) if place == 1 else ()
    return min((_places(dims[axis], sizes[axis]) for axis in axes), default=None)


def _scatter(op: Op, place: int, fields: Fields) -> int | None:
    dims, updates = op.operands[0].type.dims, op.operands[-1].type.dims
    dropped = {*fields.get("inserted_window_dims", ()), *fields.get("input_batching_dims", ())}
    spanned = (axis for axis in range(len(dims)) if axis not in dropped)
    windows = {a: updates[w] for a, w in zip(spanned, fields.get("update_window_dims", ()))}  # noqa: B905
    axes = fields.get("scatter_dims_to_operand_dims", ()) if place == len(op.operands) // 2 else ()
    return min((_places(dims[axis], windows.get(axis)) for axis in axes), default=None)


def _dynamic_slice(op: Op, place: int, fields: Fields) -> int | None:
    is_update = op.name.endswith("update_slice")
    window, axis = (op.operands[1], place - 2) if is_update else (op.results[0], place - 1)
    return _places(op.operands[0].type.dims[axis], window.type.dims[axis]) if axis >= 0 else None


def _onnx_gather(op: Op, place: int, fields: Fields) -> int | None:
    dims, axis = op.operands[0].type.dims, op.attrs.get("torch.onnx.axis", "0").partition(":")[0]
    return _places(dims[int(axis)]) if place == 1 and dims else None


def _embedding(op: Op, place: int, fields: Fields) -> int | None:
    return _places(op.operands[0].type.dims[0]) if place == 1 and op.operands[0].type.dims else None


INDEXING: dict[str, Callable[[Op, int, Fields], int | None]] = {
    **dict.fromkeys(xla("gather"), _gather),
    **dict.fromkeys(xla("scatter"), _scatter),
    **dict.fromkeys(xla("dynamic_slice dynamic_update_slice"), _dynamic_slice),
    **dict.fromkeys(named("onnx", "Gather GatherElements ScatterElements"), _onnx_gather),
    **dict.fromkeys(("torch.aten.embedding", "aten.embedding.default"), _embedding),
}
"""Each gives the number of places that the operand at `place` picks from, if that is an index."""
PASSING = (
    xla("reshape transpose convert slice reverse concatenate select clamp copy broadcast")
    | xla("gather dynamic_slice")
    | stablehlo("broadcast_in_dim")
    | named("onnx", "Cast Reshape Squeeze Unsqueeze Transpose Identity Expand Flatten Slice")
    | named("torch.aten", "view reshape unsqueeze to.dtype")
    | named("aten", "view.default reshape.default unsqueeze.default to.dtype")
)
"""Their results hold elements of their operands, unchanged."""


def _onward(program: Program, op: Op, value: Value) -> Iterator[tuple[Value, bool]]:
    """The values that `op` makes of `value`, each with whether it is the same numbers."""
    graph = program.graph
    if lanes := slots(graph, op):
        bodies = graph.bodies(op)
        for slot in (each for each in lanes if value in (op.operands[i] for i in each.operands)):
            yield from ((bodies[body].arguments[i], True) for body, i in slot.arguments)
            if slot.result is not None:
                yield op.results[slot.result], True
    elif op is graph.block_of[op].terminator:
        holder = graph.owner[graph.block_of[op]]
        for each in graph.callers(holder) if holder.is_function else [holder]:
            if len(each.results) == len(op.operands):
                yield from ((r, True) for r, v in zip(each.results, op.operands) if v is value)  # noqa: B905
    else:
        inner = (argument for body in graph.bodies(op) for argument in body.arguments)
        yield from ((each, known_as(op) in PASSING) for each in (*op.results, *inner))


def index_range(program: Program, argument: Value) -> IndexRange | None:
    """The numbers that `argument` can hold without any use of it being out of range.

    None if it is no index, or if an index is computed from it in a way that is not followed.
    """
    counts: dict[tuple[Op, int], int] = {}
    computed: set[tuple[Op, int]] = set()
    seen = {(argument, True)}
    pending = list(seen)
    while pending:
        value, is_same = pending.pop()
        for op in program.graph.users.get(value, ()):
            rule, is_index = INDEXING.get(known_as(op)), False
            for place in (i for i, each in enumerate(op.operands) if each is value):
                if rule and (count := rule(op, place, program.codec.fields(op))):
                    is_index = True
                    if is_same:
                        counts[op, place] = count
                    else:
                        computed.add((op, place))
            # What an index picks, or a test of it selects, is in range whatever the index.
            for each, stays in () if is_index else _onward(program, op, value):
                step = (each, is_same and stays)
                if step not in seen and _may_hold_indices(each):
                    seen.add(step)
                    pending.append(step)
    # A negative index is wrapped around by an `add`, beside the path that leaves it as it is.
    if not counts or not computed.issubset(counts):
        return None

    def promises(name: str) -> bool:
        return any(op.attrs.get(name) == "true" for op, _ in counts)

    return IndexRange(
        min(counts.values()), promises("indices_are_sorted"), promises("unique_indices")
    )


def _may_hold_indices(value: Value) -> bool:
    elements = (leaf.element for leaf in value.type.leaves())
    return any(each.startswith(("i", "si", "ui")) and each != "i1" for each in elements)
