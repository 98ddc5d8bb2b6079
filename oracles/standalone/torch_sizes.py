"""The numbers of an exported graph that may be sizes, and guesses at which must shrink together.

Nothing here knows an op. `torch_shapes` asks PyTorch which guess holds.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from . import torch_text
else:
    import torch_text

INTEGER = re.compile(rf"{torch_text.STRING}|(?<![\w.+-])(\d+)(?![\w.])")
LARGEST_SIZE = 1 << 31
"""A larger number stands for "to the end"."""
MOST_COMPANIONS = 3

Change = dict[int, int]
"""New sizes, by the index of their slots."""


@dataclass(frozen=True)
class SizeSlot:
    """An axis of an argument or a weight, or an integer among an op's arguments."""

    value: str
    """The name of the argument, the weight or the op."""
    position: int
    size: int
    is_axis: bool
    least: int = 1
    """Export takes a dynamic axis of size 1 for a static one."""


def slots(graph: torch_text.ExportedGraph) -> list[SizeSlot]:
    """Changing sizes leaves their order as it is."""
    found = []
    weights = [(node.name, node.types[0]) for node in graph.main.nodes if _is_resizable(node)]
    for name, type in (*graph.main.arguments, *weights):
        for axis, size in enumerate(type.shape):
            found.append(SizeSlot(name, axis, size or 0, True, 2 if axis in type.dynamic else 1))
    for node in graph.nodes:
        if node.name and not node.is_weight:
            numbers = (int(match[1]) for match in INTEGER.finditer(node.template) if match[1])
            for position, size in enumerate(numbers):
                found.append(
                    SizeSlot(node.name, position, size if size < LARGEST_SIZE else 0, False)
                )
    return found


def _is_resizable(node: torch_text.GraphNode) -> bool:
    return node.is_weight and node.data[0] != "values"


def changed(graph: torch_text.ExportedGraph, change: Change) -> torch_text.ExportedGraph:
    """The types of its ops' results are left as they were."""
    new = {(s.value, s.position): change[i] for i, s in enumerate(slots(graph)) if i in change}
    touched = {name for name, _ in new}

    def retyped(name: str, type: torch_text.ValueType) -> torch_text.ValueType:
        shape = tuple(new.get((name, axis), size) for axis, size in enumerate(type.shape))
        return replace(type, shape=shape)

    def in_node(node: torch_text.GraphNode) -> torch_text.GraphNode:
        if node.name not in touched:
            return node
        if node.is_weight:
            return replace(node, types=(retyped(node.name, node.types[0]),))
        positions = itertools.count()

        def number(match: re.Match[str]) -> str:
            return str(new.get((node.name, next(positions)), match[0])) if match[1] else match[0]

        return replace(node, template=INTEGER.sub(number, node.template))

    functions = [replace(each, nodes=tuple(map(in_node, each.nodes))) for each in graph.functions]
    arguments = tuple((name, retyped(name, type)) for name, type in graph.main.arguments)
    functions[-1] = replace(functions[-1], arguments=arguments)
    return torch_text.ExportedGraph(tuple(functions))


def _distinct(slots: Sequence[SizeSlot], changes: Iterator[Change]) -> Iterator[Change]:
    seen = set()
    for change in changes:
        key = frozenset(change.items())
        if change and key not in seen and all(n >= slots[i].least for i, n in change.items()):
            seen.add(key)
            yield change


def together(slots: Sequence[SizeSlot], slot: int, limit: int) -> Iterator[Change]:
    """One size is `limit`, with all equal ones, or with all its multiples in proportion."""
    size = slots[slot].size
    multiples = {
        i: s.size // size * limit for i, s in enumerate(slots) if s.size and not s.size % size
    }
    equal = {index: new for index, new in multiples.items() if new == limit}
    groups = (
        {index: new for index, new in group.items() if slots[index].is_axis or numbers_too}
        for group in (equal, multiples)
        for numbers_too in (True, False)
    )
    return _distinct(slots, ({**group, slot: limit} for group in groups))


def changes(slots: Sequence[SizeSlot], slot: int, limit: int) -> Iterator[Change]:
    """The ways to bring one size down to `limit`, the likeliest first."""
    size = slots[slot].size
    followers: list[tuple[int, int]] = []
    for index, other in enumerate(slots):
        if index != slot and other.size > 1:
            in_proportion = other.size * limit // size if not other.size * limit % size else 0
            choices = dict.fromkeys((in_proportion, other.size - (size - limit), limit))
            followers += [(index, new) for new in choices if 0 < new < other.size]
    followers.sort(key=lambda each: (slots[each[0]].size % size != 0, slots[each[0]].size != size))
    some = (
        {**dict(chosen), slot: limit}
        for count in range(1, MOST_COMPANIONS + 1)
        for chosen in itertools.combinations(followers, count)
    )
    return _distinct(slots, itertools.chain([{slot: limit}], together(slots, slot, limit), some))


def all_at_once(slots: Sequence[SizeSlot], cap: int) -> Iterator[Change]:
    axes = {index: cap for index, s in enumerate(slots) if s.is_axis and s.size > cap}
    sizes = {slots[index].size for index in axes}
    numbers = {index: cap for index, s in enumerate(slots) if s.size in sizes}
    return _distinct(slots, iter((numbers, axes)))
