"""Copies and changes ONNX models, with the onnx package of the importer's Python."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import external_data_helper, helper, version_converter


def load(model: str) -> Any:
    return onnx.load(model, format="protobuf", load_external_data=False)


def external_tensors(message: Any) -> Iterator[Any]:
    if isinstance(message, onnx.TensorProto):
        if external_data_helper.uses_external_data(message):
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from external_tensors(each)


def copy_without_links(model: str, target: str) -> None:
    """onnx refuses data behind a link, and a Hugging Face cache holds nothing else."""
    shutil.copyfile(model, target)
    tensors = external_tensors(load(model))
    for name in {external_data_helper.ExternalDataInfo(tensor).location for tensor in tensors}:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ValueError(f"its data, {name}, lies outside its folder")
        copy = Path(target).parent / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(model).parent / name, copy)


def save(changed: Any, model: str, target: str) -> None:
    """Data that lay beside `model` goes into one file beside `target`."""
    tensors, name = list(external_tensors(changed)), f"{Path(target).name}.data"
    for tensor in tensors:
        external_data_helper.load_external_data_for_tensor(tensor, str(Path(model).parent))
        external_data_helper.set_external_data(tensor, name)
    onnx.save(changed, target, format="protobuf")


def opsets(model: str) -> None:
    """Prints the model's, and the newest that there is."""
    used = (each.version for each in load(model).opset_import if each.domain in ("", "ai.onnx"))
    print(next(used), onnx.defs.onnx_opset_version())


def to_opset(model: str, target: str, version: str) -> None:
    save(version_converter.convert_version(load(model), int(version)), model, target)


def nodes(graph: Any) -> Iterator[Any]:
    """In the order of the imported text."""
    for node in graph.node:
        yield node
        for attribute in sorted(node.attribute, key=lambda each: each.name):
            if attribute.HasField("g"):
                yield from nodes(attribute.g)


def set_attributes(model: str, target: str, changes: str) -> None:
    """`changes` is a file that gives, by op type, the new attributes of each node in order."""
    changed = load(model)
    for op_type, wanted in json.loads(Path(changes).read_text()).items():
        found = [node for node in nodes(changed.graph) if node.op_type == op_type]
        if len(found) != len(wanted):
            raise ValueError(f"the importer made {len(wanted)} ops of its {len(found)} {op_type}")
        for node, values in zip(found, wanted):  # noqa: B905
            for attribute in [each for each in node.attribute if each.name in values]:
                node.attribute.remove(attribute)
            given = ((name, value) for name, value in values.items() if value is not None)
            node.attribute.extend(helper.make_attribute(name, value) for name, value in given)
    save(changed, model, target)


if __name__ == "__main__":
    TASKS: tuple[Any, ...] = (copy_without_links, opsets, to_opset, set_attributes)
    {task.__name__: task for task in TASKS}[sys.argv[1]](*sys.argv[2:])
