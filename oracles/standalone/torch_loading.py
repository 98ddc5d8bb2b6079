"""Makes a module and its arguments of an exported graph's text."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from . import torch_python, torch_shapes, torch_text
else:
    import torch_python
    import torch_shapes
    import torch_text

LEAST_LIFTED_BYTES = 1 << 16
"""A smaller weight costs a compile nothing, and may well be folded into the bug."""


def dtype_of(type: torch_text.ValueType) -> Any:
    return getattr(torch, torch_text.DTYPES[type.dtype])


def fitted(tensor: Any, type: torch_text.ValueType) -> Any:
    """The corner of `tensor` that has the shape, with the type's strides and device."""
    corner = tensor[tuple(slice(size) for size in type.shape)]
    corner = corner.to(type.device or "cpu", dtype_of(type))
    order = type.order or tuple(range(corner.ndim))
    back = [order.index(axis) for axis in range(corner.ndim)]
    return corner.permute(order).contiguous().permute(back)


def seeded(type: torch_text.ValueType, seed: int) -> Any:
    generator, shape = torch.Generator().manual_seed(seed), torch_python.shape_of(type)
    if not type.is_inexact:
        return fitted(torch.zeros(shape), type)
    wide = torch.complex64 if type.dtype.startswith("c") else torch.float32
    return fitted(torch.randn(shape, generator=generator, dtype=wide), type)


@dataclass(frozen=True)
class Weights:
    file: Path | None

    @functools.cached_property
    def tensors(self) -> list[Any]:
        """Mapped, so that only those that are read cost anything."""
        return torch.load(self.file, mmap=True, weights_only=True) if self.file else []

    def of(self, node: torch_text.GraphNode) -> Any:
        """Made up, if the text has travelled without its weights."""
        number, (type,) = node.data[1], node.types
        if not 0 <= number < len(self.tensors):
            return seeded(type, int(node.name[1:]))
        return fitted(self.tensors[number], type)


def lifted(
    graph: torch_text.ExportedGraph,
) -> tuple[torch_text.ExportedGraph, list[torch_text.GraphNode]]:
    """With its large weights as further arguments, and those weights."""
    large = [node for node in graph.stored if node.types[0].bytes >= LEAST_LIFTED_BYTES]
    names, main = {node.name for node in large}, graph.main
    arguments = (*main.arguments, *((node.name, node.types[0]) for node in large))
    nodes = tuple(node for node in main.nodes if node.name not in names)
    return graph.with_main(replace(main, arguments=arguments, nodes=nodes)), large


def arguments(graph: torch_text.ExportedGraph, inputs: Path | None) -> list[Any]:
    """Those that `inputs` lacks are made up. Without `inputs`, values do not matter."""
    types = [type for _, type in graph.main.arguments]
    if inputs is None:
        return list(map(torch_shapes.blank, types))
    import numpy as np

    with np.load(inputs) as stored:
        held = {int(name.rpartition("_")[2]): torch.from_numpy(stored[name]) for name in stored}
    return [fitted(held[i], t) if i in held else seeded(t, i) for i, t in enumerate(types)]


def widened(graph: torch_text.ExportedGraph) -> torch_text.ExportedGraph:
    """In double precision throughout. Only the types of arguments and weights are kept right."""
    wider = {"f16": "f64", "bf16": "f64", "f32": "f64", "c64": "c128"}

    def wide(type: torch_text.ValueType) -> torch_text.ValueType:
        return replace(type, dtype=wider.get(type.dtype, type.dtype))

    def in_node(node: torch_text.GraphNode) -> torch_text.GraphNode:
        template = node.template
        for old, new in wider.items():
            names = torch_text.DTYPES
            template = template.replace(f"torch.{names[old]}", f"torch.{names[new]}")
        return replace(node, template=template, types=tuple(map(wide, node.types)))

    return torch_text.ExportedGraph(
        tuple(
            replace(
                function,
                arguments=tuple((name, wide(type)) for name, type in function.arguments),
                nodes=tuple(map(in_node, function.nodes)),
            )
            for function in graph.functions
        )
    )


def model_of(
    graph: torch_text.ExportedGraph,
    weights: Weights,
    file: Path,
    device: str = "",
    spellings: Mapping[str, str] | None = None,
) -> tuple[Any, dict[int, torch_text.GraphNode]]:
    """The module, whose source is written to `file`, and the op of each line there."""
    stored = {node.name: node for node in graph.nodes if node.is_weight}
    source = torch_python.model_source(graph, lambda n: f"weight({n.name!r})", device, spellings)
    file.write_text("\n".join([*source.imports, *source.lines, ""]), encoding="utf-8")
    spec: Any = importlib.util.spec_from_file_location(file.stem, file.absolute())
    module: Any = importlib.util.module_from_spec(spec)
    module.weight = lambda name: weights.of(stored[name])
    sys.modules[file.stem] = module
    spec.loader.exec_module(module)
    lines = {index + len(source.imports) + 1: node for index, node in source.nodes.items()}
    return getattr(module, torch_python.MODEL)(), lines


def exported(model: Any, args: tuple[Any, ...], graph: torch_text.ExportedGraph) -> Any:
    axes = [type.dynamic for _, type in graph.main.arguments]
    shapes = [dict.fromkeys(each, torch.export.Dim.AUTO) or None for each in axes]
    return torch.export.export(
        model, args, dynamic_shapes=shapes if any(axes) else None, strict=False
    )
