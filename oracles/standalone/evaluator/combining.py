"""The ops whose body combines or orders elements. The body is run on whole arrays at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .leeway import Leeway
from .program import Node
from .tensors import are_sorted, padded, spanned, starts_of, windows

if TYPE_CHECKING or __package__ != "evaluator":
    from .. import arrays
else:
    import arrays

Lanes = list[Any]
"""An array for each of the operands that an op treats together."""
Combine = Callable[[Lanes, Lanes], Lanes]
Bodies = Sequence[Callable[[Lanes], Lanes]]

START_EVERYWHERE, START_NOWHERE = 1, 2
"""The choices in which a reduction takes its start value in with every element, and with none."""


def _halves(operands: Sequence[Any]) -> tuple[Lanes, Lanes]:
    return list(operands[: len(operands) // 2]), list(operands[len(operands) // 2 :])


def _at(lanes: Lanes, index: Any) -> Lanes:
    return [lane[index] for lane in lanes]


def _is_float_sum(node: Node) -> bool:
    body = node.bodies[0]
    if [each.kind for each in body.nodes] != ["add"] or not arrays.is_inexact(node.dtype):
        return False
    (add,) = body.nodes
    return sorted(add.operands) == sorted(body.arguments) and body.yielded == add.results


def _sum(node: Node, leeway: Leeway, add: Callable[[Any], Any], count: int, *given: Any) -> Lanes:
    """Compilers add in any order, and most of them less exactly than a tree does."""
    terms, start = map(arrays.widen, given)
    copies = {START_EVERYWHERE: count + 1, START_NOWHERE: 0}.get(leeway.choice, 1)
    total = add(terms) + copies * start if copies else add(terms)
    return [leeway.summed(total, lambda: add(np.abs(terms) ** 2), count, node.dtype)]


def _started(combine: Combine, leeway: Leeway, starts: Lanes, lanes: Lanes, *, last: bool) -> Lanes:
    """With the start values taken in, if this choice has them at this point."""
    if leeway.choice == START_NOWHERE or last == (leeway.choice == START_EVERYWHERE):
        return lanes
    starts = [np.broadcast_to(start, lanes[0].shape) for start in starts]
    return combine(starts, lanes) if last else combine(lanes, starts)


def _reduce(node: Node, leeway: Leeway, bodies: Bodies, *operands: Any) -> Lanes:
    def combine(first: Lanes, second: Lanes) -> Lanes:
        return bodies[0](first + second)

    (lanes, starts), axes = _halves(operands), sorted(node.attrs["dimensions"])
    count = math.prod(lanes[0].shape[axis] for axis in axes)
    if not count:
        return [np.broadcast_to(start, node.shape) for start in starts]
    if _is_float_sum(node):
        return _sum(node, leeway, lambda x: x.sum(tuple(axes)), count, *operands)
    lanes = [np.moveaxis(x, axes, range(len(axes))).reshape(count, *node.shape) for x in lanes]
    lanes = _started(combine, leeway, starts, _at(lanes, leeway.order(count)), last=False)
    while (count := len(lanes[0])) > 1:
        even = count - count % 2
        pairs = combine(_at(lanes, slice(0, even, 2)), _at(lanes, slice(1, even, 2)))
        lanes = [np.concatenate([pair, lanes[i][even:]]) for i, pair in enumerate(pairs)]
    return _started(combine, leeway, starts, _at(lanes, (0, ...)), last=True)


def _window_of(node: Node, shape: Sequence[int]) -> tuple[Callable[[Any, Any], Any], list[Any]]:
    """What pads an operand with a value, and the slices of that for each place in a window."""
    window, strides, dilations, spreads = (
        node.attrs.get(name) or [1] * len(shape)
        for name in ("window_dimensions", "window_strides", "window_dilations", "base_dilations")
    )
    edges = node.attrs.get("padding") or [(0, 0)] * len(shape)
    return (
        lambda array, value: padded(array, value, edges, [each - 1 for each in spreads]),
        list(windows(window, strides, dilations, shape)),
    )


def _reduce_window(node: Node, leeway: Leeway, bodies: Bodies, *operands: Any) -> Lanes:
    def combine(first: Lanes, second: Lanes) -> Lanes:
        return bodies[0](first + second)

    def add(terms: Any) -> Any:
        whole = pad(terms, 0)
        return sum(whole[each] for each in picks)

    def folded(places: Any) -> Lanes:
        if len(places) == 1:
            return _started(combine, leeway, starts, _at(lanes, picks[places[0]]), last=False)
        return combine(folded(places[: len(places) // 2]), folded(places[len(places) // 2 :]))

    (lanes, starts), (pad, picks) = _halves(operands), _window_of(node, node.shape)
    if _is_float_sum(node):
        return _sum(node, leeway, add, len(picks), *operands)
    lanes = list(map(pad, lanes, starts))
    return _started(combine, leeway, starts, folded(leeway.order(len(picks))), last=True)


def _scattered(body: Any, leeway: Leeway, lanes: Lanes, targets: Any, updates: Lanes) -> Lanes:
    """`targets` are flat indices. Each round applies one update to every target that has one."""
    # The updates of one element come in any order: here as listed, or by their values.
    keys = np.zeros(len(targets))
    if leeway.choice:
        keys = arrays.widen(updates[0]).real * (-1) ** leeway.choice
    order = np.lexsort([keys, targets])
    turns = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    rounds = np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1])
    flat = [lane.flatten() for lane in lanes]
    for chosen in rounds:
        combined = body(_at(flat, targets[chosen]) + _at(updates, chosen))
        for i, values in enumerate(combined):
            flat[i][targets[chosen]] = values
    return [each.reshape(lanes[0].shape) for each in flat]


def _scatter(node: Node, leeway: Leeway, bodies: Bodies, *operands: Any) -> Lanes:
    def listed(name: str) -> list[int]:
        return list(node.attrs.get(name, ()))

    count, shape = len(operands) // 2, node.shape
    lanes, indices, updates = list(operands[:count]), operands[count], list(operands[count + 1 :])
    batched, counting = listed("input_batching_dims"), listed("scatter_indices_batching_dims")
    axes, window = listed("scatter_dims_to_operand_dims"), listed("update_window_dims")
    batching = dict(zip(batched, counting))  # noqa: B905
    starts = starts_of(indices, node.attrs.get("index_vector_dim", 0), axes, batching, len(shape))
    kept = [i for i in range(len(shape)) if i not in (*listed("inserted_window_dims"), *batched)]
    sizes = {axis: updates[0].shape[window[i]] for i, axis in enumerate(kept)}
    updates = [np.moveaxis(each, window, range(-len(window), 0)) for each in updates]
    targets, is_inside = np.zeros(updates[0].shape, np.int64), np.ones(updates[0].shape, bool)
    for axis, places in enumerate(spanned(starts, sizes)):
        targets = targets * shape[axis] + places
        is_inside = is_inside & (places >= 0) & (places < shape[axis])
    # Of a window that lies partly outside, XLA drops all, and the specification only that part.
    if leeway.promises.xla or leeway.choice % 2:
        is_inside = is_inside & is_inside.all(tuple(range(-len(window), 0)), keepdims=True)
    targets = np.asarray(targets)[is_inside]
    results = _scattered(bodies[0], leeway, lanes, targets, _at(updates, is_inside))
    if node.attrs.get("indices_are_sorted") and not batched and not are_sorted(starts, axes):
        return list(map(leeway.open, results))
    if node.attrs.get("unique_indices"):
        is_repeated = np.bincount(targets, minlength=math.prod(shape)).reshape(shape) > 1
        return [leeway.open(each, is_repeated) for each in results]
    return results


def _select_and_scatter(node: Node, leeway: Leeway, bodies: Bodies, *operands: Any) -> Lanes:
    operand, source, start = operands
    pad, picks = _window_of(node, source.shape)
    values, numbers = pad(operand, 0), pad(np.arange(operand.size).reshape(operand.shape), -1)
    best, chosen = np.zeros_like(source, values.dtype), np.full(source.shape, -1)
    for each in (picks[place] for place in leeway.order(len(picks))):
        (stays,) = bodies[0]([best, values[each]])
        wins = (numbers[each] >= 0) & ((chosen < 0) | ~stays)
        best, chosen = np.where(wins, values[each], best), np.where(wins, numbers[each], chosen)
    lanes, found = [np.full(operand.shape, start)], chosen >= 0
    results = _scattered(bodies[1], leeway, lanes, chosen[found], [source[found]])
    return [leeway.open(results[0], start != 0)]


def _network(count: int) -> Iterator[tuple[Any, Any]]:
    """The rounds of Batcher's odd-even merge sort: the places that are compared in each."""
    places, run = np.arange(count), 1
    while run < count:
        gap = run
        while gap:
            is_first = (places >= gap % run) & ((places - gap % run) % (2 * gap) < gap)
            is_first &= places // (2 * run) == (places + gap) // (2 * run)
            is_first &= places + gap < count
            yield places[is_first], places[is_first] + gap
            gap //= 2
        run *= 2


def _sort(node: Node, leeway: Leeway, bodies: Bodies, *operands: Any) -> Lanes:
    def is_less(first: Lanes, second: Lanes) -> Any:
        return bodies[0]([each for i in range(len(operands)) for each in (first[i], second[i])])[0]

    axis = node.attrs.get("dimension", -1)
    lanes = [np.array(np.moveaxis(each, axis, 0)) for each in operands]
    count, shape = len(lanes[0]), lanes[0].shape
    lanes.append(np.indices(shape)[0])
    for low, high in _network(count):
        first, second = _at(lanes, low), _at(lanes, high)
        before, after = is_less(first, second), is_less(second, first)
        swaps = np.where(before == after, second[-1] < first[-1], after)
        for i, lane in enumerate(lanes):
            lane[low] = np.where(swaps, second[i], first[i])
            lane[high] = np.where(swaps, first[i], second[i])
    del lanes[-1]
    if leeway.choice and count:
        left_open = _unordered(lanes, is_less, is_stable=bool(node.attrs.get("is_stable")))
        lanes = list(map(leeway.open, lanes, left_open))
    return [np.moveaxis(lane, 0, axis) for lane in lanes]


def _unordered(lanes: Lanes, is_less: Callable[[Lanes, Lanes], Any], *, is_stable: bool) -> Lanes:
    """Where another algorithm could have sorted each lane otherwise."""
    first, second = _at(lanes, slice(-1)), _at(lanes, slice(1, None))
    is_tied = ~is_less(first, second)
    # A comparator that is no strict order, as `<` is none among NaNs, allows any result.
    is_lawless = is_less(lanes, lanes).any(0) | is_less(second, first).any(0)
    for lane in lanes:
        is_nan = np.isnan(arrays.widen(lane))
        is_lawless = is_lawless | (is_tied & (is_nan[:-1] != is_nan[1:])).any(0)
    if is_stable:
        return [is_lawless] * len(lanes)
    opens_run = np.concatenate([np.ones_like(lanes[0][:1], bool), ~is_tied])
    runs = np.cumsum(opens_run.T).reshape(opens_run.T.shape).T
    return [is_lawless | np.isin(runs, runs[1:][is_tied & (x[1:] != x[:-1])]) for x in lanes]


RULES: dict[str, Callable[..., Lanes]] = {
    "map": lambda node, leeway, bodies, *operands: bodies[0](list(operands)),
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "scatter": _scatter,
    "select_and_scatter": _select_and_scatter,
    "sort": _sort,
}
