"""How StableHLO, MHLO and HLO write the ops that rewrites make, given StableHLO's names."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from reducer.dialects.elements import FLOAT
from reducer.ir import Attrs, Fields

HLO = "hlo"
HLO_OPS = {
    "broadcast_in_dim": "broadcast",
    "dot_general": "dot",
    "optimization_barrier": "opt_barrier",
}
HLO_KEYS = {
    "broadcast_dimensions": "dimensions",
    "permutation": "dimensions",
    "dimension": "dimensions",
    "lhs_batching_dimensions": "lhs_batch_dims",
    "rhs_batching_dimensions": "rhs_batch_dims",
    "lhs_contracting_dimensions": "lhs_contracting_dims",
    "rhs_contracting_dimensions": "rhs_contracting_dims",
    "comparison_direction": "direction",
    "compare_type": "type",
}
MLIR_ENUMS = {"comparison_direction": "comparison_direction", "compare_type": "comparison_type"}


def op_name(dialect: str, kind: str) -> str:
    return f"{dialect}.{HLO_OPS.get(kind, kind) if dialect == HLO else kind}"


def attributes(dialect: str, kind: str, fields: Fields) -> Attrs:
    if dialect == HLO:
        return Attrs(_hlo(kind, fields))
    return Attrs(_mlir(dialect, kind, fields))


def scalar(dialect: str, element: str, number: float) -> Attrs:
    """The attributes of a constant."""
    if element == "i1":
        text = "true" if number else "false"
    elif element.startswith("complex"):
        text = f"({number:.17e}, 0.0)"
    else:
        text = f"{number:.17e}" if FLOAT.fullmatch(element) else str(int(number))
    if dialect == HLO:
        return Attrs({"literal": text})
    return Attrs({"value": f"dense<{text}> : tensor<{element}>"})


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


def _hlo(kind: str, fields: Fields) -> dict[str, str]:
    if kind == "slice":
        ranges = zip(*fields.values(), strict=True)
        return {"slice": "{" + ", ".join("[{}:{}:{}]".format(*each) for each in ranges) + "}"}
    if kind == "pad":
        amounts = zip(*fields.values(), strict=True)
        return {"padding": "x".join("{}_{}_{}".format(*each) for each in amounts)}
    return {HLO_KEYS.get(key, key): _hlo_value(key, value) for key, value in fields.items()}


def _hlo_value(key: str, value: Any) -> str:
    if key == "dimension":
        return f"{{{value}}}"
    if isinstance(value, tuple):
        return "{" + ",".join(map(str, value)) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _mlir(dialect: str, kind: str, fields: Fields) -> dict[str, str]:
    if kind == "dot_general":
        members = (f"{key} = [{_listed(axes)}]" for key, axes in fields.items() if axes)
        return {"dot_dimension_numbers": f"#{dialect}.dot<{', '.join(members)}>"}
    return {key: _mlir_value(dialect, key, value) for key, value in fields.items()}


def _mlir_value(dialect: str, key: str, value: Any) -> str:
    if key in MLIR_ENUMS:
        return f"#{dialect}<{MLIR_ENUMS[key]} {value}>"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value} : i64"
    if dialect == "mhlo":
        return f"dense<{f'[{_listed(value)}]' if value else ''}> : tensor<{len(value)}xi64>"
    return f"array<i64: {_listed(value)}>" if value else "array<i64>"
