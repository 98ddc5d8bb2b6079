"""The ops that treat each element by itself. They take arrays of any shape."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .leeway import Leeway
from .program import Node

if TYPE_CHECKING or __package__ != "evaluator":
    from .. import arrays
else:
    import arrays

Rule = Callable[..., Any]
"""Takes the node, the leeway and the operands."""


def bits_of(dtype: Any) -> int:
    if dtype.kind == "b":
        return 1
    return int(arrays.limits(dtype).bits)


def computable(array: Any) -> Any:
    """In a type that numpy computes in, and without loss."""
    if arrays.is_inexact(array.dtype):
        return arrays.widen(array)
    if array.dtype.isbuiltin == 1:
        return array
    return array.astype(np.uint8 if array.dtype.name.startswith("u") else np.int8)


def _unsigned(array: Any, dtype: Any) -> Any:
    return computable(array).astype(np.uint64) & np.uint64(2 ** bits_of(dtype) - 1)


def _exact(function: Callable[..., Any]) -> Rule:
    return lambda node, leeway, *operands: function(*map(computable, operands))


def _rounded(function: Callable[..., Any]) -> Rule:
    def rule(node: Node, leeway: Leeway, *operands: Any) -> Any:
        result = function(*map(computable, operands))
        return leeway.rounded(result, node.dtype) if arrays.is_inexact(node.dtype) else result

    return rule


def _approximate(function: Callable[..., Any], size: Callable[[Any, Any], Any]) -> Rule:
    """`size` takes the first operand and the result, and gives what the error goes with."""

    def rule(node: Node, leeway: Leeway, *operands: Any) -> Any:
        wide = list(map(computable, operands))
        result = function(*wide)
        return leeway.approximated(result, node.dtype, size(np.abs(wide[0]), np.abs(result)))

    return rule


def _relative(given: Any, result: Any) -> Any:
    return result


def _absolute(given: Any, result: Any) -> Any:
    """Near 0 these are often computed as a difference from 1."""
    return np.maximum(result, 1)


def _periodic(given: Any, result: Any) -> Any:
    return (1 + given) * (1 + result**2)


def _exponential(given: Any, result: Any) -> Any:
    return result * (1 + np.abs(np.log(np.where(result > 0, result, 1))))


def _by_type(of_floats: Rule, of_integers: Rule) -> Rule:
    def rule(node: Node, leeway: Leeway, *operands: Any) -> Any:
        chosen = of_floats if arrays.is_inexact(node.dtype) else of_integers
        return chosen(node, leeway, *operands)

    return rule


def _unless_promised(leeway: Leeway, array: Any, where: Any) -> Any:
    return array if leeway.promises.xla else leeway.open(np.asarray(array), where)


def _divide(node: Node, leeway: Leeway, first: Any, second: Any) -> Any:
    """Towards 0. Where that is not defined, as XLA does it."""
    x, y = computable(first), computable(second)
    overflows = (x == arrays.limits(node.dtype).min) & (x != 0) & (y.astype(np.int64) == -1)
    divisor = np.where((y == 0) | overflows, np.ones_like(y), y)
    rest = np.fmod(x, divisor)
    if node.kind == "remainder":
        result = np.where(y == 0, x, rest)
    else:
        result = np.where(y == 0, ~np.zeros_like(x), (x - rest) // divisor)
    return _unless_promised(leeway, result, (y == 0) | overflows)


def _power(node: Node, leeway: Leeway, first: Any, second: Any) -> Any:
    x, y = computable(first), computable(second)
    result = np.power(x, np.where(y < 0, y & 1, y))
    result = np.where((y < 0) & (np.abs(x) != 1), np.zeros_like(result), result)
    # Compilers unroll only as many squarings as it takes to overflow.
    return leeway.open(result, (y >= 64) | ((y < 0) & (x == 0)))


def _shift(node: Node, leeway: Leeway, first: Any, second: Any) -> Any:
    bits = bits_of(node.dtype)
    x, count = _unsigned(first, node.dtype), _unsigned(second, node.dtype)
    within = np.minimum(count, np.uint64(bits - 1))
    if node.kind == "shift_right_arithmetic":
        signed = np.asarray(x << np.uint64(64 - bits)).astype(np.int64) >> (64 - bits)
        result = signed >> within.astype(np.int64)
    else:
        shifted = x << within if node.kind == "shift_left" else x >> within
        result = np.where(count >= bits, np.uint64(0), shifted)
    return _unless_promised(leeway, result, count >= bits)


def _count_bits(node: Node, leeway: Leeway, array: Any) -> Any:
    x, bits = _unsigned(array, node.dtype), bits_of(node.dtype)
    shifted = (x >> np.uint64(place) for place in range(bits))
    if node.kind == "popcnt":
        return sum(each & np.uint64(1) for each in shifted)
    return sum(each == 0 for each in shifted)


def _total_order(array: Any) -> Any:
    bits = arrays.widen(array).view(np.int64)
    return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)


def _compare(node: Node, leeway: Leeway, first: Any, second: Any) -> Any:
    key = _total_order if node.attrs.get("compare_type") == "TOTALORDER" else computable
    return getattr(operator, node.attrs["comparison_direction"].lower())(key(first), key(second))


def converted(array: Any, dtype: Any, leeway: Leeway) -> Any:
    x = computable(array)
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = x.real
    if dtype.kind == "b":
        return x != 0
    if arrays.is_inexact(dtype):
        return leeway.rounded(x.astype(complex if dtype.kind == "c" else float), dtype)
    if x.dtype.kind != "f":
        return x.astype(dtype)
    limits, whole = arrays.limits(dtype), np.trunc(x)
    low, high = whole < limits.min, whole >= float(limits.max + 1)
    unfit = low | high | np.isnan(x)
    holder = np.uint64 if limits.min == 0 else np.int64
    result = np.where(unfit, 0, whole).astype(holder)
    result = np.where(low, holder(limits.min), np.where(high, holder(limits.max), result))
    return _unless_promised(leeway, result.astype(dtype), unfit)


def _bitcast(node: Node, leeway: Leeway, array: Any) -> Any:
    source = node.operand_types[0].dtype
    if any(bits_of(each) % 8 for each in (source, node.dtype)):
        raise arrays.CannotRun("It cannot take the bits of a type that is narrower than a byte.")
    shape = array.shape if source.itemsize == node.dtype.itemsize else node.shape
    result = np.ascontiguousarray(array.astype(source)).ravel().view(node.dtype).reshape(shape)
    return leeway.entered(result, node.dtype)


def _reduce_precision(node: Node, leeway: Leeway, array: Any) -> Any:
    x, limits = arrays.widen(array), arrays.limits(node.dtype)
    exponent = np.maximum(np.frexp(x)[1], limits.minexp + 1)
    places = min(node.attrs["mantissa_bits"], limits.nmant) + 1
    x = np.ldexp(np.rint(np.ldexp(x, places - exponent)), exponent - places)
    if node.attrs["exponent_bits"] < limits.nexp:
        bias = 2 ** (node.attrs["exponent_bits"] - 1) - 1
        x = np.where(np.abs(x) >= 2.0 ** (bias + 1), x * np.inf, x)
        x = np.where(np.abs(x) < 2.0 ** (1 - bias), x * 0, x)
    return x


def _sign(x: Any) -> Any:
    if x.dtype.kind in "fc":
        return np.where(x == 0, x, x / np.abs(x) if x.dtype.kind == "c" else np.sign(x))
    return np.sign(x)


def _round_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _complex(real: Any, imaginary: Any) -> Any:
    return np.stack(np.broadcast_arrays(real, imaginary), -1).view(np.complex128)[..., 0]


def _extreme(function: Callable[[Any, Any], Any], zeros: Callable[[Any, Any], Any]) -> Any:
    """To numpy, -0 is no less than 0."""

    def extreme(x: Any, y: Any) -> Any:
        result = function(x, y)
        return np.where((x == 0) & (y == 0), zeros(x, y), result) if x.dtype.kind == "f" else result

    return extreme


_maximum = _extreme(np.maximum, np.add)
_minimum = _extreme(np.minimum, lambda x, y: -(-x - y))


def _abs(node: Node, leeway: Leeway, array: Any) -> Any:
    rule = _approximate(np.abs, _relative) if array.dtype.kind == "c" else _exact(np.abs)
    return rule(node, leeway, array)


RULES: dict[str, Rule] = {
    "add": _rounded(np.add),
    "subtract": _rounded(np.subtract),
    "multiply": _rounded(np.multiply),
    "divide": _by_type(_approximate(np.divide, _relative), _divide),
    "remainder": _by_type(_approximate(np.fmod, lambda given, _: given), _divide),
    "power": _by_type(_approximate(np.power, _exponential), _power),
    "sqrt": _approximate(np.sqrt, _relative),
    "rsqrt": _approximate(lambda x: 1 / np.sqrt(x), _relative),
    "cbrt": _approximate(np.cbrt, _exponential),
    "exponential": _approximate(np.exp, _exponential),
    "exponential_minus_one": _approximate(np.expm1, lambda x, y: (1 + x) * (1 + y)),
    "log": _approximate(np.log, _absolute),
    "log_plus_one": _approximate(np.log1p, _absolute),
    "logistic": _approximate(lambda x: 1 / (1 + np.exp(-x)), _absolute),
    "tanh": _approximate(np.tanh, _absolute),
    "atan2": _approximate(np.arctan2, _absolute),
    "sine": _approximate(np.sin, _periodic),
    "cosine": _approximate(np.cos, _periodic),
    "tan": _approximate(np.tan, _periodic),
    "abs": _abs,
    "negate": _exact(np.negative),
    "sign": _exact(_sign),
    "maximum": _exact(_maximum),
    "minimum": _exact(_minimum),
    "clamp": _exact(lambda low, x, high: _minimum(_maximum(x, low), high)),
    "floor": _exact(np.floor),
    "ceil": _exact(np.ceil),
    "round_nearest_even": _exact(np.rint),
    "round_nearest_afz": _exact(_round_away),
    "is_finite": _exact(np.isfinite),
    "real": _exact(np.real),
    "imag": _exact(np.imag),
    "complex": _exact(_complex),
    "and": _exact(np.bitwise_and),
    "or": _exact(np.bitwise_or),
    "xor": _exact(np.bitwise_xor),
    "not": _exact(np.invert),
    "shift_left": _shift,
    "shift_right_logical": _shift,
    "shift_right_arithmetic": _shift,
    "popcnt": _count_bits,
    "count_leading_zeros": _count_bits,
    "compare": _compare,
    "select": lambda node, leeway, *operands: np.where(*operands),
    "convert": lambda node, leeway, x: converted(x, node.dtype, leeway),
    "bitcast_convert": _bitcast,
    "reduce_precision": _reduce_precision,
    "constant": lambda node, leeway: leeway.entered(node.attrs["value"], node.dtype),
}
