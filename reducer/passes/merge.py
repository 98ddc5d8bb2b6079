"""Using one value where there were two."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import partial

from reducer.dialects.constants import computes, is_constant
from reducer.dialects.memory import has_effects
from reducer.dialects.names import known_as
from reducer.dialects.structure import is_plumbing
from reducer.ir import Graph, Op, Program, Value
from reducer.passes.cutting.cut import cut
from reducer.passes.edit import Edit


def _merge(program: Program, uid: int, into: int) -> Program | None:
    graph = program.graph
    value, first = graph.value_by_uid.get(uid), graph.value_by_uid.get(into)
    # An earlier edit of the same candidate may have changed the type of one.
    if not value or not first or value.type.bare != first.type.bare:
        return None
    gone = [graph.producer[value]] if value in graph.producer else []
    return cut(program, gone, rewire={value: first})


def _alike_arguments(graph: Graph) -> Iterator[list[Value]]:
    for function in graph.entries:
        alike: dict[Hashable, list[Value]] = defaultdict(list)
        for value in function.blocks[0].arguments:
            if value in graph.users:
                alike[value.type.bare, value.attrs.text].append(value)
        yield from (values for values in alike.values() if len(values) > 1)


def _equal_values(graph: Graph, equal: Mapping[Value, Value]) -> dict[Value, Value]:
    """Results of equal constants, and then of any ops that do the same to `equal` operands."""
    merged = dict(equal)
    for block in graph.owner:
        seen: dict[Hashable, Value] = {}
        for op in block.ops:
            if (
                len(op.results) == 1
                and not op.regions
                and graph.is_used(op)
                and not has_effects(op)
            ):
                (value,) = op.results
                operands = tuple(merged.get(each, each) for each in op.operands)
                first = seen.setdefault((op.name, operands, op.attrs.text, value.type), value)
                if first is not value:
                    merged[value] = first
    return {value: first for value, first in merged.items() if value not in equal}


def _merges(graph: Graph) -> Iterator[tuple[Op, Edit]]:
    arguments = {value: each[0] for each in _alike_arguments(graph) for value in each}
    for value, first in _equal_values(graph, arguments).items():
        op = graph.producer[value]
        what = "constants" if is_constant(op) or is_plumbing(op) else known_as(op)
        merge = partial(_merge, uid=value.uid, into=first.uid)
        yield op, Edit(("merge", value.uid, first.uid), f"with two equal {what} merged", merge)


def merge_equal_ops(program: Program) -> Iterator[Edit]:
    """Ops also count as equal if they take different arguments of one type."""
    return (edit for _, edit in _merges(program.graph))


def merge_equal_tensors(program: Program) -> Iterator[Edit]:
    """The same, but not of what may spell a size: two sizes in one value cannot shrink apart."""
    for op, edit in _merges(program.graph):
        if computes(op) and op.results[0].type.shaped:
            yield edit


def _merge_all(program: Program) -> Program | None:
    merged = _equal_values(program.graph, {})
    return cut(program, [program.graph.producer[value] for value in merged], rewire=merged)


def merge_all_equal_ops(program: Program) -> Iterator[Edit]:
    """Compilers do this first, so a bug may need two equal chains only to have them be one."""
    graph = program.graph
    if any(computes(graph.producer[value]) for value in _equal_values(graph, {})):
        yield Edit("merge all", "with all equal ops merged", _merge_all)


def _merge_all_into(program: Program, uids: tuple[int, ...]) -> Program:
    for uid in uids[1:]:
        program = _merge(program, uid, uids[0]) or program
    return program


def merge_arguments(program: Program) -> Iterator[Edit]:
    """All of one type or none: a merge removes no op, so it is not worth a compile for each."""
    for values in _alike_arguments(program.graph):
        uids = tuple(value.uid for value in values)
        merge = partial(_merge_all_into, uids=uids)
        yield Edit(("merge", uids), "with arguments of one type merged", merge)
