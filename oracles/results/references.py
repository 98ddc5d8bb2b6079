"""Chooses what a build's results are held against."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from oracles.environment import find_program, find_python, inspect
from oracles.errors import SetupError
from oracles.options import REFERENCES, Settings, tolerances_of
from oracles.reading import mapped
from oracles.results.builds import (
    Backend,
    Rounding,
    in_worker,
    iree_runtime,
    python_with,
    with_iree,
    with_onnx,
    with_options,
)
from oracles.toolchain.worker import Worker

if TYPE_CHECKING:
    from oracles.results.judge import Experience, Judge

IREE_COMPILER = "iree-compile"
VMVX = ("--iree-hal-target-backends=vmvx",)
GENERIC_CPU = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic")
ONLY_A_TARGET = re.compile(r"--?iree-hal-[\w-]*target[\w-]*=\S+|--?iree-llvmcpu-target-cpu=generic")
APART_SETS = re.compile(r"xla_disable_hlo_passes=(?:\S*,)?(?:fusion|dot-library-rewriter)(?:,|$)")
OLDEST_INTERPRETER = Version("0.7.1")
DEMOTED_F64 = {"f64": 1e-5}
"""IREE computes f64 as f32, unless it is told otherwise."""


class References:
    """Owns the workers that references run in. None starts before it is needed."""

    def __init__(
        self, settings: Settings, *, jax: Worker | None = None, iree: Path | None = None
    ) -> None:
        """`jax` and `iree` are the worker or the compiler under test."""
        self._tolerances = {**(DEMOTED_F64 if iree else {}), **tolerances_of(settings)}
        self._settings, self._choice = settings, settings.reference
        self._own = Worker(Path(sys.executable), "jax")
        self._jax, self._iree = jax, iree
        self._promises = ["--xla"] if jax else []
        if settings.platform != "cpu" or not (jax or iree):
            self._promises.append("--coarse-products")
        self._other: Worker | Path | None = None
        if self._choice == "iree" and iree is None:
            self._iree = find_program(IREE_COMPILER, None)
            if self._iree is None:
                raise SetupError(f"--reference iree: {IREE_COMPILER} is not on PATH. Install it.")
        elif self._choice not in (None, *REFERENCES):
            self._other = self._in_toolchain(Path(str(self._choice)), prefer_iree=jax is None)
        self._experience: Experience | None = None

    def start_afresh(self) -> None:
        """For another input."""
        self._experience = None

    def judge(
        self,
        file: Path,
        subject: Backend,
        unchanged: Backend | None = None,
        devices: Sequence[str] = (),
    ) -> Judge:
        """`devices` are the driver's words for them.

        `unchanged` has the user's own flags. Where the subject has one that they lack, such as a
        workaround, it is not held against a build that shares it.
        """
        from oracles.results.judge import Experience, Judge  # numpy is slow to import.

        self._experience = self._experience or Experience()
        added = set(subject.flags) - set((unchanged or subject).flags)
        flag = self._settings.compare.lstrip("-") if self._settings.compare else None
        rival = self._rival(devices)
        if flag:
            launch = (unchanged if unchanged and added else subject).launch
            rival = Backend(f"the build with {flag}", with_options(launch, f"--override={flag}"))
        sound = self._sound(file, subject, devices)
        if any(map(APART_SETS.search, added)):
            sound.pop("xla", None)
        chosen = self._choice if self._choice in REFERENCES else None
        references = [
            replace(build, only_backs=chosen not in (None, name))
            for name in sorted(sound, key=lambda name: name != chosen)
            for build in sound[name]
        ]
        seeded = not self._settings.runs
        return Judge(subject, references, rival, self._tolerances, seeded, self._experience, flag)

    def close(self) -> None:
        for worker in (self._own, self._other):
            if isinstance(worker, Worker):
                worker.close()

    @functools.cached_property
    def _evaluating(self) -> Worker:
        """The toolchain's own jaxlib reads its programs best, if it is not too old."""
        if self._jax is None:
            return self._own
        release = inspect(self._jax.python).versions("jaxlib").get("jaxlib")
        return self._own if release and Version(release) < OLDEST_INTERPRETER else self._jax

    def _sound(
        self, file: Path, subject: Backend, devices: Sequence[str]
    ) -> dict[str, list[Backend]]:
        """By their names for `--reference`, the best first."""
        content, iree = mapped(file), self._plain_iree(subject)
        if content.find(b"onnx.") >= 0 and content.find(b"torch") >= 0:
            return {"onnx": self._onnx(), "iree": iree}
        if self._iree and not self._jax and content.find(b"hlo") < 0:
            return {"iree": iree}
        words = [*self._promises, *devices]
        numpy, interpreter = (
            in_worker(self._evaluating, "xla_references", [way], self._promises)
            for way in ("numpy", "interpreter")
        )
        apart = in_worker(self._jax or self._own, "xla_references", ["apart"], words)
        xla = [Backend("XLA on the CPU, with each op kept apart", apart, "xla", Rounding.LEANS)]
        if "--replicas" in devices:
            return {"xla": xla}
        ours = Backend(
            "reduce's numpy evaluator", numpy, "numpy", Rounding.MODELLED, interprets=True
        )
        theirs = Backend(
            "StableHLO's interpreter", interpreter, "stablehlo", Rounding.LEANS, interprets=True
        )
        return {"numpy": [ours], "xla": xla, "interpreter": [theirs], "iree": iree}

    def _rival(self, devices: Sequence[str]) -> Backend | None:
        """The toolchain that `--reference` names, which may be as wrong as the one under test."""
        name = "the other toolchain's build"
        if isinstance(self._other, Worker):
            return Backend(name, in_worker(self._other, "xla_driver", (), [*devices, "--run"]))
        if self._other:
            runtime = iree_runtime(Path(str(self._choice)))
            return Backend(name, with_iree(runtime, self._other, GENERIC_CPU))
        return None

    def _onnx(self) -> list[Backend]:
        places = (self._iree.parent if self._iree else None, self._settings.toolchain)
        found = []
        for package, name in (("onnxruntime", "onnxruntime"), ("onnx", "ONNX's own evaluator")):
            if python := python_with(("iree.compiler._mlir_libs", "onnx", package), *places):
                found.append(Backend(name, with_onnx(python, package), package))
        return found

    def _plain_iree(self, subject: Backend) -> list[Backend]:
        """Without one that is the subject itself."""
        if self._iree is None:
            return []
        runtime = python_with(["iree.runtime"], self._iree.parent, self._settings.toolchain)
        if runtime is None:
            return []
        builds = {
            "vmvx": Backend("IREE's VMVX back end", with_iree(runtime, self._iree, VMVX), "iree"),
            "llvm-cpu": Backend(
                "IREE for a generic CPU", with_iree(runtime, self._iree, GENERIC_CPU), "iree"
            ),
        }
        is_plain = subject.family == "iree" and all(map(ONLY_A_TARGET.fullmatch, subject.flags))
        flags = " ".join(subject.flags)
        return [build for target, build in builds.items() if not (is_plain and target in flags)]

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
