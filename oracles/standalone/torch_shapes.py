"""Checks and shrinks the shapes of an exported graph, by running its ops on fake tensors."""

from __future__ import annotations

import functools
import itertools
import logging
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

if TYPE_CHECKING:
    from . import torch_dump, torch_python, torch_sizes, torch_text
else:
    import torch_dump
    import torch_python
    import torch_sizes
    import torch_text

MOST_EAGER_ELEMENTS = 1 << 22
"""Fake tensors check less than the kernels do, so a graph of small tensors is run for real too."""
MOST_OP_RUNS = 1500
"""For one request, at about a millisecond each. A count gives the same answer on any machine."""
LEAST_TRIALS = 3

MayTry = Callable[[], bool]
"""Asked before each trial, since some ops crash on sizes that do not fit."""


class Invalid(Exception):
    """An op refuses its arguments, or gives another type than the text says."""


def blank(type: torch_text.ValueType, device: str | None = None) -> Any:
    """Zeros, which are in range as indices. Their memory is not touched."""
    shape, dtype = torch_python.shape_of(type), getattr(torch, torch_text.DTYPES[type.dtype])
    order = type.order or tuple(range(len(shape)))
    device = device or type.device or "cpu"
    tensor = torch.empty_permuted(shape, order, dtype=dtype, device=device)
    return tensor.zero_() if type.elements <= MOST_EAGER_ELEMENTS else tensor


@functools.cache
def _compiled(text: str) -> Any:
    return compile(text, "<op>", "eval")


class _Interpreter:
    """Runs a graph on blank tensors, and notes each type."""

    def __init__(self, graph: torch_text.ExportedGraph) -> None:
        self.graph = graph
        self.seen = {function.name: function for function in graph.functions}
        self.names = {"torch": torch, "operator": operator, "math": math}
        self.names |= {f.name: functools.partial(self.call, f) for f in graph.functions}

    def run(self) -> torch_text.ExportedGraph:
        with torch.no_grad():
            self.call(self.graph.main, *(blank(type) for _, type in self.graph.main.arguments))
        return torch_text.ExportedGraph(tuple(self.seen.values()))

    def call(self, function: torch_text.Function, *given: Any) -> tuple[Any, ...]:
        values = dict(zip((name for name, _ in function.arguments), given))  # noqa: B905
        arguments = tuple((name, _like(type, values[name])) for name, type in function.arguments)
        nodes = []
        for node in function.nodes:
            value = values[node.name] = self.evaluate(node, values)
            results = list(value) if node.is_tuple else [value][: len(node.types)]
            if len(results) != len(node.types):
                raise Invalid(f"{node.target} gives {len(results)} results")
            nodes.append(replace(node, types=tuple(map(_like, node.types, results))))
        self.seen[function.name] = replace(function, arguments=arguments, nodes=tuple(nodes))
        return tuple(eval(_compiled(name), self.names, values) for name in function.returned)

    def evaluate(self, node: torch_text.GraphNode, values: dict[str, Any]) -> Any:
        if node.is_weight:
            # Real ones let export read a size or a condition out of a small constant.
            return blank(node.types[0]) if node.data[0] == "stored" else _literal(node)
        try:
            text = torch_python.call_text(node, list(node.operands))
            return eval(_compiled(text), self.names, values)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise Invalid(f"{node.target}: {cause}") from None


def _literal(node: torch_text.GraphNode) -> Any:
    (how, data), (type,) = node.data, node.types
    tensor = blank(type)
    return tensor.fill_(data) if how == "fill" else torch.tensor(data).to(tensor)


def _like(declared: torch_text.ValueType, value: Any) -> torch_text.ValueType:
    """The type of `value`, with what only the text knows."""
    found = torch_dump.type_of(value)
    if not (found.is_tensor and declared.is_tensor):
        return declared if not (found.is_tensor or declared.is_tensor) else found
    if len(found.shape) != len(declared.shape):
        return found
    pairs = zip(declared.shape, found.shape)  # noqa: B905
    shape = tuple(None if old is None else new for old, new in pairs)
    return replace(declared, dtype=found.dtype, shape=shape)


def inferred(graph: torch_text.ExportedGraph) -> torch_text.ExportedGraph:
    """With the types that its ops give. Raises `Invalid`."""
    logging.disable(logging.ERROR)  # Each refusal is logged with a traceback, which is slow.
    with FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True):
        return _Interpreter(graph).run()


def verify(graph: torch_text.ExportedGraph) -> None:
    for said, found in zip(graph.nodes, inferred(graph).nodes):  # noqa: B905
        if said.types != found.types:
            types = ", ".join(map(str, found.types))
            raise Invalid(f"{said.name}: {said.target} gives {types}")


def _elements(graph: torch_text.ExportedGraph) -> int:
    types = [type for _, type in graph.main.arguments]
    types += [type for node in graph.nodes for type in node.types]
    return sum(type.elements for type in types)


def _runs_for_real(graph: torch_text.ExportedGraph) -> bool:
    if _elements(graph) > MOST_EAGER_ELEMENTS:
        return False
    try:
        _Interpreter(graph).run()
    except Invalid:
        return False
    return True


def _has_empty(graph: torch_text.ExportedGraph) -> bool:
    return any(0 in type.shape for node in graph.nodes for type in node.types)


class _Shrinker:
    def __init__(self, graph: torch_text.ExportedGraph, may_try: MayTry) -> None:
        self.graph, self.may_try = graph, may_try
        self.trials = max(MOST_OP_RUNS // len([graph, *graph.nodes]), LEAST_TRIALS)
        self.must_run = may_try() and _runs_for_real(graph)

    def shrink(self, changes: Iterator[torch_sizes.Change]) -> bool:
        """Makes the first of `changes` that leaves a valid and smaller graph."""
        for change in changes:
            if self.trials <= 0:
                break
            self.trials -= 1
            if not self.may_try():
                continue
            try:
                graph = inferred(torch_sizes.changed(self.graph, change))
            except Invalid:
                continue
            is_smaller = _elements(graph) < _elements(self.graph)
            if not is_smaller or _has_empty(graph) > _has_empty(self.graph):
                continue
            if not self.must_run or _runs_for_real(graph):
                self.graph = graph
                return True
        return False


def resized(
    graph: torch_text.ExportedGraph, slot: int, limit: int, may_try: MayTry
) -> torch_text.ExportedGraph:
    """With one size at `limit`, and whatever others must follow. Raises `Invalid`."""
    shrinker = _Shrinker(graph, may_try)
    if not shrinker.shrink(torch_sizes.changes(torch_sizes.slots(graph), slot, limit)):
        raise Invalid("no sizes fit")
    return shrinker.graph


def capped(graph: torch_text.ExportedGraph, cap: int, may_try: MayTry) -> torch_text.ExportedGraph:
    """With as many sizes at `cap` as can be, the largest first."""
    shrinker = _Shrinker(graph, may_try)
    shrinker.shrink(torch_sizes.all_at_once(torch_sizes.slots(graph), cap))
    tried: set[int] = set()
    while shrinker.trials > 0:
        slots: Sequence[torch_sizes.SizeSlot] = torch_sizes.slots(shrinker.graph)
        left = [
            i for i, s in enumerate(slots) if s.is_axis and s.size > cap and s.size not in tried
        ]
        if not left:
            break
        largest = max(left, key=lambda index: slots[index].size)
        tried.add(slots[largest].size)
        shrinker.shrink(
            itertools.islice(torch_sizes.together(slots, largest, cap), LEAST_TRIALS + 1)
        )
    return shrinker.graph
