"""Computes what an imported ONNX program should give, by making an ONNX model of it again.

Usage: onnx_references.py onnxruntime|onnx FILE [OPTIONS]. Needs onnx and IREE's compiler.
"""

from __future__ import annotations

import argparse
import importlib
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from iree.compiler import ir
from onnx import helper, numpy_helper

if TYPE_CHECKING:
    from . import arrays, execution
else:
    import arrays
    import execution

PREFIX, META = "torch.onnx.", "torch.onnx_meta."
RESOURCE = re.compile(r'dense_resource<"?(.*?)"?> :')
BLOB = re.compile(r'^\s*"?(.*?)"?: "0x[0-9A-F]{8}([0-9A-F]*)"', re.M)
"""The first four bytes are its alignment."""
SUBGRAPHS = {"If": ("else_branch", "then_branch")}
"""The importer orders regions by their names. Other ops have one, their `body`."""
NEWEST_IR = 10
"""The runtime refuses a version that it has not heard of, whatever the model holds."""


class _OnnxWriter:
    def __init__(self, blobs: dict[str, str], domains: list[str]) -> None:
        self._blobs, self._domains = blobs, domains
        self._names: dict[Any, str] = {}

    def graph(self, block: Any) -> Any:
        *ops, end = (each.operation for each in block.operations)
        inputs = [_port(self._name(each), each) for each in block.arguments]
        nodes = [node for node in map(self._node, ops) if node is not None]
        outputs = []
        for number, value in enumerate(end.operands):
            name = f"{self._name(value)}_result{number}_{len(self._names)}"
            nodes.append(helper.make_node("Identity", [self._name(value)], [name]))
            outputs.append(_port(name, value))
        return helper.make_graph(nodes, "main", inputs, outputs)

    def _name(self, value: Any) -> str:
        if str(value.type) == "!torch.none":
            return ""
        return self._names.setdefault(value, f"v{len(self._names)}")

    def _node(self, op: Any) -> Any | None:
        named = {each.name: each.attr for each in map(op.attributes.__getitem__, _places(op))}
        if op.name == "torch.constant.none":
            return None
        if op.name == "torch.vtensor.literal":
            kind, attrs = "Constant", {"value": self._value(named["value"])}
        elif op.name == "torch.operator" and named["name"].value.startswith("onnx."):
            kind = named["name"].value.removeprefix("onnx.")
            own = {key: each for key, each in named.items() if key.startswith(PREFIX)}
            attrs = {key.removeprefix(PREFIX): self._value(each) for key, each in own.items()}
        else:
            raise arrays.CannotRun(f"{op.name} is no op of ONNX.")
        for name, region in zip(SUBGRAPHS.get(kind, ("body",)), op.regions):  # noqa: B905
            attrs[name] = self.graph(region.blocks[0])
        # The importer drops an op's domain.
        domain = next(iter(self._domains), "") if not onnx.defs.has(kind) else ""
        operands, results = (list(map(self._name, each)) for each in (op.operands, op.results))
        return helper.make_node(kind, operands, results, domain=domain, **attrs)

    def _value(self, attribute: Any) -> Any:
        if isinstance(attribute, ir.ArrayAttr):
            return list(map(self._value, attribute))
        if isinstance(attribute, (ir.IntegerAttr, ir.FloatAttr, ir.StringAttr)):
            return attribute.value
        shape, dtype = arrays.parse_type(str(attribute.type))
        if isinstance(attribute, ir.DenseElementsAttr):
            array = np.array(attribute).astype(dtype)
        else:
            (name,) = RESOURCE.findall(str(attribute))
            array = np.frombuffer(bytes.fromhex(self._blobs[name]), dtype)
        return numpy_helper.from_array(array.reshape([size or 0 for size in shape]))


def _places(op: Any) -> range:
    return range(len(op.attributes))


def _port(name: str, value: Any) -> Any:
    """Without a shape: the runtime would only warn where it infers another."""
    dtype = arrays.parse_type(str(value.type))[1]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)


def model_of(module: Any) -> tuple[Any, list[str]]:
    """With the types of its arguments."""
    function = next(op for op in module.body.operations if op.operation.name == "func.func")
    attrs, block = function.attributes, function.regions[0].blocks[0]
    opsets = {"": attrs[f"{META}opset_version"].value}
    if f"{META}opset_versions" in attrs:
        listed = attrs[f"{META}opset_versions"]
        opsets |= {listed[i].name: listed[i].attr.value for i in range(len(listed))}
    blobs = dict(BLOB.findall(str(module).partition("{-#")[2]))
    graph = _OnnxWriter(blobs, [each for each in opsets if each and "onnx" not in each]).graph(
        block
    )
    imports = [helper.make_opsetid(*each) for each in opsets.items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=NEWEST_IR)
    return model, [str(each.type) for each in block.arguments]


def session(way: str, model: Any) -> Any:
    if way == "onnx":
        return importlib.import_module("onnx.reference").ReferenceEvaluator(model)
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["onnxruntime", "onnx"])
    parser.add_argument("file", type=Path)
    execution.add_options(parser)
    options = parser.parse_args()

    def call(inputs: list[Any]) -> list[Any]:
        feeds = {port.name: inputs[i] for i, port in enumerate(model.graph.input)}
        return list(map(np.asarray, loaded.run(None, feeds)))

    try:
        with ir.Context():
            model, types = model_of(ir.Module.parse(options.file.read_bytes()))
        loaded = session(options.way, model)
        return execution.execute(execution.trials_of(call), types, options)
    except Exception as error:
        return execution.give_up(error)


if __name__ == "__main__":
    sys.exit(main())
