"""Rewrites of an exported PyTorch graph.

They only mark ops. The worker carries the marks out, with the code that workaround.py ships.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from reducer.dialects import fx
from reducer.ir import Op, Program
from reducer.rewrites.rewrite import Rewrite, RewriteSite

MOST_MARKS = 3
"""Each mark after the first is for the ops that a decomposition has brought."""


def _marked(mark: str, program: Program, site: RewriteSite) -> list[Op] | None:
    op = site.op
    marks = op.attrs.get(fx.REWRITES, "").split()
    if program.root.name != fx.MODULE or not op.name.startswith(("aten.", "prims.")):
        return None
    if len(marks) == MOST_MARKS or (mark == "reshape" and "reshape" in marks):
        return None
    if mark == "reshape" and not (marks or re.match(fx.SHAPE_ONLY, f"{op.name}.")):
        return None
    return [replace(op, attrs=op.attrs.updated({fx.REWRITES: " ".join([*marks, mark])}))]


as_reshape = Rewrite(
    "exported-reshape",
    "a reshape for what only changes the shape in {op}",
    partial(_marked, "reshape"),
    by_kind=True,
)
decomposed = Rewrite(
    "exported-decomposition",
    "{op} decomposed",
    partial(_marked, "decompose"),
    rounds=True,
    by_kind=True,
)
