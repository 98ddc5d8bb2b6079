"""The cache of outcomes, which on disk is also the checkpoint.

Searches are deterministic, so resuming is just starting again with every answer at hand.
"""

from __future__ import annotations

import json
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from oracles import Outcome, signatures
from oracles.signatures.stored import reread
from reducer.errors import ReduceError, StaleCheckpoint

VERSION = 2
KEPT_OUTPUT, KEPT_LINE = 12_000, 2000
GAP = "\n[...]\n"


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    guess: bool = False
    """Stopped at a learned deadline, so it proves nothing."""


def trimmed(output: str) -> str:
    """Its start and its end, in short lines."""
    lines = "\n".join(line[:KEPT_LINE] for line in output.splitlines())
    half = KEPT_OUTPUT // 2
    return lines if len(lines) <= KEPT_OUTPUT else f"{lines[:half]}{GAP}{lines[-half:]}"


def _encode(key: str, run: Run) -> dict[str, Any]:
    outcome = run.outcome
    found = {
        "signature": outcome.signature and outcome.signature.to_json(),
        "others": [other.to_json() for other in outcome.others],
    }
    return {"key": key, "guess": run.guess, **vars(outcome), **found}


def _decode(entry: dict[str, Any]) -> Run:
    return msgspec.convert({"outcome": entry, "guess": entry["guess"]}, Run)


def _migrated(entry: dict[str, Any], version: int) -> dict[str, Any]:
    """With today's signatures, or else as a run that was made and proves nothing."""
    run = _decode(entry)
    lines = run.outcome.output.splitlines()
    is_trimmed = GAP in run.outcome.output or any(len(line) >= KEPT_LINE for line in lines)
    outcome = reread(run.outcome, version, is_whole=not is_trimmed)
    outcome = outcome or Outcome("cancelled", calls=run.outcome.calls)
    return _encode(entry["key"], replace(run, outcome=outcome))


class Journal:
    """Holds every run of each candidate, not a verdict: some crashes come only in some runs."""

    def __init__(self) -> None:
        self.calls = 0
        self._runs: dict[str, list[Run]] = defaultdict(list)
        self._file: Path | None = None
        self._unwritten: list[Mapping[str, Any]] = []
        self._lock = threading.Lock()

    def attach(self, file: Path, identity: Mapping[str, Any]) -> None:
        """Takes over the runs in `file`, if there is one, and appends to it from now on."""
        identity = json.loads(json.dumps(identity))
        lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
        # A kill can tear the last line.
        whole = [line for line in lines if line.endswith(b"\n")]
        try:
            header, *entries = map(json.loads, whole or [b"{}"])
            if header:
                _check(header, identity, file)
            is_current = header.get("signatures") == signatures.VERSION
            if not is_current:
                entries = [_migrated(each, header.get("signatures", 1)) for each in entries]
            for entry in entries:
                self._count(entry["key"], _decode(entry))
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise StaleCheckpoint(
                f"{file} is damaged ({error}). Start again with --overwrite."
            ) from None
        if not is_current or whole != lines:
            header = {"version": VERSION, "signatures": signatures.VERSION, "identity": identity}
            draft = file.with_suffix(".new")
            draft.write_text("".join(f"{json.dumps(each)}\n" for each in (header, *entries)))
            draft.replace(file)
        self._file = file
        while self._unwritten:
            self._append(self._unwritten.pop(0))

    def runs(self, key: str) -> list[Run]:
        with self._lock:
            return list(self._runs.get(key, ()))

    def record(self, key: str, run: Run) -> None:
        output = trimmed(run.outcome.output) if run.outcome.status != "passed" else ""
        run = replace(run, outcome=replace(run.outcome, output=output))
        with self._lock:
            self._count(key, run)
            self._append(_encode(key, run))

    def count(self, calls: int) -> None:
        """Runs that are not worth keeping."""
        with self._lock:
            self.calls += calls

    def _count(self, key: str, run: Run) -> None:
        self.calls += run.outcome.calls
        if run.outcome.status != "cancelled":
            self._runs[key].append(run)

    def _append(self, entry: Mapping[str, Any]) -> None:
        if self._file:
            with self._file.open("a") as stream:
                stream.write(json.dumps(entry) + "\n")
        else:
            self._unwritten.append(entry)


def _check(header: Mapping[str, Any], identity: Mapping[str, Any], file: Path) -> None:
    if header["version"] > VERSION or header.get("signatures", 1) > signatures.VERSION:
        raise ReduceError(f"{file} comes from a newer release of reduce. Upgrade to resume it.")
    if changed := [name for name in identity if header["identity"].get(name) != identity[name]]:
        raise StaleCheckpoint(
            f"Cannot resume in {file.parent.parent}: the {' and the '.join(changed)} changed. "
            "Choose another folder with -o, or start again with --overwrite."
        )
