"""Makes an error quote the labels of the ops that it is about, as a compiler quotes locations."""

from __future__ import annotations

import json
import re
from pathlib import Path

from oracles.standalone.torch_text import ExportedGraph

LABEL = re.compile(r"\w+")
MODEL_LINE = re.compile(r'\bmodel\.py"?(?::|, line )(\d+)')
ERROR_LINE = re.compile(r"^.*(?:error|Error|Exception).*", re.M)
NAMED_OP = re.compile(r"\b(aten|prims)(?:\.|::)(\w+)")
MOST_HINTS = 4


def with_labels(output: str, graph: ExportedGraph, folder: Path) -> str:
    """The driver has left in `folder` the comment of each line of the module that it ran."""
    labelled = [node for node in graph.nodes if LABEL.fullmatch(node.comment)]
    if not labelled:
        return output
    by_line = json.loads((folder / "comments.json").read_text())
    errors = "\n".join(ERROR_LINE.findall(output))
    labels = [by_line.get(line) for line in MODEL_LINE.findall(errors)]
    first_of_kind = {tuple(node.target.split(".")[:2]): node.comment for node in labelled[::-1]}
    labels += [first_of_kind.get(kind) for kind in NAMED_OP.findall(errors)]
    labels += [by_line.get(line) for line in MODEL_LINE.findall(output)]
    named = [label for label in dict.fromkeys(labels) if label][:MOST_HINTS]
    return f"{output}\nIt failed at {', '.join(named)}.\n" if named else output
