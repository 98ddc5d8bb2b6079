"""Which searches run, in which order."""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Hashable, Sequence
from functools import partial

from reducer.dialects.shapes import Guessing
from reducer.engine.search import cuts
from reducer.engine.search.edits import each_edit
from reducer.engine.search.order import op_count, size_of
from reducer.engine.search.places import in_blocks
from reducer.engine.search.sizes import cap_shapes, least_extents, shrink_extents
from reducer.engine.search.steps import Search, Step, Then, on_change, sequence, when
from reducer.engine.search.windows import small_first
from reducer.ir import Program
from reducer.passes import (
    attributes,
    blocks,
    bodies,
    branches,
    concatenations,
    constants,
    conversions,
    delete,
    element_types,
    forward,
    heavy,
    hoist,
    interface,
    mapped_inputs,
    merge,
    operands,
    reuse,
    scalars,
    scrub,
    shapes,
    slots,
    symbols,
    tuples,
)
from reducer.passes.cutting.liveness import CutMode

COARSE = CutMode(coarse=True)
STALLED = 200
"""With more ops than this left, it is worth cutting again in another mode."""
SHAPES_IN_REACH = 20_000
"""With more ops than this, solving for shapes takes longer than cutting on."""
HEAVY_ELEMENTS = 1 << 16
"""Tensors above this slow a compile, so they shrink before the last ops are cut."""
HEAVY_BYTES = 1 << 24
"""Weights above this take long to write, so they go before anything else is tried."""
UNUSED = (
    tuples.simplify_tuples,
    slots.drop_idle_values,
    interface.drop_results,
    interface.drop_arguments,
)
"""Nothing computes with what these drop, so all are tried in one candidate."""
TIDYING = (
    shapes.drop_unit_dimensions,
    constants.splat_constants,
    attributes.drop_attributes,
    attributes.drop_locations,
)
"""Their edits seldom lose the bug, so all are tried in one candidate."""


def _ops(program: Program) -> int:
    return program.graph.derived(op_count)


def has_stalled(program: Program) -> bool:
    return _ops(program) > STALLED


def descending(mode: CutMode = COARSE) -> Search:
    """Cuts the outermost blocks, goes inside what is left, and cuts again."""
    outermost = in_blocks(cuts.Halve, mode, nested=False)
    lifts = sequence(
        [
            each_edit(symbols.drop_callers),
            each_edit(blocks.flatten_blocks),
            each_edit(blocks.cut_blocks),
            each_edit(blocks.merge_blocks, batched=True),
            each_edit(heavy.inline_heavy_calls),
            each_edit(heavy.lift_heavy_control_flow),
        ]
    )

    def descend(program: Program, then: Then) -> Step | None:
        return sequence([outermost, on_change(lifts, descend)])(program, then)

    return descend


def _narrowing(mode: CutMode, suspects: Collection[int]) -> Search:
    def has_heavy_shapes(program: Program) -> bool:
        return (
            cuts.MANY < _ops(program) < SHAPES_IN_REACH
            and size_of(program).elements > HEAVY_ELEMENTS
        )

    return sequence(
        [
            when(has_stalled, each_edit(merge.merge_all_equal_ops)),
            when(has_heavy_shapes, cap_shapes((8,), Guessing.RELATED)),
            in_blocks(partial(cuts.narrowing, suspects), mode),
        ]
    )


def opening(suspects: Sequence[int], small: float = math.inf) -> Search:
    """The cheapest big cuts. `suspects` are the uids of the ops that the error points at.

    `small` is what `windows.small_ops` gives.
    """
    weights = each_edit(constants.strip_weights)

    def is_heavy(program: Program) -> bool:
        blobs = program.extras.blobs if program.extras else ()
        return sum(blob.end - blob.start for blob in blobs) > HEAVY_BYTES

    halving = in_blocks(cuts.Halve, COARSE, nested=False)
    unwrapping = sequence(
        [each_edit(symbols.drop_callers), each_edit(blocks.flatten_blocks, batched=True)]
    )
    hints = cuts.follow_hints(suspects)
    if math.isinf(small):
        first = [when(is_heavy, weights), unwrapping, hints, small_first(small), weights]
    else:  # Weights and unwrapping each cost a compile of all that is left.
        first = [hints, small_first(small), weights, unwrapping]
    return sequence([*first, halving])


def narrowing(suspects: Collection[int] = ()) -> Search:
    """From where halving has stalled to tens of ops."""
    modes = (CutMode(coarse=True, constants=True), CutMode(coarse=True, careful=True))
    fallbacks = (sequence([descending(mode), _narrowing(mode, suspects)]) for mode in modes)
    return sequence(
        [_narrowing(COARSE, suspects), *(when(has_stalled, each) for each in fallbacks)]
    )


def fine(known: Container[Hashable], exhaustive: bool = False) -> Search:
    """One round of the passes that take ops away. `known` moves have been rejected."""
    singly = partial(each_edit, known=known, exhaustive=exhaustive)
    batched = partial(singly, batched=True)
    return sequence(
        [
            singly(symbols.drop_callers),
            singly(blocks.flatten_blocks),
            singly(blocks.cut_blocks),
            singly(blocks.fold_branches),
            batched(blocks.merge_blocks),
            batched(blocks.drop_block_arguments),
            singly(blocks.lift_blocks),
            batched(hoist.inline_calls),
            batched(*UNUSED, name="drop unused values"),
            batched(constants.constants_to_arguments),
            batched(slots.drop_carried_values),
            batched(mapped_inputs.drop_unread_inputs),
            batched(operands.drop_optional_operands),
            batched(reuse.share_stand_ins),
            singly(interface.drop_stores),
            singly(delete.delete_ops),
            singly(hoist.lift_control_flow),
            singly(slots.drop_lanes),
            singly(scalars.scalarize_kernels),
            singly(conversions.drop_conversions),
            singly(branches.drop_branches),
            singly(bodies.simplify_bodies),
            singly(forward.forward_operands),
            batched(reuse.forward_stores),
            singly(reuse.reuse_values),
            singly(hoist.lift_bodies),
            singly(constants.fold_to_constants),
            singly(concatenations.shorten_concatenations, exhaustive=False),
        ]
    )


def simplifying(known: Container[Hashable]) -> Search:
    """What mostly holds, and may let more ops go."""
    return sequence(
        [
            cap_shapes((1, 2, 8), Guessing.RELATED, known),
            least_extents(Guessing.RELATED, known),
            each_edit(*TIDYING, merge.merge_equal_tensors, known=known, batched=True, name="tidy"),
            each_edit(element_types.plain_types, known=known, batched=True),
        ]
    )


def polishing(known: Container[Hashable], precision: int) -> Search:
    """Sizes cost several calls each, so these wait until no more ops can go."""
    return sequence(
        [
            least_extents(Guessing.RELATED, known),
            shrink_extents(Guessing.RELATED, known, precision),
            each_edit(*TIDYING, merge.merge_equal_ops, known=known, batched=True, name="tidy"),
            each_edit(element_types.plain_types, known=known, batched=True),
            cap_shapes((2,), Guessing.EQUAL, known),
            shrink_extents(Guessing.EQUAL, known, precision),
            each_edit(delete.delete_around_constants, known=known),
        ]
    )


def merging() -> Search:
    """It comes last, since a shared argument offers bypasses that are only deletions again."""
    return each_edit(merge.merge_arguments, batched=True)


def scrubbing() -> Search:
    passes = (scrub.scrub_data, scrub.scrub_names)
    return sequence(
        [each_edit(each, batched=True, renames=True, exhaustive=True) for each in passes]
    )
