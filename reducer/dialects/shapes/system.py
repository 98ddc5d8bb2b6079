"""All shape rules of a program, put together."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection
from dataclasses import replace

from reducer import faults
from reducer.dialects.attributes import RECOMPUTED
from reducer.dialects.shapes.extents import Dims, Extent, Relation
from reducer.dialects.shapes.guess import guess
from reducer.dialects.shapes.site import NoRule, Site, Unknowns
from reducer.dialects.shapes.solver import Sizes, Solver
from reducer.dialects.shapes.table import rule_for
from reducer.dialects.structure import LISTS
from reducer.dialects.unverified import is_opaque_kernel, is_unverified
from reducer.ir import Attrs, Op, Program, Type, Value
from reducer.ir.rewrite import map_ops, substitute, with_ports


class Guessing(enum.Enum):
    """What to do about an op without a rule."""

    NEVER = "its shapes stay"
    RELATED = "equal extents stay equal, and its result stays related to its operand"
    EQUAL = "equal extents stay equal"


class ShapeSystem:
    def __init__(self, program: Program, guessing: Guessing) -> None:
        self.program = program
        self.unknowns = Unknowns(program)
        self.sites: dict[int, Site] = {}
        self.unruled: list[Op] = []
        graph = program.graph
        for op in graph.ops:
            site = Site(self.unknowns, op)
            if op not in graph.block_of or graph.block_of[op].terminator is not op:
                site = self._apply_rule(site, guessing)
            self._respect_shardings(site)
            self.sites[op.uid] = site
        self._pin_unclaimed()
        self.solver = Solver(self._relations())

    def _apply_rule(self, site: Site, guessing: Guessing) -> Site:
        if rule := rule_for(site.op):
            try:
                rule(site)
                return site
            except NoRule:
                pass
            except (KeyError, IndexError, ValueError, TypeError) as error:
                # The op has a form that the rule does not know: an old release, or invalid IR.
                faults.report(f"the shape rule of {site.op.name}", error)
            site = Site(self.unknowns, site.op)
        if site.everything():
            self.unruled.append(site.op)
        if guessing is Guessing.NEVER or is_unverified(site.op) or is_opaque_kernel(site.op):
            for extent in site.everything():
                extent.pin()
        else:
            guess(site, guessing is Guessing.RELATED)
        return site

    def _sharded(self, op: Op) -> list[tuple[Value, Attrs]]:
        own = [(value, op.attrs) for value in op.results[:1]]
        return [*own, *op.ports(), *((value, value.attrs) for value in op.values())]

    def _respect_shardings(self, site: Site) -> None:
        for value, attrs in self._sharded(site.op):
            if attrs and value.type.shaped:
                tiles = self.program.codec.tiling(attrs, site.graph.symbols)
                for extent, count in zip(self.unknowns.leaves(value)[0], tiles, strict=False):
                    site.multiple_of(extent, count)

    def _pin_unclaimed(self) -> None:
        """A number may change only if every op that sees it takes it for a size."""
        graph = self.program.graph

        def claimed(value: Value) -> bool:
            return all(
                claimed(user.results[0])
                if user.name in LISTS
                else value in self.sites[user.uid].claimed
                for user in graph.users.get(value, ())
            )

        for op, numbers in self.unknowns.numbers.items():
            for extent in () if claimed(op.results[0]) else numbers:
                extent.pin()
        for op in graph.ops:
            if op.name in LISTS and not claimed(op.results[0]):
                for extent in self.sites[op.uid].everything():
                    extent.pin()

    def _relations(self) -> list[Relation]:
        found = []
        self.consistent = True
        """Whether the shapes obey the rules as they stand."""
        for relation in self.unknowns.relations:
            roots = tuple(extent.root for extent in relation.extents)
            sizes = [root.size for root in roots]
            if None in sizes:
                continue
            try:
                holds = relation.gap(*sizes) == 0
            except ZeroDivisionError:
                holds = False
            if holds:
                found.append(replace(relation, extents=roots))
            else:
                self.consistent = False
                for root in roots:
                    root.pin()
        return found

    def _roots(self) -> list[Extent]:
        return [e for e in self.unknowns.extents if e.root is e and e.size is not None]

    def shrinkable(self) -> list[Extent]:
        """The classes that might shrink, largest first."""
        roots = [e for e in self._roots() if not e.pinned and (e.size or 0) > e.low]
        return sorted(roots, key=lambda e: (not e.is_dimension, -(e.size or 0)))

    def units(self) -> list[Extent]:
        """The classes of axes of size 1 that can be dropped."""
        return [e for e in self._roots() if e.size == 1 and e.is_dimension and not e.rigid]

    def capped(self, cap: int) -> Program:
        """With every class as near to `cap` as its relations allow."""
        sizes: Sizes = {}
        for start in sorted(self.shrinkable(), key=lambda extent: not extent.is_dimension):
            if start not in sizes:
                order = self.solver.component(start)
                found = self.solver.solve(order, lambda e: min(e.size or 0, cap if e.low else 1))
                sizes.update(found or {extent: extent.size or 0 for extent in order})
        return self._resized(sizes)

    def shrunk(self, extent: Extent, limit: int) -> Program | None:
        """With one class at `limit` or just below, and the others changed only as they must."""
        order = self.solver.component(extent)
        sizes = self.solver.solve(order, lambda e: limit if e is extent else e.size or 0, limit)
        return self._resized(sizes) if sizes else None

    def _resized(self, sizes: Sizes) -> Program:
        codec = self.program.codec

        def size(extent: Extent) -> int:
            return sizes.get(extent.root, extent.root.size or 0)

        def resize(type: Type, dims: Dims) -> Type:
            return replace(type, dims=tuple(size(e) if e.is_static else None for e in dims))

        def refit(op: Op) -> Op:
            site = self.sites[op.uid]
            fields = {name: value for write in site.writers for name, value in write(size).items()}
            if numbers := self.unknowns.numbers.get(site.op):
                spelled = tuple(map(size, numbers))
                fields["value"] = spelled if op.results[0].type.dims else spelled[0]
            if site.op in self.unknowns.globals:
                type, dims = self.unknowns.globals[site.op]
                op = codec.retyped(op, {type: resize(type, dims)})
            return codec.with_fields(op, fields) if fields else op

        return self._rebuilt(resize, lambda value, attrs: attrs, refit)

    def without_axes(self, units: Collection[Extent]) -> Program:
        """Index operands of the axes go too, which may leave their producers unused."""
        codec = self.program.codec

        def gone(extent: Extent) -> bool:
            return extent.root in units and extent.is_static

        def lost(dims: Dims) -> list[int]:
            return [axis for axis in reversed(range(len(dims))) if gone(dims[axis])]

        def reshape(type: Type, dims: Dims) -> Type:
            for axis in lost(dims):
                type = codec.type_without_axis(type, axis)
            return type

        def reshard(value: Value, attrs: Attrs) -> Attrs:
            for axis in lost(self.unknowns.leaves(value)[0]) if value.type.shaped else ():
                attrs = codec.attrs_without_axis(attrs, axis)
            return attrs

        def refit(op: Op) -> Op:
            site = self.sites[op.uid]
            if not any(map(gone, site.everything())):
                return op
            fields = dict(site.fields)
            for drop in site.droppers:
                fields.update(drop(fields, gone))
            op = codec.with_fields(op, fields) if site.droppers else op
            attrs = reshard(site.op.results[0], op.attrs) if op.results else op.attrs
            ports = [
                (value, reshard(old, each))
                for i, (old, (value, each)) in enumerate(
                    zip(site.op.operands, op.ports(), strict=True)
                )
                if i not in site.axis_operands or not gone(site.axis_operands[i])
            ]
            return with_ports(replace(op, attrs=attrs.updated(dict.fromkeys(RECOMPUTED))), ports)

        return self._rebuilt(reshape, reshard, refit)

    def _rebuilt(
        self,
        change_type: Callable[[Type, Dims], Type],
        change_attrs: Callable[[Value, Attrs], Attrs],
        refit: Callable[[Op], Op],
    ) -> Program:
        new: dict[Value, Value] = {}
        for value, shapes in self.unknowns.shapes.items():
            leaves = iter(shapes)
            type = value.type.map(lambda leaf, leaves=leaves: change_type(leaf, next(leaves)))  # type: ignore[misc]
            if type != value.type:
                new[value] = replace(value, type=type, attrs=change_attrs(value, value.attrs))

        def visit(op: Op) -> Op:
            old = self.sites[op.uid].op.results
            changes = {value.type: new[value].type for value in old if value in new}
            return refit(self.program.codec.retyped(op, changes) if changes else op)

        return self.program.with_root(map_ops(substitute(self.program.root, new), visit))
