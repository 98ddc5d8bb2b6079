"""The typed view of an exported graph, and its sizes as PyTorch infers them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from oracles.errors import Unreadable
from oracles.pytorch.toolchain import TorchToolchain
from oracles.standalone import torch_sizes, torch_text
from reducer.dialects import fx
from reducer.formats.fx.conversion import DTYPES, NEEDED, to_graph, to_program
from reducer.ir import Attrs, Fields, Literal, Op, Program, Type, Value
from reducer.ir.codec import FreeSize
from reducer.ir.rewrite import map_ops, substitute, without


@dataclass(frozen=True)
class FxCodec:
    toolchain: TorchToolchain | None = None
    """Without one, shapes stay as they are."""

    def fields(self, op: Op) -> Fields:
        return {}

    def with_fields(self, op: Op, changes: Fields) -> Op:
        return op

    def literal(self, op: Op) -> Literal | None:
        if op.name not in fx.WEIGHTS:
            return None
        how, _, text = op.attrs[fx.ARGUMENTS].partition("=")
        if how == "fill":
            return Literal(True, float(ast.literal_eval(text)))
        return Literal(False, bulky=how == "stored")

    def with_splat(self, op: Op, number: int) -> Op:
        return replace(op, attrs=Attrs({fx.ARGUMENTS: f"fill={number}"}, NEEDED))

    def retyped(self, op: Op, changes: Mapping[Type, Type]) -> Op:
        if (text := op.attrs.get(fx.ARGUMENTS)) is None:
            return op
        for pair in changes.items():
            old, new = (f"torch.{torch_text.DTYPES[DTYPES[type.element]]}" for type in pair)
            text = re.sub(rf"{re.escape(old)}\b", new, text)
        return replace(op, attrs=op.attrs.updated({fx.ARGUMENTS: text}))

    def tiling(self, attrs: Attrs, symbols: Mapping[str, list[Op]]) -> tuple[int, ...]:
        return ()

    def manual_tiling(
        self, op: Op, attrs: Attrs, symbols: Mapping[str, list[Op]]
    ) -> tuple[int, ...]:
        return ()

    def attrs_without_axis(self, attrs: Attrs, axis: int) -> Attrs:
        return attrs

    def type_without_axis(self, type: Type, axis: int) -> Type:
        return replace(type, dims=without(type.dims, {axis}), layout="")

    def label(self, name: str) -> str:
        return name

    def free_sizes(self, program: Program) -> list[FreeSize]:
        graph = to_graph(program)
        named = dict(_named(graph, program))
        return [
            FreeSize(named[slot.value], slot.position, slot.size, slot.least, slot.is_axis)
            for slot in torch_sizes.slots(graph)
        ]

    def resized(self, program: Program, index: int | None, limit: int) -> Program | None:
        if self.toolchain is None:
            return None
        text = _resized(self.toolchain, torch_text.render(to_graph(program)), index, limit)
        if text is None:
            return None
        smaller = to_program(torch_text.parse(text), self)
        pairs = list(zip(program.graph.ops, smaller.graph.ops, strict=True))
        values = (
            each for old, new in pairs for each in zip(old.values(), new.values(), strict=True)
        )
        retyped = {old: _like(old, new) for old, new in values if old.type.dims != new.type.dims}
        texts = {old.uid: new.attrs.get(fx.ARGUMENTS) for old, new in pairs}

        def with_text(op: Op) -> Op:
            is_same = op.attrs.get(fx.ARGUMENTS) == texts[op.uid]
            return (
                op
                if is_same
                else replace(op, attrs=op.attrs.updated({fx.ARGUMENTS: texts[op.uid]}))
            )

        return program.with_root(map_ops(substitute(program.root, retyped), with_text))


def _like(old: Value, new: Value) -> Value:
    is_same_rank = len(old.type.dims) == len(new.type.dims)
    return replace(old, type=replace(new.type, layout=old.type.layout if is_same_rank else ""))


def _named(graph: torch_text.ExportedGraph, program: Program) -> Iterator[tuple[str, Value | Op]]:
    """Arguments and weights as values, and all else as ops."""
    for function, op in zip(graph.functions, program.root.blocks[0].ops, strict=False):
        (block,) = op.blocks
        yield from zip((name for name, _ in function.arguments), block.arguments, strict=True)
        for node, each in zip(function.nodes, block.ops, strict=True):
            yield node.name, each.results[0] if node.is_weight else each


@lru_cache(maxsize=256)  # Each round of the search asks again about a program that has not changed.
def _resized(toolchain: TorchToolchain, text: str, index: int | None, limit: int) -> str | None:
    try:
        return toolchain.resized(text, index, limit)
    except Unreadable:
        return None
