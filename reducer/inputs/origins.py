"""Asks the compilers' recognizers whose a program is, and which files a log or a folder gives."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from oracles.reading import Data, mapped
from oracles.recognition import HeldProgram, Located, MissingProgram, Origin, Recognizer
from oracles.registry import recognizers
from reducer.errors import InputError
from reducer.inputs.files import programs_in
from reducer.inputs.source import Source

# Enough to meet every dialect of a model, and little enough to take no time.
SAMPLED_LINES = 20_000
LINE_START = re.compile(rb"[^\n]{1,2000}")
SHOWN_SKIPS = 5


def recognized(
    sources: Iterable[Source], original: Path, known: tuple[str, Origin] | None = None
) -> list[Source]:
    """The programs of the file `original`, each with its oracle if that is `known` or plain."""
    return [_with_origin(source, original, known) for source in sources]


def logged_origin(log: Data, label: str) -> tuple[str, Origin] | None:
    """The oracle that the text around programs speaks of."""
    return _first(lambda each: each.of_log(log, label))


def pasted_origin(command: Sequence[str]) -> tuple[str, Origin] | None:
    """The oracle of the compiler that the user's `command` runs."""
    return _first(lambda each: each.of_command(command))


def named_in_log(log: Data, label: str, near: Path, scratch: Path) -> list[Source]:
    """The programs that a log names; empty if it names none. Raises if none of them is here."""
    return _read(lambda each: each.named_in_log(log, label, near), label, scratch)


def left_in(folders: Sequence[Path], scratch: Path) -> list[Source]:
    """The programs that compilers and frameworks left in `folders`, of which the first is the top.

    Empty if there are none.
    """
    return _read(lambda each: each.in_folders(folders), str(folders[0]), scratch) if folders else []


def _with_origin(source: Source, original: Path, known: tuple[str, Origin] | None) -> Source:
    suffix = Path(original.name.removesuffix(".gz")).suffix
    source = replace(source, original=original)
    if source.file != original and any(suffix in each.suffixes for each in recognizers().values()):
        source = replace(source, file=source.file.rename(source.file.with_suffix(suffix)))
    found = known or _of_program(source, original)
    return source.coming_from(*found) if found else source


def _of_program(source: Source, original: Path) -> tuple[str, Origin] | None:
    if source.importer:
        return source.importer, Origin("it has an importer for this model")
    is_text = source.form == "mlir" and not source.binary
    sample = _sample(mapped(source.file)) if is_text else b""
    program = HeldProgram(original, source.file, source.form, source.binary, sample)
    return _first(lambda each: each.of_program(program))


def _sample(data: Data) -> bytes:
    kept: list[bytes] = []
    at = 0
    # Other programs of the same file are blank lines here, perhaps millions of them.
    while len(kept) < SAMPLED_LINES and (found := LINE_START.search(data, at)):
        kept.append(found[0].partition(b"//")[0])
        if (at := data.find(b"\n", found.end())) < 0:
            break
    return b"\n".join(kept)


def _first(ask: Callable[[Recognizer], Origin | None]) -> tuple[str, Origin] | None:
    answers = ((name, ask(recognizer)) for name, recognizer in recognizers().items())
    return next(((name, origin) for name, origin in answers if origin), None)


def _read(
    ask: Callable[[Recognizer], Sequence[Located]], label: str, scratch: Path
) -> list[Source]:
    sources: list[Source] = []
    errors: list[InputError] = []
    for name, recognizer in recognizers().items():
        try:
            found = ask(recognizer)
        except MissingProgram as error:
            errors.append(InputError(f"{label}: {error}"))
            continue
        for located in found:
            try:
                held = programs_in(located.file, str(located.file), scratch)
            except InputError as error:  # A crash can leave the last file half written.
                errors.append(error)
                continue
            known = (name, located.origin) if located.origin else None
            sources += (s.noting(*located.notes) for s in recognized(held, located.file, known))
    if errors and not sources:
        raise errors[0]
    skipped = [f"Skipped {error}" for error in errors[:SHOWN_SKIPS]]
    return [source.noting(*skipped) for source in sources]
