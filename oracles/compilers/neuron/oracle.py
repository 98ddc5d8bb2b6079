"""The `neuronx-cc` oracle: AWS's compiler for Trainium and Inferentia.

It follows the compiler's documentation and public bug reports, and has not yet met the compiler.
"""

from __future__ import annotations

import copy
import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from oracles import process
from oracles.compilers.neuron import TRACKER
from oracles.compilers.neuron.commands import WRAPPER_FLAGS
from oracles.compilers.neuron.diagnosis import CALLERS, NeuronDiagnoser
from oracles.compilers.neuron.errors import failure_of
from oracles.compilers.neuron.kernels import KernelFiles, files_named, kernel_files
from oracles.compilers.neuron.setup_errors import unless_every_program_fails
from oracles.environment import find_program, named_program, own_environment, path_with
from oracles.errors import SetupError
from oracles.flag_files import with_private_files
from oracles.flags import group_flags, is_output
from oracles.options import Settings, reject_unused
from oracles.outcome import Form, Outcome
from oracles.process import Limits
from oracles.process.memory import total_memory
from oracles.process.usage import core_count
from oracles.protocol import JaxRoute, Oracle, Preparation, Repro
from oracles.scratch import scratch_folder
from oracles.signatures import bare_outcome

PROGRAM = "neuronx-cc"
DEFAULT_TARGET = "trn1"
TARGET_OVERRIDE = "NEURON_PLATFORM_TARGET_OVERRIDE"
VERSION = re.compile(r"NeuronX Compiler version (\S+)")
PARTITIONED = re.compile(rb"num_partitions ?= ?(?:[2-9]|\d\d)")

# In generic form, as candidates are.
PROBE = """\
"builtin.module"() <{sym_name = "probe"}> ({
  "func.func"() <{function_type = (tensor<8xf32>) -> tensor<8xf32>, sym_name = "main"}> ({
  ^bb0(%x: tensor<8xf32>):
    %0 = "stablehlo.add"(%x, %x) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
    "func.return"(%0) : (tensor<8xf32>) -> ()
  }) : () -> ()
}) : () -> ()
"""

_OUR_FLAGS = ("--framework", "--logfile")
_NEFF = "out.neff"
_LOG = "log-neuron-cc.txt"
_SHOWN_FILES = 3
_HEAD_BYTES = 1 << 22
_SETUP_LIMITS = Limits(seconds=600)
_CORES_PER_JOB, _BYTES_PER_JOB = 2, 4 << 30
"""Even a small compile is a tree of processes. Large ones are held back by what they measure."""


class NeuronOracle(Oracle):
    """Runs `neuronx-cc compile`. No device is needed."""

    name = PROGRAM
    tracker = TRACKER
    smaller_is_faster = False
    output_name = _NEFF
    _output_folder: Path | None = None
    options: ClassVar[Mapping[str, str]] = {
        "environment": "`ignore` leaves NEURON_CC_FLAGS out, as recovered flags hold it already.",
        "caller": "How a workaround is spelt: `framework` (NEURON_CC_FLAGS), `trace` or `command`.",
        "kernels": "A further folder that holds NKI kernels' files, each as FOLDER/FILE.",
    }

    def __init__(self, settings: Settings) -> None:
        reject_unused(self.name, settings, "toolchain", "compiler")
        self._compiler = _locate(settings)
        self._caller = settings.own.get("caller", CALLERS[0])
        if self._caller not in CALLERS:
            raise SetupError(
                f"--oracle-option caller={self._caller}: write {' or '.join(CALLERS)}."
            )
        self._folders = [Path.cwd(), Path(settings.own.get("kernels", "")).absolute()]
        self._notes: list[str] = []
        self._target: tuple[str, ...] = ()
        self._files: dict[str, Path] = {}
        self._probed: Outcome | None = None
        self._versions: dict[str, str] = {}
        self._take_flags([*self._inherited_flags(settings), *settings.flags])
        if not self._target and (override := os.environ.get(TARGET_OVERRIDE, "").strip()):
            self._target = ("--target", override)
            self._notes.append(f"Using --target {override}, from {TARGET_OVERRIDE}.")
        if not self._target:
            self._target = ("--target", DEFAULT_TARGET)
            self._notes.append(
                f"Assuming --target {DEFAULT_TARGET}. For another, add `-- --target trn2`, say."
            )
        by_cores = core_count() // _CORES_PER_JOB
        by_memory = total_memory() // _BYTES_PER_JOB
        self.max_jobs = max(1, min(by_cores, by_memory))

    def prepare(self, file: Path, form: Form) -> Preparation:
        notes, calls = list(self._notes), 0
        kernels = kernel_files(file, self._folders)
        self._files = self._named_by_flags() | kernels.found
        if self._files:
            notes.append(f"A kernel or a flag names {_some(self._files)}; each run gets a copy.")
        if kernels.missing:
            notes.append(
                f"These files of NKI kernels are not here: {_some(kernels.missing)}. Copy each "
                "beside the program, inside the last folder of its old path."
            )
        if form != "pb" and _is_sharded(file):
            notes.append(
                "This program is sharded, and the Neuron plugin probably partitions it before "
                "neuronx-cc sees it. If it compiles here, reduce the failed entry (with a "
                "model.log) in neuron-compile-cache/neuronxcc-<version>/ instead."
            )
        if self._probed is None:
            self._probed, calls = self._probe(), 1
        if form == "mlir" and self._probed.status == "passed":
            return Preparation("mlir", tuple(notes), calls)
        if form != "pb":
            unread = "StableHLO" if form == "mlir" else "HLO text"
            notes.append(f"This neuronx-cc does not read {unread}, so it is given an HLO proto.")
        return Preparation("pb", tuple(notes), calls)

    def run(self, file: Path, limits: Limits) -> Outcome:
        with scratch_folder() as folder:
            for name, original in self._files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, folder / name)
            # Under a link, whatever it writes beside its input lands in this folder too.
            link = folder / f"input{file.suffix}"
            link.unlink(missing_ok=True)
            link.symlink_to(file.resolve())
            arguments = with_private_files(self._arguments(link.name), folder)
            finished = self._call(arguments, folder, limits)
            if finished.stopped or (finished.status == 0 and (folder / _NEFF).is_file()):
                if self._output_folder and not finished.stopped:
                    shutil.move(folder / _NEFF, self._output_folder / _NEFF)
                return bare_outcome(finished)
            return unless_every_program_fails(failure_of(finished, folder / _LOG), self._probed)

    def versions(self) -> Mapping[str, str]:
        if not self._versions:
            with scratch_folder() as folder:
                output = self._call(["--version"], folder, _SETUP_LIMITS).output
            found = VERSION.search(output)
            if found is None:
                raise SetupError(
                    f"`{self._compiler} --version` names no NeuronX Compiler version: "
                    f"{output.strip()[-300:]!r}. Install the compiler from the AWS Neuron SDK."
                )
            self._versions[PROGRAM] = found[1]
        return dict(self._versions)

    def describe(self) -> Mapping[str, Any]:
        return {"target": self._target[-1].rpartition("=")[2], "flags": list(self.flags)}

    def with_flags(self, flags: Sequence[str]) -> NeuronOracle:
        other = copy.copy(self)
        other._notes = list(self._notes)
        other._take_flags(flags)
        return other

    def keeping_output(self, folder: Path) -> NeuronOracle:
        other = copy.copy(self)
        other._output_folder = folder
        return other

    def programs(self) -> Sequence[Path]:
        return (self._compiler,)

    def repro(self, file: Path) -> Repro:
        """Of the model's kernels, only those that `file` still calls."""
        kernels = kernel_files(file, self._folders) if file.is_file() else KernelFiles({}, ())
        places = self._named_by_flags() | kernels.found
        return Repro(
            (PROGRAM, *self._arguments(file.name)),
            dict.fromkeys(_preload(), ""),
            {name: place.read_bytes() for name, place in places.items()},
            private=tuple(kernels.found),
            lacks=kernels.missing,
        )

    def diagnoser(self) -> NeuronDiagnoser:
        return NeuronDiagnoser(self._compiler, self._caller, self.describe()["target"])

    def jax_route(self) -> JaxRoute | None:
        own = own_environment()
        return JaxRoute(own.python, platform="neuron", lowers_only=True) if own.has_jax else None

    def _named_by_flags(self) -> dict[str, Path]:
        return files_named((word.rpartition("=")[2] for word in self.flags), self._folders)

    def _inherited_flags(self, settings: Settings) -> list[str]:
        """Frameworks add NEURON_CC_FLAGS to a command's flags, which may hold some already."""
        choice = settings.own.get("environment", "use")
        if choice not in ("use", "ignore"):
            raise SetupError(f"--oracle-option environment={choice}: write `use` or `ignore`.")
        try:
            words = shlex.split(os.environ.get("NEURON_CC_FLAGS", "") if choice == "use" else "")
        except ValueError as error:
            raise SetupError(f"NEURON_CC_FLAGS cannot be split ({error}). Fix it.") from error
        given = group_flags(settings.flags)
        flags = [word for group in group_flags(words) if group not in given for word in group]
        if flags:
            self._notes.append(f"Using the flags in NEURON_CC_FLAGS: {shlex.join(flags)}")
        return flags

    def _take_flags(self, flags: Sequence[str]) -> None:
        """The target is kept apart, since it is required and so never to be dropped."""
        kept: list[str] = []
        target: list[str] = []
        for group in group_flags(flags):
            name = group[0].partition("=")[0]
            if name == "--target":
                target += group
            elif name in WRAPPER_FLAGS:
                self._notes.append(f"Left out {name}, a flag of the framework's wrapper.")
            elif name not in _OUR_FLAGS and not is_output(group):
                kept += group
        self.flags, self._target = tuple(kept), tuple(target) or self._target

    def _arguments(self, file: str) -> list[str]:
        return [
            "compile",
            file,
            "--framework",
            "XLA",
            *self._target,
            "--output",
            _NEFF,
            *self.flags,
        ]

    def _call(self, arguments: Sequence[str], folder: Path, limits: Limits) -> process.Finished:
        # Its driver starts other programs of its environment, which need not be activated.
        env = {**path_with(self._compiler.parent), **_preload(), "TMPDIR": str(folder)}
        return process.run([self._compiler, *arguments], cwd=folder, limits=limits, env=env)

    def _probe(self) -> Outcome:
        """Tells whether it reads StableHLO, and whether it can compile anything."""
        with scratch_folder() as folder:
            file = folder / "probe.mlir"
            file.write_text(PROBE)
            return self.with_flags(()).run(file, _SETUP_LIMITS)


def _some(names: Collection[str]) -> str:
    shown = ", ".join(list(names)[:_SHOWN_FILES])
    return f"{shown} and {len(names) - _SHOWN_FILES} more" if len(names) > _SHOWN_FILES else shown


def _preload() -> dict[str, str]:
    """Frameworks take libtcmalloc out of LD_PRELOAD before they start the compiler."""
    libraries = os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
    kept = [library for library in libraries if "libtcmalloc" not in Path(library).name]
    return {} if kept == libraries else {"LD_PRELOAD": ":".join(kept)}


def _locate(settings: Settings) -> Path:
    if settings.compiler is not None:
        return named_program(settings.compiler, "--compiler")
    found = find_program(PROGRAM, settings.toolchain)
    if found is None:
        where = f"in {settings.toolchain}" if settings.toolchain else "on PATH"
        raise SetupError(
            f"There is no {PROGRAM} {where}. Activate the environment with the AWS Neuron SDK, "
            "or name it with --toolchain DIR."
        )
    return found


def _is_sharded(file: Path) -> bool:
    with file.open("rb") as stream:
        return PARTITIONED.search(stream.read(_HEAD_BYTES)) is not None
