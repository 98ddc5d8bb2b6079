"""`--run-with`: the user's own command runs each candidate, on a device that we cannot drive."""

from __future__ import annotations

import contextlib
import copy
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import filelock

from oracles import process, standalone
from oracles.compilers.command.command_line import CommandLine
from oracles.diagnosis import Diagnoser
from oracles.errors import SetupError
from oracles.flags import FILE_MARK, anchor_paths, bundle_paths
from oracles.options import RUN_OPTIONS, Settings, described_comparison
from oracles.outcome import Form, Outcome
from oracles.process import Finished, Limits
from oracles.protocol import Oracle, Preparation, Repro
from oracles.readers import limits_for
from oracles.results.builds import Backend
from oracles.results.references import References
from oracles.scratch import scratch_folder
from oracles.toolchain import Toolchain

if TYPE_CHECKING:
    from oracles.results.judge import Judge

RUNNER = standalone.FOLDER / "device_run.py"
COMPILED = "{compiled}"


@runtime_checkable
class KeepsOutput(Protocol):
    """An oracle whose compiler writes a file that a device can run."""

    output_name: str

    def keeping_output(self, folder: Path) -> Oracle:
        """Its `run` leaves that file in `folder`, and its `repro` in the working folder."""
        ...


class DeviceOracle(Oracle):
    """Wraps any oracle. That one reads the programs, and compiles them for `{compiled}`."""

    can_run = runs = True
    smaller_is_faster = False
    """A device may not take well to runs that are killed."""

    def __init__(self, create: Callable[[Settings], Oracle], settings: Settings) -> None:
        words = _words(settings)
        self._settings, self._compiles = settings, any(COMPILED in word for word in words)
        self._command = CommandLine.parse("", Settings(tuple(words), toolchain=settings.toolchain))
        self._references = References(settings)
        plain = {name: getattr(Settings(), name) for name in (*RUN_OPTIONS, "run_with", "run_jobs")}
        self._inner = inner = create(replace(settings, **plain))
        if self._compiles and not isinstance(inner, KeepsOutput):
            inner.close()
            raise SetupError(
                f"--run-with: the {inner.name} oracle leaves no file for {COMPILED}. "
                f"Let the command compile {FILE_MARK} itself."
            )
        self.name, self.tracker, self.max_jobs = inner.name, inner.tracker, inner.max_jobs
        self.takes_proto_as_held = inner.takes_proto_as_held
        self.flags = inner.flags if self._compiles else ()

    @property
    def toolchain(self) -> Toolchain:
        return self._inner.toolchain

    def prepare(self, file: Path, form: Form) -> Preparation:
        if form == "fx":
            raise SetupError(
                "--run-with takes MLIR or HLO, and not a PyTorch program. Give the IR that your "
                "framework hands to the compiler."
            )
        self._references.start_afresh()
        prepared = self._inner.prepare(file, form)
        if self._compiles or not self._inner.flags:
            return prepared
        note = f"--run-with has no {COMPILED}, so the flags after `--` are not used."
        return replace(prepared, notes=(*prepared.notes, note))

    def run(self, file: Path, limits: Limits) -> Outcome:
        with scratch_folder() as folder:
            built = self._compile(file, folder, limits)
            if built.status != "passed":
                return built
            ran = self._judge(file, folder).run(file, limits)
        return replace(
            ran,
            seconds=built.seconds + ran.seconds,
            calls=built.calls + ran.calls,
            peak_memory=max(built.peak_memory, ran.peak_memory),
        )

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        return self._judge(file, Path()).evaluate(file, limits)

    def versions(self) -> Mapping[str, str]:
        return {**self._command.versions(), **self._inner.versions()}

    def describe(self) -> Mapping[str, Any]:
        command = {"run_with": shlex.join([self._command.program.name, *self._command.words])}
        return {**self._inner.describe(), **described_comparison(self._settings), **command}

    def with_flags(self, flags: Sequence[str]) -> Oracle:
        return self._around(self._inner.with_flags(flags)) if self._compiles else self

    def portable(self) -> Oracle | None:
        inner = self._inner.portable() if self._compiles else None
        return self._around(inner) if inner else None

    def programs(self) -> Sequence[Path]:
        return (self._command.program, *self._inner.programs())

    def repro(self, file: Path) -> Repro | None:
        parts = self._judge(file, Path()).known_repro_parts(file)
        if parts is None:
            self.run(file, replace(limits_for(file), cold=True))
            parts = self._judge(file, Path()).known_repro_parts(file)
        if parts is None:  # It does not get as far as the device.
            return self._inner.repro(file) if self._compiles else None
        # The rest is no compiler's command line, in which `--output` would name a file to drop.
        start, own = replace(self._command, groups=((FILE_MARK,),)).standalone(file)
        words, scripts = bundle_paths(self._command.words, self._command.folder)
        command = [*start[:-1], *self._placed(words, Path(file.name), Path())]
        files = {**own, **scripts, "repro.py": RUNNER.read_bytes(), **parts.files}
        argv = ("python3", "repro.py", *parts.args, f"--command={shlex.join(command)}")
        if not (self._compiles and isinstance(self._inner, KeepsOutput)):
            return Repro(argv, files=files)
        compiler = self._inner.keeping_output(Path()).repro(file)
        assert compiler is not None
        argv += ("--", *compiler.argv)
        return replace(compiler, argv=argv, files={**compiler.files, **files})

    def diagnoser(self) -> Diagnoser:
        return self._inner.diagnoser() if self._compiles else Diagnoser()

    def close(self) -> None:
        self._inner.close()
        self._references.close()

    def _around(self, inner: Oracle) -> DeviceOracle:
        other = copy.copy(self)
        other._inner, other.flags = inner, inner.flags
        return other

    def _compile(self, file: Path, folder: Path, limits: Limits) -> Outcome:
        if self._compiles and isinstance(self._inner, KeepsOutput):
            return self._inner.keeping_output(folder).run(file, limits)
        return Outcome("passed", calls=0)

    def _placed(self, words: Sequence[str], file: Path, built: Path) -> list[str]:
        output = built / self._inner.output_name if isinstance(self._inner, KeepsOutput) else None
        return [each.replace(FILE_MARK, str(file)).replace(COMPILED, str(output)) for each in words]

    def _judge(self, file: Path, built: Path) -> Judge:
        def launch(file: Path, options: Sequence[str], folder: Path, limits: Limits) -> Finished:
            self._command.furnish(folder)
            words = anchor_paths(self._command.words, self._command.folder)
            command = [str(self._command.program), *self._placed(words, file.absolute(), built)]
            argv = [sys.executable, str(RUNNER), *options, f"--command={shlex.join(command)}"]
            env = {**self._command.env, "TMPDIR": str(folder)}
            with _turn(self._settings.run_jobs or 1, limits) as has_turn:
                if not has_turn:
                    return Finished(None, stopped="cancelled")
                return process.run(argv, cwd=folder, limits=limits, env=env)

        return self._references.judge(file, Backend("the device", launch, self.name))


def _words(settings: Settings) -> list[str]:
    if settings.compare:
        raise SetupError("--compare and --run-with do not go together. Leave one out.")
    if settings.run_jobs is not None and settings.run_jobs < 1:
        raise SetupError(f"--run-jobs {settings.run_jobs}: give 1 or more.")
    try:
        words = shlex.split(settings.run_with or "")
    except ValueError as error:
        raise SetupError(f"--run-with cannot be split into words: {error}.") from None
    if not any(FILE_MARK in word or COMPILED in word for word in words[1:]):
        raise SetupError(
            f"--run-with needs {FILE_MARK} for the program, or {COMPILED} for what the compiler "
            f"makes of it, as in './run.py {COMPILED} {{inputs}} {{outputs}}'."
        )
    return words


@contextlib.contextmanager
def _turn(slots: int, limits: Limits) -> Iterator[bool]:
    """False if the run was cancelled first. Files are the locks, as a corpus has many processes."""
    stem = Path(tempfile.gettempdir(), f"reduce-device-{os.getuid()}")
    while not (limits.cancel and limits.cancel.is_set()):
        for slot in range(slots):
            lock = filelock.FileLock(f"{stem}-{slot}.lock")
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                continue
            try:
                yield True
            finally:
                lock.release()
            return
        time.sleep(process.POLL_SECONDS)
    yield False
