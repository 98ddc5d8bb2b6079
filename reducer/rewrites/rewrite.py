"""What a rewrite is, and how one is applied."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace

from reducer.dialects.names import known_as
from reducer.ir import Op, Program
from reducer.ir.rewrite import map_blocks, replace_ops

MOST_PIECES = 64
"""A rewrite that makes more copies of an op than this slows the compile of a model too much."""


@dataclass(frozen=True)
class RewriteSite:
    op: Op
    operands: tuple[int, ...] = ()
    """The positions of those that are meant, for a rewrite that is `on_operands`."""


Change = Callable[[Program, RewriteSite], Sequence[Op] | None]
"""The ops that define the results of the op in its stead, or None where it does not apply.

Any function among them goes to the top of the module.
"""


@dataclass(frozen=True)
class Rewrite:
    name: str
    """As result.json has it."""
    words: str
    """Completes "it compiles with ...". `{op}` stands for the op's name."""
    change: Change
    kinds: Container[str] | None = None
    """The ops that it is for, as people know them. None leaves that to `change`."""
    rounds: bool = False
    """The same numbers are meant, but floats may round differently."""
    jax: str = ""
    """What to write at the op's source line, where JAX can say it."""
    on_operands: bool = False
    by_kind: bool = False
    """It acts on all ops of a kind or on none, and another such rewrite may follow it there."""
    sets_attributes: bool = False
    """It changes nothing else, so a model that the program was imported from can follow."""
    adds_dialect: bool = False
    """It brings in a dialect that only some compilers have."""

    def at(self, program: Program, place: RewriteSite) -> Sequence[Op] | None:
        is_for_it = self.kinds is None or known_as(place.op) in self.kinds
        return self.change(program, place) if is_for_it else None


def rewritten(program: Program, rewrite: Rewrite, places: Iterable[RewriteSite]) -> Program:
    """With `rewrite` at those of `places` that it applies to. All else stays as it is."""
    functions: dict[str | None, Op] = {}
    for group in _innermost_first(program, places):
        new = {}
        for place in group:
            current = replace(place, op=program.graph.op_by_uid[place.op.uid])
            if ops := rewrite.at(program, current):
                new[place.op.uid] = [op for op in ops if not op.is_function]
                functions |= {op.symbol: op for op in ops if op.is_function}
        program = program.with_root(replace_ops(program.root, new))
    missing = [op for name, op in functions.items() if name not in program.graph.symbols]
    if not missing:
        return program
    root = map_blocks(program.root, lambda block: replace(block, ops=(*missing, *block.ops)))
    return program.with_root(root)


def _innermost_first(program: Program, places: Iterable[RewriteSite]) -> list[list[RewriteSite]]:
    """What takes the place of a loop holds its body, so the ops in there must have changed."""
    by_depth: dict[int, list[RewriteSite]] = {}
    for place in places:
        by_depth.setdefault(len(list(program.graph.ancestors(place.op))), []).append(place)
    return [by_depth[depth] for depth in sorted(by_depth, reverse=True)]
