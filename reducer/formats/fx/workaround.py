"""workaround.py: the code that has carried out a graph's rewrites, with its lists filled in."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from oracles import standalone
from oracles.pytorch.routes import Route

NAME = "workaround.py"
APPLIED = "workaround.apply(torch.export.export(model, args))"
SOURCE = standalone.FOLDER / "torch_workaround.py"
WIDTH = 100


def call_for(route: Route) -> str:
    """The line after which the script goes on as before."""
    return f"program = {APPLIED}" if route.takes_program else f"model = {APPLIED}.module()"


def workaround_text(lists: Mapping[str, Sequence[str]]) -> str:
    text = SOURCE.read_text(encoding="utf-8")
    for name, ops in lists.items():
        start, listed = f"{name.upper()}: Sequence[str] = ", ", ".join(f'"{op}"' for op in ops)
        if len(start + listed) > WIDTH - 2:
            indent = " " * 4
            listed = textwrap.fill(listed, WIDTH, initial_indent=indent, subsequent_indent=indent)
            listed = f"\n{listed},\n"
        text = text.replace(f"{start}()", f"{start}[{listed}]")
    return text
