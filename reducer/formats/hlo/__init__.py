"""HLO text. A computation is a function, an instruction an op named `hlo.<opcode>`."""

from reducer.formats.hlo.reader import parse, read
from reducer.formats.hlo.writer import render

__all__ = ["parse", "read", "render"]
