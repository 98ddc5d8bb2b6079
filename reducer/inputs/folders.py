"""The programs in a folder that a compiler or a framework wrote."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from reducer.errors import InputError
from reducer.inputs import dumps, neuron
from reducer.inputs.files import programs_in
from reducer.inputs.source import Source


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files.

    Hidden names, our own output folders, the insides of a Neuron entry and links to folders are
    skipped.
    """
    for name, folders, files in os.walk(root):
        folder = Path(name)
        is_ours = folder != root and "result.json" in files
        if is_ours or neuron.is_entry(folder):
            folders.clear()
        if any(map(dumps.XLA_DUMP.fullmatch, files)):  # XLA gives each module a folder too.
            folders[:] = [child for child in folders if not dumps.DUMPED.match(child)]
        folders[:] = sorted(child for child in folders if not child.startswith("."))
        if not is_ours:
            yield folder, [folder / file for file in sorted(files) if not file.startswith(".")]


def folder_sources(root: Path, scratch: Path) -> list[Source]:
    """The programs of all Neuron folders and dumps under `root`; empty if there are none."""
    folders = [folder for folder, _ in walk(root)]
    entries = neuron.likeliest_first([folder for folder in folders if neuron.has_programs(folder)])
    sources: list[Source] = []
    errors: list[InputError] = []
    for entry in entries:
        try:
            sources += neuron.entry_sources(entry, scratch)
        except InputError as error:
            errors.append(error)
    from_jax = [file for folder in folders for file in dumps.jax_modules(folder)]
    # Beside JAX's dump, XLA's repeats the same programs.
    from_xla = [
        file
        for folder in folders
        for file in dumps.xla_modules(folder, unfinished_only=bool(from_jax))
    ]
    sources += _dumped(from_jax, "JAX dumped it", scratch, errors)
    sources += _dumped(from_xla, "XLA dumped it", scratch, errors)
    if errors and not sources:
        raise errors[0]
    return [source.noting(*(f"Skipped {error}" for error in errors[:5])) for source in sources]


def _dumped(
    files: Sequence[Path], reason: str, scratch: Path, errors: list[InputError]
) -> list[Source]:
    sources: list[Source] = []
    for file in files:
        try:
            sources += programs_in(file, str(file), scratch)
        except InputError as error:  # A crash can leave the last file half written.
            errors.append(error)
    return [replace(source, oracle="xla", reason=reason) for source in sources]
