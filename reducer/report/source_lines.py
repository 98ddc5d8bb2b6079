"""Which lines of the user's Python made the ops that remain. Never part of what is shared."""

from __future__ import annotations

import linecache
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from reducer.dialects.structure import counts
from reducer.formats.text import is_hlo
from reducer.ir import Op, Program

Frame = tuple[str, int]

MLIR_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+))?|(#[\w.$-]+)')
HLO_PLACE = re.compile(r'source_file="((?:[^"\\]|\\.)*)" source_line=(\d+)')
HLO_FRAME_ID = re.compile(r"stack_frame_id=(\d+)")
FILE_NAMES = re.compile(r"FileNames\s(.*?)(?:^FunctionNames|\Z)", re.S | re.M)
FILE_NAME_ROW = re.compile(r'(\d+) "((?:[^"\\]|\\.)*)"')
FILE_LOCATION_ROW = re.compile(r"(\d+) \{file_name_id=(\d+)[^}]*? line=(\d+)")
STACK_FRAME_ROW = re.compile(r"(\d+) \{file_location_id=(\d+) parent_frame_id=(\d+)")
PYTHON_FILE = re.compile(r".*\.(?:py|ipynb)|<(?:ipython-input|stdin|string).*>")
LIBRARY_FILE = re.compile(r"(?:^|/)(?:site-packages|dist-packages|lib/python[\d.]+|jax/_src)/")
MOST_CALLERS, CODE_LENGTH = 20, 100


def source_lines(program: Program, original: Program) -> list[str]:
    """Each as `file:line: the code, if the file is here (the ops)`."""
    stacks = _HloStacks(original.extras.tables) if is_hlo(original) else None
    aliases = getattr(original.extras, "locations", {})
    made: dict[Frame, dict[str, None]] = defaultdict(dict)
    for op in filter(counts, program.graph.ops):
        frames = (
            frame
            for each in _outwards(original, op)
            for frame in (stacks.frames(each.loc) if stacks else mlir_frames(each.loc, aliases))
        )
        if frame := next(filter(_is_the_users, frames), None):
            made[frame][op.name.removeprefix("hlo.")] = None
    return [
        f"{file}:{line}{_code(file, line)} ({', '.join(names)})"
        for (file, line), names in made.items()
    ]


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


def _is_the_users(frame: Frame) -> bool:
    return bool(PYTHON_FILE.fullmatch(frame[0])) and not LIBRARY_FILE.search(frame[0])


def _code(file: str, line: int) -> str:
    text = linecache.getline(file, line).strip() if os.path.isfile(file) else ""
    return f": {text[:CODE_LENGTH]}" if text else ""


def mlir_frames(location: str, aliases: Mapping[str, str]) -> Iterator[Frame]:
    """Innermost first, which is the order of the text."""
    pending, seen = [MLIR_PLACE.finditer(location)], set()
    while pending:
        match = next(pending[-1], None)
        if match is None:
            pending.pop()
        elif match[2]:
            yield match[1], int(match[2])
        elif match[3] in aliases and match[3] not in seen:
            seen.add(match[3])
            pending.append(MLIR_PLACE.finditer(aliases[match[3]]))


class _HloStacks:
    def __init__(self, tables: str) -> None:
        section = FILE_NAMES.search(tables)
        files = dict(FILE_NAME_ROW.findall(section[1] if section else ""))
        places = {
            number: (files.get(file, ""), int(line))
            for number, file, line in FILE_LOCATION_ROW.findall(tables)
        }
        rows = [(int(n), place, int(up)) for n, place, up in STACK_FRAME_ROW.findall(tables)]
        # Some releases print each parent's id one too high, so that the first frame is its own.
        excess = rows[0][2] if rows else 0
        self._rows = {n: (places.get(place, ("", 0)), up - excess) for n, place, up in rows}

    def frames(self, metadata: str) -> Iterator[Frame]:
        if place := HLO_PLACE.search(metadata):
            yield place[1], int(place[2])
        found = HLO_FRAME_ID.search(metadata)
        number = int(found[1]) if found else 0
        while number in self._rows:
            frame, parent = self._rows[number]
            yield frame
            number = parent if parent < number else 0
