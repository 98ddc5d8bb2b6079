"""Makes the ops that replace one op of StableHLO, MHLO or HLO, so that a rewrite serves all."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any

from reducer.dialects.combiners import combiner
from reducer.ir import DERIVED, NO_ATTRS, Attrs, Block, Op, Program, Type, Value
from reducer.ir.nodes import new_uid
from reducer.ir.rewrite import copy_block, substitute
from reducer.rewrites import spelling
from reducer.rewrites.rewrite import Rewrite, RewriteSite
from reducer.rewrites.spelling import HLO

Shape = Sequence[int]
Body = Callable[..., Value]
"""From an emitter and the arguments of a reducer or a comparator to its result."""
HIGHEST = {HLO: "{highest,highest}"} | {
    name: f"[#{name}<precision HIGHEST>, #{name}<precision HIGHEST>]"
    for name in ("stablehlo", "mhlo")
}


def shape(value: Value) -> tuple[int, ...]:
    """Only ops with static shapes get an emitter."""
    return tuple(dim or 0 for dim in value.type.dims)


def tensor(element: str, dims: Shape = ()) -> Type:
    return Type("tensor", element, tuple(dims))


def with_extent(dims: Shape, axis: int, extent: int) -> tuple[int, ...]:
    return (*dims[:axis], extent, *dims[axis + 1 :])


def _defined_in(block: Block) -> list[Value]:
    return [*block.arguments, *(value for op in block.ops for value in op.results)]


class Emitter:
    """Each new op has the location of the old one. A step that would change nothing makes no op."""

    def __init__(self, program: Program, op: Op) -> None:
        self.program, self.op = program, op
        self.fields = program.codec.fields(op)
        dialect, _, self.kind = op.name.partition(".")
        self.dialect = "stablehlo" if dialect == "chlo" else dialect
        self.ops: list[Op] = []

    @property
    def result(self) -> Value:
        return self.op.results[0]

    @property
    def combiner(self) -> str | None:
        return combiner(self.program.graph, self.op)

    def has_body_of(self, names: Container[str]) -> bool:
        """Whether its own region has only such ops, on its own scalars of the result's type."""
        scalar = tensor(self.result.type.element)
        return bool(self.op.blocks) and all(
            all(value.type.bare == scalar for value in _defined_in(block))
            and all(op.name in names for op in block.ops)
            and all(
                set(op.operands).issubset(_defined_in(block))
                for op in (*block.ops, block.terminator)
                if op
            )
            for block in self.op.blocks
        )

    def new(self, kind: str, operands: Sequence[Value], type: Type, **fields: Any) -> Value:
        return self._add(self._made(kind, operands, [type], fields))

    def again(
        self, operands: Sequence[Value], dims: Shape | None = None, element: str = "", **fields: Any
    ) -> Value:
        """The old op on other operands, and with other values for fields that it has."""
        old = self.result.type
        type = tensor(element or old.element, shape(self.result) if dims is None else dims)
        op = replace(
            self.program.codec.with_fields(self.op, fields) if fields else self.op,
            operands=tuple(operands),
            results=(Value(type),),
            regions=tuple(tuple(map(copy_block, region)) for region in self.op.regions),
            uid=new_uid(),
            copy_of=self.op.origin,
        )
        if type.element != old.element and (kind := self.combiner):
            op = self._combining(op, kind, type.element)
        elif type.element != old.element:
            inner = (value for block in op.blocks for value in _defined_in(block))
            op = substitute(op, {value: Value(tensor(type.element)) for value in inner})
        return self._add(op)

    def each(self, kind: str, *operands: Value) -> Value:
        """An elementwise op whose result is like its last operand."""
        return self.new(kind, operands, tensor(operands[-1].type.element, shape(operands[-1])))

    def constant(self, number: float, element: str, dims: Shape = ()) -> Value:
        op = self._made("constant", (), [tensor(element)], {})
        attrs = spelling.scalar(self.dialect, element, number)
        return self.broadcast(self._add(replace(op, attrs=attrs)), dims)

    def like(self, number: float, value: Value) -> Value:
        return self.constant(number, value.type.element, shape(value))

    def iota(self, element: str, dims: Shape, axis: int) -> Value:
        return self.new("iota", (), tensor(element, dims), iota_dimension=axis)

    def barrier(self, value: Value) -> Value:
        return self.new("optimization_barrier", [value], value.type)

    def convert(self, value: Value, element: str) -> Value:
        if value.type.element == element:
            return value
        return self.new("convert", [value], tensor(element, shape(value)))

    def reshape(self, value: Value, dims: Shape) -> Value:
        if shape(value) == tuple(dims):
            return value
        return self.new("reshape", [value], tensor(value.type.element, dims))

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        if list(order) == sorted(order):
            return value
        type = tensor(value.type.element, [shape(value)[axis] for axis in order])
        return self.new("transpose", [value], type, permutation=tuple(order))

    def broadcast(self, value: Value, dims: Shape, axes: Sequence[int] = ()) -> Value:
        if shape(value) == tuple(dims):
            return value
        type = tensor(value.type.element, dims)
        return self.new("broadcast_in_dim", [value], type, broadcast_dimensions=tuple(axes))

    def slice(self, value: Value, starts: Shape, limits: Shape) -> Value:
        dims = tuple(limit - start for start, limit in zip(starts, limits, strict=True))
        if dims == shape(value):
            return value
        return self.new(
            "slice",
            [value],
            tensor(value.type.element, dims),
            start_indices=tuple(starts),
            limit_indices=tuple(limits),
            strides=(1,) * len(dims),
        )

    def piece(self, value: Value, axis: int, start: int, limit: int) -> Value:
        starts = with_extent((0,) * len(shape(value)), axis, start)
        return self.slice(value, starts, with_extent(shape(value), axis, limit))

    def pad(self, value: Value, filler: Value, low: Shape, high: Shape, interior: Shape) -> Value:
        """Negative amounts are cut off by a slice."""
        before, after = ([max(amount, 0) for amount in side] for side in (low, high))
        if any((*before, *after, *interior)):
            dims = [
                a + size + max(size - 1, 0) * gap + b
                for size, a, b, gap in zip(shape(value), before, after, interior, strict=True)
            ]
            value = self.new(
                "pad",
                [value, filler],
                tensor(value.type.element, dims),
                edge_padding_low=tuple(before),
                edge_padding_high=tuple(after),
                interior_padding=tuple(interior),
            )
        limits = [size + min(amount, 0) for size, amount in zip(shape(value), high, strict=True)]
        return self.slice(value, [max(-amount, 0) for amount in low], limits)

    def concatenate(self, values: Sequence[Value], axis: int) -> Value:
        if len(values) == 1:
            return values[0]
        dims = with_extent(shape(values[0]), axis, sum(shape(value)[axis] for value in values))
        return self.new("concatenate", values, tensor(values[0].type.element, dims), dimension=axis)

    def reduce(self, kind: str, value: Value, start: Value, axes: Sequence[int]) -> Value:
        element = value.type.element
        dims = [size for axis, size in enumerate(shape(value)) if axis not in axes]
        fields = {"dimensions": tuple(axes)}
        op = self._made("reduce", [value, start], [tensor(element, dims)], fields)
        return self._add(self._combining(op, kind, element))

    def matmul(self, left: Value, right: Value, element: str, *, highest: bool = False) -> Value:
        """Of matrices, or of batches of them. It is as precise as the old op asks, or `highest`."""
        batch = tuple(range(len(shape(left)) - 2))
        fields = {
            "lhs_batching_dimensions": batch,
            "rhs_batching_dimensions": batch,
            "lhs_contracting_dimensions": (len(batch) + 1,),
            "rhs_contracting_dimensions": (len(batch),),
        }
        type = tensor(element, (*shape(left)[:-1], shape(right)[-1]))
        op = self._made("dot_general", [left, right], [type], fields)
        key = "operand_precision" if self.dialect == HLO else "precision_config"
        precision = HIGHEST[self.dialect] if highest else self.op.attrs.get(key)
        return self._add(replace(op, attrs=op.attrs.updated({key: precision})))

    def sort(self, values: Sequence[Value], name: str, comes_first: Body) -> Sequence[Value]:
        """A stable sort along the last axis. `name` tells this comparator from any other."""
        types = [tensor(value.type.element, shape(value)) for value in values]
        fields = {"dimension": len(types[0].dims) - 1, "is_stable": True}
        packed = [Type("tuple", parts=tuple(types))] if self.dialect == HLO else types
        elements = [type.element for type in types for _ in range(2)]
        op = self._with_body(
            self._made("sort", values, packed, fields), name, elements, comes_first
        )
        self.ops.append(op)
        if self.dialect != HLO:
            return op.results
        return [self.new("get_tuple_element", op.results, t, index=i) for i, t in enumerate(types)]

    def finished(self, values: Sequence[Value]) -> list[Op]:
        """The ops, with the old results for `values`, so that names and shardings stay."""
        if self.result.type.kind == "tuple":
            values = [self.new("tuple", values, self.result.type)]
        for value, old in zip(values, self.op.results, strict=True):
            is_last = bool(self.ops) and self.ops[-1].results == (value,)
            if not is_last:
                self.new("reshape", [value], old.type)
            self.ops[-1] = replace(self.ops[-1], results=(old,))
        return self.ops

    def _made(
        self, kind: str, operands: Sequence[Value], types: Sequence[Type], fields: dict[str, Any]
    ) -> Op:
        return Op(
            spelling.op_name(self.dialect, kind),
            tuple(operands),
            tuple(Value(type) for type in types),
            spelling.attributes(self.dialect, kind, fields) if fields else NO_ATTRS,
            loc=self.op.loc,
            copy_of=self.op.origin,
        )

    def _add(self, op: Op) -> Value:
        self.ops.append(op)
        return op.results[0]

    def _combining(self, op: Op, kind: str, element: str) -> Op:
        return self._with_body(op, kind, [element] * 2, lambda emit, a, b: emit.each(kind, a, b))

    def _with_body(self, op: Op, name: str, elements: Sequence[str], body: Body) -> Op:
        inner = Emitter(self.program, self.op)
        arguments = tuple(Value(tensor(element)) for element in elements)
        end = Op(f"{self.dialect}.return", (body(inner, *arguments),))
        regions = ((Block(arguments, tuple(inner.ops), end),),)
        if self.dialect != HLO:
            return replace(op, regions=regions)
        symbol = f"rewritten_{name}_{''.join(filter(str.isalnum, elements[0]))}"
        attrs = Attrs({"sym_name": f'"{symbol}"', DERIVED: ""})
        self.ops.append(Op("hlo.computation", attrs=attrs, regions=regions))
        return replace(op, attrs=op.attrs.updated({"to_apply": f"@{symbol}"}))


Emit = Callable[[Emitter], Value | Sequence[Value] | None]


def xla_rewrite(
    kinds: Container[str], words: str, *, rounds: bool = False, jax: str = "", results: int = 1
) -> Callable[[Emit], Rewrite]:
    """Makes a rewrite of a function that emits the op's results, or None if it does not apply."""

    def made(emit: Emit) -> Rewrite:
        def change(program: Program, place: RewriteSite) -> Sequence[Op] | None:
            op = place.op
            outputs = [leaf for value in op.results for leaf in value.type.leaves()]
            types = [*outputs, *(value.type for value in op.operands)]
            if len(outputs) != results or not all(map(_is_plain, types)):
                return None
            emitter = Emitter(program, op)
            values = emit(emitter)
            if values is None:
                return None
            return emitter.finished([values] if isinstance(values, Value) else values)

        return Rewrite(emit.__name__.replace("_", "-"), words, change, kinds, rounds, jax)

    return made


def _is_plain(type: Type) -> bool:
    """Neither dynamic, sparse nor quantized."""
    return type.kind == "tensor" and type.static and not (type.extra or "!" in type.element)
