"""The cases of a corpus folder."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path

from oracles.reading import HEAD_BYTES, head
from oracles.registry import recognizers
from reducer.errors import InputError
from reducer.formats.hlo import proto
from reducer.inputs import archives, content, exported
from reducer.inputs.excerpts import find_excerpts
from reducer.inputs.files import BYTECODE_MAGIC
from reducer.inputs.folders import walk
from reducer.inputs.outline import FILLER
from reducer.inputs.outputs import is_output

PROGRAM_SUFFIXES = (".mlir", ".mlirbc", ".stablehlo", ".hlo", ".pb")


def discover(folder: Path) -> list[Path]:
    """Every case under `folder`, in order of path.

    A file whose suffix claims a program counts even if it is corrupt, so that it is reported.
    """
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}. Name the folder that holds the programs.")
    cases: list[Path] = []
    for child, files in walk(folder):
        programs = [file for file in files if _is_case(file)]
        is_one = is_output(child) or any(
            each.is_case(child, programs) for each in recognizers().values()
        )
        cases += [child] if is_one else programs
    return sorted(cases)


def _is_case(file: Path) -> bool:
    if file.name.lower().startswith("readme") or file.name == "reduce.toml":
        return False
    others = (suffix for each in recognizers().values() for suffix in each.suffixes)
    if (
        file.name.lower()
        .removesuffix(".gz")
        .endswith((*PROGRAM_SUFFIXES, *archives.SUFFIXES, *exported.SUFFIXES, *others))
    ):
        return file.is_file() or not file.exists()  # A broken link is reported; a pipe would block.
    try:
        return file.is_file() and _starts_as_program(file)
    except (OSError, EOFError, zlib.error):
        return False


def _starts_as_program(file: Path) -> bool:
    """Logs and scripts quote programs too, so only in Markdown may one come after other text."""
    start = head(file)
    if start.startswith(content.GZIP_MAGIC):
        with gzip.open(file) as stream:
            start = stream.read(HEAD_BYTES)
    if start.startswith(BYTECODE_MAGIC) or proto.MODULE_START.match(start):
        return True
    start = "\n".join(content.text_of(start).splitlines()).encode()
    excerpts = find_excerpts(start)
    if not excerpts:
        return False
    before = start[: excerpts[0].spans[0][0]].splitlines()
    return file.suffix == ".md" or all(
        FILLER.match(line) or line.startswith(b"```") for line in before
    )
