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

KINDS = 2


def _can_chain(op: Op) -> bool:
    # Compilers fuse a chain of elementwise ops into one, so that it adds nothing.
    if len(op.results) != 1 or op.regions or is_elementwise(op):
        return False
    type = op.results[0].type
    return type.shaped and any(value.type == type for value in op.operands)


def _chain(op: Op, count: int) -> list[Op]:
    """`op` and `count` copies after it. Each takes all that it can from the one before, so that
    no shared operand is a short cut through the chain."""
    (result,) = op.results
    chain = [replace(op, results=(Value(result.type),))]
    for number in range(count):
        (last,) = chain[-1].results
        operands = tuple(last if value.type == last.type else value for value in op.operands)
        results = (result if number == count - 1 else Value(result.type),)
        chain.append(
            replace(op, operands=operands, results=results, uid=new_uid(), copy_of=op.origin)
        )
    return chain


def repeated(program: Program, count: int) -> tuple[Program, frozenset[int]]:
    """With `count` more copies of an op of each of a few kinds, and the copies' uids."""

    def links(op: Op) -> int:
        return sum(value.type == op.results[0].type for value in op.operands)

    kinds: dict[str, Op] = {}
    for op in sorted(filter(_can_chain, program.graph.ops), key=lambda op: -links(op)):
        kinds.setdefault(op.name, op)
    chains = {op.uid: _chain(op, count) for op in list(kinds.values())[:KINDS] if count}
    copies = frozenset(copy.uid for chain in chains.values() for copy in chain[1:])
    return program.with_root(replace_ops(program.root, chains)), copies
