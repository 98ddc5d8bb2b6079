"""An exported PyTorch graph as text, and back. It needs no torch, and runs nothing.

    # torch graph 1
    def main(x0: f32[2, 3]):
        w1: f32[3] = parameter(stored=0)
        v2: f32[2, 3] = aten.add.Tensor(x0, w1, alpha=2)  # where it came from
        v3: (f32[2], i64[2]) = aten.max.dim(v2, 1)
        return (v3[0],)

A `stored` tensor is an entry of the weights' file, which is kept apart from every copy of the text.
One whose values are not known is `stored=-1`.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

VERSION = 1
HEADING = "# torch graph "
SUFFIX, WEIGHTS_SUFFIX = ".fx", ".weights"
IMPORTS_VARIABLE = "REDUCE_TORCH_IMPORTS"
ENTRY = "main"
WEIGHT_KINDS = ("parameter", "buffer", "constant")
DTYPES = {
    **{"f16": "float16", "f32": "float32", "f64": "float64", "bf16": "bfloat16", "b8": "bool"},
    **{"i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"},
    **{"u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64"},
    **{"c32": "complex32", "c64": "complex64", "c128": "complex128"},
    **{"f8e4m3fn": "float8_e4m3fn", "f8e4m3fnuz": "float8_e4m3fnuz"},
    **{"f8e5m2": "float8_e5m2", "f8e5m2fnuz": "float8_e5m2fnuz", "f8e8m0fnu": "float8_e8m0fnu"},
}
"""By the names with which PyTorch prints a graph."""
OWN_NAMESPACES = (
    *("aten", "prims", "prim", "higher_order", "profiler", "quantized", "mkldnn", "inductor"),
    *("torch", "operator", "math", *WEIGHT_KINDS),
)
"""The ops of any other exist only once some library has been imported."""
NOT_TENSORS = ("int", "float", "bool", "object", "None")

PYTHON_TARGET = re.compile(
    r"operator\.(?!attrgetter|methodcaller|call)[a-z]\w*|math\.[a-z]\w*|torch\._?sym_\w+"
    r"|torch\._functorch\.predispatch\.(?:_vmap|_add_batch|_remove_batch|lazy_load)\w+"
    r"|torch\.amp\.autocast_mode\._(?:enter|exit)_autocast|torch\._C\._set_grad_enabled"
)
"""What export leaves in a graph beside ops. No other Python may be called."""
OPERATOR = re.compile(r"(?!torch\.|operator\.|math\.)(?!__)\w+\.\w+(?:\.(?!__)\w+)?")
SETTING = re.compile(r"torch\.[a-z]\w*|inf|nan")
NAME = re.compile(r"[xwvf]\d+|main")
STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
PLACEHOLDER = re.compile(rf"{STRING}|\b(_f?)\b")
VALUE, FUNCTION = "_", "_f"
REWRITES = "rewrites"


class Malformed(Exception):
    """Says where, as `line: cause`."""


@dataclass(frozen=True)
class ValueType:
    dtype: str
    """A key of `DTYPES`, or one of `NOT_TENSORS`."""
    shape: tuple[int | None, ...] = ()
    """None depends on the data. A dynamic axis has its size in the example."""
    dynamic: tuple[int, ...] = ()
    order: tuple[int, ...] = ()
    """The axes from the largest stride to the least, unless it is contiguous."""
    device: str = ""
    """Empty for the CPU."""

    @property
    def is_tensor(self) -> bool:
        return self.dtype in DTYPES

    @property
    def is_inexact(self) -> bool:
        return self.is_tensor and self.dtype.startswith(("f", "bf", "c"))

    @property
    def elements(self) -> int:
        return math.prod(size or 1 for size in self.shape)

    @property
    def bytes(self) -> int:
        bits = re.search(r"\d+", self.dtype)
        return self.elements * int(bits[0]) // 8 if bits else 0

    def __str__(self) -> str:
        if not self.is_tensor:
            return self.dtype
        extras = {"dynamic": list(self.dynamic), "order": list(self.order), "device": self.device}
        said = ", ".join(f"{name}={value!r}" for name, value in extras.items() if value)
        text = f"{self.dtype}[{', '.join(map(str, self.shape)) or '()'}]"
        return f"{text}({said})" if said else text


@dataclass(frozen=True)
class GraphNode:
    name: str
    target: str
    """An op, without `.default`, or one of `WEIGHT_KINDS`."""
    template: str
    """Its arguments, with `_` for each operand and `_f` for each function."""
    types: tuple[ValueType, ...]
    operands: tuple[str, ...] = ()
    """Each is a name, or a name with an index. Those without a place follow the template."""
    functions: tuple[str, ...] = ()
    is_tuple: bool = False
    rewrites: tuple[str, ...] = ()
    """What `torch_workaround` is to do with it, in order."""
    comment: str = ""

    @property
    def is_weight(self) -> bool:
        return self.target in WEIGHT_KINDS

    @property
    def data(self) -> tuple[str, Any]:
        """Of a weight: `stored` and a number, `fill` and a value, or `values` and nested lists."""
        how, _, text = self.template.partition("=")
        return how, ast.literal_eval(text)

    @property
    def results(self) -> list[str]:
        if self.is_tuple:
            return [f"{self.name}[{index}]" for index in range(len(self.types))]
        return [self.name] if self.types else []

    def arguments(self, operands: Iterable[str] | None = None) -> str:
        """The template, filled in with its own operands or with other spellings of them."""
        values = iter(self.operands if operands is None else operands)
        fillers = {VALUE: values, FUNCTION: iter(self.functions)}
        text = PLACEHOLDER.sub(lambda m: next(fillers[m[1]]) if m[1] else m[0], self.template)
        return ", ".join(filter(None, (text, *values)))


@dataclass(frozen=True)
class Function:
    name: str
    arguments: tuple[tuple[str, ValueType], ...]
    nodes: tuple[GraphNode, ...]
    returned: tuple[str, ...]


@dataclass(frozen=True)
class ExportedGraph:
    functions: tuple[Function, ...]
    """Each comes after those that it names."""

    @property
    def main(self) -> Function:
        return self.functions[-1]

    @property
    def nodes(self) -> Iterator[GraphNode]:
        return (node for function in self.functions for node in function.nodes)

    @property
    def stored(self) -> list[GraphNode]:
        return [node for node in self.main.nodes if node.is_weight and node.data[0] == "stored"]

    @property
    def has_custom_ops(self) -> bool:
        return any(node.target.partition(".")[0] not in OWN_NAMESPACES for node in self.nodes)

    def with_main(self, main: Function) -> ExportedGraph:
        return replace(self, functions=(*self.functions[:-1], main))


def is_target(name: str) -> bool:
    return bool(PYTHON_TARGET.fullmatch(name) or OPERATOR.fullmatch(name))


def render(graph: ExportedGraph) -> str:
    lines = [f"{HEADING}{VERSION}"]
    for function in graph.functions:
        arguments = ", ".join(f"{name}: {type}" for name, type in function.arguments)
        lines.append(f"def {function.name}({arguments}):")
        lines += [f"    {_line(node)}" for node in function.nodes]
        lines.append(f"    return {as_tuple(function.returned)}")
    return "\n".join(lines) + "\n"


def as_tuple(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"


def _line(node: GraphNode) -> str:
    line = f"{node.target}({node.arguments()})"
    if node.rewrites:
        line += f" @ {REWRITES}({', '.join(map(repr, node.rewrites))})"
    if node.is_tuple:
        line = f"{node.name}: {as_tuple(node.types)} = {line}"
    elif node.types:
        line = f"{node.name}: {node.types[0]} = {line}"
    return f"{line}  # {node.comment}" if node.comment else line


def parse(text: str) -> ExportedGraph:
    lines = text.split("\n")
    if lines[0].strip() != f"{HEADING}{VERSION}":
        raise Malformed(f"1: it must start with `{HEADING}{VERSION}`; is it from a later release?")
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Malformed(f"{getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}") from None
    functions: list[Function] = []
    for statement in statements:
        functions.append(
            _FunctionReader(lines, {each.name for each in functions}).function(statement)
        )
    if not functions or functions[-1].name != ENTRY:
        raise Malformed(f"{len(lines)}: the last function must be `{ENTRY}`")
    return ExportedGraph(tuple(functions))


def _refused(part: Any, expected: str) -> Malformed:
    found = ast.unparse(part).partition("\n")[0][:40]
    return Malformed(f"{part.lineno}: expected {expected}, at {found!r}")


def _literal(part: ast.expr, kinds: Any) -> Any:
    try:
        value = ast.literal_eval(part)
    except (ValueError, TypeError):
        raise _refused(part, "a literal") from None
    if not isinstance(value, kinds):
        raise _refused(part, "another kind of literal")
    return value


def _type(part: ast.expr) -> ValueType:
    if isinstance(part, ast.Call):
        type = _type(part.func)
        extras = {each.arg: _literal(each.value, (list, str)) for each in part.keywords}
        dynamic, order = tuple(extras.pop("dynamic", ())), tuple(extras.pop("order", ()))
        device, axes = str(extras.pop("device", "")), range(len(type.shape))
        are_axes = all(axis in axes for axis in dynamic + order)
        if extras or not are_axes or (order and sorted(order) != list(axes)):
            raise _refused(part, "dynamic axes, an order of all axes, or a device")
        return replace(type, dynamic=dynamic, order=order, device=device)
    if isinstance(part, ast.Subscript) and ast.unparse(part.value) in DTYPES:
        sizes = part.slice.elts if isinstance(part.slice, ast.Tuple) else [part.slice]
        shape = tuple(_literal(size, (int, None.__class__)) for size in sizes)
        return ValueType(ast.unparse(part.value), shape)
    if ast.unparse(part) in NOT_TENSORS:
        return ValueType(ast.unparse(part))
    raise _refused(part, "a type, such as f32[2, 3]")


class _FunctionReader:
    """Of one function. It admits only what is safe to paste into a Python script."""

    def __init__(self, lines: list[str], functions: set[str]) -> None:
        self.lines, self.functions = lines, functions
        self.defined: set[str] = set()

    def function(self, part: ast.stmt) -> Function:
        if not isinstance(part, ast.FunctionDef) or not NAME.fullmatch(part.name):
            raise _refused(part, "a function")
        arguments = []
        for each in part.args.args:
            if each.annotation is None or not NAME.fullmatch(each.arg):
                raise _refused(each, "an argument, such as x0: f32[2]")
            arguments.append((each.arg, _type(each.annotation)))
            self.defined.add(each.arg)
        *body, end = part.body
        nodes = tuple(map(self.node, body))
        if not (isinstance(end, ast.Return) and isinstance(end.value, ast.Tuple)):
            raise _refused(end, "the return of a tuple")
        return Function(part.name, tuple(arguments), nodes, tuple(map(self.value, end.value.elts)))

    def value(self, part: ast.expr) -> str:
        if (name := ast.unparse(part)) not in self.defined:
            raise _refused(part, "a value that is defined above")
        return name

    def node(self, part: ast.stmt) -> GraphNode:
        name, is_tuple = "", False
        types: tuple[ValueType, ...] = ()
        if isinstance(part, ast.AnnAssign) and NAME.fullmatch(ast.unparse(part.target)):
            name, is_tuple = ast.unparse(part.target), isinstance(part.annotation, ast.Tuple)
            types = tuple(map(_type, getattr(part.annotation, "elts", [part.annotation])))
        elif not isinstance(part, ast.Expr):
            raise _refused(part, "an op, such as v1: f32[2] = aten.neg(x0)")
        call: Any = part.value
        rewrites: tuple[str, ...] = ()
        if isinstance(call, ast.BinOp) and isinstance(call.right, ast.Call):
            call, rewrites = call.left, tuple(_literal(each, str) for each in call.right.args)
        target = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
        if not (target in WEIGHT_KINDS or is_target(target)):
            raise _refused(part, "an op")
        operands: list[str] = []
        functions: list[str] = []
        pieces = [self.argument(each, operands, functions) for each in call.args]
        for each in call.keywords:
            if each.arg is None:
                raise _refused(call, "arguments that are written out")
            pieces.append(f"{each.arg}={self.argument(each.value, operands, functions)}")
        if target in WEIGHT_KINDS:
            self.check_weight(call, types, is_tuple)
        rest = self.lines[(part.end_lineno or 1) - 1].encode()[part.end_col_offset :].decode()
        node = GraphNode(name, target, ", ".join(pieces), types, tuple(operands), tuple(functions))
        node = replace(node, is_tuple=is_tuple, rewrites=rewrites, comment=rest.strip("# \r"))
        self.defined.update(node.results)
        return node

    def check_weight(self, call: ast.Call, types: tuple[ValueType, ...], is_tuple: bool) -> None:
        kinds = {"stored": int, "fill": (int, float), "values": (list, int, float)}
        given = [each.arg for each in call.keywords]
        is_tensor = len(types) == 1 and types[0].is_tensor and not is_tuple
        if call.args or len(given) != 1 or given[0] not in kinds or not is_tensor:
            raise _refused(call, "a tensor with one of stored, fill and values")
        _literal(call.keywords[0].value, kinds[given[0]])

    def argument(self, part: ast.expr, operands: list[str], functions: list[str]) -> str:
        if isinstance(part, (ast.List, ast.Tuple)):
            items = [self.argument(each, operands, functions) for each in part.elts]
            return as_tuple(items) if isinstance(part, ast.Tuple) else f"[{', '.join(items)}]"
        text = ast.unparse(part)
        if text in self.functions:
            functions.append(text)
            return FUNCTION
        if SETTING.fullmatch(text.removeprefix("-")):
            return text
        if isinstance(part, ast.Call) and ast.unparse(part.func) == "torch.device" and part.args:
            return f"torch.device({_literal(part.args[0], str)!r})"
        if isinstance(part, (ast.Name, ast.Subscript)):
            operands.append(self.value(part))
            return VALUE
        _literal(part, (int, float, complex, str, None.__class__))
        return text
