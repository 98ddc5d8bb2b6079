"""Finds edits that make the failure, by making them on a program that does not have it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from reducer.dialects.attributes import is_optional
from reducer.dialects.constants import is_constant
from reducer.dialects.names import known_as
from reducer.dialects.structure import counts
from reducer.engine.judging.fate import Fate
from reducer.engine.judging.gate import OracleGate
from reducer.ir import Op, Program
from reducer.ir.rewrite import map_ops
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.likeness import (
    between,
    counterparts,
    look,
    neighbours,
    only,
    role,
    working_ops,
)
from reducer.passes.element_types import with_element

PURPOSE = "control"
MOST_PLACES = 3
"""Of the places where the model has the very same op. Each costs a small compile."""
MOST_TWINS = 2
"""Each costs a small compile or two. A second is for an edit that means nothing to the first."""


@dataclass(frozen=True)
class Bar:
    """What a new search must not do."""

    description: str
    """The edit, as in "changing bf16 to f32"."""
    allows: Callable[[Program], bool]


@dataclass(frozen=True)
class _Alteration:
    """Something that the search did to the result's ops."""

    redo: Callable[[Program], Program | None]
    bar: Bar


def _sources(result: Program, original: Program) -> dict[Op, Op]:
    """The result's ops and functions, each with the one of `original` that it stems from."""
    by_uid = original.graph.op_by_uid
    return {op: by_uid[op.origin] for op in result.graph.ops if op.origin in by_uid}


def _dropping(kind: str, key: str, original: Program) -> _Alteration:
    def drop(op: Op) -> Op:
        has_it = key in op.attrs and known_as(op) == kind
        return replace(op, attrs=op.attrs.updated({key: None})) if has_it else op

    def allows(program: Program) -> bool:
        pairs = _sources(program, original).items()
        return all(
            key in op.attrs for op, old in pairs if key in old.attrs and known_as(old) == kind
        )

    return _Alteration(
        lambda program: program.with_root(map_ops(program.root, drop)),
        Bar(f"dropping {key} from {kind}", allows),
    )


def _retypings(result: Program, original: Program) -> Iterator[tuple[str, str]]:
    for op, source in _sources(result, original).items():
        old = {value.uid: value.type.element for value in (*source.operands, *source.results)}
        for value in (*op.operands, *op.results):
            if old.get(value.uid, value.type.element) != value.type.element:
                yield old[value.uid], value.type.element


def _retyping(old: str, new: str, original: Program) -> _Alteration:
    return _Alteration(
        lambda program: with_element(program, old, new),
        Bar(f"changing {old} to {new}", lambda p: (old, new) not in _retypings(p, original)),
    )


def _lost_constants(result: Program, original: Program) -> bool:
    """Whether an op takes an argument where the input gives it a constant."""
    return any(
        new not in result.graph.producer
        and (made := original.graph.producer.get(old))
        and is_constant(made)
        for op, source in _sources(result, original).items()
        if counts(op)
        for new, old in zip(op.operands, source.operands, strict=False)
    )


def _constants_as_arguments(original: Program) -> _Alteration:
    return _Alteration(
        lambda program: cut(program, list(filter(is_constant, program.graph.ops))),
        Bar("making an argument of a constant", lambda p: not _lost_constants(p, original)),
    )


def _changes(result: Program, original: Program) -> list[_Alteration]:
    dropped = (
        (known_as(source), key)
        for op, source in _sources(result, original).items()
        for key in source.attrs
        if key not in op.attrs and is_optional(source, key)
    )
    changes = [_dropping(kind, key, original) for kind, key in dict.fromkeys(dropped)]
    changes += [_retyping(*pair, original) for pair in dict.fromkeys(_retypings(result, original))]
    if _lost_constants(result, original):
        changes.append(_constants_as_arguments(original))
    return changes


def _redone(program: Program, changes: list[_Alteration]) -> Program:
    for change in changes:
        program = change.redo(program) or program
    return program


def _keeping(groups: list[list[Op]], original: Program) -> Bar:
    """Where one op of a group stays, so must the group's neighbours."""
    origins = [
        ({op.origin for op in ops}, {op.origin for op in _around(original, ops)}) for ops in groups
    ]

    def allows(program: Program) -> bool:
        left = {op.origin for op in program.graph.ops}
        return all(centre.isdisjoint(left) or around <= left for centre, around in origins)

    return Bar(f"cutting {known_as(groups[0][0])} off from its neighbours", allows)


def _around(program: Program, ops: list[Op]) -> list[Op]:
    return list({near for op in ops for near in neighbours(program.graph, op)}.difference(ops))


def _input_ops(result: Program, original: Program) -> list[Op]:
    sources = _sources(result, original)
    return [sources[op] for op in result.graph.derived(working_ops) if op in sources]


def _twins(result: Program, source: Op, original: Program, among: Iterable[Op]) -> list[list[Op]]:
    """For each of `among` that has them, the ops that stand around it as the result's do."""
    ops = _input_ops(result, original)
    return list(filter(None, (counterparts(original.graph, ops, source, each) for each in among)))


def suspect_edit(
    result: Program, key: Op, original: Program, healthy: Program, gate: OracleGate
) -> Bar | None:
    """Treats twins of `key` as the search treated it. They are in `healthy`, which passes."""
    by_uid = original.graph.op_by_uid
    if not (source := by_uid.get(key.origin)):
        return None
    left = (by_uid.get(op.uid) for op in healthy.graph.derived(working_ops))
    like = [op for op in left if op and known_as(op) == known_as(source)]
    twins = [
        group
        for group in _twins(result, source, original, like)
        if all(each.uid in healthy.graph.op_by_uid for each in group)
    ]
    twins.sort(key=lambda found: -len(found[0].attrs.keys() & source.attrs.keys()))
    changes = _changes(result, original)
    for group in twins[:MOST_TWINS]:
        alone = only(original, group)
        if not alone or not gate.shows_bug(_redone(alone, changes), PURPOSE):
            continue
        if gate.shows_bug(alone, PURPOSE):
            return _keeping([_input_ops(result, original)], original)
        for count, change in enumerate(changes, 1):
            if gate.shows_bug(_redone(alone, changes[:count]), PURPOSE):
                return change.bar
    return None


def suspect_cut(result: Program, key: Op, original: Program, gate: OracleGate) -> Bar | None:
    """For twins that are the very same op, and so leave the model together with `key`.

    One that passes among its neighbours, and fails without them, shows that the cut is to blame.
    """
    graph = original.graph
    if not (source := graph.op_by_uid.get(key.origin)):
        return None
    copies = (op for op in (source, *graph.derived(working_ops)) if look(op) == look(source))
    places: dict[Hashable, Op] = {}
    for op in copies:
        places.setdefault(role(graph, op), op)
    groups = _twins(result, source, original, places.values())[:MOST_PLACES]

    def is_spoilt_by_the_cut(group: list[Op]) -> bool:
        if _fate_among_neighbours(group, original, gate) is not Fate.CURED:
            return False
        alone = only(original, group)
        return alone is not None and gate.shows_bug(alone, PURPOSE)

    if len(groups) > 1 and any(gate.runner.each(is_spoilt_by_the_cut, groups)):
        return _keeping(groups, original)
    return None


def fate_in_context(result: Program, original: Program, gate: OracleGate) -> Fate:
    """That of the result's ops as the input has them, with what lies between and around."""
    return _fate_among_neighbours(_input_ops(result, original), original, gate)


def _fate_among_neighbours(ops: list[Op], original: Program, gate: OracleGate) -> Fate:
    ops = between(original.graph, ops)
    wider = only(original, [*ops, *_around(original, ops)]) if ops else None
    return gate.fate(wider, PURPOSE).fate if wider else Fate.UNKNOWN
