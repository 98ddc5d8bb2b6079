"""Turns the rewrites that a graph's ops are marked with into the lists of `torch_workaround`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import torch_python, torch_text, torch_workaround
else:
    import torch_python
    import torch_text
    import torch_workaround

MODEL_LINE = re.compile(r'model\.py", line (\d+)')
SHAPE_ONLY = re.compile(
    r"aten\.(?:squeeze|unsqueeze|flatten|unflatten|ravel|(?:view|reshape)_as)\."
)
"""They keep the elements and their order."""


class NoRewrite(Exception):
    """A mark would change nothing."""


def _fits(rewrite: str, name: str) -> bool:
    if rewrite == "reshape":
        return bool(SHAPE_ONLY.match(name))
    # Decomposing anything also replaces each op that works in place.
    is_in_place = torch_workaround.op_named(name)._schema.is_mutable
    return bool(is_in_place or torch_workaround.decompositions([name]))


def _made_by(program: Any, lines: set[int]) -> list[str]:
    """The kinds of the ops that stem from these lines of the model."""
    found = []
    for node in program.graph.nodes:
        stems_from = set(map(int, MODEL_LINE.findall(node.meta.get("stack_trace") or "")))
        if hasattr(node.target, "overloadpacket") and stems_from & lines:
            found.append(str(node.target))
    return list(dict.fromkeys(found))


def by_the_route(options: Mapping[str, str]) -> list[str]:
    if options.get("route") != "turbine" or options.get("decompose") != "yes":
        return []
    from iree.turbine import aot

    ops = (op for op in aot.current_aot_decompositions() if hasattr(op, "overloadpacket"))
    # Export leaves no op that writes to an `out` argument.
    return sorted(str(op) for op in ops if not any(each.is_out for each in op._schema.arguments))


def lists(
    program: Any, lines: Mapping[int, torch_text.GraphNode], options: Mapping[str, str]
) -> dict[str, list[str]]:
    """An op's first mark is for its own kind. Each later one is for what that has brought."""
    found = {"decompose": [], "reshape": [], "by_the_route": by_the_route(options)}
    marked = {line: node for line, node in lines.items() if node.rewrites}
    for depth in itertools.count():
        marked = {line: node for line, node in marked.items() if len(node.rewrites) > depth}
        if not marked:
            break
        so_far = torch_workaround.apply(program, **found) if depth else None
        for rewrite in dict.fromkeys(node.rewrites[depth] for node in marked.values()):
            own = {line: node for line, node in marked.items() if node.rewrites[depth] == rewrite}
            callees = (torch_python.callee(node.target) for node in own.values())
            names = [callee.removeprefix("torch.ops.") for callee in callees]
            names = _made_by(so_far, set(own)) if so_far else list(dict.fromkeys(names))
            if not (names := [name for name in names if _fits(rewrite, name)]):
                raise NoRewrite(f"PyTorch has no way to {rewrite} it")
            found[rewrite] += [name for name in names if name not in found[rewrite]]
    return found
