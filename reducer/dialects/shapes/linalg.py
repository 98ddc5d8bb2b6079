"""Shape rules for linalg, through its indexing maps, and for the tensor dialect."""

from __future__ import annotations

import re
from typing import Any

from reducer.dialects.names import named
from reducer.dialects.shapes import general
from reducer.dialects.shapes.extents import Dims, Extent
from reducer.dialects.shapes.site import IsGone, NoRule, Rule, Site, SizeOf
from reducer.dialects.structure import REGROUPINGS
from reducer.ir import Fields
from reducer.ir.rewrite import without

LOOP = re.compile(r"d(\d+)")
TERM = re.compile(r"d(\d+)(?: \* (\d+))?|(\d+)")
DYNAMIC = -(2**63)
EINSUMS = {
    "linalg.matmul": "mk,kn,mn",
    "linalg.matmul_transpose_a": "km,kn,mn",
    "linalg.matmul_transpose_b": "mk,nk,mn",
    "linalg.batch_matmul": "bmk,bkn,bmn",
    "linalg.batch_matmul_transpose_b": "bmk,bnk,bmn",
    "linalg.matvec": "mk,k,m",
    "linalg.vecmat": "k,kn,n",
    "linalg.dot": "k,k,",
}
"""For releases that do not print these ops' maps."""


def _tie_results(site: Site) -> None:
    for init, result in zip(reversed(site.ins), reversed(site.outs), strict=False):
        site.same(init, result)


def structured(site: Site) -> None:
    maps = site.fields.get("indexing_maps") or site.fields.get("linalg.memoized_indexing_maps")
    if maps:
        indices = [results for _, results in maps]
    elif site.op.name in EINSUMS:
        indices = [[f"d{ord(c)}" for c in each] for each in EINSUMS[site.op.name].split(",")]
    else:
        raise NoRule
    pairs = [
        p
        for each, dims in zip(indices, site.ins, strict=True)
        for p in zip(each, dims, strict=True)
    ]
    loops: dict[str, Extent] = {}
    for index, extent in pairs:
        if LOOP.fullmatch(index):
            loops.setdefault(index, extent).tie(extent)
    for index, extent in pairs:
        if not LOOP.fullmatch(index):
            _bound(site, index, extent, loops)
    _tie_results(site)
    inner = (op.name for op in site.op.walk())
    if site.op.name == "linalg.generic" and "linalg.index" not in inner:
        site.droppers.append(lambda fields, gone: _without_loops(fields, loops, gone))
    else:
        site.rigid(site.everything())


def _bound(site: Site, index: str, extent: Extent, loops: dict[str, Extent]) -> None:
    """The extent reaches just past the largest index, or as far beyond it as it does now."""
    used = [loops[match[0]] for match in LOOP.finditer(index) if match[0] in loops]
    terms = [TERM.fullmatch(term) for term in index.split(" + ")]
    site.rigid((extent, *used))
    if None in (extent.size, *(loop.root.size for loop in used)):
        return
    if None in terms or len(used) != len(LOOP.findall(index)):
        for each in (extent, *used):
            each.pin()
        return
    steps = [int(term[2] or 1) for term in terms if term and term[1]]
    offset = sum(int(term[3]) for term in terms if term and term[3])

    def reach(*sizes: int) -> int:
        return offset + 1 + sum(step * (size - 1) for step, size in zip(steps, sizes, strict=True))

    spare = site.variable((extent.size or 0) - reach(*(loop.root.size or 0 for loop in used)), 0)
    site.equal(lambda whole, rest, *sizes: reach(*sizes) + rest - whole, extent, spare, *used)


def _without_loops(fields: dict[str, Any], loops: dict[str, Extent], gone: IsGone) -> Fields:
    lost = {int(name[1:]) for name, extent in loops.items() if gone(extent)}

    def renumber(match: re.Match[str]) -> str:
        return f"d{int(match[1]) - sum(each < int(match[1]) for each in lost)}"

    names = {f"d{loop}" for loop in lost}
    maps = tuple(
        (
            count - len(lost),
            tuple(LOOP.sub(renumber, each) for each in results if each not in names),
        )
        for count, results in fields["indexing_maps"]
    )
    return {"indexing_maps": maps, "iterator_types": without(fields["iterator_types"], lost)}


def transpose(site: Site) -> None:
    site.same([site.ins[0][axis] for axis in site.fields["permutation"]], site.ins[1])
    site.axes_of(site.ins[0], "permutation")
    _tie_results(site)


def broadcast(site: Site) -> None:
    site.same(site.ins[0], without(site.ins[1], site.fields["dimensions"]))
    site.axes_of(site.ins[1], "dimensions")
    _tie_results(site)


def reduce(site: Site) -> None:
    count = len(site.ins) // 2
    site.same(*site.ins[:count])
    site.same(without(site.ins[0], site.fields["dimensions"]), *site.ins[count:])
    site.rigid(site.everything())
    _tie_results(site)


def pack(site: Site) -> None:
    _tiled(site, plain=site.ins[0], packed=site.ins[1])


def unpack(site: Site) -> None:
    _tiled(site, plain=site.ins[1], packed=site.ins[0])


def _tiled(site: Site, plain: Dims, packed: Dims) -> None:
    """`packed` has a count of tiles for each axis of `plain`, and then the tiles' own axes."""
    order = site.fields.get("outer_dims_perm") or range(len(plain))
    counts = dict(zip(order, packed, strict=False))
    tiles = dict(zip(site.fields["inner_dims_pos"], packed[len(plain) :], strict=True))
    for axis, extent in enumerate(plain):
        if axis in tiles:
            _covers(site, counts[axis], tiles[axis], extent)
        else:
            extent.tie(counts[axis])
    spelled = site.fields["static_inner_tiles"]
    for tile, size in zip(tiles.values(), spelled, strict=True):
        if size == DYNAMIC:
            tile.pin()

    def fields(size: SizeOf) -> Fields:
        pairs = zip(tiles.values(), spelled, strict=True)
        sizes = (old if old == DYNAMIC else size(tile) for tile, old in pairs)
        return {"static_inner_tiles": tuple(sizes)}

    site.write(fields)
    site.same(site.ins[1], *site.outs)
    site.rigid(site.everything())


def _covers(site: Site, count: Extent, tile: Extent, extent: Extent) -> None:
    """A last tile that is full stays so, and one that is not is never empty."""
    if count.size is None or tile.size is None or extent.size is None:
        for each in (count, tile, extent):
            each.pin()
    elif count.size * tile.size == extent.size:
        general.same_product(site, [extent], [count, tile])
    else:
        padding = site.variable(count.size * tile.size - extent.size, 0)
        filled = site.variable(extent.size - (count.size - 1) * tile.size)
        site.equal(lambda used, rest, whole: used + rest - whole, filled, padding, tile)
        site.equal(
            lambda n, each, rest, whole: n * each - rest - whole, count, tile, padding, extent
        )


def regroup(site: Site) -> None:
    """`collapse_shape` and `expand_shape`."""
    narrow, wide = sorted((site.ins[0], site.outs[0]), key=len)
    for extent, group in zip(narrow, site.fields["reassociation"], strict=True):
        factors = [wide[axis] for axis in group if wide[axis].size != 1] or [wide[group[0]]]
        if extent.size is not None:
            general.same_product(site, [extent], factors)

    def regrouped(fields: dict[str, Any], gone: IsGone) -> Fields:
        places = [axis for axis, extent in enumerate(wide) if not gone(extent)]
        groups = (
            tuple(places.index(axis) for axis in group if axis in places)
            for group in fields["reassociation"]
        )
        return {"reassociation": tuple(filter(None, groups))}

    site.write(lambda size: {"static_output_shape": _spelled(wide, size)})
    site.per_axis(wide, "static_output_shape")
    site.droppers.append(regrouped)


def _spelled(dims: Dims, size: SizeOf) -> tuple[int, ...]:
    return tuple(size(extent) if extent.is_static else DYNAMIC for extent in dims)


def _window(site: Site, part: Dims, whole: Dims) -> None:
    offsets, sizes, strides = (site.fields[f"static_{n}"] for n in ("offsets", "sizes", "strides"))
    remaining, spans = list(part), []
    for axis, count in enumerate(sizes):
        # A rank-reducing slice leaves out axes of size 1, and any slice may become one.
        left_out = count == 1 and len(remaining) < len(sizes) - axis
        left_out = left_out and not (
            remaining and remaining[0].is_static and remaining[0].size == 1
        )
        span = site.variable(1) if left_out else remaining.pop(0)
        if count == 1 and whole[axis].size != 1:
            span = site.variable(1)
        if DYNAMIC in (offsets[axis], count, strides[axis]):
            site.rigid((span, whole[axis]))
        spans.append(span)
        if strides[axis] == 1 and count != DYNAMIC:
            site.at_most(span, whole[axis])
        elif count != DYNAMIC or offsets[axis] not in (0, DYNAMIC):
            span.pin()
            whole[axis].pin()

    def fields(size: SizeOf) -> Fields:
        moved = tuple(
            min(offset, size(outer) - size(span)) if outer.is_static and span.is_static else offset
            for offset, outer, span in zip(offsets, whole, spans, strict=True)
        )
        return {"static_offsets": moved, "static_sizes": _spelled(spans, size)}

    site.write(fields)
    site.per_axis(whole, "static_offsets", "static_sizes", "static_strides")


def extract_slice(site: Site) -> None:
    _window(site, site.outs[0], site.ins[0])


def insert_slice(site: Site) -> None:
    site.same(site.ins[1], *site.outs)
    _window(site, site.ins[0], site.ins[1])


def pad(site: Site) -> None:
    general.padded(site, ("static_low", "static_high"))
    site.rigid(site.everything())


def concat(site: Site) -> None:
    general.joined(site, site.ins, site.fields["dim"])
    site.axes_of(site.outs[0], "dim")


def indexed(site: Site) -> None:
    """The rank is spelled by the operands; the sizes are not."""
    general.elementwise(site)
    site.rigid(site.everything())


def element(site: Site) -> None:
    """The last operands are an index for each axis."""
    general.elementwise(site)
    dims = max(site.ins, key=len)
    site.axis_operands.update(enumerate(dims, len(site.op.operands) - len(dims)))


RULES: dict[frozenset[str], Rule] = {
    named(
        "linalg",
        "fill copy map add sub mul div max min exp log abs negf sqrt rsqrt tanh select "
        "elemwise_unary elemwise_binary index",
    ): general.elementwise,
    named("tensor", "cast bitcast") | named("memref", "copy cast"): general.elementwise,
    named("bufferization", "to_tensor to_memref to_buffer"): general.elementwise,
    named("tensor", "empty splat") | named("memref", "alloc alloca dealloc"): general.free,
    named("tensor", "extract insert"): element,
    named("tensor", "dim generate") | named("memref", "load store dim"): indexed,
    named("linalg", "softmax"): indexed,
    named("linalg", "transpose"): transpose,
    named("linalg", "broadcast"): broadcast,
    named("linalg", "reduce"): reduce,
    named("linalg", "pack") | named("tensor", "pack"): pack,
    named("linalg", "unpack") | named("tensor", "unpack"): unpack,
    REGROUPINGS: regroup,
    named("tensor", "extract_slice"): extract_slice,
    named("tensor", "insert_slice parallel_insert_slice"): insert_slice,
    named("tensor", "pad"): pad,
    named("tensor", "concat"): concat,
}
