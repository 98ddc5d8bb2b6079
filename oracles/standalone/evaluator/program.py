"""An MLIR module as plain Python values, which are much faster to walk."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxlib.mlir import ir

if TYPE_CHECKING or __package__ != "evaluator":
    from .. import arrays
else:
    import arrays

NUMPY_READS = re.compile(r"f(?:16|32|64)|i1|u?i(?:8|16|32|64)")
ELEMENT = re.compile(r"0x[0-9A-F]+|[-+.\deE]+")
STRUCT_FIELD = re.compile(r"(\w+) = (\[[^\]]*\]|-?\d+)")
ENUM = re.compile(r"#\w+<\w+ (\w+)>")
NUMBER = re.compile(r"(-?\d+) : u?i\d+")
NOT_NEEDED = ("sharding", "frontend_attributes", "backend_config", "composite_attributes")


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: Any


@dataclass(frozen=True)
class Body:
    arguments: list[int]
    nodes: list[Node]
    yielded: list[int]


@dataclass(frozen=True)
class Node:
    """An op. Its operands and results are the numbers of values."""

    kind: str
    operands: list[int]
    results: list[int]
    operand_types: list[Any]
    types: list[Any]
    """A `Tensor` for each result, or None for a tuple."""
    attrs: dict[str, Any]
    bodies: list[Body]
    last_uses: list[int] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.types[0].shape)

    @property
    def dtype(self) -> Any:
        return self.types[0].dtype


def _tensor(text: str) -> Tensor | None:
    if text.startswith("tuple<"):
        return None
    shape, dtype = arrays.parse_type(text)
    if None in shape:
        raise arrays.CannotRun("A shape is dynamic.")
    return Tensor(tuple(size or 0 for size in shape), dtype)


def _constant(op: Any) -> Any:
    """Python can hold only some types of attribute, and the others are read from their text."""
    tensor, element = _tensor(str(op.result.type)), str(op.result.type.element_type)
    assert tensor is not None
    if 0 in tensor.shape:
        return np.zeros(tensor.shape, tensor.dtype)
    if NUMPY_READS.fullmatch(element):
        held = np.array(ir.DenseElementsAttr(op.attributes["value"]))
        return held.astype(tensor.dtype, copy=False).reshape(tensor.shape)
    text = op.get_asm(use_local_scope=True).partition("dense<")[2].partition(">")[0]
    if text.startswith('"0x'):
        flat = np.frombuffer(bytes.fromhex(text[3:-1]), tensor.dtype)
    else:
        part = np.zeros((), tensor.dtype).real.dtype if tensor.dtype.kind == "c" else tensor.dtype
        words = ELEMENT.findall(text)
        flat = np.array([_element(word, part) for word in words], part).view(tensor.dtype)
    return np.broadcast_to(flat[0], tensor.shape) if flat.size == 1 else flat.reshape(tensor.shape)


def _element(word: str, dtype: Any) -> Any:
    if word.startswith("0x"):
        return np.array(int(word, 16), f"u{dtype.itemsize}").view(dtype)
    return np.array(float(word)).astype(dtype)


def _attributes(op: Any) -> dict[str, Any]:
    """The fields of a struct, such as dimension numbers, count as attributes of their own."""
    if op.name == "stablehlo.constant":
        return {"value": _constant(op)}
    found: dict[str, Any] = {}
    named = op.attributes
    for each in (named[i] for i in range(len(named))):
        if "." in each.name or each.name in NOT_NEEDED:
            continue
        text = str(each.attr)
        if text.startswith("dense<"):
            found[each.name] = np.array(ir.DenseElementsAttr(each.attr)).tolist()
        elif text.startswith("array<"):
            words = text[:-1].partition(":")[2].split(",")
            found[each.name] = [ast.literal_eval(w.strip().title()) for w in words if w]
        elif match := NUMBER.fullmatch(text):
            found[each.name] = int(match[1])
        elif match := ENUM.fullmatch(text):
            found[each.name] = match[1]
        else:
            found[each.name] = {"true": True, "false": False}.get(text, text.strip('@"'))
            if text.startswith("#"):
                found |= {key: ast.literal_eval(x) for key, x in STRUCT_FIELD.findall(text)}
    return found


class _OpReader:
    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._tensors: dict[str, Tensor | None] = {}

    def body(self, block: Any) -> Body:
        *ops, end = (each.operation for each in block.operations)
        body = Body(self._of(block.arguments), list(map(self._node, ops)), self._of(end.operands))
        dying = {value for node in body.nodes for value in node.results} - set(body.yielded)
        for node in reversed(body.nodes):
            node.last_uses.extend(dying & _uses(node))
            dying.difference_update(node.last_uses)
        return body

    def _of(self, values: Any) -> list[int]:
        return [self._numbers.setdefault(value, len(self._numbers)) for value in values]

    def _types(self, values: Any) -> list[Tensor | None]:
        texts = [str(value.type) for value in values]
        self._tensors |= {text: _tensor(text) for text in texts if text not in self._tensors}
        return [self._tensors[text] for text in texts]

    def _node(self, op: Any) -> Node:
        return Node(
            op.name.removeprefix("stablehlo."),
            self._of(op.operands),
            self._of(op.results),
            self._types(op.operands),
            self._types(op.results),
            _attributes(op),
            [self.body(region.blocks[0]) for region in op.regions],
        )


def _uses(node: Node) -> set[int]:
    used = set(node.operands)
    for body in node.bodies:
        used.update(body.yielded, *map(_uses, body.nodes))
    return used


def functions_of(module: Any) -> dict[str, Body]:
    functions = [op for op in module.body.operations if op.operation.name == "func.func"]
    defined = (each for each in functions if len(each.regions[0].blocks))
    return {each.name.value: _OpReader().body(each.regions[0].blocks[0]) for each in defined}
