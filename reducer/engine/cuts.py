"""The searches that delete ops in bulk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from reducer.engine.order import op_count
from reducer.engine.steps import Move, Search, Step, Then, deferred, sequence
from reducer.ir import Block, Op, Program
from reducer.passes.cut import cut
from reducer.passes.hints import surroundings
from reducer.passes.liveness import Style, units
from reducer.passes.orderings import by_distance, by_paths

FEW = 6
"""Up to this many ops in a block are left to be deleted one by one."""
MANY = 16
"""From this many on, it pays to find the last op that matters."""
RADII = (3, 16, 96)
HINT_MISSES = 4


@dataclass(frozen=True)
class Place:
    """A block, named so that it can be found again after an edit."""

    owner: int
    index: int
    style: Style

    def block(self, program: Program) -> Block | None:
        owner = program.graph.op_by_uid.get(self.owner)
        return owner.blocks[self.index] if owner and self.index < len(owner.blocks) else None

    def units(self, program: Program) -> list[Op]:
        block = self.block(program)
        return units(program.graph, block, self.style) if block else []

    def keeping(self, program: Program, kept: Sequence[Op]) -> Callable[[], Program | None]:
        return lambda: cut(program, set(self.units(program)).difference(kept), self.style)


BlockSearch = Callable[[Place, Then, Program], Step | None]


def _in_place(search: BlockSearch, place: Place, program: Program, then: Then) -> Step | None:
    return search(place, then, program)


def in_blocks(searches: Sequence[BlockSearch], style: Style, nested: bool = True) -> Search:
    """Runs `searches` on each block, outer ones first; unless `nested`, only on the outermost."""

    def start(then: Then, done: frozenset[Place], program: Program) -> Step | None:
        graph = program.graph
        owners = [graph.root, *graph.entries, *(op for op in graph.ops if op.regions and nested)]
        for owner in owners:
            for index, block in enumerate(owner.blocks):
                place = Place(owner.uid, index, style)
                if place not in done and len(block.ops) > 1 and len(place.units(program)) > 1:
                    steps = sequence([partial(_in_place, search, place) for search in searches])
                    return deferred(
                        program, partial(steps, program, partial(start, then, done | {place}))
                    )
        return then(program)

    return lambda program, then: start(then, frozenset(), program)


def halve(place: Place, then: Then, program: Program, tried: int = 0) -> Step | None:
    """Keeps one half of the block, or the middle, for as long as that works."""
    ops = place.units(program)
    half, quarter = len(ops) // 2, len(ops) // 4
    windows = (ops[:half], ops[half:], ops[quarter : quarter + half])
    if (len(ops) <= FEW and not _is_heavy(program, ops)) or len(ops) < 2 or tried == len(windows):
        return then(program)
    other = partial(halve, place, then, program, tried + 1)
    build = place.keeping(program, windows[tried])
    return Step(
        program, build, Move("halve"), partial(halve, place, then), other, (0.49, 0.9, 0.5)[tried]
    )


def _is_heavy(program: Program, ops: list[Op]) -> bool:
    """Whether the ops hold or call many more, so that even a few are worth bisecting."""
    bodies = (body for op in ops for body in program.graph.bodies(op))
    return sum(len(body.ops) for body in bodies) > MANY


def last_op(place: Place, then: Then, program: Program, low: int | None = None) -> Step | None:
    """Bisects the prefix, and then keeps ever fewer of the ops around its last one."""
    ops = place.units(program)
    if low is None and len(ops) < MANY:
        return then(program)
    low = len(ops) // 2 if low is None else low
    if len(ops) - low <= 1:
        return _around_last(place, then, program)
    middle = (low + len(ops)) // 2
    shorter = partial(last_op, place, then, low=low)
    longer = partial(last_op, place, then, program, middle)
    return Step(
        program, place.keeping(program, ops[:middle]), Move("bisect"), shorter, longer, 0.49
    )


def _around_last(place: Place, then: Then, program: Program) -> Step | None:
    import networkx as nx

    ops, block = place.units(program), place.block(program)
    if not ops or not block:
        return then(program)
    last = ops[-1].uid

    def grow(count: int, program: Program) -> Step | None:
        op = program.graph.op_by_uid.get(last)
        near = by_distance(program.graph, op, place.style) if op else []
        if count > len(near) * 3 // 4:
            return then(program)
        further = partial(grow, 2 * count, program)
        return Step(
            program, place.keeping(program, near[:count]), Move("neighbours"), then, further, 0.3
        )

    producers = [ops[-1], *nx.ancestors(program.graph.dependencies(block), ops[-1])]
    build = place.keeping(program, producers)
    return Step(program, build, Move("producers"), partial(grow, 4), partial(grow, 8, program), 0.6)


Group = tuple[int, ...]


def _halves(group: Group) -> tuple[Group, Group]:
    return group[: len(group) // 2], group[len(group) // 2 :]


def chunks(place: Place, then: Then, program: Program) -> Step | None:
    """Delta debugging over runs of ops that follow the data flow, side branches first."""
    block = place.block(program)
    if not block or len(place.units(program)) <= FEW:
        return then(program)

    def step(queue: tuple[tuple[Group, ...], ...], program: Program) -> Step | None:
        """Each entry is a group, or both halves of one that could not go as a whole."""
        if not queue:
            return then(program)
        (group, *sibling), rest = queue[0], queue[1:]
        ops = [op for uid in group if (op := program.graph.op_by_uid.get(uid))]
        # If one half can go, the other cannot.
        kept = partial(step, (*rest, *(_halves(each) for each in sibling if len(each) > 2)))
        split = (_halves(group),) if len(group) > 2 else ()
        rejected = partial(step, (*((each,) for each in sibling), *rest, *split), program)
        if len(ops) < 2:
            return deferred(program, rejected)
        return Step(
            program, partial(cut, program, ops, place.style), Move("chunks"), kept, rejected, 0.4
        )

    order = tuple(op.uid for op in reversed(by_paths(program.graph, block, place.style)))
    return step((_halves(order),), program)


def follow_hints(suspects: Sequence[int]) -> Search:
    """Tries the surroundings of each suspect at growing radius, until a few tries have failed."""
    trials = [
        (uid, radius)
        for radii in (RADII[:2], RADII[2:])
        for uid in suspects[:2]
        for radius in radii
    ]

    def start(index: int, program: Program, then: Then) -> Step | None:
        if index == min(len(trials), HINT_MISSES):
            return then(program)
        uid, radius = trials[index]
        op = program.graph.op_by_uid.get(uid)
        worthwhile = program.graph.derived(op_count) > 2 * radius

        def build() -> Program | None:
            return surroundings(program, op, radius) if op and worthwhile else None

        return Step(
            program, build, Move("hint"), then, partial(start, index + 1, program, then), 0.55
        )

    return partial(start, 0)
