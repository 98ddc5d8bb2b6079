"""Keeps a compiler's stack trace from pushing the answer off the screen."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO, TextIO, cast

FRAME = re.compile(rb" *(?:(?:@|#\d+|\d+ +\S+) +0x[\da-f]{6,}|@ +\.\.\. and at least \d+ more)")
"""As absl prints one, and as LLVM does with and without names."""
PLACEHOLDER = b"[a native stack trace, which -v shows]\n"


class TraceFolder:
    """Passes all other bytes on at once, since a script may be drawing a progress bar."""

    def __init__(self, target: BinaryIO) -> None:
        self._target, self._is_in_trace, self._held = target, False, b""

    def write(self, chunk: bytes) -> None:
        *lines, rest = (self._held + chunk).split(b"\n")
        for line in lines:
            was_in_trace, self._is_in_trace = self._is_in_trace, bool(FRAME.match(line))
            if not self._is_in_trace:
                self._target.write(line + b"\n")
            elif not was_in_trace:
                self._target.write(PLACEHOLDER)
        self._is_in_trace &= b"\r" not in rest
        # A frame may come in pieces.
        self._held = rest if self._is_in_trace else b""
        self._target.write(rest.removeprefix(self._held))

    def close(self) -> None:
        self._target.write(self._held)
        self._target.flush()


class FoldingStream:
    """A script's output goes to `buffer`. Our own text does not."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.buffer = stream, TraceFolder(stream.buffer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def folded_traces() -> Iterator[None]:
    """On standard error."""
    stream = FoldingStream(sys.stderr)
    with contextlib.closing(stream.buffer), contextlib.redirect_stderr(cast("TextIO", stream)):
        yield
