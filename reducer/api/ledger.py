"""Keeps the result up to date, on disk and for the listener."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

from oracles import Outcome, Signature
from oracles.toolchain import Unreadable
from reducer.api.clock import Clock
from reducer.api.events import Listener, Note, Progress
from reducer.engine.order import size_of
from reducer.engine.steps import Move
from reducer.engine.trials import Trials
from reducer.formats.text import digest
from reducer.ir import Program
from reducer.report.folder import OutputFolder
from reducer.report.result import Result


@dataclass
class Ledger:
    result: Result
    folder: OutputFolder
    trials: Trials
    clock: Clock
    listener: Listener
    earlier: Result | None = None
    """What a resumed run had reached. Replaying the way there must not overwrite it."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def note(self, text: str) -> None:
        self.result.notes.append(text)
        self.listener(Note(text))

    def step(self, move: Move, improved: Program | None = None) -> None:
        result = self.result
        if improved:
            self.measure(improved)
            entry = {
                "call": self.trials.journal.calls,
                "seconds": self.seconds,
                "ops": result.ops_after,
            }
            result.history.append(entry)
            if not self.earlier or result.ops_after <= self.earlier.ops_after:
                self.folder.copy(self.trials.medium.file(improved), result.reduced)
                self.save()
        self.listener(
            Progress(
                move.pass_name,
                result.ops_after,
                result.elements_after,
                self.trials.journal.calls,
                self.trials.tally.cache_hits,
                self.clock.seconds,
                self.clock.budget,
                improved is not None,
                move.description,
            )
        )

    @property
    def seconds(self) -> float:
        return round(self.clock.seconds + (self.earlier.seconds if self.earlier else 0), 2)

    def measure(self, program: Program) -> None:
        size = size_of(program)
        self.result.ops_after, self.result.elements_after = size.ops, size.elements

    def other_failure(self, signature: Signature, program: Program, outcome: Outcome) -> None:
        stem = f"other-failures/{digest(signature.exact)[:8]}"
        name = f"{stem}.{self.trials.medium.form}"
        try:
            file = self.trials.medium.file(program)
        except Unreadable:
            return
        with self._lock:
            self.folder.copy(file, name)
            self.folder.write(f"{stem}.txt", f"{signature.exact}\n\n{outcome.output}")
            others = [each for each in self.result.other_failures if each["file"] != name]
            entry = {"file": name, "ops": size_of(program).ops, "signature": signature.to_json()}
            self.result.other_failures = [*others, entry]

    def save(self) -> None:
        result, tally = self.result, self.trials.tally
        result.oracle_calls, result.seconds = self.trials.journal.calls, self.seconds
        result.cache_hits, result.early_stops = tally.cache_hits, tally.early_stops
        result.invalid_candidates = tally.invalid
        costs = list(tally.passes.items())
        result.passes = {
            name: {"calls": c.calls, "seconds": round(c.seconds, 2)} for name, c in costs
        }
        self.folder.save(result)
