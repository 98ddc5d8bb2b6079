"""Turns a program into the file that the compiler is given."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from oracles import Form, Toolchain
from oracles.errors import Unreadable
from oracles.results import INPUTS_FILE
from reducer.formats.format import Verification
from reducer.formats.hlo import proto
from reducer.formats.loading import format_of
from reducer.ir import Program

if TYPE_CHECKING:
    from reducer.engine.compiling.data import Data


@dataclass(frozen=True)
class CandidateFiles:
    """Writes and verifies candidates. The baseline chooses `custom` and `verification`."""

    toolchain: Toolchain
    form: Form
    folder: Path
    wrapped: bool = False
    custom: bool = False
    """MLIR is given in custom syntax, for a test that cannot do with the generic form."""
    verification: Verification = Verification.FULL
    own_suffix: str = ""
    """The input's, where it tells the compiler more than the form does."""
    data: Data | None = None
    """For programs that are to be run."""
    _files: weakref.WeakKeyDictionary[Program, Path] = field(
        default_factory=weakref.WeakKeyDictionary, init=False, compare=False
    )

    @property
    def suffix(self) -> str:
        return self.own_suffix or f".{self.form}"

    def inputs(self, program: Program) -> Path | None:
        """The arguments that lie beside `file(program)`, if it is to be run."""
        beside = self.file(program).with_name(INPUTS_FILE)
        return beside if self.data else None

    def copy_inputs(self, program: Program, file: Path) -> None:
        """Puts the arguments of `program` beside `file`, which is another writing of it."""
        if self.data:
            self.data.write(program, file.with_name(INPUTS_FILE))

    def file(self, program: Program) -> Path:
        """The verified file, which lasts as long as `program`. Raises `Unreadable`."""
        if program not in self._files:
            folder = Path(tempfile.mkdtemp(prefix="candidate", dir=self.folder))
            weakref.finalize(program, shutil.rmtree, folder, ignore_errors=True)
            self._files[program] = self._write(program, folder)
        return self._files[program]

    def _write(self, program: Program, folder: Path) -> Path:
        format, target = format_of(program), folder / f"reduced{self.suffix}"
        direct = format.form == self.form and not self.custom
        source = target if direct else folder / f"written.{format.form}"
        format.write(program, source)
        if self.form == "pb":
            format.to_proto(source, target, self.toolchain)
            target.write_bytes(format.as_given(program, target.read_bytes()))
        elif self.custom:
            self.toolchain.to_custom(source, target, locations=_has_locations(program))
        strict = self.verification is Verification.FULL
        # Converting has already parsed it.
        is_checked = not direct and (format.parsing_verifies or not strict)
        if self.verification is not Verification.NONE and not is_checked:
            self.toolchain.verify(target, strict=strict)
        if self.wrapped:
            target.write_bytes(proto.wrap(target.read_bytes()))
        self.copy_inputs(program, target)
        return target

    def readable(self, program: Program, target: Path) -> None:
        """Writes the program for people: HLO text, or MLIR in custom syntax if it prints."""
        format = format_of(program)
        if format.has_custom_syntax:
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                generic = Path(folder, f"generic.{format.form}")
                format.write(program, generic)
                try:
                    return self.toolchain.to_custom(
                        generic, target, locations=_has_locations(program)
                    )
                except Unreadable:
                    pass
        format.write(program, target)


def _has_locations(program: Program) -> bool:
    return any(op.loc for op in program.graph.ops)
