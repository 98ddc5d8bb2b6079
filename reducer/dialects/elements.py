"""Which element types are plain."""

from __future__ import annotations

import re

from reducer.ir import Type

FLOAT = re.compile(r"(?:b|t)?f\d+\w*|complex<\w+>")
INTEGER = re.compile(r"[su]?i(?!1$)\d+")


def plain_element(type: Type) -> str:
    """The everyday element type that is most like that of `type`; perhaps its own."""
    if type.kind == "opaque":
        return type.element
    if FLOAT.fullmatch(type.element):
        return "f32"
    # Torch ops repeat their integer types in operands, where no verifier compares them.
    return "i32" if INTEGER.fullmatch(type.element) and type.kind != "vtensor" else type.element
