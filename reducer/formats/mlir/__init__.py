"""MLIR's generic form, which is the same for every dialect and release."""

from reducer.formats.mlir.reader import parse, read
from reducer.formats.mlir.writer import render

__all__ = ["parse", "read", "render"]
