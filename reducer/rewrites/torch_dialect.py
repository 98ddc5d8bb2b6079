"""Rewrites of the ops of MLIR's torch dialect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from reducer.dialects.names import named
from reducer.ir import NO_ATTRS, Attrs, Op, Program, Type, Value
from reducer.rewrites.rewrite import MOST_PIECES, Rewrite, RewriteSite

INT, INTS, TENSORS = (
    Type("opaque", f"!torch.{name}") for name in ("int", "list<int>", "list<vtensor>")
)
RESHAPES = named(
    "torch.aten",
    "squeeze squeeze.dim squeeze.dims unsqueeze flatten.using_ints unflatten.int view_as "
    "reshape_as ravel atleast_1d atleast_2d atleast_3d _unsafe_view _reshape_alias view_copy "
    "squeeze_copy squeeze_copy.dim unsqueeze_copy",
)
GROUPS_AT = (
    dict.fromkeys(named("torch.aten", "conv1d conv2d conv3d"), 6)
    | dict.fromkeys(named("torch.aten", "conv_transpose1d conv_transpose2d.input"), 6)
    | {"torch.aten.conv_transpose3d.input": 6, "torch.aten.convolution": 8}
)
"""Convolutions, each with the position of its number of groups."""


class _Ops(list[Op]):
    def __init__(self, old: Op) -> None:
        super().__init__()
        self.old = old

    def add(
        self, name: str, operands: Sequence[Value], type: Type, attrs: Attrs = NO_ATTRS
    ) -> Value:
        result = Value(type)
        self.append(
            Op(name, tuple(operands), (result,), attrs, loc=self.old.loc, copy_of=self.old.origin)
        )
        return result

    def integer(self, number: int) -> Value:
        return self.add("torch.constant.int", (), INT, Attrs({"value": f"{number} : i64"}))

    def share(self, value: Value, axis: int, index: int, count: int) -> Value:
        """One of `count` equal parts."""
        type = _divided(value.type, axis, count)
        size = type.dims[axis] or 0
        bounds = map(self.integer, (axis, index * size, (index + 1) * size, 1))
        return self.add("torch.aten.slice.Tensor", [value, *bounds], type)

    def finished(self, name: str, operands: Sequence[Value]) -> list[Op]:
        self.add(name, operands, self.old.results[0].type)
        return [*self[:-1], replace(self[-1], results=self.old.results)]


def _divided(type: Type, axis: int, count: int) -> Type:
    dims = list(type.dims)
    dims[axis] = (dims[axis] or 0) // count
    return replace(type, dims=tuple(dims))


def _as_reshape(program: Program, place: RewriteSite) -> Sequence[Op] | None:
    op, type = place.op, place.op.results[0].type
    if type.kind != "vtensor" or type.dims.count(None) > 1:
        return None
    ops = _Ops(op)
    sizes = [ops.integer(-1 if dim is None else dim) for dim in type.dims]
    listed = ops.add("torch.prim.ListConstruct", sizes, INTS)
    return ops.finished("torch.aten.reshape", [op.operands[0], listed])


def _by_group(program: Program, place: RewriteSite) -> Sequence[Op] | None:
    op, position = place.op, GROUPS_AT[place.op.name]
    (image, kernel, bias), result = op.operands[:3], op.results[0]
    constant = program.graph.producer.get(op.operands[position])
    groups = program.codec.fields(constant).get("value", 1) if constant else 1
    types = [image.type, kernel.type, result.type]
    is_batched = len({len(type.dims) for type in types}) == 1 and len(image.type.dims) > 2
    if not 1 < groups <= MOST_PIECES or not is_batched:
        return None
    if None in (image.type.dims[1], kernel.type.dims[0], result.type.dims[1], *bias.type.dims):
        return None
    ops = _Ops(op)
    settings = [*op.operands[3:position], ops.integer(1), *op.operands[position + 1 :]]
    pieces = []
    for group in range(groups):
        arrays = [
            ops.share(image, 1, group, groups),
            ops.share(kernel, 0, group, groups),
            ops.share(bias, 0, group, groups) if bias.type.shaped else bias,
        ]
        pieces.append(ops.add(op.name, [*arrays, *settings], _divided(result.type, 1, groups)))
    listed = ops.add("torch.prim.ListConstruct", pieces, TENSORS)
    return ops.finished("torch.aten.cat", [listed, ops.integer(1)])


as_reshape = Rewrite("as-reshape", "{op} as a reshape", _as_reshape, RESHAPES)
convolution_by_group = Rewrite(
    "convolution-by-group", "one {op} for each group of features", _by_group, GROUPS_AT, rounds=True
)
