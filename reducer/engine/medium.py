"""Turns a program into the file that the compiler is given, and a file into a program."""

from __future__ import annotations

import itertools
import shutil
import weakref
from dataclasses import dataclass, field
from pathlib import Path

from oracles import Form, Toolchain
from oracles.toolchain import Unreadable
from reducer.errors import InputError
from reducer.formats import hlo, hlo_proto, mlir, text
from reducer.formats.scanning import ParseError
from reducer.ir import Program


def read(
    file: Path, form: Form, label: str, toolchain: Toolchain, folder: Path
) -> tuple[Program, list[str]]:
    """The program and any warnings. It refers to blobs in `folder`, which must outlive it."""
    try:
        if form == "mlir":
            toolchain.to_generic(file, folder / "generic.mlir")
            return mlir.read(folder / "generic.mlir"), []
        return _read_hlo(file, form, toolchain, folder)
    except Unreadable as error:
        raise InputError(
            f"{label} cannot be read by {toolchain.description}:\n"
            f"{str(error).replace(str(file), label)}\n"
            "If it is whole and comes from another compiler release, name that with --toolchain."
        ) from None
    except ParseError as error:
        where = label if form == "hlo" else f"{label}, as the toolchain prints it"
        raise InputError(f"{where}:{error}. Check that the file is whole.") from None


def _read_hlo(
    file: Path, form: Form, toolchain: Toolchain, folder: Path
) -> tuple[Program, list[str]]:
    warnings = []
    if form == "pb":
        # New readers drop the replica groups of old writers unless they are spelled out.
        (folder / "input.pb").write_bytes(hlo_proto.for_old_readers(file.read_bytes()))
        toolchain.proto_to_text(folder / "input.pb", folder / "input.hlo")
        toolchain.text_to_proto(folder / "input.hlo", folder / "again.pb")
        if lost := hlo_proto.lost_fields(file.read_bytes(), (folder / "again.pb").read_bytes()):
            warnings.append(f"Reading the proto loses these fields: {', '.join(lost)}.")
        file = folder / "input.hlo"
    program = hlo.read(file)
    return program, [*warnings, *program.extras.warnings]


@dataclass
class Medium:
    """How candidates reach the compiler. The baseline settles `custom` and `strict`."""

    toolchain: Toolchain
    form: Form
    folder: Path
    original_proto: bytes | None = None
    wrapped: bool = False
    custom: bool = False
    """MLIR is given in custom syntax, for a test that cannot do with the generic form."""
    strict: bool | None = True
    """False only parses HLO, and None verifies nothing: for inputs that would not pass."""
    _files: weakref.WeakKeyDictionary[Program, Path] = field(
        default_factory=weakref.WeakKeyDictionary
    )
    _numbers: itertools.count[int] = field(default_factory=itertools.count)

    def file(self, program: Program) -> Path:
        """The verified file, which lasts as long as `program`. Raises `Unreadable`."""
        if program not in self._files:
            folder = self.folder / f"candidate{next(self._numbers)}"
            folder.mkdir()
            weakref.finalize(program, shutil.rmtree, folder, ignore_errors=True)
            self._files[program] = self._write(program, folder)
        return self._files[program]

    def forget(self) -> None:
        """After a change of settings."""
        self._files.clear()

    def _write(self, program: Program, folder: Path) -> Path:
        target = folder / f"reduced.{self.form}"
        native = "hlo" if text.is_hlo(program) else "mlir"
        direct = native == self.form and not self.custom
        source = target if direct else folder / f"written.{native}"
        text.write(program, source)
        if self.form == "pb":
            convert = (
                self.toolchain.text_to_proto if native == "hlo" else self.toolchain.mlir_to_proto
            )
            convert(source, target)
            target.write_bytes(hlo_proto.for_old_readers(target.read_bytes(), self.original_proto))
        elif self.custom:
            self.toolchain.to_custom(source, target, locations=_has_locations(program))
        # Converting has already parsed it, which for MLIR is all that there is to verify.
        if self.strict is not None and (direct or (native == "hlo" and self.strict)):
            self.toolchain.verify(target, strict=self.strict)
        if self.wrapped:
            target.write_bytes(hlo_proto.wrap(target.read_bytes()))
        return target

    def readable(self, program: Program, target: Path) -> None:
        """Writes the program for people: HLO text, or MLIR in custom syntax if it prints."""
        if not text.is_hlo(program):
            generic = self.folder / f"generic{next(self._numbers)}.mlir"
            text.write(program, generic)
            try:
                return self.toolchain.to_custom(generic, target, locations=_has_locations(program))
            except Unreadable:
                pass
            finally:
                generic.unlink()
        text.write(program, target)


def _has_locations(program: Program) -> bool:
    return any(op.loc for op in program.graph.ops)
