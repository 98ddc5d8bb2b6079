"""Repeating an op, for bugs that need a certain amount of work but hardly care which.

Such a program is stuck: every op adds a little, so none can go. Extra copies of a weighty op make
room to delete the slight ones, and what is left of the copies may be fewer than those.
"""

from __future__ import annotations

from dataclasses import replace

from reducer.dialects.shapes.table import is_elementwise
from reducer.ir import Op, Program, Value
from reducer.ir.nodes import new_uid
from reducer.ir.rewrite import replace_ops


def _link(op: Op) -> int | None:
    """The operand through which copies of `op` can be chained."""
    if len(op.results) != 1 or op.regions or not op.results[0].type.shaped:
        return None
    return next((i for i, v in enumerate(op.operands) if v.type == op.results[0].type), None)


def repeatable(program: Program) -> list[Op]:
    """One op of each kind. Elementwise ones go last, since compilers fuse them into one."""
    kinds = {op.name: op for op in reversed(program.graph.ops) if _link(op) is not None}
    tensors = {op: sum(value.type.shaped for value in op.operands) for op in kinds.values()}
    return sorted(tensors, key=lambda op: (is_elementwise(op), -tensors[op]))


def repeated(program: Program, op: Op, count: int) -> tuple[Program, frozenset[int]]:
    """With a chain of `count` copies that leads into `op`, and their uids."""
    link = _link(op)
    assert link is not None
    chain, value = [], op.operands[link]
    for _ in range(count + 1):
        operands = (*op.operands[:link], value, *op.operands[link + 1 :])
        value = Value(value.type)
        chain.append(
            replace(op, operands=operands, results=(value,), uid=new_uid(), copy_of=op.origin)
        )
    chain[-1] = replace(op, operands=chain[-1].operands)
    root = replace_ops(program.root, {op.uid: chain})
    return program.with_root(root), frozenset(copy.uid for copy in chain[:-1])
