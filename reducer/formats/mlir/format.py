"""MLIR as a `Format`."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from oracles import Form, Toolchain
from oracles.errors import Unreadable
from oracles.scratch import scratch_folder
from reducer.formats.format import Format, SourceLine, Verification
from reducer.formats.hlo.proto import for_old_readers
from reducer.formats.mlir import aliases, reader, syntax, unknown, writer
from reducer.ir import Program, Type

PLACE = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+))?|(#[\w.$-]+)')


class Mlir(Format):
    form: Form = "mlir"
    verifications = (Verification.FULL, Verification.NONE)
    parsing_verifies = True
    has_custom_syntax = True

    def load(
        self, file: Path, form: Form, toolchain: Toolchain, folder: Path
    ) -> tuple[Program, list[str]]:
        generic = folder / "generic.mlir"
        toolchain.to_generic(file, generic)
        if not toolchain.lenient:
            return reader.read(generic), []
        with scratch_folder() as scratch:
            # A copy that cannot be made or read, as of bytecode, leaves the first print standing.
            with contextlib.suppress(Unreadable, ValueError):
                if aliases.write_expanded(file, scratch / file.name):
                    toolchain.to_generic(scratch / file.name, scratch / "printed")
                    shutil.move(scratch / "printed", generic)
            return unknown.with_unknown_ops_marked(reader.read(generic), toolchain, scratch), []

    def render(self, program: Program) -> str:
        return writer.render(program)

    def to_proto(self, source: Path, target: Path, toolchain: Toolchain) -> None:
        toolchain.mlir_to_proto(source, target)

    def as_given(self, program: Program, converted: bytes) -> bytes:
        return for_old_readers(converted)

    def type_text(self, type: Type) -> str:
        return syntax.type_text(type)

    def stacks(self, program: Program) -> Callable[[str], Iterator[SourceLine]]:
        return partial(source_lines, aliases=program.extras.locations)

    def location_texts(self, program: Program, location: str) -> Iterator[str]:
        aliases, pending, seen = program.extras.locations, [location], set()
        for text in pending:
            yield text
            for match in PLACE.finditer(text):
                if match[3] in aliases and match[3] not in seen:
                    seen.add(match[3])
                    pending.append(aliases[match[3]])

    def pipeline(self, program: Program) -> str | None:
        passes: str | None = program.extras.pipeline
        return passes


def source_lines(location: str, aliases: Mapping[str, str]) -> Iterator[SourceLine]:
    """Innermost first, which is the order of the text."""
    pending, seen = [PLACE.finditer(location)], set()
    while pending:
        match = next(pending[-1], None)
        if match is None:
            pending.pop()
        elif match[2]:
            yield match[1], int(match[2])
        elif match[3] in aliases and match[3] not in seen:
            seen.add(match[3])
            pending.append(PLACE.finditer(aliases[match[3]]))
