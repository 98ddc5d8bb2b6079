"""Immutable programs, their dependency graph, and edits. No I/O."""

from reducer.ir.attrs import NO_ATTRS, Attrs
from reducer.ir.codec import Codec, Fields, Literal
from reducer.ir.graph import Graph
from reducer.ir.nodes import DERIVED, Block, Op, Region, Value
from reducer.ir.program import Program
from reducer.ir.types import Type

__all__ = [
    "DERIVED",
    "NO_ATTRS",
    "Attrs",
    "Block",
    "Codec",
    "Fields",
    "Graph",
    "Literal",
    "Op",
    "Program",
    "Region",
    "Type",
    "Value",
]
