"""The ops that move elements about, or that multiply and add whole tensors."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .elementwise import Rule, computable, converted
from .leeway import Leeway
from .program import Node

if TYPE_CHECKING or __package__ != "evaluator":
    from .. import arrays
else:
    import arrays

CONV_LAYOUT = re.compile(r"\[([^\]]*)\]")
FAR = 2**62
"""An index beyond any tensor, to which an offset can still be added."""


def as_index(array: Any) -> Any:
    if array.dtype == np.uint64:
        array = np.minimum(array, np.uint64(FAR))
    return np.clip(array.astype(np.int64), -FAR, FAR)


def padded(array: Any, value: Any, edges: Sequence[Sequence[int]], gaps: Sequence[int]) -> Any:
    """Negative edges crop."""
    places, crops, shape = [], [], []
    for size, (low, high), gap in zip(array.shape, edges, gaps):  # noqa: B905
        spread = size + max(size - 1, 0) * gap
        shape.append(max(low, 0) + spread + max(high, 0))
        places.append(slice(max(low, 0), max(low, 0) + spread, gap + 1))
        crops.append(slice(max(-low, 0), max(shape[-1] + min(high, 0), 0)))
    whole = np.full(shape, value, array.dtype)
    whole[(*places, ...)] = array
    return whole[(*crops, ...)]


def windows(
    window: Sequence[int], strides: Sequence[int], dilations: Sequence[int], counts: Sequence[int]
) -> Iterator[tuple[Any, ...]]:
    """For each place in a window, the slices that pick it from all windows."""
    for offset in np.ndindex(*window):
        axes = zip(offset, strides, dilations, counts)  # noqa: B905
        yield (*(slice(i * gap, i * gap + n * step, step) for i, step, gap, n in axes), ...)


def starts_of(
    indices: Any, vector_axis: int, axes: Sequence[int], batching: dict[int, int], rank: int
) -> list[Any]:
    """Where each window of a gather or scatter starts, for each axis of the operand.

    `batching` gives for an axis of the operand that of `indices` which counts along it.
    """
    if vector_axis == indices.ndim:
        indices = indices[..., None]
    vectors = np.moveaxis(as_index(indices), vector_axis, -1)
    batch = vectors.shape[:-1]
    starts = [np.zeros(batch, np.int64)] * rank
    for place, axis in enumerate(axes):
        starts[axis] = vectors[..., place]
    for axis, counting in batching.items():
        starts[axis] = np.indices(batch)[counting - (counting > vector_axis)]
    return starts


def spanned(starts: Sequence[Any], sizes: dict[int, int]) -> list[Any]:
    """Every index of the windows, whose `sizes` by axis follow the axes of the starts."""
    offsets = dict(zip(sizes, np.ix_(*map(np.arange, sizes.values()))))  # noqa: B905
    widened = (np.asarray(start)[(..., *[None] * len(sizes))] for start in starts)
    return [start + offsets.get(axis, 0) for axis, start in enumerate(widened)]


def are_sorted(starts: Sequence[Any], axes: Sequence[int]) -> bool:
    if not axes:
        return True
    order = np.lexsort([starts[axis].ravel() for axis in reversed(axes)])
    return bool((np.diff(order) > 0).all())


def _gather(node: Node, leeway: Leeway, operand: Any, indices: Any) -> Any:
    def listed(name: str) -> list[int]:
        return list(node.attrs.get(name, ()))

    if not operand.size:
        return leeway.open(np.zeros(node.shape, operand.dtype))
    batched, counting = listed("operand_batching_dims"), listed("start_indices_batching_dims")
    axes, sizes, offsets = listed("start_index_map"), listed("slice_sizes"), listed("offset_dims")
    batching = dict(zip(batched, counting))  # noqa: B905
    given = starts_of(indices, node.attrs.get("index_vector_dim", 0), axes, batching, operand.ndim)
    starts = [np.clip(x, 0, operand.shape[i] - max(sizes[i], 1)) for i, x in enumerate(given)]
    dropped = {*listed("collapsed_slice_dims"), *batched}
    kept = {axis: size for axis, size in enumerate(sizes) if axis not in dropped}
    batch = [size for axis, size in enumerate(node.shape) if axis not in offsets]
    picked = np.broadcast_to(operand[tuple(spanned(starts, kept))], (*batch, *kept.values()))
    result = np.moveaxis(picked, range(len(batch), picked.ndim), offsets)
    is_false = node.attrs.get("indices_are_sorted") and not batched and not are_sorted(given, axes)
    return leeway.open(result) if is_false else result


def _box(starts: Sequence[Any], sizes: Sequence[int], shape: Sequence[int]) -> tuple[Any, ...]:
    axes = zip(starts, sizes, shape)  # noqa: B905
    clamped = [(min(max(int(as_index(x)), 0), whole - size), size) for x, size, whole in axes]
    return (*(slice(start, start + size) for start, size in clamped), ...)


def _update(node: Node, leeway: Leeway, operand: Any, update: Any, *starts: Any) -> Any:
    result = np.array(operand)
    result[_box(starts, update.shape, operand.shape)] = update
    return result


def _slice(node: Node, leeway: Leeway, operand: Any) -> Any:
    bounds = (node.attrs[name] for name in ("start_indices", "limit_indices", "strides"))
    return operand[(*map(slice, *bounds), ...)]


def _pad(node: Node, leeway: Leeway, operand: Any, value: Any) -> Any:
    edges = list(zip(node.attrs["edge_padding_low"], node.attrs["edge_padding_high"]))  # noqa: B905
    return padded(operand, value, edges, node.attrs["interior_padding"])


def _broadcast(node: Node, leeway: Leeway, operand: Any) -> Any:
    axes = node.attrs["broadcast_dimensions"]
    shape = [operand.shape[axes.index(i)] if i in axes else 1 for i in range(len(node.shape))]
    ordered = operand.transpose(sorted(range(len(axes)), key=axes.__getitem__))
    return np.broadcast_to(ordered.reshape(shape), node.shape)


def _iota(node: Node, leeway: Leeway) -> Any:
    counts = np.indices(node.shape, sparse=True)[node.attrs["iota_dimension"]]
    return np.broadcast_to(converted(counts, node.dtype, leeway), node.shape)


def _products(
    node: Node, leeway: Leeway, form: Callable[[Any, Any], Any], count: int, *operands: Any
) -> Any:
    """`form` adds up `count` products for each element."""
    if not arrays.is_inexact(node.dtype):
        return form(*(computable(converted(each, node.dtype, leeway)) for each in operands))
    first, second = map(arrays.widen, operands)
    precision = "highest" if node.attrs.get("precision_config", "").count("HIGHEST") == 2 else ""
    precision = "coarse" if "algorithm" in node.attrs else precision or "default"

    def squares() -> Any:
        return form(np.abs(first) ** 2, np.abs(second) ** 2)

    return leeway.summed(form(first, second), squares, count, node.dtype, precision)


def _dot(node: Node, leeway: Leeway, first: Any, second: Any) -> Any:
    def grouped(array: Any, side: str) -> Any:
        """As batch, free and contracted elements."""
        batch = node.attrs.get(f"{side}_batching_dimensions", [])
        summed = node.attrs.get(f"{side}_contracting_dimensions", [])
        free = [axis for axis in range(array.ndim) if axis not in (*batch, *summed)]
        sizes = [math.prod(array.shape[i] for i in axes) for axes in (batch, free, summed)]
        return array.transpose([*batch, *free, *summed]).reshape(sizes)

    first, second = grouped(first, "lhs"), grouped(second, "rhs").swapaxes(1, 2)
    return _products(node, leeway, np.matmul, first.shape[2], first, second).reshape(node.shape)


def _convolution(node: Node, leeway: Leeway, image: Any, kernel: Any) -> Any:
    attrs, rank = node.attrs, image.ndim - 2
    layouts = [each.split(", ") for each in CONV_LAYOUT.findall(attrs["dimension_numbers"])]
    spatial = list(map(str, range(rank)))
    image = image.transpose([layouts[0].index(name) for name in (*spatial, "b", "f")])
    kernel = kernel.transpose([layouts[1].index(name) for name in (*spatial, "i", "o")])
    result_axes = [layouts[2].index(name) for name in (*spatial, "b", "f")]
    shape = [node.shape[axis] for axis in result_axes]
    strides, dilations, spreads = (
        attrs.get(name) or [1] * rank for name in ("window_strides", "rhs_dilation", "lhs_dilation")
    )
    edges = [*(attrs.get("padding") or [(0, 0)] * rank), (0, 0), (0, 0)]
    image = padded(image, 0, edges, [*(each - 1 for each in spreads), 0, 0])
    kernel = np.flip(kernel, tuple(np.flatnonzero(attrs.get("window_reversal", ()))))
    by_batch = attrs["batch_group_count"] > 1
    groups = attrs["batch_group_count"] * attrs["feature_group_count"]
    *window, inputs, outputs = kernel.shape
    rows = math.prod(shape[:-1])

    def convolve(image: Any, kernel: Any) -> Any:
        weights = np.stack(np.split(kernel, groups, -1), -3).reshape(-1, groups, inputs, width)
        parts = np.stack(np.split(image, groups, -2 if by_batch else -1))
        total = np.zeros((groups, rows, width), np.result_type(image, kernel))
        for place, picks in enumerate(windows(window, strides, dilations, shape[:rank])):
            total += parts[(slice(None), *picks)].reshape(groups, rows, inputs) @ weights[place]
        return np.moveaxis(total, 0, 1).reshape(shape)

    if not (image.size and kernel.size and rows):
        return np.zeros(node.shape)
    width = outputs // groups
    result = _products(node, leeway, convolve, math.prod(window) * inputs, image, kernel)
    return result.transpose(np.argsort(result_axes))


def _fft(node: Node, leeway: Leeway, operand: Any) -> Any:
    lengths, kind = node.attrs["fft_length"], node.attrs["fft_type"]
    if not operand.size:
        return np.zeros(node.shape)
    axes = tuple(range(-len(lengths), 0))
    result = getattr(np.fft, f"{kind.lower()}n")(arrays.widen(operand), lengths, axes)
    size = np.abs(result).max(axis=axes, keepdims=True)
    return leeway.approximated(result, node.dtype, size * math.log2(2 * math.prod(lengths)))


def _triangular_solve(node: Node, leeway: Leeway, matrix: Any, right: Any) -> Any:
    attrs, matrix, right = node.attrs, arrays.widen(matrix), arrays.widen(right)
    matrix = np.tril(matrix) if attrs["lower"] else np.triu(matrix)
    if attrs["unit_diagonal"]:
        matrix = np.where(np.eye(matrix.shape[-1], dtype=bool), 1, matrix)
    if attrs["transpose_a"] == "ADJOINT":
        matrix = matrix.conj()
    if (attrs["transpose_a"] != "NO_TRANSPOSE") == attrs["left_side"]:
        matrix = matrix.swapaxes(-1, -2)
    right = right if attrs["left_side"] else right.swapaxes(-1, -2)
    # The error of a solution is that of the exact one for a matrix that is a little off.
    off = leeway.approximated(matrix, node.dtype, np.abs(matrix) * matrix.shape[-1] ** 0.5)
    result = np.linalg.solve(arrays.widen(off), right)
    result = result if attrs["left_side"] else result.swapaxes(-1, -2)
    return leeway.approximated(result, node.dtype, np.abs(result).max((-1, -2), keepdims=True))


RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda node, _, *parts: np.concatenate(parts, node.attrs["dimension"]),
    "convolution": _convolution,
    "dot_general": _dot,
    "dynamic_slice": lambda node, _, x, *starts: x[_box(starts, node.shape, x.shape)],
    "dynamic_update_slice": _update,
    "fft": _fft,
    "gather": _gather,
    "get_dimension_size": lambda node, _, x: x.shape[node.attrs["dimension"]],
    "iota": _iota,
    "pad": _pad,
    "reshape": lambda node, _, x: x.reshape(node.shape),
    "reverse": lambda node, _, x: np.flip(x, tuple(node.attrs["dimensions"])),
    "slice": _slice,
    "transpose": lambda node, _, x: x.transpose(node.attrs["permutation"]),
    "triangular_solve": _triangular_solve,
}
