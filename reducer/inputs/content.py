"""Undoes what happened to a file on its way: pipes, gzip, encodings, line ends and colours.

Everything streams or is mapped, since a model's weights can make a file larger than memory.
"""

from __future__ import annotations

import codecs
import gzip
import mmap
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from reducer.errors import InputError

MAX_FILE_BYTES = 8 << 30
MAX_UNPACKED_BYTES = 4 << 30
MAX_GZIP_LAYERS = 3
HEAD_BYTES = 1 << 16
GZIP_MAGIC = b"\x1f\x8b"
COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
UNFINISHED = re.compile(rb"(?:\r{1,2}|\x1b(?:\[[0-9;]*)?)\Z")
"""The end of a chunk that may be the start of a line end or a colour."""

Data = bytes | mmap.mmap
Span = tuple[int, int]

_CHUNK = 1 << 22
_BYTE_ORDER_MARKS = {
    # UTF-32 first: its little-endian mark starts with UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_SHRINK_ADVICE = (
    "Leave the weights out (make them arguments, or print with "
    "--mlir-elide-elementsattrs-if-larger=64) and try again."
)


def unpacked(path: Path, label: str, scratch: Path) -> Path:
    """A regular, non-empty file with the content of `path`, which may be gzip, a pipe or `-`."""
    if path == Path("-"):
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(f"{label}: nothing is piped in. Pipe a program in, or name a file.")
        path = save(_within_limit(sys.stdin.buffer, label), scratch)
    elif not path.is_file():
        with path.open("rb") as pipe:
            path = save(_within_limit(pipe, label), scratch)
    elif path.stat().st_size > MAX_FILE_BYTES:
        raise _too_large(label, "is larger than", MAX_FILE_BYTES)
    layers = 0
    while head(path).startswith(GZIP_MAGIC):
        layers += 1
        if layers > MAX_GZIP_LAYERS:
            raise InputError(f"{label}: is gzip within gzip, {layers} deep. Unpack it yourself.")
        path = save(_gunzip(path, label), scratch)
    if path.stat().st_size == 0:
        raise InputError(f"{label}: is empty. Check the step that should have written it.")
    return path


def as_plain_text(path: Path, label: str, scratch: Path) -> Path:
    """`path`, or a copy of it in UTF-8 with Unix line ends, no byte-order mark and no colours."""
    encoding = encoding_of(head(path))
    if encoding is None:
        with mapped(path) as data:
            if data.find(b"\r") < 0 and data.find(b"\x1b") < 0:
                return path
    try:
        return save(_cleaned(_as_utf8(path, encoding)), scratch)
    except UnicodeError as error:
        raise InputError(
            f"{label}: starts as {encoding} text but is cut short or corrupt ({error}). "
            "Save it again, as UTF-8."
        ) from error


def encoding_of(start: bytes) -> str | None:
    """The encoding of text that begins with `start`; None if its bytes can stay as they are."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:256:2], start[1:256:2]
    for low, high, encoding in ((even, odd, "utf-16-le"), (odd, even, "utf-16-be")):
        if 0 not in low and high.count(0) > 0.8 * len(high):
            return encoding
    return None


def head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


@contextmanager
def mapped(path: Path) -> Iterator[Data]:
    if path.stat().st_size == 0:
        yield b""
        return
    with path.open("rb") as stream:
        # Not closed by hand: a regex scanner held by a traceback would make that raise.
        yield mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def chunks(data: Data, start: int, end: int) -> Iterator[bytes]:
    for at in range(start, end, _CHUNK):
        yield data[at : min(at + _CHUNK, end)]


def lines(data: Data, start: int, end: int) -> Iterator[Span]:
    """The span of each line, without its line end."""
    while start < end:
        stop = data.find(b"\n", start, end)
        stop = end if stop < 0 else stop
        yield start, stop
        start = stop + 1


def save(content: Iterable[bytes], scratch: Path, suffix: str = "") -> Path:
    """Write a new file in `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(suffix, "input-", scratch)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.writelines(content)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)


def _too_large(label: str, verb: str, limit: int) -> InputError:
    return InputError(f"{label}: {verb} the limit of {limit / (1 << 30):g} GiB. {_SHRINK_ADVICE}")


def _within_limit(stream: IO[bytes], label: str) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        if size == 0:
            _refuse_zeros(chunk, label)
        size += len(chunk)
        if size > MAX_FILE_BYTES:
            raise _too_large(label, "is larger than", MAX_FILE_BYTES)
        yield chunk


def _gunzip(path: Path, label: str) -> Iterator[bytes]:
    size = 0
    try:
        with gzip.open(path) as stream:
            while chunk := stream.read(_CHUNK):
                if size == 0:
                    _refuse_zeros(chunk, label)
                size += len(chunk)
                if size > MAX_UNPACKED_BYTES:
                    raise _too_large(label, "unpacks to more than", MAX_UNPACKED_BYTES)
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{label}: is a truncated or corrupt gzip file ({error}). Copy or download it again."
        ) from error


def _refuse_zeros(start: bytes, label: str) -> None:
    """No program starts so, and finding that out after gigabytes would be slow."""
    if start.startswith(bytes(16)):
        raise InputError(f"{label}: starts with zero bytes, so it is no program. Check the file.")


def _as_utf8(path: Path, encoding: str | None) -> Iterator[bytes]:
    with path.open("rb") as stream:
        if encoding == "utf-8-sig":
            stream.seek(len(codecs.BOM_UTF8))
        raw = iter(lambda: stream.read(_CHUNK), b"")
        if encoding in (None, "utf-8-sig"):
            yield from raw
        else:
            yield from (text.encode() for text in codecs.iterdecode(raw, encoding))


def _cleaned(content: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in content:
        chunk = held + chunk
        unfinished = UNFINISHED.search(chunk, max(len(chunk) - 32, 0))
        held = unfinished[0] if unfinished else b""
        yield _clean(chunk[: len(chunk) - len(held)])
    yield _clean(held)


def _clean(text: bytes) -> bytes:
    if b"\x1b" in text:
        text = COLOUR.sub(b"", text)
    if b"\r" in text:
        # Windows text mode turns a line end that was CRLF already into CR CR LF.
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text
