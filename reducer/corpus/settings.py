"""Reads reduce.toml files, and lays the command line over them."""

from __future__ import annotations

import dataclasses
import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.flags import anchor_paths
from reducer.api import Options
from reducer.corpus import trust
from reducer.errors import ReduceError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = "reduce.toml"
KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(
        ("oracle", "toolchain", "compiler", "opt-tool", "platform", "gpu-target", "compare"),
        ((str,), "a string"),
    ),
    "match": ((str,), "a string"),
    "flags": ((list,), "a list of strings"),
    "tolerances": ((list,), "a list of strings"),
    "devices": ((int,), "a whole number"),
    "hang": ((int, float), "a number of seconds"),
    "timeout": ((int, float), "a number of seconds"),
    "memory": ((int,), "a number of bytes"),
    "insist": ((bool,), "true or false"),
}
LIMITS = ("hang", "timeout", "memory")
"""These hold for any oracle. The other settings are for the one that they were written for."""
OF_THE_NIGHT = ("jobs", "budget", "resume", "overwrite")
EXCLUSIVE = {"hang": ("match", "timeout"), "match": ("hang",), "timeout": ("hang",)}

Layer = dict[str, Any]


class NotEnabled(ReduceError):
    """A reduce.toml names a program, and the user has not allowed that."""


def read(file: Path, label: str) -> Layer:
    """The settings under the names of `Options`, with paths that hold in any folder."""
    try:
        data = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ReduceError(f"{label} cannot be read: {error}. Correct it.") from None
    for key, value in data.items():
        if key not in KINDS:
            raise ReduceError(f"{label}: `{key}` is no setting. Use: {', '.join(KINDS)}.")
        types, description = KINDS[key]
        items = value if isinstance(value, list) else ()
        if type(value) not in types or not all(isinstance(item, str) for item in items):
            raise ReduceError(f"{label}: `{key}` must be {description}.")
    return _anchored({key.replace("-", "_"): value for key, value in data.items()}, file.parent)


def _anchored(layer: Layer, folder: Path) -> Layer:
    start = str(folder.absolute())
    for key in layer.keys() & {*trust.PROGRAM_KEYS, "gpu_target"}:
        value = os.path.expanduser(layer[key])
        path = os.path.join(start, value)
        # A bare name is a program on PATH, or a known GPU.
        is_path = key == "toolchain" or "/" in value or os.path.isfile(path)
        layer[key] = path if is_path else value
    if "flags" in layer:
        layer["flags"] = anchor_paths(layer["flags"], start)
    return layer


def _over(lower: Layer, upper: Layer) -> Layer:
    if "oracle" in lower and upper.get("oracle", lower["oracle"]) != lower["oracle"]:
        lower = {key: value for key, value in lower.items() if key in LIMITS}
    dropped = {other for key in upper for other in EXCLUSIVE.get(key, ())}
    return {key: value for key, value in lower.items() if key not in dropped} | upper


@dataclass
class CorpusSettings:
    """The nearer of two files wins, and the command line wins over both."""

    root: Path
    oracle: str | None
    options: Options
    allow_commands: bool
    _layers: dict[Path, Layer] = field(default_factory=dict)

    def of_files(self, folder: Path) -> Layer:
        if folder not in self._layers:
            outer = {} if folder == self.root else self.of_files(folder.parent)
            file = folder / FILE_NAME
            own = read(file, str(file.relative_to(self.root))) if file.is_file() else {}
            self._layers[folder] = _over(outer, own)
        return self._layers[folder]

    def named_oracle(self, folder: Path) -> str | None:
        return self.oracle or self.of_files(folder).get("oracle")

    def options_for(self, folder: Path, oracle: str) -> Options:
        """Raises `NotEnabled` if a file's setting that is in force names a program."""
        given = self._given()
        files, flags = self.of_files(folder), []
        if oracle in trust.COMPILER_ORACLES:
            flags = given.pop("flags", [])  # They add to the file's. A command replaces it.
        merged = _over(files, given)
        from_files = {key: value for key, value in merged.items() if key not in given}
        if not self.allow_commands and (program := trust.first_program(from_files, oracle)):
            raise NotEnabled(
                f"Its {FILE_NAME} names a program or a path: {program}. "
                "If you trust the corpus, add --allow-commands."
            )
        merged.pop("oracle", None)
        merged["flags"] = (*merged.get("flags", ()), *flags)
        return replace(Options(**merged), tolerances=tuple(merged.get("tolerances", ())))

    def _given(self) -> Layer:
        given: Layer = {"oracle": self.oracle} if self.oracle else {}
        for each in dataclasses.fields(Options):
            value = getattr(self.options, each.name)
            if each.name not in OF_THE_NIGHT and value not in (each.default, []):
                given[each.name] = value
        return _anchored(given, Path.cwd())
