"""Finds the `shard_map`s of a program, in any of the forms in which they reach XLA."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reducer.dialects.names import stablehlo
from reducer.frameworks.jax.code import Code, Inexpressible
from reducer.frameworks.jax.mesh import Axes, Mesh
from reducer.ir import Block, Graph, Op, Program, Value

ENTRIES = ("SPMDFullToShardShape", "xla.sdy.GlobalToLocalShape")
EXITS = ("SPMDShardToFullShape", "xla.sdy.LocalToGlobalShape")
COLLECTIVES = stablehlo(
    "all_reduce all_gather reduce_scatter all_to_all collective_permute partition_id replica_id"
)
CONSTRAINTS = ("Sharding", "xla.sdy.FuncResultSharding", "sdy.sharding_constraint", "sdy.reshard")
UNSHARDED = Code("P()")


@dataclass(frozen=True)
class ShardMap:
    body: Block
    operands: tuple[Value, ...]
    axes: Axes
    inputs: tuple[Code, ...]
    outputs: tuple[Code, ...]

    @property
    def captures(self) -> tuple[Value, ...]:
        own = {value for op in self.body.ops for value in op.results}
        return tuple(used_by(self.body.all_ops) - own - set(self.body.arguments))


def key_of(op: Op) -> str:
    """Its name in the table. MHLO, which old releases make of HLO, has the same ops."""
    dialect, _, name = op.name.partition(".")
    if dialect not in ("stablehlo", "mhlo"):
        return op.name
    return op.attrs.get("call_target_name", name).strip('"')


def sharding_attrs(op: Op) -> Mapping[str, str]:
    return {**op.attrs, **(op.results[0].attrs if op.results else {})}


def used_by(ops: Iterable[Op]) -> set[Value]:
    return {value for op in ops for each in op.walk() for value in each.operands}


def needed(ops: Sequence[Op], values: Iterable[Value], maps: Mapping[Op, ShardMap]) -> list[Op]:
    """Those of `ops` that compute `values`, but for the bodies of `maps`."""
    wanted, kept = set(values), []
    for op in reversed(ops):
        if wanted.intersection(op.results):
            kept.append(op)
            wanted.update(maps[op].operands + maps[op].captures if op in maps else used_by([op]))
    return kept[::-1]


def shard_maps(block: Block, graph: Graph, mesh: Mesh) -> dict[Op, ShardMap]:
    """By the op whose results they give."""
    found = {}
    for op in block.ops:
        if op.name == "sdy.manual_computation":
            inputs = tuple(_spec(mesh, attrs) for _, attrs in op.ports())
            outputs = tuple(_spec(mesh, value.attrs) for value in op.results)
            axes = mesh.manual_axes(op.attrs)
            found[op] = ShardMap(op.blocks[0], op.operands, axes, inputs, outputs)
        elif key_of(op) in EXITS:
            found[op] = _between_markers(op, block, graph, mesh)
    return found


def _spec(mesh: Mesh, attrs: Mapping[str, str]) -> Code:
    return next(iter(mesh.specs(attrs)), UNSHARDED)


def _entering(marker: Op, graph: Graph, mesh: Mesh) -> Iterator[tuple[Value, Value, Code]]:
    """Each value that it lets in: as it is outside, as it is inside, and how it is cut."""
    before = graph.producer.get(marker.operands[0])
    outside = sharding_attrs(before) if before else marker.operands[0].attrs
    specs = mesh.specs(marker.attrs) or [_spec(mesh, outside)]
    if len(specs) != len(marker.operands):
        raise Inexpressible("a shard_map in it has lost its shardings")
    inside = list(enumerate(marker.results))
    if marker.results[0].type.parts:
        elements = (op for op in graph.users.get(marker.results[0], ()) if "index" in op.attrs)
        inside = [(int(op.attrs["index"].split()[0]), op.results[0]) for op in elements]
    return ((marker.operands[index], value, specs[index]) for index, value in inside)


def _between_markers(last: Op, block: Block, graph: Graph, mesh: Mesh) -> ShardMap:
    """Outside Shardy's dialect, the body is the ops from some custom calls to another."""
    markers = [op for op in block.ops if key_of(op) in ENTRIES]
    ports = {port[1]: port for op in markers for port in _entering(op, graph, mesh)}
    others = [op for op in block.ops if ports.keys().isdisjoint(op.results)]
    inside = needed(others, last.operands, {})
    used = used_by([*inside, last])
    arguments = tuple(value for value in ports if value in used)
    nearest = [op for op in markers if block.ops.index(op) < block.ops.index(last)][-1:]
    stated = (mesh.manual_axes(sharding_attrs(op)) for op in (last, *inside, *nearest))
    return ShardMap(
        Block(arguments, tuple(inside), Op("return", last.operands)),
        tuple(ports[value][0] for value in arguments),
        next(filter(None, stated), mesh.names),
        tuple(ports[value][2] for value in arguments),
        tuple(mesh.specs(sharding_attrs(last))) or (UNSHARDED,),
    )


def around_all(block: Block, program: Program, mesh: Mesh) -> ShardMap | None:
    """For a program from `pmap`, or one that is only the inside of a `shard_map`."""
    ops = program.graph.ops
    if any(op.name == "sdy.manual_computation" or key_of(op) in EXITS for op in ops):
        return None
    holders = [value.attrs for op in ops for value in op.values()]
    axes = next(filter(None, map(mesh.manual_axes, holders)), ())
    collectives = [op for op in ops if op.name in COLLECTIVES]
    if not (axes or collectives):
        return None
    if not axes and any(key_of(op) in CONSTRAINTS for op in ops):
        # JAX writes a constraint only where some axis is not manual.
        groups = (program.codec.fields(op).get("replica_groups") for op in collectives)
        axes = tuple(dict.fromkeys(axis for each in groups for axis in mesh.group_axes(each)))
    inputs, outputs = (UNSHARDED,) * len(block.arguments), (UNSHARDED,) * len(block.yielded)
    return ShardMap(block, block.arguments, axes or mesh.names, inputs, outputs)
