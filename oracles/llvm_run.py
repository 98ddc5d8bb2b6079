"""Runs a compiler that may be built on LLVM, so that a crash comes with a cheap stack trace."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import process
from oracles.flag_files import with_private_files
from oracles.outcome import Outcome
from oracles.process import Limits
from oracles.scratch import scratch_folder
from oracles.signatures import outcome_of
from oracles.signatures.symbols import offsets_only_environment

NO_THREADS = "--mlir-disable-threading"
TRACE_BANNER = "include the crash backtrace"


def run_in(
    folder: Path,
    argv: Sequence[str],
    limits: Limits,
    env: Mapping[str, str] | None = None,
    ours: Sequence[Path] = (),
) -> Outcome:
    """The compiler gets copies of the files that `argv` names, except `ours`."""
    env = {**offsets_only_environment(), "TMPDIR": str(folder), **(env or {})}
    argv = [argv[0], *with_private_files(argv[1:], folder, *ours)]
    return outcome_of(process.run(argv, cwd=folder, limits=limits, env=env))


def run_mlir_tool(
    argv: Sequence[str],
    limits: Limits,
    env: Mapping[str, str] | None = None,
    ours: Sequence[Path] = (),
) -> Outcome:
    """Two threads that crash at once can print no trace; then run again with one thread."""
    with scratch_folder() as folder:
        outcome = run_in(folder, argv, limits, env, ours)
    if not _lacks_trace(outcome) or any(NO_THREADS[1:] in word for word in argv):
        return outcome
    with scratch_folder() as folder:
        again = run_in(folder, [*argv, NO_THREADS], limits, env, ours)
    crashed = again.signature is not None and again.signature.kind in ("signal", "check")
    return replace(again if crashed or again.status == "cancelled" else outcome, calls=2)


def _lacks_trace(outcome: Outcome) -> bool:
    signature = outcome.signature
    if signature is None or signature.frames or signature.stage:
        return False
    return signature.kind == "signal" or (
        signature.kind == "check" and TRACE_BANNER in outcome.output
    )
