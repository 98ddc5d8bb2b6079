"""Rewrites an exported program so that it compiles. It computes what it did before.

program = workaround.apply(torch.export.export(model, args))
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch

DECOMPOSE: Sequence[str] = ()
"""Each of these ops is replaced by the simpler ops that PyTorch defines it by."""
RESHAPE: Sequence[str] = ()
"""Each of these ops changes only the shape, and is replaced by a reshape."""
BY_THE_ROUTE: Sequence[str] = ()
"""turbine decomposes these by itself when it is given a module, but not in an exported program."""


def op_named(name: str) -> Any:
    return operator.attrgetter(name)(torch.ops)


def decompositions(names: Sequence[str]) -> dict[Any, Any]:
    ops, defaults = list(map(op_named, names)), torch.export.default_decompositions()
    own = {op: defaults[op] for op in ops if op in defaults}
    return {**own, **torch._decomp.get_decompositions(ops)}


def as_reshapes(program: Any, names: Sequence[str]) -> Any:
    ops = set(map(op_named, names))
    for module in program.graph_module.modules():
        if not isinstance(module, torch.fx.GraphModule):
            continue
        for node in module.graph.nodes:
            if node.target in ops:
                shape = [size if isinstance(size, int) else -1 for size in node.meta["val"].shape]
                if shape.count(-1) <= 1:
                    node.target, node.kwargs = torch.ops.aten.reshape.default, {}
                    node.args = (node.args[0], shape)
        module.recompile()
    return program


def apply(
    program: Any,
    decompose: Sequence[str] = DECOMPOSE,
    reshape: Sequence[str] = RESHAPE,
    by_the_route: Sequence[str] = BY_THE_ROUTE,
) -> Any:
    """Takes and returns a `torch.export.ExportedProgram`. The one given is not changed."""
    table = decompositions([*by_the_route, *decompose])
    return as_reshapes(program.run_decompositions(table), reshape)
