"""HLO attributes as fields under StableHLO's names, and back."""

from __future__ import annotations

import re
from typing import Any

from reducer.formats.convolution import ROLES, label_fields
from reducer.ir import Attrs, Fields, Op

INTEGER = re.compile(r"-?\d+")
INTEGER_LIST = re.compile(r"\{\s*(?:-?\d+\s*(?:,\s*-?\d+\s*)*)?\}")
SLICE_RANGE = re.compile(r"\[(\d+):(\d+)(?::(\d+))?\]")
DIM_LABELS = re.compile(r"(\w+)_(\w+)->(\w+)")

RENAMED = {
    "lhs_batch_dims": "lhs_batching_dimensions",
    "rhs_batch_dims": "rhs_batching_dimensions",
    "lhs_contracting_dims": "lhs_contracting_dimensions",
    "rhs_contracting_dims": "rhs_contracting_dimensions",
    "dynamic_slice_sizes": "slice_sizes",
    "custom_call_target": "call_target_name",
}
DIMENSIONS = {"hlo.broadcast": "broadcast_dimensions", "hlo.transpose": "permutation"}
ONE_DIMENSION = {
    "hlo.concatenate": "dimension",
    "hlo.sort": "dimension",
    "hlo.all_gather": "all_gather_dim",
    "hlo.reduce_scatter": "scatter_dimension",
    "hlo.all_to_all": "split_dimension",
}
SLICE = ("start_indices", "limit_indices", "strides")
PADDING = ("edge_padding_low", "edge_padding_high", "interior_padding")


def _window_names(op: Op) -> dict[str, str]:
    convolution = op.name == "hlo.convolution"
    return {
        "size": "window_dimensions",
        "stride": "window_strides",
        "pad": "padding",
        "lhs_dilate": "lhs_dilation" if convolution else "base_dilations",
        "rhs_dilate": "rhs_dilation" if convolution else "window_dilations",
        "rhs_reversal": "window_reversal",
    }


def _name(op: Op, key: str) -> str:
    if key == "dimensions":
        return DIMENSIONS.get(op.name) or ONE_DIMENSION.get(op.name, key)
    return RENAMED.get(key, key)


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, INTEGER.findall(text)))


def _columns(names: tuple[str, ...], rows: list[tuple[int, ...]]) -> Fields:
    return {name: tuple(row[index] for row in rows) for index, name in enumerate(names)}


def decode(op: Op) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    rows: list[tuple[int, ...]]
    for key, text in op.attrs.items():
        name = _name(op, key)
        if key == "slice":
            rows = [(int(a), int(b), int(c or 1)) for a, b, c in SLICE_RANGE.findall(text)]
            fields.update(_columns(SLICE, rows))
        elif key == "padding":
            fields.update(_columns(PADDING, [(*_numbers(p), 0, 0, 0) for p in text.split("x")]))
        elif key == "window":
            for part, _, values in (each.partition("=") for each in text[1:-1].split()):
                rows = [_numbers(value) for value in values.split("x")]
                flat = tuple(rows) if part == "pad" else tuple(n for row in rows for n in row)
                fields[_window_names(op).get(part, part)] = flat
        elif key == "dim_labels" and (match := DIM_LABELS.fullmatch(text)):
            fields.update(label_fields(match.groups()))
        elif key == "literal":
            continue
        elif INTEGER.fullmatch(text):
            fields[name] = int(text)
        elif INTEGER_LIST.fullmatch(text):
            numbers = _numbers(text)
            fields[name] = numbers[0] if name in ONE_DIMENSION.values() and numbers else numbers
        else:
            fields[name] = text.strip('"')
    return fields


def encode(op: Op, changes: Fields) -> Attrs:
    old = decode(op)
    fields = {**old, **changes}
    texts: dict[str, str | None] = {}
    for key, text in op.attrs.items():
        name = _name(op, key)
        if key == "slice":
            rows = zip(*(fields[name] for name in SLICE), strict=True)
            ranges = (f"[{a}:{b}]" if c == 1 else f"[{a}:{b}:{c}]" for a, b, c in rows)
            texts[key] = "{" + ", ".join(ranges) + "}"
        elif key == "padding":
            rows = zip(*(fields[name] for name in PADDING), strict=True)
            texts[key] = "x".join(f"{a}_{b}_{c}" if c else f"{a}_{b}" for a, b, c in rows)
        elif key == "window":
            parts = ((part, fields.get(name)) for part, name in _window_names(op).items())
            shown = [
                f"{part}={'x'.join(map(_entry, values))}"
                for part, values in parts
                if values and _window_names(op)[part] in old
            ]
            texts[key] = "{" + " ".join(shown) + "}" if shown else None
        elif key == "dim_labels" and ROLES[0] in fields:
            texts[key] = "{}_{}->{}".format(*("".join(fields[role]) for role in ROLES))
        elif name in old and fields[name] != old[name]:
            values = fields[name] if isinstance(fields[name], tuple) else (fields[name],)
            numbers = ",".join(map(str, values))
            texts[key] = "{" + numbers + "}" if text.startswith("{") else numbers
    return op.attrs.updated(texts)


def _entry(value: int | tuple[int, ...]) -> str:
    return "_".join(map(str, value)) if isinstance(value, tuple) else str(value)
