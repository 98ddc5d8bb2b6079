"""The typed view of HLO attributes."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from reducer.formats import gspmd
from reducer.formats.hlo import fields
from reducer.ir import Attrs, Fields, Literal, Op, Type
from reducer.ir.rewrite import without

LAYOUT_ORDER = re.compile(r"\{([\d,]*)")


class HloCodec:
    def fields(self, op: Op) -> Fields:
        return fields.decode(op)

    def with_fields(self, op: Op, changes: Fields) -> Op:
        return replace(op, attrs=fields.encode(op, changes))

    def literal(self, op: Op) -> Literal | None:
        if op.name != "hlo.constant" or not op.results[0].type.shaped:
            return None
        text = op.attrs.get("literal", "0")
        try:
            number = float({"true": "1", "false": "0"}.get(text, text))
        except ValueError:
            return Literal(not text.startswith("{"), None, "\0" in text)
        return Literal(True, number if math.isfinite(number) else None)

    def with_splat(self, op: Op, number: int) -> Op:
        return _with_number(op, op.results[0].type, number)

    def retyped(self, op: Op, changes: Mapping[Type, Type]) -> Op:
        literal = self.literal(op)
        for old, new in changes.items() if literal else ():
            if literal and not (literal.splat and old.element == new.element):
                return _with_number(op, new, 1 if literal.number is None else literal.number)
        return op

    def tiling(self, attrs: Attrs, symbols: Mapping[str, list[Op]]) -> tuple[int, ...]:
        return gspmd.tiling(attrs.get("sharding", ""))

    def manual_tiling(
        self, op: Op, attrs: Attrs, symbols: Mapping[str, list[Op]]
    ) -> tuple[int, ...]:
        return ()

    def attrs_without_axis(self, attrs: Attrs, axis: int) -> Attrs:
        if "sharding" not in attrs:
            return attrs
        return attrs.updated({"sharding": gspmd.without_axis(attrs["sharding"], axis)})

    def type_without_axis(self, type: Type, axis: int) -> Type:
        match = LAYOUT_ORDER.match(type.layout)
        order = [int(each) for each in match[1].split(",") if each] if match else []
        kept = ",".join(str(each - (each > axis)) for each in order if each != axis)
        return replace(type, dims=without(type.dims, {axis}), layout=kept and f"{{{kept}}}")

    def label(self, name: str) -> str:
        return f'{{op_name="{name}"}}'


def _with_number(op: Op, type: Type, number: float) -> Op:
    if type.element == "i1":
        text = "true" if number else "false"
    elif type.element.startswith(("i", "ui")):
        text = str(int(number))
    else:
        text = f"({number:g}, 0)" if type.element.startswith("complex") else f"{number:g}"
    return replace(op, attrs=op.attrs.updated({"literal": text}))
