"""Reads reduce.toml files, and lays the command line over them."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from oracles.flags import anchor_paths
from oracles.options import Settings, Takes, anchor_command, declared
from oracles.results import INPUTS_FILE
from reducer.errors import ReduceError
from reducer.inputs import trust
from reducer.options import EXCLUSIVE, Options

FILE_NAME = "reduce.toml"
KEYS: dict[str, Takes] = {"oracle": Takes.TEXT} | {
    name.replace("_", "-"): each.takes for name, each in declared(Options).items() if each.of_case
}
LIMITS = ("hang", "timeout", "memory")
"""These hold for any oracle. The other settings are for the one that they were written for."""
RUNNING = ("run", "inputs", "reference", "run_with")

Layer = dict[str, Any]


def read(file: Path, label: str) -> Layer:
    """The settings under the names of `Options`, with paths that hold in any folder."""
    try:
        data = msgspec.toml.decode(file.read_text(encoding="utf-8-sig"), type=Layer)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise ReduceError(f"{label} cannot be read: {error}. Correct it.") from None
    for key, value in data.items():
        if key not in KEYS:
            raise ReduceError(f"{label}: `{key}` is no setting. Use: {', '.join(KEYS)}.")
        if not KEYS[key].admits(value):
            raise ReduceError(f"{label}: `{key}` must be {KEYS[key].value}.")
    return _anchored({key.replace("-", "_"): value for key, value in data.items()}, file.parent)


def _anchored(layer: Layer, folder: Path) -> Layer:
    start = str(folder.absolute())
    for key, each in declared(Options).items():
        if each.is_command and key in layer:
            layer[key] = anchor_command(layer[key], start)
            continue
        is_name_or_path = each.takes is Takes.TEXT and key in declared(Settings)
        if key not in layer or not (each.takes is Takes.PATH or is_name_or_path):
            continue
        value = os.path.expanduser(layer[key])
        path = os.path.join(start, value)
        # A bare name is a program on PATH, or a known GPU. With `=`, it is a flag.
        has_folder = "/" in value and not (is_name_or_path and "=" in value)
        is_folder = "DIR" in (each.metavar or "") and value not in each.choices
        is_path = has_folder or is_folder or each.is_data or os.path.isfile(path)
        layer[key] = path if is_path and value not in each.choices else value
    if "flags" in layer:
        layer["flags"] = anchor_paths(layer["flags"], start)
    return layer


def _folder_of(case: Path) -> Path:
    return case if case.is_dir() else case.parent


def _over(lower: Layer, upper: Layer) -> Layer:
    if "oracle" in lower and upper.get("oracle", lower["oracle"]) != lower["oracle"]:
        lower = {key: value for key, value in lower.items() if key in LIMITS}
    pairs = (*EXCLUSIVE, *(pair[::-1] for pair in EXCLUSIVE))
    dropped = {other for key, other in pairs if key in upper}
    return {key: value for key, value in lower.items() if key not in dropped} | upper


@dataclass
class CorpusSettings:
    """The nearer of two files wins, and the command line wins over both."""

    root: Path
    oracle: str | None
    options: Options
    _layers: dict[Path, Layer] = field(default_factory=dict)

    def of_files(self, folder: Path) -> Layer:
        if folder not in self._layers:
            outer = {} if folder == self.root else self.of_files(folder.parent)
            file = folder / FILE_NAME
            own = read(file, str(file.relative_to(self.root))) if file.is_file() else {}
            self._layers[folder] = _over(outer, own)
        return self._layers[folder]

    def named_oracle(self, case: Path) -> str | None:
        return self.oracle or self.of_files(_folder_of(case)).get("oracle")

    def options_for(self, case: Path, oracle: str) -> Options:
        """Raises `NeedsConsent` if a file's setting that is in force names a program."""
        given = self._given()
        files, flags = self.of_files(_folder_of(case)), []
        if trust.takes_compiler_flags(oracle):
            flags = given.pop("flags", [])  # They add to the file's. A command replaces it.
        merged = _over(files, given)
        own_inputs = case / INPUTS_FILE if case.is_dir() else case.with_suffix(".npz")
        if "inputs" not in given and any(map(merged.get, RUNNING)) and own_inputs.is_file():
            merged["inputs"] = str(own_inputs)
        if not self.options.allow_commands:
            self._require_trust({key: merged[key] for key in merged if key not in given}, oracle)
        merged.pop("oracle", None)
        merged["flags"] = (*merged.get("flags", ()), *flags)
        merged |= {key: tuple(each) for key, each in merged.items() if isinstance(each, list)}
        return Options(**merged)

    def _require_trust(self, layer: Layer, oracle: str) -> None:
        if program := trust.first_program(layer, oracle):
            doubt = f"Its {FILE_NAME} names a program or a path: {program}"
        elif "inputs" in layer and not Path(layer["inputs"]).resolve().is_relative_to(self.root):
            doubt = "Its inputs lie outside the corpus"  # A part of them would be in the repro.
        else:
            return
        raise trust.NeedsConsent(f"{doubt}. If you trust the corpus, add --allow-commands.")

    def _given(self) -> Layer:
        given: Layer = {"oracle": self.oracle} if self.oracle else {}
        for each in dataclasses.fields(Options):
            value = getattr(self.options, each.name)
            if value not in (each.default, []):
                given[each.name] = value
        return _anchored(given, Path.cwd())
