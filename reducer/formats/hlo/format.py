"""HLO, as text or as a proto, as a `Format`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from oracles import Form, Toolchain
from oracles.errors import Unreadable
from oracles.reading import mapped
from oracles.scratch import scratch_folder
from reducer.digests import digest
from reducer.formats.format import Format, SourceLine, Verification
from reducer.formats.hlo import proto, reader, syntax, writer
from reducer.formats.hlo.stacks import Stacks
from reducer.formats.hlo.syntax import HloExtras
from reducer.formats.hlo.unprinted import Unprinted
from reducer.formats.scanning import ParseError
from reducer.ir import Op, Program, Type

UNSET_API = b"api_version=API_VERSION_UNSPECIFIED"
API_VERSIONS = {
    3: b"api_version=API_VERSION_STATUS_RETURNING_UNIFIED",
    4: b"api_version=API_VERSION_TYPED_FFI",
    2: b"api_version=API_VERSION_STATUS_RETURNING",
}
"""Those that text has to spell out, by their numbers in a proto."""


class Hlo(Format):
    form: Form = "hlo"
    verifications = tuple(Verification)
    parsing_verifies = False
    has_custom_syntax = False

    def load(
        self, file: Path, form: Form, toolchain: Toolchain, folder: Path
    ) -> tuple[Program, list[str]]:
        warnings, unprinted = [], Unprinted()
        if form == "pb":
            original = file.read_bytes()
            # New readers drop the replica groups of old writers unless they are spelled out.
            (folder / "input.pb").write_bytes(proto.for_old_readers(original))
            file = folder / "input.hlo"
            toolchain.proto_to_text(folder / "input.pb", file)
            self.to_proto(file, folder / "again.pb", toolchain)
            unprinted = Unprinted.between(original, (folder / "again.pb").read_bytes())
            if unseen := unprinted.unseen():
                warnings.append(
                    f"HLO text does not show these fields: {', '.join(unseen)}. A reduced proto "
                    "keeps them on whatever still has its name."
                )
        try:
            program = reader.read(file)
        except ParseError as error:
            try:  # XLA's parser takes more spellings than its printer writes.
                self.to_proto(file, folder / "parsed.pb", toolchain)
                toolchain.proto_to_text(folder / "parsed.pb", folder / "printed.hlo")
            except Unreadable:
                raise error from None
            program = reader.read(folder / "printed.hlo")
            if mapped(file).find(b"{...}") >= 0:
                warnings.append("Constants that are elided as {...} were given arbitrary values.")
        program = replace(program, extras=replace(program.extras, unprinted=unprinted))
        return program, [*warnings, *program.extras.warnings]

    def render(self, program: Program) -> str:
        return writer.render(program)

    def to_proto(self, source: Path, target: Path, toolchain: Toolchain) -> None:
        if mapped(source).find(UNSET_API) < 0:
            toolchain.text_to_proto(source, target)
            return
        # XLA prints an unset version but cannot parse it. One that is not in use takes its place.
        text = source.read_bytes()
        spare = next((number for number, word in API_VERSIONS.items() if word not in text), None)
        if spare is None:
            raise Unreadable(f"{source.name}: its custom calls mix every api_version with none")
        with scratch_folder() as folder:
            marked = folder / source.name
            marked.write_bytes(text.replace(UNSET_API, API_VERSIONS[spare]))
            toolchain.text_to_proto(marked, target)
        target.write_bytes(proto.without_api_version(target.read_bytes(), spare))

    def as_given(self, program: Program, converted: bytes) -> bytes:
        extras: HloExtras = program.extras or HloExtras()
        return extras.unprinted.restored(converted)

    def type_text(self, type: Type) -> str:
        return syntax.shape_text(type, layouts=False)

    def stacks(self, program: Program) -> Callable[[str], Iterator[SourceLine]]:
        return Stacks(program.extras.tables).source_lines

    def op_text(self, op: Op) -> str:
        return op.name.removeprefix("hlo.").replace("_", "-")

    def digest(self, program: Program, *, names: bool = False) -> str:
        if names:
            return super().digest(program)
        return digest(writer.render(program, anonymous=True))
