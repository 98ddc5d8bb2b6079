"""A whole program."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reducer.ir.codec import Codec
from reducer.ir.graph import Graph
from reducer.ir.nodes import Op


@dataclass(frozen=True, eq=False)
class Program:
    root: Op
    """The module."""
    codec: Codec
    extras: Any = None
    """What the format keeps outside the ops: tables, blobs, a reproducer's pipeline."""

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.root)

    def with_root(self, root: Op) -> Program:
        return self if root is self.root else Program(root, self.codec, self.extras)
