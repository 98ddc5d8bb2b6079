"""Shardings and groups of devices, as the axes of one mesh."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from reducer.frameworks.jax.code import Code, Inexpressible, call
from reducer.ir import Program

GSPMD = "mhlo.sharding"
TILING = re.compile(r"devices=\[([\d,]+)\](?:<=\[([\d,]+)\](?:T\(([\d,]+)\))?|([\d,]+))(.*)")
NUMBER = re.compile(r"\d+")
LAST_DIMS = re.compile(r"manual|replicate")
SDY_MESH = re.compile(r'mesh<\[("[^\]]*)\]')
SDY_AXIS = re.compile(r'"([^"]*)"(?:=(\d+))?')
SDY_SHARDING = re.compile(r"<(?:@[\w$.]+|mesh<.*?>), \[([^\]]*)\]")
SDY_DIM = re.compile(r"\{([^}]*)\}")
SDY_MANUAL = re.compile(r"manual_axes\{([^}]*)\}")
AXIS_NAMES = "xyzwuvst"

Axes = tuple[str, ...]
Grid: TypeAlias = np.ndarray[Any, Any]


def unescaped(text: str) -> str:
    """HLO holds Shardy's attributes inside strings."""
    return text.replace("\\22", '"')


@dataclass(frozen=True)
class Mesh:
    """The devices in their own order. Its axes have neutral names, in place of the user's."""

    sizes: tuple[int, ...]
    given: tuple[str, ...] = ()
    """The program's names for the axes, if it uses Shardy."""

    @classmethod
    def of(cls, program: Program, devices: int) -> Mesh:
        """Shardy's mesh, or else the one with the fewest axes that fits all that is sharded."""
        ops = program.graph.ops
        texts = (unescaped(text) for op in ops for text in op.attrs.values())
        if stated := next(filter(None, map(SDY_MESH.search, texts)), None):
            names, sizes = zip(*SDY_AXIS.findall(stated[1]), strict=True)
            return cls(tuple(map(int, sizes)), names)
        holders = [value.attrs for op in ops for value in op.values()]
        holders += [attrs for op in ops for attrs in (op.attrs, *op.operand_attrs)]
        grids = [tiled[0] for attrs in holders if (tiled := _tiles(attrs.get(GSPMD, "")))]
        groups = (program.codec.fields(op).get("replica_groups") for op in ops)
        grids += [np.array(each) for each in groups if each]
        count = max([devices, *(grid.size for grid in grids)])
        for shape in sorted(_factorings(count), key=len):
            with contextlib.suppress(Inexpressible):
                for grid in grids:
                    cls(shape).axes_along(grid)
                return cls(shape)
        raise Inexpressible("its shardings do not fit one mesh")

    @property
    def names(self) -> Axes:
        count = len(self.sizes)
        return tuple(AXIS_NAMES[:count] if count <= len(AXIS_NAMES) else map(str, range(count)))

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def axes_along(self, grid: Grid) -> list[Axes]:
        """For each dimension of an array of devices, the axes that it runs through."""
        found: list[list[tuple[int, int]]] = [[] for _ in grid.shape]
        for axis, size in enumerate(self.sizes):
            places = np.argwhere(grid == math.prod(self.sizes[axis + 1 :]))
            if size > 1 and len(places) and places[0].any():
                found[int(places[0].argmax())].append((-places[0].max(), axis))
        axes = [[axis for _, axis in sorted(each)] for each in found]
        order = [axis for each in axes for axis in each]
        order += [axis for axis in range(len(self.sizes)) if axis not in order]
        devices = np.arange(self.size).reshape(self.sizes).transpose(order)
        shape = tuple(math.prod(self.sizes[axis] for axis in each) for each in axes)
        if shape != grid.shape or not np.array_equal(devices.ravel(), grid.ravel()):
            raise Inexpressible("its devices are in an order that no mesh axis gives")
        return [tuple(self.names[axis] for axis in each) for each in axes]

    def group_axes(self, groups: Sequence[Sequence[int]] | None) -> Axes:
        return self.axes_along(np.array(groups))[1] if groups else self.names

    def index(self, device: int, axes: Axes) -> int:
        """What `lax.axis_index(axes)` is on that device."""
        place = np.unravel_index(device, self.sizes)
        chosen = [self.names.index(axis) for axis in axes]
        shape = [self.sizes[axis] for axis in chosen]
        return int(np.ravel_multi_index([place[axis] for axis in chosen], shape))

    def manual_axes(self, attrs: Mapping[str, str]) -> Axes:
        """Those that `attrs` say are inside a `shard_map`."""
        if listed := SDY_MANUAL.search(unescaped(" ".join(attrs.values()))):
            return self._renamed(listed[1])
        text = attrs.get(GSPMD, "")
        if not (tiled := _tiles(text)):
            return self.names if "manual" in text else ()
        grid, kinds = tiled
        last = self.axes_along(grid)[grid.ndim - len(kinds) :]
        return next((axes for axes, kind in zip(last, kinds, strict=True) if kind == "manual"), ())

    def specs(self, attrs: Mapping[str, str], *, may_be_open: bool = False) -> list[Code]:
        """A `PartitionSpec` for each sharding in `attrs`."""
        texts = SDY_SHARDING.findall(unescaped(" ".join(attrs.values())))
        found = [[self._sdy_dim(dim, may_be_open) for dim in SDY_DIM.findall(t)] for t in texts]
        if not found and GSPMD in attrs:
            grid, kinds = _tiles(attrs[GSPMD]) or (None, [])
            dims = [] if grid is None else self.axes_along(grid)[: grid.ndim - len(kinds)]
            found = [list(map(_entry, dims))]
            config = attrs.get("backend_config", "") if may_be_open else ""
            for dim in map(int, NUMBER.findall(config.partition("unspecified_dims")[2])):
                found[0] += [None] * (dim + 1 - len(found[0]))
                found[0][dim] = found[0][dim] or Code("P.UNCONSTRAINED")
        return [call("P", *_trimmed(dims)) for dims in found]

    def _sdy_dim(self, text: str, may_be_open: bool) -> Any:
        if '":(' in text:
            raise Inexpressible("it is sharded along a part of a mesh axis")
        if may_be_open and text == "?":
            return Code("P.UNCONSTRAINED")
        return _entry(self._renamed(text))

    def _renamed(self, text: str) -> Axes:
        used = [name for name, _ in SDY_AXIS.findall(text)]
        if not set(used) <= set(self.given):
            raise Inexpressible("it has more than one mesh")
        return tuple(self.names[self.given.index(name)] for name in used)


def named_sharding(spec: Code) -> Code:
    return call("NamedSharding", Code("mesh"), spec)


def _entry(axes: Axes) -> Any:
    return axes[0] if len(axes) == 1 else axes or None


def _trimmed(dims: list[Any]) -> list[Any]:
    return _trimmed(dims[:-1]) if dims and dims[-1] is None else dims


def _tiles(text: str) -> tuple[Grid, list[str]] | None:
    """The device of each tile, and the meaning of the last dimensions, which cut nothing."""
    if not (match := TILING.search(text)):
        return None
    shape, iota, order, listed = (
        list(map(int, NUMBER.findall(match[i] or ""))) for i in range(1, 5)
    )
    devices = listed or np.arange(math.prod(iota)).reshape(iota).transpose(order or None)
    return np.reshape(devices, shape), LAST_DIMS.findall(match[5])


def _factorings(count: int) -> Iterator[tuple[int, ...]]:
    yield (count,)
    for first in range(2, count):
        if count % first == 0:
            yield from ((first, *rest) for rest in _factorings(count // first))
