"""From a file to a program, and from a program to its format."""

from __future__ import annotations

from pathlib import Path

from oracles import Form, Toolchain
from oracles.errors import Unreadable
from reducer.dialects import fx
from reducer.errors import InputError
from reducer.formats.format import Format
from reducer.formats.fx.format import Fx
from reducer.formats.hlo.format import Hlo
from reducer.formats.mlir.format import Mlir
from reducer.formats.scanning import ParseError
from reducer.formats.unreadable import OTHER_RELEASE, advice
from reducer.ir import Program

MLIR, HLO, FX = Mlir(), Hlo(), Fx()
FORMATS: dict[Form, Format] = {"mlir": MLIR, "hlo": HLO, "pb": HLO, "fx": FX}


def format_of(program: Program) -> Format:
    return {"hlo.module": HLO, fx.MODULE: FX}.get(program.root.name, MLIR)


def load(
    file: Path, form: Form, label: str, toolchain: Toolchain, folder: Path
) -> tuple[Program, list[str]]:
    """As `Format.load`, with errors that call the file `label`."""
    try:
        return FORMATS[form].load(file, form, toolchain, folder)
    except Unreadable as error:
        raise InputError(
            f"{label} cannot be read by {toolchain.description}:\n"
            f"{str(error).replace(str(file), label)}\n"
            f"{advice(file, str(error)) if form == 'mlir' else OTHER_RELEASE}"
        ) from None
    except ParseError as error:
        where = label if form == "hlo" else f"{label}, as the toolchain prints it"
        raise InputError(f"{where}:{error}. Check that the file is whole.") from None
