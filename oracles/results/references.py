"""Chooses what a build's results are held against."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from oracles.environment import find_program, find_python, inspect
from oracles.errors import SetupError
from oracles.options import REFERENCES, Settings, tolerances_of
from oracles.results.builds import Build, in_worker, iree_runtime, with_iree
from oracles.toolchain.worker import Worker

IREE_COMPILER = "iree-compile"
VMVX = ("--iree-hal-target-backends=vmvx",)
GENERIC_CPU = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic")


class References:
    """Owns the workers that references run in. None starts before it is needed."""

    def __init__(
        self, settings: Settings, *, jax: Worker | None = None, iree: Path | None = None
    ) -> None:
        """`jax` and `iree` are the worker or the compiler under test."""
        tolerances_of(settings)  # Raises now for a bad one, and not at the first run.
        self._choice, self._toolchain = settings.reference, settings.toolchain
        ours = Path(sys.executable)
        self._own = [] if jax and jax.python.parent == ours.parent else [Worker(ours, "jax")]
        self._jax = [*filter(None, [jax]), *self._own]
        self._iree, self._promises = iree, ["--saturates"] * (jax is not None)
        self._other: Worker | Path | None = None
        if self._choice == "iree" and iree is None:
            self._iree = find_program(IREE_COMPILER, None)
            if self._iree is None:
                raise SetupError(f"--reference iree: {IREE_COMPILER} is not on PATH. Install it.")
        elif self._choice not in (None, *REFERENCES):
            self._other = self._in_toolchain(Path(str(self._choice)), prefer_iree=jax is None)

    def sound(self, devices: Sequence[str] = (), *, replicated: bool = False) -> list[Build]:
        """The best first. `devices` are the driver's words for them."""
        interpreters = [
            Build(
                "StableHLO's interpreter",
                in_worker(worker, "xla_references", ["interpreter"], self._promises),
                leans=True,
                interprets=True,
            )
            for worker in self._jax
        ]
        apart = in_worker(self._jax[0], "xla_references", ["apart"], [*devices, *self._promises])
        by_name = {
            "interpreter": [] if replicated else interpreters,
            "xla": [Build("XLA on the CPU, with each op kept apart", apart, leans=True)],
            "iree": self._plain_iree(),
        }
        if self._choice in by_name:
            return by_name[self._choice]
        return [build for builds in by_name.values() for build in builds]

    def rival(self, devices: Sequence[str] = ()) -> Build | None:
        """The toolchain that `--reference` names, which may be as wrong as the one under test."""
        name = "the other toolchain's build"
        if isinstance(self._other, Worker):
            return Build(name, in_worker(self._other, "xla_driver", (), [*devices, "--run"]))
        if self._other:
            runtime = iree_runtime(Path(str(self._choice)))
            return Build(name, with_iree(runtime, self._other, GENERIC_CPU))
        return None

    def close(self) -> None:
        for worker in (*self._own, self._other):
            if isinstance(worker, Worker):
                worker.close()

    def _plain_iree(self) -> list[Build]:
        if self._iree is None:
            return []
        runtime = iree_runtime(self._iree.parent, self._toolchain)
        return [
            Build("IREE's VMVX back end", with_iree(runtime, self._iree, VMVX)),
            Build("IREE for a generic CPU", with_iree(runtime, self._iree, GENERIC_CPU)),
        ]

    @staticmethod
    def _in_toolchain(folder: Path, *, prefer_iree: bool) -> Worker | Path:
        if not folder.expanduser().exists():
            raise SetupError(
                f"--reference {folder}: no such folder. "
                f"Give another toolchain's, or one of {', '.join(REFERENCES)}."
            )
        python, compiler = find_python(folder), find_program(IREE_COMPILER, folder)
        if python and inspect(python).has_jax and not (prefer_iree and compiler):
            return Worker(python, "jax")
        if compiler is None:
            raise SetupError(f"--reference {folder} has neither jax nor {IREE_COMPILER}.")
        return compiler
