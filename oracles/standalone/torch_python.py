"""An exported graph as the source of a `torch.nn.Module`. Candidates and repros run as this."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from . import torch_text
else:
    import torch_text

MODEL = "Model"
UNKNOWN_SIZE = 4
"""For an argument whose size depended on the data. The same as in `arrays`."""
CPU = "torch.device('cpu')"
NOT_FINITE = re.compile(rf"{torch_text.STRING}|\b(inf|nan)\b")


@dataclass(frozen=True)
class ModelSource:
    imports: list[str]
    lines: list[str]
    nodes: dict[int, torch_text.GraphNode]
    """By the index of the line that computes each."""


def callee(target: str) -> str:
    if torch_text.PYTHON_TARGET.fullmatch(target):
        return target
    is_packet = target.count(".") == 1 and not target.startswith("higher_order.")
    return f"torch.ops.{target}.default" if is_packet else f"torch.ops.{target}"


def call_text(node: torch_text.GraphNode, operands: list[str], function: str | None = None) -> str:
    arguments = NOT_FINITE.sub(
        lambda m: f"torch.{m[1]}" if m[1] else m[0], node.arguments(operands)
    )
    return f"{function or callee(node.target)}({arguments})"


def shape_of(type: torch_text.ValueType) -> list[int]:
    return [UNKNOWN_SIZE if size is None else size for size in type.shape]


def made(function: str, type: torch_text.ValueType, *arguments: Any) -> str:
    """As in `torch.ones([2, 3], dtype=torch.int64)`."""
    words = list(map(str, arguments))
    if type.dtype != "f32" or function in ("full", "tensor"):
        words.append(f"dtype=torch.{torch_text.DTYPES[type.dtype]}")
    if type.device:
        words.append(f"device={type.device!r}")
    return laid_out(f"torch.{function}({', '.join(words)})", type)


def laid_out(tensor: str, type: torch_text.ValueType) -> str:
    if not type.order:
        return tensor
    back = [type.order.index(axis) for axis in range(len(type.order))]
    return f"{tensor}.permute({list(type.order)}).contiguous().permute({back})"


def arbitrary(type: torch_text.ValueType) -> str:
    """A tensor whose values do not matter. Zeros are in range as indices."""
    is_random = type.dtype in ("f16", "bf16", "f32", "f64", "c64", "c128")
    return made("randn" if is_random else "zeros", type, shape_of(type))


def _weight(node: torch_text.GraphNode, stored: Callable[[torch_text.GraphNode], str]) -> str:
    (how, data), (type,) = node.data, node.types
    if how == "stored":
        return stored(node)
    if how == "values":
        return made("tensor", type, data)
    if data in (0, 1):
        return made("ones" if data else "zeros", type, shape_of(type))
    return made("full", type, shape_of(type), data)


def _holding(node: torch_text.GraphNode, tensor: str) -> str:
    if node.target == "buffer":
        return f"self.register_buffer({node.name!r}, {tensor})"
    if node.target == "parameter":
        frozen = "" if node.types[0].is_inexact else ", requires_grad=False"
        tensor = f"torch.nn.Parameter({tensor}{frozen})"
    return f"self.{node.name} = {tensor}"


def model_source(
    graph: torch_text.ExportedGraph,
    stored: Callable[[torch_text.GraphNode], str] = lambda node: arbitrary(node.types[0]),
    device: str = "",
    spellings: Mapping[str, str] | None = None,
) -> ModelSource:
    """`stored` spells a stored weight. Ops make their tensors on `device`, and not on the CPU.

    `spellings` has Python functions to call in place of some ops.
    """
    lines: list[str] = []
    nodes: dict[int, torch_text.GraphNode] = {}
    weights = [node for node in graph.main.nodes if node.is_weight]

    def add_body(function: torch_text.Function, indent: str) -> None:
        held = {node.name for node in weights} if function is graph.main else set()

        def spelt(names: tuple[str, ...]) -> list[str]:
            return [f"self.{name}" if name in held else name for name in names]

        for node in function.nodes:
            if node.name in held:
                continue
            if node.is_weight:
                text = _weight(node, stored)
            else:
                text = call_text(node, spelt(node.operands), (spellings or {}).get(node.target))
            if device:
                text = text.replace(CPU, f"torch.device({device!r})")
            nodes[len(lines)] = node
            lines.append(f"{indent}{node.name} = {text}" if node.name else f"{indent}{text}")
        returned = spelt(function.returned)
        is_alone = function is graph.main and len(returned) == 1
        lines.append(f"{indent}return {returned[0] if is_alone else torch_text.as_tuple(returned)}")

    for function in graph.functions[:-1]:
        lines.append(f"def {function.name}({', '.join(name for name, _ in function.arguments)}):")
        add_body(function, "    ")
        lines += ["", ""]
    lines.append(f"class {MODEL}(torch.nn.Module):")
    if weights:
        lines += ["    def __init__(self):", "        super().__init__()"]
        lines += [f"        {_holding(node, _weight(node, stored))}" for node in weights]
        lines.append("")
    names = ", ".join(["self", *(name for name, _ in graph.main.arguments)])
    lines.append(f"    def forward({names}):")
    add_body(graph.main, "        ")
    used = {node.target.partition(".")[0] for node in graph.nodes}
    modules = [name for name in ("math", "operator", "torch") if name in {*used, "torch"}]
    return ModelSource([f"import {name}" for name in modules], lines, nodes)
