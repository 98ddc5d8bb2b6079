"""Takes whatever the user names to the programs in it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from oracles.reading import mapped
from reducer.errors import InputError
from reducer.inputs import archives, content
from reducer.inputs.corpus_cases import discover
from reducer.inputs.exported import exported_program, unless_named
from reducer.inputs.files import NoProgram, binary_program, reading, text_programs, what_is_read
from reducer.inputs.folders import folder_sources, walk
from reducer.inputs.origins import logged_origin, named_in_log, recognized
from reducer.inputs.outline import form_at_start
from reducer.inputs.outputs import is_output, output_sources
from reducer.inputs.source import Source

MAX_NESTING = 2
"""A CI service zips what it is given, which is often a tar file already."""
LOG_SUFFIXES = (".log", ".txt")
MAX_LOGS = 50


def find_sources(path: Path, scratch: Path, nesting: int = 0) -> list[Source]:
    """The programs in a file, a folder, a log or standard input (`-`), likeliest to fail first.

    Never empty. The input is not modified: what needs cleaning is copied into `scratch`.
    """
    return unless_named(_sources_at(path, scratch, nesting), path)


def _sources_at(path: Path, scratch: Path, nesting: int) -> list[Source]:
    label = "standard input" if path == Path("-") else str(path)
    with reading(label):
        if path != Path("-") and path.is_dir():
            if is_output(path):
                return output_sources(path, scratch)
            return folder_sources(path, scratch) or _plain_folder_sources(path, scratch, nesting)
        file = content.unpacked(path, label, scratch)
        if program := exported_program(file, label):
            return [program]
        if archives.is_archive(file):
            return _archived_sources(file, label, scratch, nesting + 1)
        if source := binary_program(file, label, scratch):
            return recognized([source], path)
        return _text_sources(path, content.as_plain_text(file, label, scratch), label, scratch)


def _archived_sources(file: Path, label: str, scratch: Path, nesting: int) -> list[Source]:
    """Messages name its files as if the archive were a folder."""
    if nesting > MAX_NESTING:
        raise InputError(f"{label}: is an archive within archives. Unpack it yourself.")
    folder = archives.unpacked(file, label, scratch)
    try:
        sources = find_sources(folder, scratch, nesting)
    except InputError as error:
        raise InputError(str(error).replace(str(folder), label)) from None
    return [source.calling(str(folder), label) for source in sources]


def _plain_folder_sources(folder: Path, scratch: Path, nesting: int) -> list[Source]:
    found = discover(folder)
    # A program counts before the results of reducing it.
    cases = [case for case in found if not case.is_dir()] or list(filter(is_output, found))
    logs = [file for _, files in walk(folder) for file in files if file.suffix in LOG_SUFFIXES]
    logged: list[Source] = []
    for log in [log for log in logs if log not in cases and log.is_file()][:MAX_LOGS]:
        with suppress(InputError):
            logged += find_sources(log, scratch, MAX_NESTING)
    # A log knows the flags of a program that it names. One that it only quotes comes second.
    if logged := [source for source in logged if not cases or source.original in cases]:
        return logged
    if not cases:
        raise InputError(f"{folder}: holds no program. {what_is_read()}")
    if len(cases) > 1:
        raise InputError(
            f"{folder}: holds {len(cases)} programs, such as {cases[0].relative_to(folder)}, and "
            "is no compiler's dump. Name one of them, or reduce them all with `reduce corpus`."
        )
    return find_sources(cases[0], scratch, nesting)


def _text_sources(path: Path, text: Path, label: str, scratch: Path) -> list[Source]:
    log = mapped(text)
    try:
        held = text_programs(text, label, scratch)
    except NoProgram:
        if named := named_in_log(log, label, path.parent, scratch):
            return named
        if form := form_at_start(log, 0, len(log)):  # Only a parser can tell.
            return recognized([Source(text, form, label)], path)
        raise
    if held[0].file == text:
        return recognized(held, path)
    # A log that quotes IR, or a bug report with both the program and the failing command.
    try:
        named = named_in_log(log, label, path.parent, scratch)
    except InputError:
        named = []
    return named + recognized(held, path, logged_origin(log, label))
