"""Exports, inside the user's script, what a route was given in another form."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

GUARDS = ("aten._assert_scalar", "aten._assert_tensor_metadata", "aten.sym_constrain_range")
OF_THIS_MACHINE = (
    "cache",
    "compile_threads",
    "worker",
    "trace.",
    "debug",
    "_path",
    "_dir",
    "verbose",
)
"""Parts of the names of Inductor's settings that do not change the code that it makes."""


@contextlib.contextmanager
def whole_stacks() -> Iterator[None]:
    """Without Dynamo, export keeps only the frames of `forward` methods, and none of helpers."""
    tracer = torch.fx.proxy.TracerBase
    original = getattr(tracer, "_filter_traceback_frames", None)

    def filtered(self: Any, frames: Any) -> Any:
        only_forward = vars(self).pop("_record_forward_stack_traces_only", None)
        try:
            return original(self, frames) if original else frames
        finally:
            if only_forward is not None:
                self._record_forward_stack_traces_only = only_forward

    if original:
        tracer._filter_traceback_frames = filtered
    try:
        yield
    finally:
        if original:
            tracer._filter_traceback_frames = original


def inductor_flags(patches: Mapping[str, Any]) -> list[str]:
    """The settings that differ from their defaults."""
    from torch._inductor import config

    values = config.get_config_copy()
    changed = {name: v for name, v in values.items() if v != config._config[name].default}
    return [
        f"--{name}={value}"
        for name, value in {**changed, **patches}.items()
        if isinstance(value, (int, float, str, type(None)))
        if not any(part in name for part in OF_THIS_MACHINE)
    ]


@dataclass(frozen=True)
class _Number:
    value: Any

    def item(self) -> Any:
        return self.value


class _Captured(torch.nn.Module):  # type: ignore[misc]
    """Dynamo's graph, which takes weights and sizes as arguments, as a module that holds them."""

    def __init__(self, graph: Any, examples: list[Any]) -> None:
        super().__init__()
        self.interpreter = _Locating(graph)
        self.placeholders = [node for node in graph.graph.nodes if node.op == "placeholder"]
        self.examples = dict(zip(self.placeholders, examples))  # noqa: B905
        self.inputs = []
        for node, example in self.examples.items():
            if isinstance(example, torch.nn.Parameter):
                self.register_parameter(node.name, example)
            elif _is_wrapped_number(node, example):
                self.examples[node] = _Number(example.item())
            elif isinstance(example, torch.Tensor):
                self.inputs.append(node)

    def forward(self, *tensors: Any) -> Any:
        values = dict(zip(self.inputs, tensors))  # noqa: B905
        sizes = {
            str(symbol): tensor.shape[axis]
            for node, tensor in values.items()
            for axis, symbol in enumerate(_traced_shape(node))
            if isinstance(symbol, torch.SymInt)
        }
        for node in self.placeholders:
            if node.name in self._parameters:
                values[node] = getattr(self, node.name)
            elif node not in values:
                example = self.examples[node]
                number = example.node.hint if hasattr(example, "node") else example
                values[node] = sizes.get(str(node.meta.get("example_value")), number)
        with torch.fx.traceback.preserve_node_meta():
            return self.interpreter.run(*(values[node] for node in self.placeholders))


class _Locating(torch.fx.Interpreter):  # type: ignore[misc]
    """Export would give each op this module's place. `custom` is what it leaves alone."""

    def run_node(self, node: Any) -> Any:
        origin = {key: node.meta.get(key) for key in ("stack_trace", "nn_module_stack")}
        with torch.fx.traceback.annotate({"origin": origin}):
            return super().run_node(node)


def _is_wrapped_number(node: Any, example: Any) -> bool:
    """Dynamo passes a float that may vary as a tensor, of which the graph takes the item."""
    is_scalar = isinstance(example, torch.Tensor) and not example.ndim
    return is_scalar and all(user.target == "item" for user in node.users)


def _traced_shape(node: Any) -> Any:
    return getattr(node.meta.get("example_value"), "shape", ())


def exported_from_dynamo(graph: Any, examples: list[Any]) -> Any:
    module = _Captured(graph, examples)
    args = tuple(module.examples[node].detach() for node in module.inputs)
    shapes = tuple(
        {
            axis: torch.export.Dim.AUTO
            for axis, size in enumerate(_traced_shape(node))
            if isinstance(size, torch.SymInt)
        }
        or None
        for node in module.inputs
    )
    with torch._guards.tracing(None), torch.utils._python_dispatch._disable_current_modes():
        dynamic = {"tensors": shapes} if any(shapes) else None
        program = torch.export.export(module, args, dynamic_shapes=dynamic, strict=False)
    return _without_guards(program)


def _without_guards(program: Any) -> Any:
    """Export adds checks of its assumptions. The route never saw them, and may not know them."""
    numbers = (torch.SymInt, torch.SymBool, torch.SymFloat)
    for module in program.graph_module.modules():
        for node in reversed(module.graph.nodes) if hasattr(module, "graph") else ():
            is_guard = str(node.target).startswith(GUARDS) or isinstance(
                node.meta.get("val"), numbers
            )
            if is_guard and node.op == "call_function" and not node.users:
                module.graph.erase_node(node)
    return program


def _route_of(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return ""
    if type(value).__module__.startswith("torchax"):
        return "torchax"
    return "torch_xla" if value.device.type == "xla" else ""


def route_and_shapes(arguments: Any) -> tuple[str, Any]:
    """The route is empty if no argument is on the device of one."""
    tensors = [each for each in pytree.tree_leaves(arguments) if _route_of(each)]
    return _route_of(tensors[0]) if tensors else "", tuple(str(each.shape) for each in tensors)


def has_values(arguments: Any) -> bool:
    """Under jax.jit, a tensor has only a shape."""
    held = (each.jax() for each in pytree.tree_leaves(arguments) if _route_of(each) == "torchax")
    return not any("Tracer" in type(array).__name__ for array in held)


def _on_the_cpu(tensor: Any, with_values: bool) -> Any:
    if not (route := _route_of(tensor)):
        return tensor
    if not with_values:
        return torch.empty(tuple(tensor.shape), dtype=tensor.dtype)
    if route == "torch_xla":
        return tensor.detach().cpu()
    import numpy as np

    array = np.array(tensor.jax())
    array = array if array.dtype.isbuiltin == 1 else array.astype(np.float32)
    return torch.from_numpy(array).to(tensor.dtype)


def exported_call(
    module: Any, args: Any, kwargs: Any, state: Mapping[str, Any], with_values: bool
) -> Any:
    """`state` has the weights that a wrapper holds in the module's stead."""
    replaced = []
    try:
        for path, child in module.named_modules():
            for holder in (child._parameters, child._buffers, vars(child)):
                for name, tensor in list(holder.items()):
                    given = state.get(f"{path}.{name}".lstrip("."), tensor)
                    if _route_of(given):
                        replaced.append((holder, name, tensor))
                        plain = _on_the_cpu(given, with_values)
                        is_parameter = holder is child._parameters
                        holder[name] = torch.nn.Parameter(plain, False) if is_parameter else plain
        args, kwargs = pytree.tree_map(lambda each: _on_the_cpu(each, with_values), (args, kwargs))
        return _without_guards(torch.export.export(module, args, kwargs, strict=False))
    finally:
        for holder, name, tensor in replaced:
            holder[name] = tensor
