"""Which lines of the user's Python made the ops that remain. Never part of what is shared."""

from __future__ import annotations

import linecache
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from reducer.dialects.names import known_as
from reducer.dialects.structure import counts
from reducer.formats.format import SourceLine
from reducer.formats.loading import format_of
from reducer.ir import Op, Program

PYTHON_FILE = re.compile(r".*\.(?:py|ipynb)|<(?:ipython-input|stdin|string).*>")
LIBRARY_FILE = re.compile(r"(?:^|/)(?:site-packages|dist-packages|lib/python[\d.]+|jax/_src)/")
TORCH_OP = re.compile(r"\b(?:aten(?:__|::)|xla___op_)\w+")
"""As torch_xla names an op in its metadata: `aten__max_pool2d`, `xla___op_ArgmaxImpl`."""
MOST_CALLERS, SHOWN_CALLERS, CODE_LENGTH = 20, 4, 100


def source_lines(program: Program, original: Program, ops: Sequence[Op] | None = None) -> list[str]:
    """Each as `file:line: the code, if the file is here (the ops)`, with a line for each caller.

    By default for all the ops of `program`. Those without a line get the PyTorch op that made them.
    """
    stack_of = format_of(original).stacks(original)
    made: dict[tuple[SourceLine, ...], dict[str, None]] = defaultdict(dict)
    without_lines: dict[str, dict[str, None]] = defaultdict(dict)
    for op in filter(counts, program.graph.ops if ops is None else ops):
        stacks = (stack_of(each.loc) for each in _outwards(original, op))
        frames = (frame for stack in stacks for frame in stack if _is_the_users(frame))
        if chain := tuple(dict.fromkeys(frames))[: SHOWN_CALLERS + 1]:
            made[chain][known_as(op).removeprefix("hlo.")] = None
        elif torch_op := _torch_op(original, op):
            without_lines[torch_op][known_as(op).removeprefix("hlo.")] = None
    lines = [
        f"{_line(*place)} ({', '.join(names)})"
        + "".join(f"\n  called from {_line(*caller)}" for caller in callers)
        for (place, *callers), names in made.items()
    ]
    return lines + [f"{name} ({', '.join(names)})" for name, names in without_lines.items()]


def _torch_op(original: Program, op: Op) -> str:
    for each in _outwards(original, op):
        for text in format_of(original).location_texts(original, each.loc):
            if found := TORCH_OP.search(text):
                return found[0].replace("aten__", "aten::", 1)
    return ""


def _outwards(original: Program, op: Op) -> Iterator[Op]:
    """The op in the input, then what holds or calls it: a library's functions have no frames."""
    graph = original.graph
    current = graph.op_by_uid.get(op.origin)
    for _ in range(MOST_CALLERS):
        if current is None:
            return
        if current.is_function:
            current = next(iter(graph.callers(current)), None)
        else:
            yield current
            current = next(graph.ancestors(current), None)


def _is_the_users(frame: SourceLine) -> bool:
    return bool(PYTHON_FILE.fullmatch(frame[0])) and not LIBRARY_FILE.search(frame[0])


def _line(file: str, line: int) -> str:
    text = linecache.getline(file, line).strip() if os.path.isfile(file) else ""
    return f"{file}:{line}: {text[:CODE_LENGTH]}" if text else f"{file}:{line}"
