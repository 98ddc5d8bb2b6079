"""Neuron's cache entries, work folders and logs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from oracles.compilers.neuron import records
from oracles.compilers.neuron.commands import (
    RecordedCall,
    cached_failures,
    commands_in,
    input_and_flags,
)
from oracles.compilers.neuron.kernels import NATIVE_KERNEL
from oracles.compilers.neuron.records import Ending
from oracles.reading import Data, files_in, mapped
from oracles.recognition import (
    HeldProgram,
    Located,
    MissingProgram,
    Origin,
    PastRun,
    Recognizer,
    pasted,
)

NEURON_PROGRAM = re.compile(r"model.*\.hlo(?:_module)?\.pb|.*\.hlo_module\.pb")
"""Names that only Neuron's tools give."""
PLAIN_PROGRAM = re.compile(r"graph\.hlo|model\.hlo|hlo_module\.pb|module\.(?:mlir|pb)")
"""Names that count only beside a record of a neuronx-cc command."""

TRACED_GRAPH = "graph.hlo"
"""Of `torch_neuronx.trace` and of NxD Inference, which take their flags from `compiler_args`."""
OWN_CALL = b"AwsNeuron"
RECORDED_FLAGS = "environment=ignore"
"""Recorded flags hold the NEURON_CC_FLAGS of their day, and today's must not be added."""
MOST_UNFINISHED = 20
"""A compile takes minutes, and a cache that was filled ahead of time has hundreds never started."""
PASSED_OVER = {
    Ending.UNFINISHED: "older and unfinished",
    Ending.BROKEN_PIPE: "with only a broken pipe",
    Ending.COMPILED: "compiled",
}


class NeuronRecognizer(Recognizer):
    names = ("neuron",)
    folders = "a Neuron cache or work folder"
    examples = ("reduce model.hlo_module.pb --oracle neuronx-cc -- --target=trn1",)
    takes_compiler_flags = True
    recovers_settings = True

    def of_program(self, program: HeldProgram) -> Origin | None:
        file = program.original
        if _is_program(file):
            return _origin(records.recorded_command(file), "it comes from a Neuron folder", file)
        if mapped(program.file).find(OWN_CALL) < 0:
            return None
        options = _kernel_options(program.file, file.parent)
        return Origin("it has Neuron's custom calls", settings={"oracle_options": options})

    def of_log(self, log: Data, label: str) -> Origin | None:
        command = next((command for command in commands_in(log) if command.input), None)
        return _origin(command, f"{label} records a neuronx-cc command") if command else None

    def of_command(self, command: Sequence[str]) -> Origin | None:
        if Path(command[0]).name != "neuronx-cc":
            return None
        origin = pasted(command, input_and_flags(command[1:])[1])
        return replace(origin, settings={**origin.settings, "oracle_options": ("caller=command",)})

    def of_output(self, described: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
        target = str(described.get("target"))
        flags = ("--target", target) if "target" in described and target.isalnum() else ()
        programs = (file for file in files_in(folder) if file.stem == "reduced")
        kernels = {option for file in programs for option in _kernel_options(file, folder)}
        return {
            "oracle_options": (RECORDED_FLAGS, *kernels),
            "flags": (*flags, *described["flags"]),
        }

    def named_in_log(self, log: Data, label: str, near: Path) -> Sequence[Located]:
        commands = [command for command in commands_in(log) if command.input]
        entries = [str(PurePosixPath(neff).parent) for neff in cached_failures(log)]
        if entries or any(command.failed for command in commands):
            commands = [command for command in commands if command.failed]
        origins: dict[Path, Origin | None] = {}
        for command in commands:
            file = _locate(command.input or "", near)
            if file and file.is_dir():  # What `torch_neuronx.trace` compiles.
                file /= TRACED_GRAPH
            if file is None or not file.is_file():
                continue
            is_stored = not command.exact and records.flags_file(file) and _is_program(file)
            reason = f"{label} records a neuronx-cc command for it"
            origins.setdefault(file, None if is_stored else _origin(command, reason, file, label))
        for folder in filter(None, (_locate(entry, near) for entry in entries)):
            for file in _programs(folder):
                origins.setdefault(file)
        named = [command.input for command in commands] + entries
        if named and not origins:
            raise MissingProgram(
                f"records a neuronx-cc compilation of {named[0]}, which is not here. Copy it "
                "beside the log, or name the failed entry of the Neuron cache (it has a model.log)."
            )
        return [Located(file, origin) for file, origin in origins.items()]

    def in_folders(self, folders: Sequence[Path]) -> Sequence[Located]:
        programs = {folder: files for folder in folders if (files := _programs(folder))}
        if len(programs) < 2:  # The user has named it, whatever its records say.
            return [Located(file) for files in programs.values() for file in files]
        endings = {folder: records.ending_of(_top(files[0])) for folder, files in programs.items()}
        entries = sorted(programs, key=lambda entry: (endings[entry], -entry.stat().st_mtime))
        unfinished = [entry for entry in entries if endings[entry] is Ending.UNFINISHED]
        tried = [entry for entry in entries if endings[entry] < Ending.UNFINISHED]
        tried += unfinished[:MOST_UNFINISHED]
        if not tried and endings[entries[0]] is Ending.BROKEN_PIPE:
            tried = entries[:1]  # Nothing else is left, and this compile never came to its end.
        counts = Counter(endings[entry] for entry in entries[len(tried) :])
        others = ", ".join(f"{count:,} {PASSED_OVER[ending]}" for ending, count in counts.items())
        if not tried:
            raise MissingProgram(
                f"all {len(entries):,} of its Neuron entries compiled. "
                "To try one all the same, name its folder."
            )
        notes = (f"These Neuron entries are not compiled again: {others}.",) if others else ()
        return [Located(file, notes=notes) for entry in tried for file in programs[entry]]

    def litter(self, folder: Path, children: Sequence[Path]) -> Sequence[Path]:
        return children if _is_entry(folder) else ()

    def is_case(self, folder: Path, programs: Sequence[Path]) -> bool:
        return _is_entry(folder)


def _is_entry(folder: Path) -> bool:
    """Whether Neuron's tools wrote `folder`, so that all else in it is their litter."""
    programs = _programs(folder)
    return any(
        (folder / records.FAILURE_LOG).exists() or records.has_records(file) for file in programs
    )


def _top(file: Path) -> Path:
    """The folder with the logs and the NEFF. A traced model lies in a folder below it."""
    is_below = file.name == TRACED_GRAPH and file.parent.name == "model"
    return file.parent.parent if is_below else file.parent


def _kernel_options(program: Path, folder: Path) -> tuple[str, ...]:
    """Kernels' files may have travelled with the program."""
    return (f"kernels={folder.absolute()}",) if mapped(program).find(NATIVE_KERNEL) >= 0 else ()


def _past(command: RecordedCall, file: Path, log: str) -> PastRun:
    """An entry's own log has the whole error. Another log may hold its first line."""
    folder, release = _top(file), records.recorded_release(file)
    errors = records.recorded_errors(folder)
    if errors or not log:
        has_own = (folder / records.FAILURE_LOG).exists()
        log = str(folder / (records.FAILURE_LOG if has_own else records.COMPILER_LOG))
    errors = errors or [error for error in records.errors_in(command.said) if error.code]
    return PastRun(log, next(iter(errors), None), {"neuronx-cc": release} if release else {})


def _origin(command: RecordedCall, reason: str, file: Path | None = None, log: str = "") -> Origin:
    notes = command.notes
    if file and files_in(file.parent / "weights"):
        notes += (
            f"The real run inlines the weights in {file.parent / 'weights'}. Here they are "
            "parameters, so a failure that needs them as constants will not show.",
        )
    if not command.exact and command.flags:
        notes += (
            "The flags were recorded as plain words, so spaces and paths inside one may be lost. "
            "If they look wrong, give them after `--`.",
        )
    options = [RECORDED_FLAGS] if command.flags else []
    if file and file.name == TRACED_GRAPH:
        options.append("caller=trace")
    if file:
        options += _kernel_options(file, file.parent)
    past = _past(command, file, log) if file else None
    return Origin(reason, command.flags, notes, {"oracle_options": tuple(options)}, past)


def _locate(recorded: str, near: Path) -> Path | None:
    """A log often travels with its files, which keep only the ends of their paths."""
    parts = PurePosixPath(recorded).parts
    tails = [near.joinpath(*parts[index:]) for index in range(len(parts))]
    if parts and near.resolve().name == parts[-1]:
        tails.append(near)
    for path in tails:
        try:
            if path.exists():
                return path
        except (OSError, ValueError):
            continue
    return None


def _programs(folder: Path) -> list[Path]:
    return list(filter(_is_program, files_in(folder)))


def _is_program(file: Path) -> bool:
    if PLAIN_PROGRAM.fullmatch(file.name):
        return file.is_file() and records.has_records(file)
    return NEURON_PROGRAM.fullmatch(file.name) is not None and file.is_file()
