"""What both text formats need: bracket matching, located errors, and limits."""

from __future__ import annotations

import contextlib
import gc
import re
from collections.abc import Iterator

MAX_DEPTH = 100
"""Of regions, tuple types and aliases. Real models stay under 10."""

STRING = r'"(?:[^"\\\n]|\\.)*"'
# `->`, `>=` and `<=` hold no bracket.
MLIR_TOKEN = re.compile(rf'{STRING}|->|>=|<=|[()\[\]{{}}<>,"]')
HLO_TOKEN = re.compile(rf'{STRING}|/\*.*?\*/|[()\[\]{{}},"]')
CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}


class ParseError(Exception):
    """Says where, as `line:column: cause`."""

    def __init__(self, text: str, position: int, cause: str) -> None:
        self.line = text.count("\n", 0, position) + 1
        column = position - text.rfind("\n", 0, position)
        near = text[position : position + 40].partition("\n")[0]
        super().__init__(
            f"{self.line}:{column}: {cause}, at {near!r}"
            if near
            else f"{self.line}:{column}: {cause}"
        )


def closing(text: str, start: int, token: re.Pattern[str] = MLIR_TOKEN) -> int:
    """The position just after the bracket that closes the one at `start`."""
    expected: list[str] = []
    for match in token.finditer(text, start):
        found = match[0]
        if found in CLOSER:
            expected.append(CLOSER[found])
        elif found in (")", "]", "}", ">"):
            if not expected or expected.pop() != found:
                raise ParseError(text, match.start(), f"unexpected {found!r}")
            if not expected:
                return match.end()
        elif found == '"':
            raise ParseError(text, match.start(), "a string does not end")
    raise ParseError(text, start, "a bracket is never closed; is the file truncated?")


def split_list(text: str, token: re.Pattern[str] = MLIR_TOKEN) -> list[str]:
    """Split at the commas outside brackets and strings."""
    parts, depth, start = [], 0, 0
    for match in token.finditer(text):
        found = match[0]
        if found in CLOSER:
            depth += 1
        elif found in (")", "]", "}", ">"):
            depth -= 1
        elif found == "," and depth == 0:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    last = text[start:].strip()
    return [*parts, last] if last else parts


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Parsing makes millions of objects and no garbage; looking for some doubles its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
