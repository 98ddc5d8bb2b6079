"""Records each program that JAX compiles, and its arguments for as long as that is cheap.

It runs under the user's Python, and imports nothing of ours. A crash gives no time to write, so
what is about to happen is written first. For the program `PID_NUMBER`, the folder holds:

    .mlir           the program
    .json           how it was compiled, unless that is as for the program before it
    .npz            the arguments of the latest call that was watched
    .compiling      while it compiles
    .refused        its compile raised
    .running.N      while thread N is in a watched call
    .raised         a call raised
    .unwatched      it has been called since the .npz was written

`PID.alive` stays if the process died, or ended on an error from the device.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import json
import os
import shutil
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

TIME_SHARE, FREE_SECONDS = 0.04, 0.05
"""Watching calls may take this much of the script's time, and so much more."""
CALL_SECONDS, ARRAY_SECONDS, BYTES_A_SECOND = 1e-3, 1e-4, 4e8
"""A watched call's cost, on the safe side: JAX's dispatch in Python, and the writing."""
DISK_SHARE, MOST_BYTES = 0.25, 2 << 30
"""Of the free disk. The script may need the rest for its checkpoint."""
DEVICE_ERRORS = ("XlaRuntimeError", "JaxRuntimeError")


class Files:
    """Writes within our share of the disk, or not at all. It never raises."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}

    def mark(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self.folder / name).touch()

    def remove(self, name: str) -> None:
        self.sizes.pop(name, None)
        with contextlib.suppress(OSError):
            (self.folder / name).unlink()

    @contextlib.contextmanager
    def marked(self, name: str) -> Iterator[None]:
        self.mark(name)
        try:
            yield
        finally:
            self.remove(name)

    def write(self, name: str, size: int, write: Callable[[Any], object]) -> bool:
        draft = f"{name}.{threading.get_ident()}.draft"
        try:
            used = sum(list(self.sizes.values()))
            room = DISK_SHARE * (shutil.disk_usage(self.folder).free + used)
            if used - self.sizes.get(name, 0) + size > min(room, MOST_BYTES):
                return False
            with open(self.folder / draft, "wb") as file:
                write(file)
            os.replace(self.folder / draft, self.folder / name)
        except Exception:  # Such as a full disk, a donated array, or one on another host.
            self.remove(draft)
            return False
        self.sizes[name] = size
        return True

    def write_text(self, name: str, text: str) -> bool:
        data = text.encode(errors="replace")
        if self.write(name, len(data), lambda file: file.write(data)):
            return True
        # A program is worth more than the arguments of others.
        for arguments in [each for each in list(self.sizes) if each.endswith(".npz")]:
            self.remove(arguments)
        return self.write(name, len(data), lambda file: file.write(data))


class Allowance:
    """The time that watching may take."""

    def __init__(self) -> None:
        self.start, self.spent = time.monotonic(), 0.0

    def admits(self, arrays: int, size: int, compile_seconds: float | None) -> bool:
        """`compile_seconds` is given for a first call, which has its share of that in any case."""
        cost = CALL_SECONDS + arrays * ARRAY_SECONDS + size / BYTES_A_SECOND
        earned = FREE_SECONDS + TIME_SHARE * (time.monotonic() - self.start)
        if compile_seconds is not None:
            return cost <= max(earned - self.spent, TIME_SHARE * compile_seconds)
        # Half is kept for the first calls of programs that are still to come.
        return cost <= earned / 2 - self.spent


class Compiled:
    def __init__(self, stem: str, compile_seconds: float) -> None:
        self.stem, self.compile_seconds = stem, compile_seconds
        self.is_watched = True
        """Once it is not, JAX calls it from C++, and we do not see it again."""
        self.last_end: float | None = None


class Recorder:
    def __init__(self, folder: Path, watches_all: bool, ask_again: Callable[[], None]) -> None:
        """`ask_again` makes JAX forget which functions it must call through Python."""
        self.ask_again = ask_again
        self.files, self.watches_all = Files(folder), watches_all
        self.allowance = Allowance()
        self.programs: dict[int, Compiled] = {}
        """By the id of the executable, since holding that would keep its memory."""
        self.numbers = itertools.count(1)
        self.flags: str | None = None
        self.facts: dict[str, Any] = {}
        self.last_raised = "none.raised"

    def watches(self, executable: Any) -> bool:
        program = self.programs.get(id(getattr(executable, "xla_executable", None)))
        return program is not None and program.is_watched

    def compile(self, compile: Callable[[], Any], arguments: Sequence[Any]) -> Any:
        stem, start = f"{os.getpid()}_{next(self.numbers)}", time.monotonic()
        with contextlib.suppress(Exception):
            self.save_program(stem, *arguments[:4])
        with self.files.marked(f"{stem}.compiling"):
            saved = time.monotonic()
            try:
                executable = compile()
            except Exception:
                self.files.mark(f"{stem}.refused")
                raise
        self.allowance.spent += saved - start
        self.programs[id(executable)] = Compiled(stem, time.monotonic() - saved)
        with contextlib.suppress(TypeError):  # An old one takes no weak reference.
            weakref.finalize(executable, self.programs.pop, id(executable), None)
        return executable

    def save_program(self, stem: str, backend: Any, module: Any, _: Any, options: Any) -> None:
        if self.flags is None:  # XLA reads them once.
            self.flags = os.environ.get("XLA_FLAGS", "")
            self.files.mark(f"{os.getpid()}.alive")
        self.files.write_text(f"{stem}.mlir", module.operation.get_asm(enable_debug_info=True))
        facts = {
            "platform": backend.platform,
            "version": backend.platform_version,
            "flags": self.flags,
            "options": dict(options.env_option_overrides),
        }
        if facts != self.facts and self.files.write_text(f"{stem}.json", json.dumps(facts)):
            self.facts = facts
        debug = options.executable_build_options.debug_options
        if is_ours(debug.xla_dump_to, self.files.folder):
            debug.xla_dump_to, debug.xla_dump_hlo_as_proto = "", False

    def call(self, execute: Callable[[], Any], executable: Any, args: Sequence[Any]) -> Any:
        program = self.programs.get(id(executable.xla_executable))
        if program is None:
            return execute()
        try:
            if program.is_watched:
                return self.watch(program, execute, used_by(executable, args))
            return execute()
        except Exception:
            if not program.is_watched and self.save_arguments(program, used_by(executable, args)):
                self.files.remove(f"{program.stem}.unwatched")
            self.files.remove(self.last_raised)  # The script has got past that one.
            self.last_raised = f"{program.stem}.raised"
            self.files.mark(self.last_raised)
            raise

    def watch(self, program: Compiled, execute: Callable[[], Any], arrays: Sequence[Any]) -> Any:
        import jax

        start, last_end = time.monotonic(), program.last_end
        compile_seconds = program.compile_seconds if last_end is None else None
        size = size_of(arrays)
        admitted = self.watches_all or self.allowance.admits(len(arrays), size, compile_seconds)
        if not (admitted and self.save_arguments(program, arrays)):
            program.is_watched = False
            self.files.mark(f"{program.stem}.unwatched")
            if last_end is not None:
                self.ask_again()
            return execute()
        saved = time.monotonic()
        with self.files.marked(f"{program.stem}.running.{threading.get_ident()}"):
            results = execute()
            dispatched = time.monotonic()
            try:
                jax.block_until_ready(results)
            except Exception:  # The script hears of it if it uses them, as it would without us.
                self.files.mark(f"{program.stem}.raised")
        program.last_end = time.monotonic()
        if last_end is not None:
            # Without our wait, the script's own work between calls would have overlapped this one.
            overlap = min(program.last_end - dispatched, start - last_end)
            self.allowance.spent += CALL_SECONDS + len(arrays) * ARRAY_SECONDS + overlap
        self.allowance.spent += saved - start
        return results

    def save_arguments(self, program: Compiled, arrays: Sequence[Any]) -> bool:
        import jax
        import numpy as np

        def write(file: Any) -> None:
            with jax.transfer_guard("allow"):
                # A key of jax.random is passed as the integers that it wraps.
                np.savez(file, *(np.asarray(getattr(each, "_base_array", each)) for each in arrays))

        return self.files.write(f"{program.stem}.npz", size_of(arrays), write)

    def end(self) -> None:
        if type(getattr(sys, "last_value", None)).__name__ not in DEVICE_ERRORS:
            self.files.remove(f"{os.getpid()}.alive")


def used_by(executable: Any, args: Sequence[Any]) -> list[Any]:
    kept = getattr(executable, "kept_var_idx", range(len(args)))
    return [each for index, each in enumerate(args) if index in kept]


def size_of(arrays: Sequence[Any]) -> int:
    total = 0
    for each in arrays:
        with contextlib.suppress(Exception):  # Such as a number, or a token.
            total += getattr(each, "_base_array", each).nbytes
    return total


def is_ours(dump: str, folder: Path) -> bool:
    """The dumps that `capture` asks for serve only where this module cannot, and they are slow."""
    return Path(dump).parent == folder.parent


def record(folder: Path, runs: bool) -> None:
    import jax
    from jax._src import compiler, pjit, stages
    from jax._src.interpreters import pxla
    from jax._src.lib import xla_client

    # All are read before any is replaced, so a release that lacks one is left as it is.
    compile, execute = compiler.compile_or_get_cached, pxla.ExecuteReplicated.__call__
    fast_path, call_compiled = pjit._get_fastpath_data, stages.Compiled.__call__
    call_in_python, ask_again = stages.Compiled.call, xla_client._xla.PjitFunctionCache.clear_all
    if is_ours(jax.config.values["jax_dump_ir_to"], folder):
        jax.config.update("jax_dump_ir_to", "")
    recorder = Recorder(folder, runs, ask_again)

    def recorded_compile(*args: Any, **more: Any) -> Any:
        return recorder.compile(lambda: compile(*args, **more), args)

    def recorded_execute(self: Any, *args: Any) -> Any:
        return recorder.call(lambda: execute(self, *args), self, args)

    def fast_path_unless_watched(executable: Any, *args: Any, **more: Any) -> Any:
        return None if recorder.watches(executable) else fast_path(executable, *args, **more)

    def call_compiled_in_python_if_watched(self: Any, /, *args: Any, **more: Any) -> Any:
        if self._call is None and recorder.watches(self._executable):
            return call_in_python(self._params, *args, **more)[0]
        return call_compiled(self, *args, **more)

    compiler.compile_or_get_cached = recorded_compile
    pxla.ExecuteReplicated.__call__ = recorded_execute
    pjit._get_fastpath_data = fast_path_unless_watched
    stages.Compiled.__call__ = call_compiled_in_python_if_watched
    # `jax.no_tracing` would take a watched call, which goes through Python, for tracing.
    pjit.config = SimpleNamespace(
        **vars(pjit.config) | {"no_tracing": SimpleNamespace(value=False)}
    )
    atexit.register(recorder.end)
