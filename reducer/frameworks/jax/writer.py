"""Writes a program as one jitted Python function."""

from __future__ import annotations

import itertools
import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reducer.dialects.names import known_as
from reducer.dialects.structure import ENTRY_NAME
from reducer.frameworks.jax.code import Code, Inexpressible, call, numpy_type, spell
from reducer.frameworks.jax.mesh import Axes, Mesh, named_sharding
from reducer.frameworks.jax.rows import SHARD_MAP, OpView
from reducer.frameworks.jax.shard_maps import (
    CONSTRAINTS,
    ShardMap,
    around_all,
    key_of,
    needed,
    shard_maps,
    used_by,
)
from reducer.frameworks.jax.table import ROWS
from reducer.ir import Block, Op, Program, Value

NAME = "f"
MOST_OPS = 150
"""More never fit on a screen. It also ends a function that calls itself."""
DONATIONS = ("tf.aliasing_output", "jax.buffer_donor")
LETTERS = [letter for letter in string.ascii_lowercase if letter not in f"{NAME}lox"]
FORWARDED = re.compile(r"lambda ([\w, ]+): (lax\.\w+)\(\1\)")


@dataclass(frozen=True)
class Translation:
    lines: list[str]
    """They define the function `NAME`."""
    arguments: dict[int, Value]
    """Those that it takes, by their places in the program's entry function."""
    results: tuple[Value, ...]
    mesh: Mesh
    is_wide: bool
    """It has 64-bit values, which JAX narrows unless it is told not to."""


def translate(program: Program, devices: int, release: tuple[int, ...], width: int) -> Translation:
    """Expressions of up to `width` characters are nested. Raises `Inexpressible`."""
    graph = program.graph
    entries = sorted(graph.entries, key=lambda function: function.symbol != ENTRY_NAME)
    if not entries or len(entries[0].blocks) != 1:
        raise Inexpressible("it has no entry function of one block")
    block, mesh = entries[0].blocks[0], Mesh.of(program, devices)
    used = {*block.yielded, *used_by(needed(block.ops, block.yielded, {}))}
    arguments = {i: value for i, value in enumerate(block.arguments) if value in used}
    block = replace(block, arguments=tuple(arguments.values()))
    for value in (*block.arguments, *block.yielded):
        numpy_type(value.type)
    writer = JaxWriter(program, mesh, release, width)
    if whole := around_all(block, program, mesh):
        function = writer.shard_map(whole, "body")
        writer.lines.append(f"{NAME} = jax.jit({function})")
    else:
        options = _jit_options(block, mesh)
        writer.lines += [] if options else ["@jax.jit"]
        writer.function(block, name=NAME)
        writer.lines += [f"{NAME} = {call('jax.jit', Code(NAME), **options)}"] * bool(options)
    is_wide = any("64" in value.type.element for op in graph.ops for value in op.values())
    return Translation(writer.lines, arguments, block.yielded, mesh, is_wide)


def _jit_options(block: Block, mesh: Mesh) -> dict[str, object]:
    options: dict[str, object] = {}
    ports = block.terminator.ports() if block.terminator else []
    sides = {"in": [value.attrs for value in block.arguments], "out": [each for _, each in ports]}
    for side, holders in sides.items():
        shardings = [next(map(named_sharding, mesh.specs(attrs)), None) for attrs in holders]
        if any(shardings) and mesh.size > 1:
            options[f"{side}_shardings"] = shardings[0] if len(holders) == 1 else tuple(shardings)
    donated = tuple(i for i, attrs in enumerate(sides["in"]) if attrs.keys() & DONATIONS)
    return options | ({"donate_argnums": donated} if donated else {})


class JaxWriter:
    def __init__(self, program: Program, mesh: Mesh, release: tuple[int, ...], width: int) -> None:
        self._program, self._mesh, self._release, self._width = program, mesh, release, width
        self.lines: list[str] = []
        self._code: dict[Value, Code] = {}
        self._manual: Axes = ()
        self._ops = 0
        suffixes = itertools.chain([""], map(str, itertools.count(1)))
        self._names = (f"{letter}{suffix}" for suffix in suffixes for letter in LETTERS)

    def function(self, block: Block, packs: Sequence[int] | None = None, name: str = "") -> Code:
        """A lambda, or the name of a new function. `packs` groups the arguments into tuples."""
        parameters = [next(self._names) for _ in (packs or block.arguments)]
        places = [
            f"{each}[{i}]"
            for each, size in zip(parameters, packs or (), strict=False)
            for i in range(size)
        ]
        self._code.update(zip(block.arguments, map(Code, places or parameters), strict=True))
        outer, self.lines = self.lines, []
        self._statements(block)
        results = tuple(self._code[value] for value in block.yielded)
        body, self.lines = self.lines, outer
        listed = ", ".join(parameters)
        returned = results[0] if len(results) == 1 else spell(results)
        if not (name or body) and len(returned) <= self._width:
            text = f"lambda {listed}: {returned}".replace("lambda :", "lambda:")
            return Code(match[2] if (match := FORWARDED.fullmatch(text)) else text)
        name = name or f"fn_{next(self._names)}"
        self.lines.append(f"def {name}({listed}):")
        self.lines += [f"    {line}" for line in (*body, f"return {returned}")]
        return Code(name)

    def shard_map(self, each: ShardMap, name: str = "") -> Code:
        outer, self._manual = self._manual, (*self._manual, *each.axes)
        function, self._manual = self.function(each.body, name=name), outer
        specs = [side[0] if len(set(side)) == 1 else side for side in (each.inputs, each.outputs)]
        options = {"mesh": Code("mesh"), "in_specs": specs[0], "out_specs": specs[1]}
        auto = [axis for axis in self._mesh.names if axis not in each.axes]
        if self._release < SHARD_MAP:
            left = call("frozenset", auto) if auto else None
            return call("shard_map", function, **options, check_rep=False, auto=left)
        axes = Code(f"{{{spell(list(each.axes))[1:-1]}}}") if auto else None
        return call("jax.shard_map", function, **options, axis_names=axes, check_vma=False)

    def _statements(self, block: Block) -> None:
        maps = shard_maps(block, self._program.graph, self._mesh)
        ops = needed(block.ops, block.yielded, maps)
        uses = Counter(block.yielded)
        for op in ops:
            uses.update(maps[op].operands if op in maps else op.operands)
            # Inside a function, an expression would be computed at another time.
            inner = (each for region in op.blocks for each in region.all_ops)
            uses.update([*(maps[op].captures if op in maps else used_by(inner))] * 2)
        for op in ops:
            code = self._expression(op, maps.get(op))
            if len(op.results) > 1 or not self._nests(op, code, uses[op.results[0]], block):
                names = [Code(next(self._names) if uses[value] else "_") for value in op.results]
                self.lines.append(f"{', '.join(names)} = {code}")
            else:
                names = [code]
            self._code.update(zip(op.results, names, strict=True))

    def _nests(self, op: Op, code: Code, uses: int, block: Block) -> bool:
        value = op.results[0]
        if code.isidentifier() or (key_of(op) == "constant" and not value.type.dims):
            return True
        return uses == 1 and (len(code) <= self._width or block.yielded == (value,))

    def _expression(self, op: Op, mapped: ShardMap | None) -> Code:
        self._ops += 1
        if self._ops > MOST_OPS:
            raise Inexpressible(f"it has more than {MOST_OPS} ops")
        if mapped:
            return call(self.shard_map(mapped), *(self._code[value] for value in mapped.operands))
        if key_of(op) not in ROWS:
            raise Inexpressible(f"no JAX call is known for {known_as(op)}")
        graph, operands = self._program.graph, tuple(self._code[value] for value in op.operands)
        fields, bodies = self._program.codec.fields(op), graph.bodies(op)
        site = OpView(
            op, operands, fields, bodies, self.function, self._mesh, self._manual, self._release
        )
        code = ROWS[key_of(op)](site)
        may_be_cut = len(op.results) == 1 and self._mesh.size > 1 and not self._manual
        stated = self._mesh.specs(op.results[0].attrs) if may_be_cut else []
        if stated and op.operands and key_of(op) not in CONSTRAINTS:
            return call("lax.with_sharding_constraint", code, named_sharding(stated[0]))
        return code
