"""What can be settled about a program only once its toolchain is known."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from oracles import Settings, Toolchain
from oracles.errors import Unreadable
from oracles.reading import mapped
from oracles.registry import recognizers
from reducer.errors import InputError
from reducer.inputs import exported
from reducer.inputs.elided import filled_in
from reducer.inputs.source import Source


def as_read_by(source: Source, toolchain: Toolchain, settings: Settings, scratch: Path) -> Source:
    """The program that is to be compiled. Any new file goes into `scratch`."""
    if source.form == "fx":
        return exported.as_text(source, toolchain, scratch)
    printed = scratch / "printed.mlir"
    if source.importer:
        # Another release's importer could write IR that the failing compiler never saw.
        has_folder = settings.compiler and len(settings.compiler.parts) > 1
        home = settings.toolchain or (settings.compiler if has_folder else None)
        recognizer = recognizers()[source.importer]
        try:
            note = recognizer.import_model(source.file, printed, home)
        except Unreadable as error:
            raise InputError(f"{source.label} cannot be imported: {error}") from None
        model = recognizer.editable(source.file, home)
        return replace(source, file=printed, binary=False, importer=None, model=model).noting(note)
    if source.uncut and _reads(toolchain, source.uncut, printed):
        source = replace(source, file=source.uncut)
    elif source.left_out:
        source = source.noting(source.left_out)
    if source.form == "hlo":
        return replace(source, lacks_data=mapped(source.file).find(b"{...}") >= 0)
    if source.form != "mlir":
        return source
    text = source.file
    if source.binary:
        if mapped(text).find(b"__elided__") < 0 or not _reads(toolchain, text, printed):
            return source
        text = printed
    file, notes = filled_in(text, source.label, scratch)
    if not notes:
        return source
    return replace(source, file=file, binary=False, lacks_data=True).noting(*notes)


def _reads(toolchain: Toolchain, file: Path, target: Path) -> bool:
    try:
        toolchain.to_generic(file, target)
    except Unreadable:
        return False
    return True
