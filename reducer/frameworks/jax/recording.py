"""Records each program that JAX runs, with the arguments of its latest call.

It runs under the user's Python, and imports nothing of ours.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

MOST_BYTES = 1 << 30
"""Larger arguments would take seconds to write, at every step."""


def save_arguments(arguments: list[Any], file: Path) -> None:
    import numpy as np

    file.unlink(missing_ok=True)
    if sum(getattr(each, "nbytes", 0) for each in arguments) <= MOST_BYTES:
        # A key of jax.random is passed as the integers that it wraps.
        held = [np.asarray(getattr(each, "_base_array", each)) for each in arguments]
        np.savez(draft := file.with_suffix(".draft.npz"), *held)
        draft.rename(file)


def record(folder: Path, runs: bool) -> None:
    import jax
    from jax._src import compiler, pjit
    from jax._src.interpreters import pxla

    compile, execute = compiler.compile_or_get_cached, pxla.ExecuteReplicated.__call__
    files: dict[int, Path] = {}
    executables = []  # Kept, so that no other gets the id of one.

    def mark(file: Path | None) -> None:
        """Says which program is running."""
        (folder / f"{os.getpid()}.running").write_text(file.name if file else "")

    def compile_and_save(backend: Any, module: Any, *args: Any, **more: Any) -> Any:
        mark(None)
        text = module.operation.get_asm(enable_debug_info=True)
        executables.append(executable := compile(backend, module, *args, **more))
        files[id(executable)] = folder / f"{os.getpid()}_{len(executables)}.mlir"
        files[id(executable)].write_text(text, encoding="utf-8")
        return executable

    def save_and_execute(self: Any, *args: Any) -> Any:
        if file := files.get(id(self.xla_executable)):
            kept = [each for index, each in enumerate(args) if index in self.kept_var_idx]
            with contextlib.suppress(Exception):  # Such as an array on another host.
                save_arguments(kept, file.with_suffix(".npz"))
        mark(file)
        results = jax.block_until_ready(execute(self, *args))
        mark(None)
        return results

    compiler.compile_or_get_cached = compile_and_save
    pxla.ExecuteReplicated.__call__ = save_and_execute
    # Otherwise every call but the first stays in C++.
    pjit._get_fastpath_data = pxla.MeshExecutable.create_cpp_call = lambda *_, **__: None
