"""Reading and writing a program in whichever text format it has."""

from __future__ import annotations

import hashlib
from functools import lru_cache
from pathlib import Path

from reducer.formats import hlo, mlir
from reducer.formats.blobs import write_marked
from reducer.ir import Program


def is_hlo(program: Program) -> bool:
    return program.root.name == "hlo.module"


@lru_cache(maxsize=2)  # a candidate is rendered for its digest, and then for its file
def render(program: Program) -> str:
    return hlo.render(program) if is_hlo(program) else mlir.render(program)


def write(program: Program, file: Path) -> None:
    blobs = program.extras.blobs if program.extras else ()
    write_marked(file, render(program), blobs)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def file_digest(file: Path) -> str:
    content = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 22):
            content.update(chunk)
    return content.hexdigest()[:32]


def nameless_digest(program: Program, text: str) -> str:
    """Equal for programs that differ only in the names of their values."""
    return digest(hlo.render(program, anonymous=True) if is_hlo(program) else text)
