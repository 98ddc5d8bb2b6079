"""Reads, verifies and resizes exported graphs with the user's torch, which we never import."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oracles import process, standalone
from oracles.environment import Environment, find_python, inspect, own_environment, path_with
from oracles.errors import SetupError, Unreadable
from oracles.process import Finished, Limits
from oracles.process.usage import core_count
from oracles.pytorch.routes import Route
from oracles.readers import limits_for, require_success
from oracles.results import INPUTS_FILE
from oracles.scratch import lasting_folder, scratch_folder
from oracles.standalone.torch_text import IMPORTS_VARIABLE, SUFFIX, WEIGHTS_SUFFIX
from oracles.toolchain import Toolchain, default_toolchain
from oracles.toolchain.worker import Worker

DRIVER = standalone.FOLDER / "torch_driver.py"
TASK_LIMITS = Limits(seconds=600)
"""The size of a graph's text says little about the time that tracing it takes."""


def torch_environment(toolchain: Path | None) -> Environment:
    python = find_python(toolchain)
    environment = inspect(python) if python else None
    if toolchain is None and not (environment and "torch" in environment.folders):
        environment = own_environment()
    if not (environment and "torch" in environment.folders):
        where = f"--toolchain {toolchain} has" if toolchain else "There is"
        raise SetupError(
            f"{where} no Python with torch. "
            "Give --toolchain the environment in which the model fails."
        )
    return environment


class TorchToolchain(Toolchain):
    def __init__(
        self, environment: Environment, route: Route, options: Mapping[str, str], oracle: str
    ) -> None:
        super().__init__()
        self.environment, self.route, self.options = environment, route, options
        self.weights: Path | None = None
        """The one file that the `stored` tensors of every candidate are in."""
        self.of_compiler = default_toolchain()
        """For the IR that the route makes."""
        self.lifts = False
        """The compiler gets large weights as arguments."""
        own = route.environment.items()
        is_only_lowered = oracle not in route.compiles_for
        self.variables = {k: v for k, v in own if is_only_lowered or k not in os.environ}
        # Inductor's cache of graphs would answer for a candidate.
        self._variables = {
            **self.variables,
            IMPORTS_VARIABLE: options.get("imports", ""),
            "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
            "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        self._cache = lasting_folder()
        self._worker = Worker(environment.python, f"torch:{route.name}", self._variables)

    @property
    def description(self) -> str:
        release = self.environment.versions("torch").get("torch", "")
        return f"torch {release} in {self.environment.python.parent.parent}"

    def start(self, *, hlo: bool = False) -> None:
        self._worker.start()

    def close(self) -> None:
        self._worker.close()
        super().close()

    def hold_weights_of(self, graph: Path) -> None:
        weights = graph.with_suffix(WEIGHTS_SUFFIX)
        self.weights = weights.absolute() if weights.is_file() else None

    def unpack(self, archive: Path, target: Path) -> None:
        """A .pt2 file to a graph's text, with its weights and its example's arguments beside it."""
        self._task(archive, "unpack", archive.absolute(), target.absolute())

    def verify(self, file: Path, *, strict: bool = True) -> None:
        if file.suffix == SUFFIX:
            self._task(file, "verify", file.absolute())
        else:
            self.of_compiler.verify(file, strict=strict)

    def to_generic(self, source: Path, target: Path) -> None:
        self.of_compiler.to_generic(source, target)

    def to_custom(self, source: Path, target: Path, *, locations: bool = False) -> None:
        self.of_compiler.to_custom(source, target, locations=locations)

    def resized(self, text: str, slot: int | None, limit: int) -> str:
        """With one of `torch_sizes.slots` at `limit`, or all at most that. Raises `Unreadable`."""
        with scratch_folder() as folder:
            source, target = folder / f"graph{SUFFIX}", folder / f"resized{SUFFIX}"
            source.write_text(text, encoding="utf-8")
            self._task(source, "resize", source, target, "all" if slot is None else slot, limit)
            return target.read_text(encoding="utf-8")

    def rewrites(self, text: str) -> dict[str, list[str]]:
        """The arguments of `torch_workaround.apply` for a graph. Raises `Unreadable`."""
        with scratch_folder() as folder:
            (file := folder / f"graph{SUFFIX}").write_text(text, encoding="utf-8")
            finished = self.drive("rewrites", file, folder, TASK_LIMITS)
            if finished.status != 0:
                raise Unreadable(finished.output.strip().rpartition("\n")[2])
            found: dict[str, list[str]] = json.loads((folder / "rewrites.json").read_text())
            return found

    def drive(
        self,
        task: str,
        file: Path,
        folder: Path,
        limits: Limits,
        compiler: Sequence[str] = (),
        config: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Finished:
        """A task of `standalone/torch_driver.py`, which leaves its files in `folder`."""
        inputs = file.with_name(INPUTS_FILE).absolute()
        settings = {
            "options": self.options,
            "weights": self.weights and str(self.weights),
            "inputs": str(inputs) if inputs.exists() else None,
            "lifts": self.lifts,
            "device": self.route.device,
            "spellings": self.route.spellings,
            "compiler": compiler,
            "config": config or {},
            "threads": core_count(),
        }
        args = [task, str(file.absolute()), json.dumps(settings)]
        env = dict(env or {})
        if not limits.cold:
            # The user's cache spares a fresh process a minute, but is not to be littered.
            env |= {"TMPDIR": str(folder), "TORCHINDUCTOR_CACHE_DIR": str(self._cache)}
            return self._worker.run(DRIVER.stem, args, cwd=folder, limits=limits, env=env)
        python = self.environment.python
        env = {**self._variables, **env, **path_with(python.parent)}
        return process.run([python, DRIVER, *args], cwd=folder, limits=limits, env=env)

    def _task(self, file: Path, *args: object) -> None:
        limits = Limits(max(TASK_LIMITS.seconds or 0, limits_for(file).seconds or 0))
        words = list(map(str, args))
        require_success(self._worker.run("torch_tasks", words, cwd=Path("/"), limits=limits), file)
