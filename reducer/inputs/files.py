"""The programs in one file, told by its content."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from oracles.reading import HEAD_BYTES, Data, Span, chunks, lines, mapped
from oracles.registry import recognizers
from reducer.errors import InputError
from reducer.formats.hlo import proto
from reducer.inputs import content, pastes
from reducer.inputs.excerpts import (
    Excerpt,
    find_excerpts,
    first_ignored,
    in_place,
    is_whole,
    line_number,
)
from reducer.inputs.exported import exported_program
from reducer.inputs.source import Source

MAX_PROGRAMS = 200
BYTECODE_MAGIC = b"ML\xefR"
RUN_LINE = re.compile(rb"^[ \t]*// ?RUN: *(.+)", re.MULTILINE)
DIAGNOSTIC = re.compile(rb"^([^\s:]{1,300}):\d+:\d+: error: ", re.MULTILINE)

_UNPACK = "Unpack it, then name the file or folder inside."
_OTHER_FORMATS = (
    # A magic number, what it marks, and the next step.
    (b"\xfd7zXZ\0", "an xz file", _UNPACK),
    (b"BZh", "a bzip2 file", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "a zstd file", _UNPACK),
    (b"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
)


class NoProgram(InputError):
    """A text holds no program. It may still be a log that names one."""


def programs_in(path: Path, label: str, scratch: Path) -> list[Source]:
    """The programs that the file holds itself, likeliest to fail first."""
    with reading(label):
        file = content.unpacked(path, label, scratch)
        if source := exported_program(file, label) or binary_program(file, label, scratch):
            return [source]
        return text_programs(content.as_plain_text(file, label, scratch), label, scratch)


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{label}: no such file or folder. Check the path.") from error
    except OSError as error:
        raise InputError(
            f"{label}: cannot be read or copied ({error.strerror or error}). "
            "Check its permissions, and the free space in the temporary folder (TMPDIR)."
        ) from error


def what_is_read() -> str:
    folders = "".join(f"{each.folders}, " for each in recognizers().values() if each.folders)
    return (
        f"Give MLIR (text or bytecode), HLO (text or proto), a .pt2 file, {folders}"
        "an archive of one, or a log that names one."
    )


def binary_program(file: Path, label: str, scratch: Path) -> Source | None:
    """The program in a binary file; None if the file is text."""
    data = mapped(file)
    start = data[:HEAD_BYTES]
    if start.startswith(BYTECODE_MAGIC):
        return Source(file, "mlir", label, binary=True)
    if span := proto.module_span(data):
        wrapped = span != (0, len(data))
        if wrapped:
            file = content.save(chunks(data, *span), scratch, ".pb")
        return Source(file, "pb", label, wrapped=wrapped)
    for name, recognizer in recognizers().items():
        if recognizer.is_model(start):
            return Source(file, "mlir", label, binary=True, importer=name)
    if proto.is_damaged(data):
        raise InputError(
            f"{label}: is an HLO proto that is cut short or corrupt. "
            "Dump it again, and copy it as a binary file."
        )
    for magic, kind, advice in _OTHER_FORMATS:
        if start.startswith(magic):
            raise InputError(f"{label}: is {kind}, not a program. {advice}")
    if "\0" in content.text_of(start[:1024]):
        raise InputError(
            f"{label}: is a binary file of an unknown kind, or text with a zero byte at offset "
            f"{start.index(0)}. {what_is_read()}"
        )
    return None


def text_programs(file: Path, label: str, scratch: Path) -> list[Source]:
    """The programs in a file of plain text."""
    file, notes = pastes.mended(file, label, scratch)
    data = mapped(file)
    excerpts = find_excerpts(data)
    if not excerpts:
        raise NoProgram(f"{label}: {_describe(data)}. {what_is_read()}")
    notes += _notes(data, label, len(excerpts))
    if len(excerpts) == 1 and is_whole(data, excerpts[0]):
        return [Source(file, excerpts[0].form, label, notes=notes)]

    @cache
    def copy(spans: tuple[Span, ...], form: str) -> Path:
        return content.save(in_place(data, spans), scratch, f".{form}")

    left_out, sources = _left_out(data, label, excerpts), []
    for number, excerpt in _likeliest_first(excerpts)[:MAX_PROGRAMS]:
        name = f"module {number} of {label}" + (f" ({excerpt.dump})" if excerpt.dump else "")
        sources.append(
            Source(
                copy(excerpt.spans, excerpt.form),
                excerpt.form,
                name if len(excerpts) > 1 else label,
                notes=notes,
                uncut=copy((excerpt.uncut,), "uncut") if excerpt.uncut else None,
                left_out=left_out,
            )
        )
    return sources


def _left_out(data: Data, label: str, excerpts: Sequence[Excerpt]) -> str:
    ignored = first_ignored(data, excerpts)
    if ignored is None:
        return ""
    example = f"such as line {ignored[0]} ({_shown(ignored[1])})"
    if len(excerpts) > 1:
        return f"The text between the programs of {label} is ignored, {example}."
    spans = excerpts[0].spans
    first, last = line_number(data, spans[0][0]), line_number(data, spans[-1][1] - 1)
    return f"Lines {first} to {last} of {label} are the program. The rest is ignored, {example}."


def _shown(line: bytes) -> str:
    return repr(line.strip()[:60].decode(errors="replace"))


def _likeliest_first(excerpts: list[Excerpt]) -> list[tuple[int, Excerpt]]:
    """A compiler stops dumping where it fails, so later dumps come before earlier ones."""
    numbered = list(enumerate(excerpts, 1))
    return sorted(numbered, key=lambda entry: -entry[0] if entry[1].dump else 0)


def _notes(data: Data, label: str, count: int) -> tuple[str, ...]:
    notes = []
    if count > MAX_PROGRAMS:
        notes.append(f"{label} holds {count} programs; only {MAX_PROGRAMS} are tried.")
    if found := RUN_LINE.search(data[:HEAD_BYTES]):
        command = found[1][:200].decode(errors="replace")
        notes.append(f"The RUN line of {label} is not run ({command!r}); flags go after `--`.")
    return tuple(notes)


def _describe(data: Data) -> str:
    if found := DIAGNOSTIC.search(data[:HEAD_BYTES]):
        return f"is a compiler's output about {found[1].decode(errors='replace')}, not a program"
    for number, (first, last) in enumerate(lines(data, 0, len(data)), 1):
        line = data[first : min(last, first + 200)].strip()
        if line and not line.startswith(b"//"):
            return f"holds no MLIR or HLO (line {number} is {_shown(line)})"
    return "is empty but for blank lines and comments"
