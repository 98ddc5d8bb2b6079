"""What to change in the model: near misses, tried again on the final program."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from reducer.dialects.constants import computes, is_constant
from reducer.dialects.names import known_as
from reducer.dialects.widths import next_wider
from reducer.engine.diagnosis.inquiry import Finding, Inquiry
from reducer.engine.judging.fate import Fate
from reducer.engine.search.steps import Move, SizeTried
from reducer.errors import Stopped
from reducer.faults import guarded
from reducer.formats.loading import format_of
from reducer.formats.source_lines import source_lines
from reducer.ir import Op, Program, Type
from reducer.passes.element_types import with_element

PURPOSE = "near misses"
AND_OTHERS = ", and other shapes to match"
MOST_CHANGES = 5
MOST_OTHERS = 3
"""That a minimal program compiles without one of its ops is little news, and costs a compile."""
LEAST_TELLING_EXTENT, LEAST_TELLING_RANK = 4, 4
"""That a bug needs two elements or a matrix helps nobody, since no model can do with less."""

Dims = tuple[int | None, ...]


@dataclass(frozen=True)
class Change:
    words: str
    """Complete "it compiles ..."."""
    at: tuple[str, ...]
    """The user's source lines."""


@dataclass(frozen=True)
class Changes(Finding):
    changes: tuple[Change, ...]
    others: tuple[str, ...]
    """Those that no user can follow: they take an op away, or leave hardly any elements."""

    @property
    def matters(self) -> list[str]:
        return [*(each.words for each in self.changes), *self.others]

    def facts(self) -> Mapping[str, Any]:
        return {"changes": [{"change": each.words, "at": list(each.at)} for each in self.changes]}


def changes(inquiry: Inquiry) -> Changes | None:
    if not inquiry.near_misses:
        return None
    inquiry.announce(PURPOSE)
    best, found, others = inquiry.given.program, dict[str, Change](), set[str]()
    with contextlib.suppress(Stopped):
        for move in _moves(inquiry):
            edited = guarded(PURPOSE, partial(move.redo, best)) if move.redo else None
            if not edited or _loses_data(best, edited):
                continue
            words, pairs = move.description, []
            if _wiring(edited) == _wiring(best):
                by_uid = edited.graph.op_by_uid
                pairs = [(op, by_uid[uid]) for uid, op in _computing_ops(best).items()]
                words = _worded(move, best, pairs)
            tells = bool(pairs) and _tells(move, best, pairs) and not _sets_data(best, edited)
            is_full = len(found) >= MOST_CHANGES if tells else len(others) >= MOST_OTHERS
            gist = words.removesuffix(AND_OTHERS)
            if is_full or words in others or gist in found:
                continue
            if replace(inquiry.given, program=edited).trial(PURPOSE).fate is not Fate.CURED:
                continue
            if tells:
                changed = [old for old, new in pairs if _differ(old, new)]
                lines = source_lines(inquiry.original, inquiry.original, changed)
                found[gist] = Change(words, tuple(lines))
            else:
                others.add(words)
    return Changes(tuple(found.values()), tuple(sorted(others)))


def _loses_data(program: Program, edited: Program) -> bool:
    """A constant of another type is filled with ones, and that may be what the bug minds."""
    for old in filter(is_constant, program.graph.ops):
        new = edited.graph.op_by_uid.get(old.uid)
        if new and _types(new) != _types(old):
            before, after = program.codec.literal(old), edited.codec.literal(new)
            if before and after and (before != after or not before.splat):
                return True
    return False


def _sets_data(program: Program, edited: Program) -> bool:
    """A model's constants are not the user's to choose."""
    graph = edited.graph
    pairs = ((op, graph.op_by_uid.get(op.uid)) for op in filter(is_constant, program.graph.ops))
    return any(
        new and _types(new) == _types(old) and new.attrs.text != old.attrs.text
        for old, new in pairs
    )


def _tells(move: Move, program: Program, pairs: list[tuple[Op, Op]]) -> bool:
    reshaped = [(old, new) for old, new in pairs if _shapes(old) != _shapes(new)]
    if not reshaped or any(_is_attribute_of(move, old) for old, _ in pairs):
        return True
    if any(list(_losses(program, old, new)) for old, new in reshaped):
        return True
    shapes = (
        each for old, new in reshaped for each in zip(_shapes(old), _shapes(new), strict=False)
    )
    return any(_is_telling_shape(before, after) for before, after in shapes)


def _is_telling_shape(before: Dims, after: Dims) -> bool:
    if len(before) != len(after):
        return len(before) >= LEAST_TELLING_RANK
    changed = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
    # An extent that was empty or dynamic is news at any size.
    return any(not old or (new or 0) >= LEAST_TELLING_EXTENT for old, new in changed)


def _is_attribute_of(move: Move, op: Op) -> bool:
    """The search knows a size in an op's attributes only by its number."""
    extent = move.key.extent if isinstance(move.key, SizeTried) else None
    return isinstance(extent, tuple) and extent[0] == op.uid


def _computing_ops(program: Program) -> dict[int, Op]:
    return {op.uid: op for op in program.graph.ops if computes(op)}


def _moves(inquiry: Inquiry) -> Iterator[Move]:
    """Of the sizes of one axis, only that nearest to the failing one."""
    ops = inquiry.given.program.graph.ops
    leaves = (leaf for op in ops for value in op.values() for leaf in value.type.leaves())
    for old in dict.fromkeys(leaf.element for leaf in leaves):
        if new := next_wider(old):
            redo = partial(with_element, old=old, new=new)
            yield Move(PURPOSE, f"in {new} instead of {old}", redo=redo)
    sizes: dict[Hashable, tuple[int, Move]] = {}
    for move in (miss.move for miss in inquiry.near_misses if miss.compiles):
        if not isinstance(move.key, SizeTried):
            yield move
        elif move.key.size > sizes.get(move.key.extent, (-1,))[0]:
            sizes[move.key.extent] = move.key.size, move
    yield from (move for _, move in sizes.values())


def _name(op: Op) -> str:
    return known_as(op).removeprefix("hlo.")


def _types(op: Op) -> list[Type]:
    return [value.type for value in (*op.operands, *op.results)]


def _shapes(op: Op) -> list[Dims]:
    return [leaf.dims for type in _types(op) for leaf in type.leaves()]


def _differ(old: Op, new: Op) -> bool:
    return _types(old) != _types(new) or old.attrs != new.attrs


def _wiring(program: Program) -> dict[int, list[int]]:
    """What each op takes, leaving constants aside."""
    graph = program.graph
    fixed = {value for op in graph.ops if is_constant(op) for value in op.results}
    ops = (op for op in graph.ops if not is_constant(op))
    return {op.uid: [value.uid for value in op.operands if value not in fixed] for op in ops}


def _worded(move: Move, program: Program, pairs: list[tuple[Op, Op]]) -> str:
    for old, new in pairs:
        if _is_attribute_of(move, old):
            before, after = program.codec.fields(old), program.codec.fields(new)
            changed = (name for name in after if after[name] != before.get(name))
            if values := " and ".join(f"{name} = {json.dumps(after[name])}" for name in changed):
                return f"with {values} in {_name(old)}"
    reshaped = [(old, new) for old, new in pairs if _shapes(old) != _shapes(new)]
    if not reshaped or any(len(_types(old)) != len(_types(new)) for old, new in reshaped):
        return move.description
    # One size is tied to others, so only the types themselves are sure to be true.
    spell = format_of(program).type_text
    swaps: dict[tuple[Type, Type], str] = {}
    for old, new in reshaped:
        for a, b in zip(_types(old), _types(new), strict=True):
            if a != b:
                swaps.setdefault((a, b), f"{spell(b)} instead of {spell(a)} in {_name(old)}")
    words = f"with {next(iter(swaps.values()))}"
    if len(swaps) > 1:
        words += AND_OTHERS
    losses = " and ".join(each for pair in reshaped for each in _losses(program, *pair))
    return f"{words}, which leaves {losses}" if losses else words


def _losses(program: Program, old: Op, new: Op) -> Iterator[str]:
    """An axis can take a whole feature with it, such as the batching of a gather."""
    before, after = program.codec.fields(old), program.codec.fields(new)
    lists = (name for name, value in before.items() if value and isinstance(value, tuple))
    if emptied := [name for name in lists if not after.get(name)]:
        yield f"{_name(old)} no {' or '.join(emptied)}"
