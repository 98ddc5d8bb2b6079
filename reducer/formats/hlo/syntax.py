"""The text of HLO shapes and lists, and what a file holds outside its instructions."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache

from reducer.formats.blobs import Blob
from reducer.formats.hlo.unprinted import Unprinted
from reducer.formats.scanning import HLO_TOKEN, MAX_DEPTH, STRING, split_list
from reducer.ir import Type

ARRAY_SHAPE = re.compile(r"([a-z]\w*)\[([^\]]*)\](\{[\d,]*(?::[^}]*)?\})?")
STATIC_DIMS = re.compile(r"\s*(?:\d{1,18}\s*(?:,\s*\d{1,18}\s*)*)?")
STRING_OR_COMMENT = re.compile(rf"({STRING})|/\*.*?\*/")
INTEGER = re.compile(r"([su]|i|ui)(\d+)")
TO_MLIR = {"pred": "i1", "c64": "complex<f32>", "c128": "complex<f64>"}
TO_HLO = {mlir: hlo for hlo, mlir in TO_MLIR.items()}
CALLEE_KEYS = (
    "condition",
    "body",
    "select",
    "scatter",
    "to_apply",
    "calls",
    "true_computation",
    "false_computation",
    "branch_computations",
    "called_computations",
)
"""In the order in which an op's bodies are counted."""


@dataclass(frozen=True)
class HloExtras:
    tables: str = ""
    """FileNames, FunctionNames, FileLocations and StackFrames."""
    sigil: str = "%"
    blobs: tuple[Blob, ...] = ()
    warnings: tuple[str, ...] = ()
    unprinted: Unprinted = field(default_factory=Unprinted, compare=False)


def items(text: str) -> list[str]:
    """The items of a bracketed list, without `/*index=5*/`."""
    inner = text[1:-1]
    if "/*" in inner:
        inner = STRING_OR_COMMENT.sub(lambda match: match[1] or "", inner)
    return split_list(inner, HLO_TOKEN)


@lru_cache(maxsize=1 << 14)
def parse_shape(text: str, depth: int = 0) -> Type:
    if text.startswith("("):
        if depth > MAX_DEPTH:
            raise ValueError(f"tuples nest deeper than the limit of {MAX_DEPTH}")
        return Type("tuple", parts=tuple(parse_shape(part, depth + 1) for part in items(text)))
    match = ARRAY_SHAPE.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:40]!r} is no shape")
    if match[1] in ("token", "opaque", "s1") or not STATIC_DIMS.fullmatch(match[2]):
        return Type("opaque", text)
    element = TO_MLIR.get(match[1], match[1])
    if integer := INTEGER.fullmatch(match[1]):
        element = ("i" if integer[1] == "s" else "ui") + integer[2]
    dims = tuple(int(dim) for dim in match[2].split(",") if dim.strip())
    return Type("tensor", element, dims, layout=match[3] or "")


def shape_text(type: Type, layouts: bool = True) -> str:
    if type.kind == "tuple":
        return f"({', '.join(shape_text(part, layouts) for part in type.parts)})"
    if not type.shaped:
        return type.element
    element = TO_HLO.get(type.element, type.element)
    if integer := INTEGER.fullmatch(element):
        element = ("s" if integer[1] == "i" else "u") + integer[2]
    return f"{element}[{','.join(map(str, type.dims))}]{type.layout if layouts else ''}"
