"""The search over a pass's edits: several at once while that works, else one by one."""

from __future__ import annotations

from collections.abc import Container, Hashable
from functools import partial

from reducer.engine.faults import guarded
from reducer.engine.steps import Move, Search, Step, Then
from reducer.ir import Program
from reducer.passes.edit import Edit, Pass

LARGEST_BATCH = 256


def _apply_all(edits: list[Edit], program: Program) -> Program:
    for edit in edits:
        program = edit.apply(program) or program
    return program


def each_edit(
    propose: Pass, known: Container[Hashable] = (), *, hopeful: bool = False, renames: bool = False
) -> Search:
    """`known` edits are left out. A `hopeful` pass starts by trying all its edits together."""
    name = propose.__name__.replace("_", " ")

    def start(then: Then, tried: frozenset[Hashable], count: int, program: Program) -> Step | None:
        proposed = guarded(name, lambda: list(propose(program))) or []
        edits = {e.key: e for e in proposed if e.key not in tried and e.key not in known}
        return attempt(then, tried, count, program, list(edits.values()), 0)

    def attempt(
        then: Then,
        tried: frozenset[Hashable],
        count: int,
        program: Program,
        edits: list[Edit],
        misses: int,
    ) -> Step | None:
        batch = edits[:count]
        if not batch:
            return then(program)
        done = tried | {edit.key for edit in batch}
        grown = min(2 * len(batch), LARGEST_BATCH) if hopeful or not misses else 1
        kept = partial(start, then, done, grown)
        build = partial(_apply_all, batch, program)
        if len(batch) > 1:
            halved = partial(attempt, then, tried, len(batch) // 2, program, edits, misses)
            return Step(
                program, build, Move(name, renames=renames), kept, halved, 0.6 if hopeful else 0.4
            )
        # One culprit has been found; the rest may still go together.
        resumed = LARGEST_BATCH if hopeful and not misses else 1
        skipped = partial(attempt, then, done, resumed, program, edits[1:], misses + 1)
        move = Move(name, batch[0].description, batch[0].key, renames, batch[0].apply)
        return Step(program, build, move, kept, skipped, 0.6 if hopeful and not misses else 0.2)

    return lambda program, then: start(then, frozenset(), LARGEST_BATCH if hopeful else 1, program)
