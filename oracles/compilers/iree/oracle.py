"""The `iree` oracle: runs `iree-compile`."""

from __future__ import annotations

import copy
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracles import process
from oracles.compilers.iree import TRACKER
from oracles.compilers.iree.diagnosis import IreeDiagnoser
from oracles.environment import (
    IREE_DISTRIBUTIONS,
    build_stamp,
    environment_of,
    find_program,
    named_program,
    reported_version,
)
from oracles.errors import SetupError
from oracles.flags import (
    FILE_MARK,
    PROGRAM_SUFFIXES,
    anchor_paths,
    bundle_paths,
    group_flags,
    is_output,
)
from oracles.llvm_run import run_in, run_mlir_tool
from oracles.options import (
    RUN_OPTIONS,
    Settings,
    described_comparison,
    reject_unused,
)
from oracles.outcome import Form, Outcome
from oracles.process import Limits
from oracles.protocol import Oracle, Preparation, Repro
from oracles.readers import OptReader, Reader, limits_for
from oracles.results.builds import IREE_RUNNER, Backend, iree_runtime, with_iree
from oracles.results.references import References
from oracles.scratch import scratch_folder
from oracles.toolchain import Toolchain, iree_readers

if TYPE_CHECKING:
    from oracles.results.judge import Judge

COMPILER = "iree-compile"
EXECUTABLE_MODE = "--compile-mode=hal-executable"

HOST_TARGET = re.compile(r"--?iree-llvmcpu-target-cpu(-features)?[= ]host")
RESOLVED_CPU = re.compile(r'\bcpu = "([^"]+)"')
RESOLVED_FEATURES = re.compile(r'\bcpu_features = "([^"]*)"')
TAKES_A_FILE = re.compile(r"--?\S*(?:file|path|spec|library|reproducer|-to|-from)$")
HOST_PROBE = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }\n"


def own_flags(pasted: Sequence[str]) -> tuple[str, ...]:
    """A pasted command line without the compiler, the input and the output."""
    words = list(pasted)
    if words and Path(words[0]).name in (COMPILER, "ireec"):
        del words[0]
    kept: list[str] = []
    for group in group_flags(words):
        if is_output(group):
            continue
        values = 2 if TAKES_A_FILE.match(group[0]) else 0
        kept += [*group[:values], *(word for word in group[values:] if not _is_input(word))]
    return tuple(kept)


def _is_input(word: str) -> bool:
    if word in (FILE_MARK, "-"):
        return True
    return not word.startswith(("-", "@")) and word.endswith(PROGRAM_SUFFIXES)


def _find_compiler(settings: Settings) -> Path:
    if settings.compiler is not None:
        return named_program(settings.compiler, "--compiler")
    if compiler := find_program(COMPILER, settings.toolchain):
        return compiler
    where = f"in --toolchain {settings.toolchain}" if settings.toolchain else "on PATH"
    raise SetupError(
        f"{COMPILER} is not {where}. Install it with `pip install iree-base-compiler`, "
        "or name the failing one with --toolchain or --compiler."
    )


class IreeOracle(Oracle):
    name = "iree"
    tracker = TRACKER
    can_run = True
    output_name = "out.vmfb"
    _output = Path(os.devnull)

    def __init__(self, settings: Settings) -> None:
        used = ("toolchain", "compiler", "opt_tool", *RUN_OPTIONS)
        reject_unused(self.name, settings, *used)
        self._settings = settings
        self.runs, self.can_run = settings.runs, not settings.compare
        self.flags = own_flags(settings.flags)
        self._folder = os.getcwd()
        self._mode: tuple[str, ...] = ()
        self._compiler = self._binary = _find_compiler(settings)
        self._environment = environment_of(self._compiler)
        programs = self._environment.iree_programs if self._environment else None
        # The wheel's script only starts the binary, slowly. Another script might do more.
        is_wheel = programs and b"iree.compiler.tools" in self._compiler.read_bytes()
        if programs and is_wheel and "IREE_TOOL_PATH" not in os.environ:
            self._binary = programs / COMPILER
        self._runner = None
        if settings.runs or settings.compare:
            self._runner = iree_runtime(self._compiler.parent, settings.toolchain)
        self._references = References(settings, iree=self._binary)
        self._given_flags = self.flags
        self._toolchain = Toolchain(self._readers())
        self._toolchain.start()

    @property
    def toolchain(self) -> Toolchain:
        return self._toolchain

    def prepare(self, file: Path, form: Form) -> Preparation:
        if form != "mlir":
            raise SetupError(
                f"{file.name} is HLO, and IREE compiles MLIR. "
                "Give the StableHLO that was passed to it, or use --oracle xla."
            )
        self._references.start_afresh()
        return Preparation(form)

    def run(self, file: Path, limits: Limits) -> Outcome:
        compiler = self._compiler if limits.cold else self._binary
        if self._runner:
            return self._judge(file, compiler).run(file, limits)
        argv = [str(compiler), str(file.absolute()), *self._anchored_flags()]
        return run_mlir_tool([*argv, "-o", str(self._output)], limits, ours=[file])

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        return self._judge(file, self._binary).evaluate(file, limits)

    def versions(self) -> Mapping[str, str]:
        if self._environment and self._binary != self._compiler:
            versions = self._environment.versions(*IREE_DISTRIBUTIONS)
            if versions:
                return versions
        libraries = sorted(self._binary.resolve().parent.parent.glob("lib*/libIREECompiler.*"))
        stamp = build_stamp(self._binary, *libraries)
        return {COMPILER: f"{reported_version(self._binary) or 'unknown'}, {stamp}"}

    def describe(self) -> Mapping[str, Any]:
        return {"flags": [*self.flags, *self._mode], **described_comparison(self._settings)}

    def with_flags(self, flags: Sequence[str]) -> IreeOracle:
        other = copy.copy(self)
        other.flags = tuple(flags)
        return other

    def keeping_output(self, folder: Path) -> IreeOracle:
        other = copy.copy(self)
        other._output = folder / self.output_name
        return other

    def programs(self) -> Sequence[Path]:
        return (self._compiler,)

    def repro(self, file: Path) -> Repro:
        flags, files = bundle_paths(self.flags, self._folder)
        if self._runner is None:
            argv = (COMPILER, file.name, *flags, *self._mode, "-o", str(self._output))
            return Repro(argv, files=files)
        parts = self._judge(file, self._binary).repro_parts(file, limits_for(file))
        files |= {"repro.py": IREE_RUNNER.read_bytes(), **parts.files}
        argv = ("python3", "repro.py", *parts.args, "--", COMPILER, file.name, *flags)
        return Repro(argv, files=files)

    def portable(self) -> Oracle | None:
        groups = group_flags(self.flags)
        hosts = [HOST_TARGET.fullmatch(" ".join(group)) for group in groups]
        if not any(hosts):
            return None
        resolved = self._resolve_host()
        cpu, features = RESOLVED_CPU.search(resolved), RESOLVED_FEATURES.search(resolved)
        flags: list[str] = []
        for group, host in zip(groups, hosts, strict=True):
            value = features if host and host[1] else cpu
            if not host:
                flags += group
            elif value is None or value[1] == "host":
                return None
            else:
                flags.append(f"--iree-llvmcpu-target-cpu{host[1] or ''}={value[1]}")
        return self.with_flags(flags)

    def split(self, file: Path, folder: Path, limits: Limits) -> Sequence[tuple[Path, Oracle]]:
        if self._runner is not None or self._mode:
            return ()
        folder.mkdir(parents=True, exist_ok=True)
        before = set(folder.iterdir())
        argv = [str(self._binary), str(file.absolute()), *self._anchored_flags(), "-o", os.devnull]
        argv += [f"--iree-hal-dump-executable-sources-to={folder.absolute()}"]
        if not any("compile-to" in flag for flag in self.flags):
            argv += ["--compile-to=executable-sources"]
        with scratch_folder() as scratch:
            run_in(scratch, argv, limits, ours=[file, folder])
        alone = copy.copy(self)
        alone._mode = (EXECUTABLE_MODE,)
        return [(part, alone) for part in sorted(set(folder.glob("*.mlir")) - before)]

    def diagnoser(self) -> IreeDiagnoser:
        return IreeDiagnoser(self._binary)

    def close(self) -> None:
        self._toolchain.close()
        self._references.close()

    def _readers(self) -> Sequence[Reader]:
        if self._settings.opt_tool is not None:
            return [OptReader(named_program(self._settings.opt_tool, "--opt-tool"))]
        if self._environment and (readers := iree_readers(self._environment)):
            return readers
        siblings = (path.with_name("iree-opt") for path in (self._binary, self._binary.resolve()))
        return [OptReader(path) for path in siblings if path.exists()][:1]

    def _judge(self, file: Path, compiler: Path) -> Judge:
        def build(flags: Sequence[str]) -> Backend:
            # Without --run, only the references are asked.
            launch = with_iree(
                self._runner or Path(sys.executable), compiler, anchor_paths(flags, self._folder)
            )
            return Backend("IREE", launch, "iree", flags=flags)

        return self._references.judge(file, build(self.flags), build(self._given_flags))

    def _anchored_flags(self) -> list[str]:
        return [*anchor_paths(self.flags, self._folder), *self._mode]

    def _resolve_host(self) -> str:
        """The compiler's own idea of `host`, from the targets that it attaches to a module."""
        with scratch_folder() as folder:
            probe = folder / "probe.mlir"
            probe.write_text(HOST_PROBE)
            flags = [flag for flag in self._anchored_flags() if "compile-to" not in flag]
            argv = [str(self._binary), str(probe), *flags, "--compile-to=stream"]
            return process.run(argv, cwd=folder, limits=limits_for(probe)).output
