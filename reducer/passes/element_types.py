"""Trying plain f32 and i32."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from reducer.dialects.elements import plain_element
from reducer.ir import Op, Program, Type
from reducer.ir.rewrite import map_ops, substitute
from reducer.passes.edit import Edit


def _retype(program: Program, old: str, new: str) -> Program:
    def change(type: Type) -> Type:
        return type.map(lambda leaf: replace(leaf, element=new) if leaf.element == old else leaf)

    values = [value for op in program.graph.ops for value in op.values()]
    types = {value.type: change(value.type) for value in values if change(value.type) != value.type}

    def refit(op: Op) -> Op:
        own = {value.type: types[value.type] for value in op.results if value.type in types}
        return program.codec.retyped(op, types if op.symbol else own) if own or op.symbol else op

    root = map_ops(program.root, refit)
    retyped = {
        value: replace(value, type=types[value.type]) for value in values if value.type in types
    }
    return program.with_root(substitute(root, retyped))


def plain_types(program: Program) -> Iterator[Edit]:
    """Replace one element type everywhere."""
    leaves = (leaf for op in program.graph.ops for v in op.values() for leaf in v.type.leaves())
    for old, new in dict.fromkeys((leaf.element, plain_element(leaf)) for leaf in leaves):
        if old != new:
            yield Edit(
                ("retype", old), f"in {new} instead of {old}", partial(_retype, old=old, new=new)
            )
