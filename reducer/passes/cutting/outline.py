"""Small parts of a large program, each of which is likely to hold a whole bug.

Most bugs lie within a few ops that touch, and a model's layers repeat.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property

from reducer.dialects.names import known_as
from reducer.ir import Block, Graph, Op, Program, Type
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.liveness import CutMode, units
from reducer.passes.heavy import weights_of

MODE = CutMode(coarse=True)
LARGEST_PIECE, LEAST_OPENED = 1 / 16, 16
"""A region is opened if it has more than this share of the program, and more ops than this."""


def _roughly(type: Type) -> Hashable:
    return type.element, len(type.dims)


def _exactly(type: Type) -> Hashable:
    return type


class Outline:
    """A program as a row of *pieces*: its ops, with each large loop or call opened up."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._weights = graph, graph.derived(weights_of)
        self._holders: dict[Op, tuple[Op, ...]] = {}
        """For each piece, the opened ops on the way to it."""
        self._opened: dict[Block, list[Op]] = {}
        self._largest = max(LARGEST_PIECE * self.weight(graph.entries), LEAST_OPENED)
        for block in graph.root.blocks:
            self._open(block, ())
        self.pieces = list(self._holders)
        self.whole = self.weight(self.pieces)

    def _open(self, block: Block, holders: tuple[Op, ...]) -> None:
        """A large function is listed for its first call only."""
        if block in self._opened:
            return
        self._opened[block] = units(self._graph, block, MODE)
        for op in self._opened[block]:
            large = self._large_blocks(op) if self._weights[op] > self._largest else []
            for inner in large:
                self._open(inner, (*holders, op))
            if not large:
                self._holders[op] = holders

    def _large_blocks(self, op: Op) -> list[Block]:
        """A small region, such as a loop's condition, stays whole."""
        owners = [op] if op.regions else self._graph.callees(op)
        return [
            block
            for region in (region for owner in owners for region in owner.regions)
            if self.weight(inner for block in region for inner in block.ops) > self._largest
            for block in region
        ]

    def weight(self, ops: Iterable[Op]) -> int:
        """How many ops they stand for."""
        return sum(self._weights[op] for op in ops)

    def share(self, pieces: Iterable[Op]) -> float:
        return self.weight(pieces) / self.whole

    @cached_property
    def _sources(self) -> dict[Op, list[Op]]:
        """For each op of an opened block, the ops of that block that it depends on."""
        flows = (self._graph.dependencies(block) for block in self._opened)
        return {op: list(flow.predecessors(op)) for flow in flows for op in flow}

    def with_sources(self, pieces: Iterable[Op], depth: int) -> set[Op]:
        """With the pieces that lie up to `depth` steps upstream."""
        found = set(pieces)
        newest = found
        for _ in range(depth):
            newest = {source for op in newest for source in self._sources[op]} - found
            found = found | newest
        return {op for op in found if op in self._holders}

    def firsts(self, depth: int, exact: bool = False) -> set[Op]:
        """The pieces that differ from all before them, in themselves or within `depth` steps
        upstream. Sizes are a difference only if `exact`."""
        own = _Looks(self._graph, _exactly if exact else _roughly)
        looks = {op: own[op] for op in self._sources}
        for _ in range(depth):
            looks = {
                op: hash((own[op], *(looks[source] for source in sources)))
                for op, sources in self._sources.items()
            }
        return set({looks[op]: op for op in reversed(self.pieces)}.values())

    def stretches(self, count: int) -> list[list[Op]]:
        """All pieces, in at most `count` runs of about equal weight."""
        ends = itertools.accumulate(self._weights[op] for op in self.pieces)
        runs: list[list[Op]] = [[] for _ in range(count)]
        for op, end in zip(self.pieces, ends, strict=True):
            runs[(end - 1) * count // self.whole].append(op)
        return [run for run in runs if run]

    def keeping(self, program: Program, pieces: Collection[Op]) -> Program | None:
        kept = {*pieces, *(holder for op in pieces for holder in self._holders[op])}
        gone = [op for ops in self._opened.values() for op in ops if op not in kept]
        return cut(program, gone, MODE)


class _Looks(dict[Op, int]):
    """Equal for ops of one kind and types that hold and refer to ops that look alike."""

    def __init__(self, graph: Graph, describe: Callable[[Type], Hashable]) -> None:
        self._graph, self._describe = graph, describe

    def __missing__(self, op: Op) -> int:
        self[op] = 0  # for a symbol that refers to itself
        inside = [inner for block in op.blocks for inner in block.ops]
        inside += [each for name in op.references() for each in self._graph.symbols.get(name, ())]
        types = (self._describe(value.type) for value in (*op.operands, *op.results))
        self[op] = hash((known_as(op), *types, *(self[each] for each in inside)))
        return self[op]
