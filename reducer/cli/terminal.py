"""Where we print. Text from a user or a compiler never acts on the terminal."""

from __future__ import annotations

import itertools
import json
import os
import sys
import textwrap
from typing import IO, Any, TextIO, cast

from rich.console import Console
from rich.text import Text

from reducer.report.plain import plain

LEAST_WIDTH = 20


class _Forgiving:
    """A stream whose reader may go away, as `head` does, without ending the reduction."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        try:
            self._stream.write(text.encode(encoding, "replace").decode(encoding))
            self._stream.flush()
        except OSError:
            # Or Python would complain again when it flushes at exit.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)

    def flush(self) -> None:
        self.write("")


def console(*, stderr: bool = False) -> Console:
    """Results go to standard output; progress, notes and errors go to standard error."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        file=cast("IO[str]", _Forgiving(stream)) if stream else None,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
    )


def text(*pieces: str | tuple[str, str]) -> Text:
    """Each piece is a string, or a string and its style."""
    pairs = ((each, "") if isinstance(each, str) else each for each in pieces)
    return Text.assemble(*((plain(words), style) for words, style in pairs))


def print_wrapped(target: Console, words: Text, indent: int = 0) -> None:
    """Breaks it between words in a terminal, and never in a pipe. Paths stay whole."""
    margin = Text(" " * indent)
    for line in words.split("\n"):
        if not target.is_terminal:
            target.print(margin + line)
            continue
        rows = textwrap.wrap(
            line.plain,
            max(target.width - indent, LEAST_WIDTH),
            expand_tabs=False,
            drop_whitespace=False,
            break_long_words=False,
            break_on_hyphens=False,
        )
        ends = list(itertools.accumulate(map(len, rows)))
        for start, row in zip([0, *ends], rows or [""], strict=False):
            skipped = (len(row) - len(row.lstrip())) * (start > 0)
            if row.strip() or not start:
                target.print(margin + line[start + skipped : start + len(row.rstrip())])


def print_error(message: str) -> None:
    print_wrapped(console(stderr=True), text(("reduce: ", "bold red"), message))


def print_json(data: object) -> None:
    console().file.write(json.dumps(data, indent=1) + "\n")
