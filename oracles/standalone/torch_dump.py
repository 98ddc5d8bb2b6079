"""Writes an `ExportedProgram` as text, with its weights and its example's arguments beside it."""

from __future__ import annotations

import json
import math
import operator
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING or __package__:
    from . import torch_text
else:
    import torch_text

MOST_INLINE = 16
"""A buffer or a constant of so few elements may be a setting, such as a scale or some indices."""
MOST_FRAMES = 24
OF_TORCH = (f"{Path(torch.__file__).parent}/", "torch/", "<eval")
"""How the files of its own frames start."""
SHORT_DTYPES = {f"torch.{name}": short for short, name in torch_text.DTYPES.items()}
NOT_THE_USERS = re.compile(r"torch\b|_reduce_")
"""The second are the modules of `reduce capture`."""
FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
TRACED_ROOT = re.compile(r"^(?:L\['\w+'\]|L__self__|self|_export_root)[._]?")
TRACED_CHILD = re.compile(r"\._modules\['([^']*)'\]|\[(\d+)\]")
INSTALLED = re.compile(r"/(?:site|dist)-packages/")


class Unsupported(Exception):
    """The message is a clause about the graph: "it calls ..."."""


def type_of(value: Any) -> torch_text.ValueType:
    """Of a real or a fake value."""
    if not isinstance(value, torch.Tensor):
        kinds = (("bool", torch.SymBool), ("int", torch.SymInt), ("float", torch.SymFloat))
        names = (
            name for name, kind in kinds if isinstance(value, kind) or type(value).__name__ == name
        )
        return torch_text.ValueType("None" if value is None else next(names, "object"))
    if str(value.dtype) not in SHORT_DTYPES or value.layout != torch.strided:
        raise Unsupported(f"it has a tensor of {value.dtype} and {value.layout}")
    shape, strides = tuple(map(_hint, value.shape)), list(map(_hint, value.stride()))
    axes = range(len(shape))
    dynamic = tuple(axis for axis in axes if shape[axis] and _is_symbolic(value.shape[axis]))
    order = sorted(axes, key=lambda axis: -(strides[axis] or 0))
    telling = [axis for axis in order if shape[axis] != 1]
    is_plain = telling == sorted(telling) or not all(strides)
    device = "" if value.device.type in ("cpu", "meta") else value.device.type
    return torch_text.ValueType(
        SHORT_DTYPES[str(value.dtype)], shape, dynamic, () if is_plain else tuple(order), device
    )


def _is_real(tensor: Any) -> bool:
    return not (tensor.is_meta or torch._subclasses.fake_tensor.is_fake(tensor))


def _is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def _hint(size: Any) -> int | None:
    """`int(size)` would fix a dynamic size in the user's program."""
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return None if hint is None else int(hint)


def _target(target: Any) -> str:
    if isinstance(target, torch._ops.HigherOrderOperator):
        name = f"higher_order.{target.name()}"
    elif isinstance(target, torch._ops.OpOverload):
        name = str(target).removesuffix(".default")
    else:
        module = {"_operator": "operator"}.get(target.__module__, target.__module__)
        name = f"{module}.{target.__name__}"
        if not torch_text.PYTHON_TARGET.fullmatch(name):
            raise Unsupported(f"it calls {name}, which is no op")
    return name


def libraries(program: Any) -> list[str]:
    """The modules that a worker must import for the custom ops. Raises `Unsupported`."""
    graphs = (each.graph for each in program.graph_module.modules() if hasattr(each, "graph"))
    ops = {node.target for graph in graphs for node in graph.nodes}
    defined, found = torch._library.custom_ops.OPDEFS, set()
    for op in (each for each in ops if isinstance(each, torch._ops.OpOverload)):
        if op.namespace in torch_text.OWN_NAMESPACES:
            continue
        name = defined[op.name()]._init_fn.__module__ if op.name() in defined else op.namespace
        if not INSTALLED.search(getattr(sys.modules.get(name), "__file__", None) or ""):
            raise Unsupported(f"it calls {op}, which no installed package is known to define")
        found.add(name)
    return sorted(found)


def _origin(node: Any, callers: Sequence[tuple[str, int]]) -> str:
    """The calls that made it, innermost first, and its module."""
    meta = node.meta.get("custom", {}).get("origin") or node.meta
    frames = [(file, int(line)) for file, line in FRAME.findall(meta.get("stack_trace") or "")]
    frames = [frame for frame in frames if not frame[0].startswith(OF_TORCH)]
    origin: dict[str, Any] = {"stack": [*frames[::-1][:MOST_FRAMES], *callers]}
    for path, kind in list((meta.get("nn_module_stack") or {}).values())[-1:]:
        path = TRACED_CHILD.sub(lambda match: f".{match[1] or match[2]}", path)
        name = getattr(kind, "__name__", str(kind)).rpartition(".")[2]
        origin["module"] = [TRACED_ROOT.sub("", path), name]
    return json.dumps(origin) if origin["stack"] or "module" in origin else ""


class _GraphWriter:
    def __init__(self, callers: Sequence[tuple[str, int]], has_data: bool) -> None:
        self.callers, self.has_data = callers, has_data
        self.functions: list[torch_text.Function] = []
        self.weights: list[Any] = []
        self.names: dict[Any, str] = {}
        self.literals: dict[Any, Any] = {}
        """The arguments that export has fixed, as it does numbers and strings."""

    def weight(self, node: Any, kind: str, tensor: Any) -> torch_text.GraphNode:
        self.names[node] = name = f"w{len(self.names)}"
        is_small = kind != "parameter" and 0 < tensor.numel() <= MOST_INLINE
        if not (self.has_data and _is_real(tensor)):
            data = "stored=-1"
        elif is_small and not tensor.is_complex() and bool(tensor.double().isfinite().all()):
            values = tensor.flatten().tolist()
            data = f"fill={values[0]}" if len(set(values)) == 1 else f"values={tensor.tolist()}"
        else:
            data = f"stored={len(self.weights)}"
            self.weights.append(tensor.detach().cpu())
        return torch_text.GraphNode(name, kind, data, (type_of(tensor),))

    def function(self, module: Any, held: dict[str, tuple[str, Any]], is_main: bool) -> str:
        """`held` has the kind and the tensor of each placeholder that is a weight."""
        arguments, nodes, returned = [], [], []
        for node in module.graph.nodes:
            value = node.meta.get("val")
            if node.name in held:
                if node.users:
                    nodes.append(self.weight(node, *held[node.name]))
            elif node.op == "placeholder" and is_main and not isinstance(value, torch.Tensor):
                self.literals[node] = value.node.hint if hasattr(value, "node") else value
            elif node.op == "placeholder":
                self.names[node] = f"x{len(self.names)}"
                arguments.append((self.names[node], type_of(value)))
            elif node.op == "get_attr":
                attribute = operator.attrgetter(node.target)(module)
                if isinstance(attribute, torch.Tensor):
                    nodes.append(self.weight(node, "constant", attribute))
                elif isinstance(attribute, torch.fx.GraphModule):
                    self.names[node] = self.function(attribute, {}, is_main=False)
                else:
                    raise Unsupported(f"it holds a {type(attribute).__name__}")
            elif node.op == "output":
                values = torch.utils._pytree.tree_leaves(node.args)
                returned = [each for each in values if isinstance(each, torch.fx.Node)]
            elif node.target is operator.getitem:
                self.names[node] = f"{self.names[node.args[0]]}[{node.args[1]}]"
            elif node.op == "call_function":
                nodes.append(self.call(node))
            else:
                raise Unsupported(f"it has a node of the kind {node.op}")
        if is_main:
            returned = [each for each in returned if isinstance(each.meta.get("val"), torch.Tensor)]
        name = torch_text.ENTRY if is_main else f"f{len(self.functions)}"
        results = tuple(self.names[each] for each in returned)
        self.functions.append(torch_text.Function(name, tuple(arguments), tuple(nodes), results))
        return name

    def call(self, node: Any) -> torch_text.GraphNode:
        operands: list[str] = []
        functions: list[str] = []

        def text(value: Any) -> str:
            if isinstance(value, torch.fx.Node):
                if value in self.literals:
                    return text(self.literals[value])
                is_function = self.names[value].startswith("f")
                (functions if is_function else operands).append(self.names[value])
                return torch_text.FUNCTION if is_function else torch_text.VALUE
            if isinstance(value, tuple):
                return torch_text.as_tuple(map(text, value))
            if isinstance(value, list):
                return f"[{', '.join(map(text, value))}]"
            if isinstance(value, torch.device):
                return f"torch.device({value.type!r})"
            if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
                return str(value)
            if value is None or isinstance(value, (int, float, complex, str)):
                return repr(value)
            raise Unsupported(f"it gives {node.target} a {type(value).__name__}")

        pieces = list(map(text, node.args))
        pieces += [
            f"{key}={text(value)}"
            for key, value in node.kwargs.items()
            if (key, value) != ("pin_memory", False)
        ]
        value = node.meta.get("val")
        is_tuple = isinstance(value, (tuple, list))
        types = tuple(map(type_of, value if is_tuple else [value]))
        if value is None and not node.users:
            types = ()
        self.names[node] = f"v{len(self.names)}"
        made = torch_text.GraphNode(
            self.names[node], _target(node.target), ", ".join(pieces), types
        )
        return replace(
            made,
            operands=tuple(operands),
            functions=tuple(functions),
            is_tuple=is_tuple,
            comment=_origin(node, self.callers),
        )


def _held(program: Any) -> dict[str, tuple[str, Any]]:
    kinds = {"PARAMETER": "parameter", "BUFFER": "buffer", "CONSTANT_TENSOR": "constant"}
    tensors, held = {**program.state_dict, **program.constants}, {}
    for spec in program.graph_signature.input_specs:
        if spec.kind.name in kinds:
            held[spec.arg.name] = kinds[spec.kind.name], tensors[spec.target]
        elif spec.kind.name != "USER_INPUT":
            raise Unsupported(f"it has an input of the kind {spec.kind.name}")
    return held


def save_arrays(file: Path, tensors: Sequence[Any]) -> None:
    """As `arrays.save` does, but with no need of ml_dtypes."""
    import numpy as np

    named = {}
    for number, tensor in enumerate(tensors):
        tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
        is_exotic = str(tensor.dtype).startswith(("torch.bfloat", "torch.float8"))
        stem = str(tensor.dtype).removeprefix("torch.") if is_exotic else "arr"
        named[f"{stem}_{number}"] = (tensor.float() if is_exotic else tensor).numpy()
    np.savez(file, **named)


def call_site() -> list[tuple[str, int]]:
    """The present stack, innermost first. A graph's own stacks start at `forward`."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(None)
        if not NOT_THE_USERS.match(frame.f_globals.get("__name__", ""))
    ]
    return places[:MOST_FRAMES]


def dump(
    program: Any, file: Path, callers: Sequence[tuple[str, int]] = (), *, has_data: bool = True
) -> None:
    """Writes `file`, and beside it the weights and an .npz file. Raises `Unsupported`."""
    writer = _GraphWriter(callers, has_data)
    writer.function(program.graph_module, _held(program), is_main=True)
    graph = torch_text.ExportedGraph(tuple(writer.functions))
    text = torch_text.render(graph)
    try:
        torch_text.parse(text)
    except torch_text.Malformed as error:
        raise Unsupported(f"it cannot be written down ({error})") from None
    torch.save(writer.weights, file.with_suffix(torch_text.WEIGHTS_SUFFIX))
    leaves = torch.utils._pytree.tree_leaves(program.example_inputs)
    tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
    types = [type for _, type in graph.main.arguments]
    are_real = has_data and all(map(_is_real, tensors))
    if are_real and [math.prod(each.shape) for each in tensors] == [
        each.elements for each in types
    ]:
        save_arrays(file.with_suffix(".npz"), tensors)
    file.write_text(text, encoding="utf-8")
