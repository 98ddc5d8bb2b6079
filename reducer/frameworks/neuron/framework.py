"""Neuron's libraries as a `Framework`.

They compile in a temporary folder, delete it and print no command. All find the compiler on PATH.
"""

from __future__ import annotations

import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from reducer.errors import InputError
from reducer.frameworks.neuron import wrapper
from reducer.frameworks.protocol import Framework, Recorded, Recording
from reducer.inputs import Source
from reducer.inputs.origins import named_in_log

STARTERS = ("torch", "jax", "libneuronxla", "nki", "neuronxcc")
"""A script that starts the compiler has imported one of these."""
WEIGHTS = (
    "The real run inlines the model's weights. Here they are parameters, "
    "so a failure that needs them as constants will not show."
)


class WrappedCall(msgspec.Struct):
    compiler: str
    arguments: list[str]
    """With our copy in place of the program."""
    has_weights: bool


class Neuron(Framework):
    name = "Neuron"

    def hooks(self) -> Mapping[str, Path]:
        return dict.fromkeys(STARTERS, Path(wrapper.__file__))

    def environment(self, recording: Recording, inherited: Mapping[str, str]) -> Mapping[str, str]:
        folder = recording.folder
        (folder / "compiles").mkdir()
        (folder / "bin").mkdir()
        command = shlex.join([sys.executable, "-I", "-S", wrapper.__file__, str(folder)])
        program = folder / "bin" / wrapper.COMPILER
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
        return wrapper.leading_path(folder, inherited)

    def programs(self, recording: Recording) -> Recorded:
        entries = list((recording.folder / "compiles").iterdir())
        records = [
            entry / wrapper.RECORD for entry in entries if (entry / wrapper.RECORD).is_file()
        ]
        records.sort(key=lambda record: record.stat().st_mtime_ns, reverse=True)
        failed, notes = [], []
        for record in records:
            try:
                failed += _sources(record, recording.folder)
            except (InputError, msgspec.DecodeError) as error:
                notes.append(f"A failed call of {wrapper.COMPILER} could not be kept: {error}")
        healthy = sum(not any(entry.iterdir()) for entry in entries)
        return Recorded(failed, healthy=healthy, notes=notes)


def _sources(record: Path, scratch: Path) -> list[Source]:
    call = msgspec.json.decode(record.read_bytes(), type=WrappedCall)
    # In the words of Neuron's own log, which hold a command exactly.
    line = f"Failed compilation with {[wrapper.COMPILER, *call.arguments]}"
    sources = named_in_log(line.encode(), "the script", record.parent, scratch)
    notes = (WEIGHTS,) if call.has_weights else ()
    return [
        replace(
            source.calling(f"{record.parent}/", "").noting(*notes),
            reason=f"the script gave it to {wrapper.COMPILER}, which failed",
            settings={**source.settings, "compiler": call.compiler},
        )
        for source in sources
    ]
