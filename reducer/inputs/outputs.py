"""Our own output folder, or its unpacked repro.zip, as an input."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from oracles.flags import anchor_paths
from oracles.options import Takes, anchor_command, declared
from oracles.recognition import Origin, Recognizer
from oracles.registry import recognizers
from reducer.errors import InputError
from reducer.inputs import trust
from reducer.inputs.files import programs_in
from reducer.inputs.origins import recognized
from reducer.inputs.source import Source
from reducer.options import Options

RECORDS = ("repro.json", "result.json")
"""The first is made for other machines, and only it travels in the zip."""


class Record(msgspec.Struct):
    oracle: str
    reduced: str
    settings: dict[str, Any]


def is_output(folder: Path) -> bool:
    return _record(folder) is not None or _unrecorded_program(folder) is not None


def output_sources(folder: Path, scratch: Path) -> list[Source]:
    """The reduced program, with the oracle and the options that it failed under."""
    record = _record(folder)
    file = folder / Path(record.reduced).name if record else _unrecorded_program(folder)
    assert file is not None
    sources = programs_in(file, str(file), scratch)
    if record is None:
        note = f"{folder} does not record its flags. If its repro.sh has any, give them after `--`."
        return [source.noting(note) for source in recognized(sources, file)]
    options = _options(record, folder)
    consent = trust.first_program({**options, "oracle": record.oracle}, record.oracle)
    options |= _data_files(record, options, folder)
    flags = options.pop("flags", ())
    origin = Origin(f"{file.name} was reduced with it", flags, settings=options)
    return [
        replace(source, needs_consent=consent)
        for source in recognized(sources, file, (record.oracle, origin))
    ]


def _record(folder: Path) -> Record | None:
    for name in RECORDS:
        try:
            return msgspec.json.decode((folder / name).read_bytes(), type=Record)
        except (OSError, msgspec.DecodeError):
            continue
    return None


def _unrecorded_program(folder: Path) -> Path | None:
    """The first release's zip has no record. Where it has a proto, the compiler read that."""
    if not ((folder / "repro.sh").is_file() and (folder / "report.md").is_file()):
        return None
    return max(folder.glob("reduced.*"), default=None)


def _options(record: Record, folder: Path) -> dict[str, Any]:
    described = dict(record.settings)
    if "command" in described:
        described["flags"] = described["command"]
    options = {}
    for name, each in declared(Options).items():
        value = described.get(name)
        if not each.of_case or each.is_data or value is None:
            continue
        if not each.takes.admits(value):
            raise InputError(
                f"{folder}: its recorded `{name}` must be {each.takes.value}. "
                "Name the program in it instead, and give the options yourself."
            )
        options[name] = tuple(value) if each.takes is Takes.WORDS else value
        if each.is_command:
            options[name] = anchor_command(value, str(folder.absolute()))
    # The folder holds a copy of each script and small file that the flags name.
    options["flags"] = tuple(anchor_paths(options.get("flags", ()), str(folder.absolute())))
    return options


def _data_files(record: Record, options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Options that need no consent: arrays in the folder, and what the recognizer vouches for."""
    arrays = {
        name: folder / f"{name}.npz"
        for name, each in declared(Options).items()
        if each.is_data and options.get("run") and (folder / f"{name}.npz").is_file()
    }
    recognizer = recognizers().get(record.oracle, Recognizer())
    return arrays | dict(recognizer.of_output({**record.settings, **options}, folder))
