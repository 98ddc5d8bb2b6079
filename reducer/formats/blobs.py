"""Big literals stay in the file that they were read from; the text holds a mark for each."""

from __future__ import annotations

import mmap
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MIN_BYTES = 2048
CHUNK = 1 << 22
MARK = re.compile("\0(\\d+)\0")


@dataclass(frozen=True)
class Blob:
    file: Path
    start: int
    end: int


def read_marked(file: Path, opening: bytes, closing: bytes) -> tuple[str, tuple[Blob, ...]]:
    """The file's text, with a mark for each long run between `opening` and `closing`."""
    if not file.stat().st_size:
        return "", ()
    pieces: list[bytes] = []
    blobs: list[Blob] = []
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        copied = position = 0
        while (start := data.find(opening, position)) >= 0:
            start += len(opening)
            end = data.find(closing, start)
            if end < 0:
                break
            if end - start >= MIN_BYTES and data.find(b"(", start, start + MIN_BYTES) < 0:
                pieces += [data[copied:start].replace(b"\0", b"?"), b"\0%d\0" % len(blobs)]
                blobs.append(Blob(file, start, end))
                copied = end
                data.madvise(mmap.MADV_DONTNEED)  # or the pages that were scanned count as ours
            position = end
        pieces.append(data[copied:].replace(b"\0", b"?"))
    return b"".join(pieces).decode(errors="surrogateescape"), tuple(blobs)


def write_marked(file: Path, text: str, blobs: Sequence[Blob]) -> None:
    with file.open("wb") as target:
        for index, piece in enumerate(MARK.split(text)):
            if index % 2 == 0:
                target.write(piece.encode(errors="surrogateescape"))
                continue
            blob = blobs[int(piece)]
            with blob.file.open("rb") as source:
                source.seek(blob.start)
                for start in range(blob.start, blob.end, CHUNK):
                    target.write(source.read(min(CHUNK, blob.end - start)))
