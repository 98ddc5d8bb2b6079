"""ONNX models: importing and changing them, with the programs of the failing toolchain."""

from __future__ import annotations

import json
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles import process, standalone
from oracles.environment import environment_of, find_program
from oracles.errors import SetupError, Unreadable
from oracles.readers import limits_for, require_success
from oracles.scratch import scratch_folder

IMPORTER = "iree-import-onnx"
NO_ONNX = re.compile(r"No module named 'onnx'")
EXCEPTION = re.compile(r"^[\w.]+Error: (.+)", re.MULTILINE)
TASKS = standalone.FOLDER / "onnx_tasks.py"
OPSETS = (17, 21)
"""To upgrade to. The older goes first, since it changes less."""


def import_onnx(model: Path, target: Path, toolchain: Path | None) -> None:
    try:
        _import(model, target, toolchain)
    except Unreadable as refusal:
        # Its data may only be behind a link.
        with scratch_folder() as folder:
            try:
                copy = OnnxModel(model, toolchain).copy(folder, model.stem)
            except Unreadable:
                raise refusal from None
            copy.to_mlir(target)


def _import(model: Path, target: Path, toolchain: Path | None) -> None:
    importer = find_program(IMPORTER, toolchain)
    if importer is None:
        where = f"in {toolchain}" if toolchain else "on PATH"
        raise SetupError(
            f"An ONNX model needs {IMPORTER}, which is not {where}. Install it with "
            "`pip install 'iree-base-compiler[onnx]'`, or name an environment that has it with "
            "--toolchain."
        )
    argv = [importer, model.absolute(), Path("-o"), target.absolute()]
    with scratch_folder() as folder:
        finished = process.run(argv, cwd=folder, limits=limits_for(model))
    if finished.status != 0 and NO_ONNX.search(finished.output):
        environment = environment_of(importer)
        python = shlex.quote(str(environment.python)) if environment else "python"
        raise SetupError(
            f"{IMPORTER} needs the onnx package. Install it with `{python} -m pip install onnx`."
        )
    if finished.status != 0 and (raised := EXCEPTION.findall(finished.output)):
        raise Unreadable(
            f"{raised[-1][:300]}\nCheck that it is whole, with its external data beside it."
        )
    require_success(finished, model)


@dataclass(frozen=True)
class OnnxModel:
    file: Path
    toolchain: Path | None
    may_have_links: bool = True

    def copy(self, folder: Path, stem: str) -> OnnxModel:
        """With its data, and with no links."""
        return self._made("copy_without_links", folder, stem) if self.may_have_links else self

    def upgrades(self, folder: Path, stem: str) -> Iterator[tuple[str, OnnxModel]]:
        own, newest = map(int, self._task("opsets").split()[-2:])
        for version in (each for each in OPSETS if own < each <= newest):
            upgraded = self.copy(folder, stem)._made("to_opset", folder, stem, str(version))
            yield f"opset {version}", upgraded

    def with_attributes(
        self, changes: Mapping[str, Sequence[Mapping[str, Any]]], folder: Path, stem: str
    ) -> OnnxModel:
        with scratch_folder() as scratch:
            (scratch / "changes.json").write_text(json.dumps(changes))
            return self.copy(folder, stem)._made(
                "set_attributes", folder, stem, str(scratch / "changes.json")
            )

    def to_mlir(self, target: Path) -> None:
        _import(self.file, target, self.toolchain)

    def files(self) -> Sequence[Path]:
        return sorted(self.file.parent.glob(f"{self.file.name}*"))

    def _made(self, task: str, folder: Path, stem: str, *args: str) -> OnnxModel:
        target = Path(tempfile.mkdtemp(dir=folder), f"{stem}.onnx")
        self._task(task, str(target.absolute()), *args)
        return replace(self, file=target, may_have_links=False)

    def _task(self, name: str, *args: str) -> str:
        importer = find_program(IMPORTER, self.toolchain)
        if not (environment := environment_of(importer) if importer else None):
            raise Unreadable(f"{IMPORTER} belongs to no Python that could change the model.")
        argv = [str(environment.python), str(TASKS), name, str(self.file.absolute()), *args]
        with scratch_folder() as folder:
            finished = process.run(argv, cwd=folder, limits=limits_for(self.file))
        require_success(finished, self.file)
        return finished.output
