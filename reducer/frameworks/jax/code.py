"""Python's spelling of calls, types and data."""

from __future__ import annotations

import ast
import json
import re
from typing import Any

import numpy as np

from reducer.ir import Op, Type

MOST_LISTED = 32
"""More numbers than this no longer fit on a line."""
ELEMENT = re.compile(r"(bf|f|ui|si|i)(\d+)(\w*)")
DENSE = re.compile(r"dense<(.*)> : tensor<.*>", re.S)
DATUM = re.compile(r"\(.*?\)|[-+\w.]+")
NOT_FINITE = re.compile(r"\b(?:inf|nan)\b")


class Inexpressible(Exception):
    """The message is a clause that says what JAX cannot say."""


class Code(str):
    """Python source. Any other string is data, and is quoted."""


def spell(value: Any) -> Code:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return Code(json.dumps(value))
    if isinstance(value, list):
        return Code(f"[{', '.join(map(spell, value))}]")
    if isinstance(value, tuple):
        return Code(f"({', '.join(map(spell, value))}{',' * (len(value) == 1)})")
    if isinstance(value, complex):
        return call("complex", value.real, value.imag)
    return Code(NOT_FINITE.sub(r"np.\g<0>", repr(value)))


def call(function: str, *arguments: Any, **keywords: Any) -> Code:
    """Keywords that are None are left out."""
    named = (f"{key}={spell(value)}" for key, value in keywords.items() if value is not None)
    return Code(f"{function}({', '.join([*map(spell, arguments), *named])})")


def numpy_type(type: Type) -> np.dtype[Any]:
    import ml_dtypes  # noqa: F401  (It teaches numpy the narrow types, and takes a second to load.)

    name = {"i1": "bool", "complex<f32>": "complex64", "complex<f64>": "complex128"}
    if type.kind != "tensor" or not type.static:
        raise Inexpressible("it has a value that is no array of a fixed shape")
    match = ELEMENT.fullmatch(type.element)
    if match and type.element not in name:
        family = {"bf": "bfloat", "f": "float", "ui": "uint"}.get(match[1], "int")
        name[type.element] = f"{family}{match[2]}_{match[3].lower()}".rstrip("_")
    try:
        return np.dtype(name[type.element])
    except (KeyError, TypeError):
        raise Inexpressible(f"JAX has no type {type.element}") from None


def dtype(kind: np.dtype[Any]) -> Code:
    if kind.name == "bool":
        return Code("bool")
    return Code(f"{'np' if kind.isbuiltin == 1 else 'jnp'}.{kind.name}")


def listed(values: np.ndarray[Any, Any]) -> Code | None:
    """None if it has too many different numbers."""
    kind = values.dtype
    if not values.size:
        return call("np.zeros", values.shape, dtype(kind))
    if values.size > 1 and values.tobytes() == values.flat[0].tobytes() * values.size:
        return call("np.full", values.shape, _numbers(values.flat[0]), dtype(kind))
    if values.size > MOST_LISTED:
        return None
    if values.ndim == 0 and dtype(kind).startswith("np."):
        return call(dtype(kind), _numbers(values[()]))
    return call("np.array", _numbers(values[()]), dtype(kind))


def _numbers(values: Any) -> Any:
    if values.ndim:
        return list(map(_numbers, values))
    # A float32's own text has no more digits than it takes to get the same number back.
    return float(str(values)) if values.dtype == np.float32 else values.item()


def constant(op: Op) -> Code:
    type = op.results[0].type
    kind, match = numpy_type(type), DENSE.fullmatch(op.attrs.get("value", ""))
    code = None
    if match and not match[1].startswith('"'):
        values = np.array([_datum(each, kind) for each in DATUM.findall(match[1])], kind)
        if values.size == 1 and type.elements > 1:
            return call("np.full", type.dims, _numbers(values[0]), dtype(kind))
        code = listed(values.reshape([dim or 0 for dim in type.dims]))
    if code is None:
        raise Inexpressible(f"it has a constant of {type.elements} different numbers")
    return code


def _datum(text: str, kind: np.dtype[Any]) -> Any:
    if text.startswith("("):
        part = np.zeros((), kind).real.dtype
        return complex(*(_datum(each.strip(), part) for each in text[1:-1].split(",")))
    if text.startswith("0x"):  # MLIR prints the bits of a float that decimals would not give back.
        return np.array(int(text, 16), f"u{kind.itemsize}").view(kind)
    return ast.literal_eval(text.capitalize())
