"""Exported PyTorch programs: a .pt2 archive, or the text that we make of one."""

from __future__ import annotations

import zipfile
from dataclasses import replace
from pathlib import Path

from oracles import Toolchain
from oracles.errors import Unreadable
from oracles.pytorch.oracle import read_graph
from oracles.pytorch.toolchain import TorchToolchain
from oracles.reading import head
from oracles.standalone.torch_text import HEADING, SUFFIX
from reducer.errors import InputError
from reducer.inputs.source import Source

SUFFIXES = (".pt2", SUFFIX)
ZIP_MAGIC = b"PK\x03\x04"
PICKLES = "a .pt2 file, which can run code when it is loaded"
MEMBERS = ("/archive_format", "serialized_exported_program.json")
"""What an archive holds from torch 2.8 on, and before."""


def is_archive(file: Path) -> bool:
    if not head(file).startswith(ZIP_MAGIC) or not zipfile.is_zipfile(file):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return any(name.endswith(MEMBERS) for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def is_text(file: Path) -> bool:
    return head(file).startswith(HEADING.encode())


def exported_program(file: Path, label: str) -> Source | None:
    if is_archive(file):
        return Source(file, "fx", label, binary=True)
    return Source(file, "fx", label) if is_text(file) else None


def unless_named(sources: list[Source], named: Path) -> list[Source]:
    """Loading a .pt2 file can run code, which the user accepts only for the file that they name."""
    return [
        replace(each, needs_consent=PICKLES)
        if each.form == "fx" and each.binary and each.file != named
        else each
        for each in sources
    ]


def as_text(source: Source, toolchain: Toolchain, scratch: Path) -> Source:
    """The toolchain learns where the weights are, which no candidate then copies."""
    if not isinstance(toolchain, TorchToolchain):
        raise InputError(
            f"{source.label} is an exported PyTorch program. "
            "Give --oracle iree, xla, neuronx-cc or inductor."
        )
    if source.binary:
        text = scratch / f"exported{SUFFIX}"
        try:
            toolchain.unpack(source.file, text)
        except Unreadable as error:
            raise InputError(
                f"{source.label} cannot be read by {toolchain.description}: "
                f"{str(error).removeprefix(source.file.name + ': ')}. If another release saved it, "
                "name that with --toolchain. For custom ops, add --oracle-option imports=MODULE."
            ) from None
        example = text.with_suffix(".npz")
        source = replace(
            source, file=text, binary=False, example=example if example.exists() else None
        )
    try:
        read_graph(source.file)
    except Unreadable as error:
        place = str(error).removeprefix(source.file.name)
        raise InputError(f"{source.label}{place}. Check that the file is whole.") from None
    toolchain.hold_weights_of(source.file)
    return source
