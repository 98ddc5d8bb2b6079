"""Walks a program's ops, calls and loops."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import combining, elementwise, tensors
from .leeway import Leeway
from .program import Body, Node

if TYPE_CHECKING or __package__ != "evaluator":
    from .. import arrays
else:
    import arrays

RANDOM = object()
"""Stands for a value that depends on random bits, which each compiler makes in its own way."""
GENERATORS = ("rng", "rng_bit_generator")
CALLEES = {"func.call": "callee", "composite": "decomposition"}
CONTROL = ("while", "if", "case", "tuple", "get_tuple_element", "optimization_barrier", *CALLEES)
RULES = {**elementwise.RULES, **tensors.RULES}

Values = dict[int, Any]


def _nodes(body: Body) -> Iterator[Node]:
    for node in body.nodes:
        yield node
        for inner in node.bodies:
            yield from _nodes(inner)


def require_known_ops(functions: Mapping[str, Body]) -> None:
    known = {*RULES, *combining.RULES, *CONTROL, *GENERATORS}
    for node in (node for body in functions.values() for node in _nodes(body)):
        if node.kind not in known:
            target = f" {node.attrs['call_target_name']}" if node.kind == "custom_call" else ""
            raise arrays.CannotRun(f"It lacks the op {node.kind}{target}.")


class Evaluation:
    def __init__(self, functions: Mapping[str, Body], leeway: Leeway) -> None:
        self._functions, self._leeway = functions, leeway
        self._in_lanes = False
        """Scalars stand for whole arrays, as in the body of a reduction."""

    def results(self, inputs: list[Any], types: list[arrays.Tensor]) -> list[Any]:
        leeway = self._leeway
        given = [leeway.entered(each, each.dtype) for each in inputs]
        results = self._body(self._functions["main"], given, {})
        return [
            leeway.open(arrays.seeded(type, 0, i)) if results[i] is RANDOM
            else np.array(results[i]).astype(type[1])
            for i, type in enumerate(types)
        ]  # fmt: skip

    def _body(self, body: Body, arguments: list[Any], values: Values) -> list[Any]:
        """`values` are those of the function that holds it."""
        values.update(zip(body.arguments, arguments))  # noqa: B905
        for node in body.nodes:
            results = self._node(node, [values[each] for each in node.operands], values)
            values.update(zip(node.results, results))  # noqa: B905
            for each in node.last_uses:
                del values[each]
        return [values[each] for each in body.yielded]

    def _node(self, node: Node, operands: list[Any], values: Values) -> list[Any]:
        if node.kind in CONTROL:
            return self._control(node, operands, values)
        if node.kind in GENERATORS or any(each is RANDOM for each in operands):
            return [RANDOM] * len(node.results)
        if self._in_lanes and node.kind not in elementwise.RULES:
            if node.kind in ("reshape", "broadcast_in_dim") and not node.shape:
                return operands
            raise arrays.CannotRun(f"It cannot run {node.kind} in the body of another op.")
        if node.kind in RULES:
            results = [RULES[node.kind](node, self._leeway, *operands)]
        else:
            bodies = [functools.partial(self._lanes, body, values) for body in node.bodies]
            results = combining.RULES[node.kind](node, self._leeway, bodies, *operands)
        return [self._leeway.held(each, node.types[i].dtype) for i, each in enumerate(results)]

    def _lanes(self, body: Body, values: Values, arguments: list[Any]) -> list[Any]:
        self._in_lanes = True
        results = self._body(body, arguments, values)
        self._in_lanes = False
        return [np.broadcast_to(each, arguments[0].shape) for each in results]

    def _control(self, node: Node, operands: list[Any], values: Values) -> list[Any]:
        if node.kind in CALLEES:
            return self._body(self._functions[node.attrs[CALLEES[node.kind]]], operands, {})
        if node.kind == "optimization_barrier":
            return operands
        if node.kind == "tuple":
            return [tuple(operands)]
        if node.kind == "while":
            while (goes_on := self._body(node.bodies[0], operands, values)[0]) is not RANDOM:
                if not goes_on:
                    return operands
                operands = self._body(node.bodies[1], operands, values)
        if node.kind == "while" or operands[0] is RANDOM:
            return [RANDOM] * len(node.results)
        if node.kind == "get_tuple_element":
            return [operands[0][node.attrs["index"]]]
        index = int(not operands[0]) if node.kind == "if" else int(operands[0])
        return self._body(node.bodies[index if 0 <= index < len(node.bodies) else -1], [], values)
