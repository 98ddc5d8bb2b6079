"""The blocks of a program, as searches visit them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from reducer.engine.search.steps import Position, Search, for_each, searching
from reducer.ir import Block, Op, Program
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.liveness import CutMode, units


@dataclass(frozen=True)
class Place:
    """A block, named so that it can be found again after an edit."""

    owner: int
    index: int
    mode: CutMode

    def block(self, program: Program) -> Block | None:
        owner = program.graph.op_by_uid.get(self.owner)
        return owner.blocks[self.index] if owner and self.index < len(owner.blocks) else None

    def units(self, program: Program) -> list[Op]:
        block = self.block(program)
        return units(program.graph, block, self.mode) if block else []

    def keeping(self, program: Program, kept: Sequence[Op]) -> Callable[[], Program | None]:
        return lambda: cut(program, set(self.units(program)).difference(kept), self.mode)


BlockSearch = Callable[[Place, Program], Position | None]


def in_blocks(search: BlockSearch, mode: CutMode, nested: bool = True) -> Search:
    """Runs `search` on each block, outer ones first; unless `nested`, only on the outermost."""

    def parts(program: Program, done: Container[Place]) -> Iterator[tuple[Place, Search]]:
        graph = program.graph
        owners = [graph.root, *graph.entries, *(op for op in graph.ops if op.regions and nested)]
        for owner in owners:
            for index, block in enumerate(owner.blocks):
                place = Place(owner.uid, index, mode)
                if place not in done and len(block.ops) > 1 and len(place.units(program)) > 1:
                    yield place, searching(partial(search, place))

    return for_each(parts)
