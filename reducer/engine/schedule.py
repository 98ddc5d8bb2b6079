"""Which searches run, in which order."""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence
from functools import partial

from reducer.dialects.shapes import Guessing
from reducer.engine import cuts
from reducer.engine.edits import each_edit
from reducer.engine.order import op_count, size_of
from reducer.engine.sizes import cap_shapes, shrink_extents
from reducer.engine.steps import Search, Step, Then, on_change, sequence, when
from reducer.ir import Program
from reducer.passes import (
    attributes,
    bodies,
    branches,
    concatenations,
    constants,
    delete,
    element_types,
    forward,
    hoist,
    mapped_inputs,
    merge,
    scrub,
    shapes,
    signature,
    slots,
    tuples,
)
from reducer.passes.liveness import Style

STALLED = 200
"""With more ops than this left, it is worth cutting again in another style."""
SHAPES_IN_REACH = 20_000
HEAVY_ELEMENTS = 1 << 16
HEAVY_BYTES = 1 << 24


def _ops(program: Program) -> int:
    return program.graph.derived(op_count)


def _cutting(style: Style) -> Search:
    """Cuts the outermost blocks, goes inside what is left, and cuts again."""
    outermost = cuts.in_blocks([cuts.halve], style, nested=False)
    lifts = sequence(
        [each_edit(hoist.inline_calls, hopeful=True), each_edit(hoist.lift_control_flow)]
    )

    def descend(program: Program, then: Then) -> Step | None:
        return sequence([outermost, on_change(lifts, descend)])(program, then)

    def has_heavy_shapes(program: Program) -> bool:
        return (
            cuts.MANY < _ops(program) < SHAPES_IN_REACH
            and size_of(program).elements > HEAVY_ELEMENTS
        )

    return sequence(
        [
            descend,
            when(has_heavy_shapes, cap_shapes((8,), Guessing.RELATED)),
            cuts.in_blocks([cuts.halve, cuts.last_op, cuts.chunks], style),
        ]
    )


def opening(suspects: Sequence[int]) -> Search:
    """The cheapest big cuts. `suspects` are the uids of the ops that the error points at."""
    weights = each_edit(constants.strip_weights)

    def is_heavy(program: Program) -> bool:
        blobs = program.extras.blobs if program.extras else ()
        return sum(blob.end - blob.start for blob in blobs) > HEAVY_BYTES

    halving = cuts.in_blocks([cuts.halve], Style(coarse=True), nested=False)
    return sequence([when(is_heavy, weights), cuts.follow_hints(suspects), weights, halving])


def coarse() -> Search:
    """From thousands of ops to tens."""
    fallbacks = (Style(coarse=True, constants=True), Style(coarse=True, careful=True))
    return sequence(
        [
            _cutting(Style(coarse=True)),
            *(
                when(lambda program: _ops(program) > STALLED, _cutting(style))
                for style in fallbacks
            ),
        ]
    )


def fine(known: Container[Hashable], precision: int) -> Search:
    """One round of every pass. `known` moves have already failed on the same ops."""
    hopeful = partial(each_edit, known=known, hopeful=True)
    doubtful = partial(each_edit, known=known)
    return sequence(
        [
            each_edit(delete.delete_ops),
            hopeful(hoist.inline_calls),
            doubtful(hoist.lift_control_flow),
            hopeful(tuples.simplify_tuples),
            hopeful(constants.constants_to_arguments),
            hopeful(signature.drop_results),
            hopeful(signature.drop_arguments),
            hopeful(slots.drop_carried_values),
            doubtful(slots.drop_lanes),
            hopeful(mapped_inputs.drop_unread_inputs),
            doubtful(branches.drop_branches),
            doubtful(bodies.simplify_bodies),
            doubtful(forward.forward_operands),
            doubtful(forward.forward_into_broadcasts),
            doubtful(hoist.lift_bodies),
            doubtful(constants.fold_to_constants),
            on_change(
                cap_shapes((2, 8), Guessing.RELATED, known),
                cap_shapes((1,), Guessing.RELATED, known),
            ),
            shrink_extents(Guessing.RELATED, known, precision),
            cap_shapes((2,), Guessing.EQUAL, known),
            shrink_extents(Guessing.EQUAL, known, precision),
            hopeful(shapes.drop_unit_dimensions),
            doubtful(concatenations.shorten_concatenations),
            hopeful(element_types.plain_types),
            hopeful(merge.merge_equal_ops),
            hopeful(merge.merge_arguments),
            hopeful(constants.splat_constants),
            hopeful(attributes.drop_attributes),
            hopeful(attributes.drop_locations),
            doubtful(delete.delete_around_constants),
        ]
    )


def thinning() -> Search:
    """Only the passes that take ops away."""
    passes = (delete.delete_ops, forward.forward_operands, forward.forward_into_broadcasts)
    return sequence([each_edit(propose) for propose in passes])


def scrubbing() -> Search:
    return each_edit(scrub.scrub_names, hopeful=True, renames=True)
