"""Runs the oracle on programs and files: verified first, cached, counted and under limits."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles import Limits, Oracle, Outcome, SetupError, Signature
from oracles.scratch import DISK_FULL_ADVICE
from oracles.toolchain import Unreadable
from reducer.engine.explore import Stopped
from reducer.engine.faults import guarded
from reducer.engine.journal import Journal, Run
from reducer.engine.medium import Medium
from reducer.formats import text
from reducer.ir import Program

HANG_MARGIN = 1.5
FIRST_TIMEOUT = 3600.0
HANG = Signature("hang", "the compile does not finish", weak=True)


@dataclass
class Rules:
    """What the user said about a run."""

    match: re.Pattern[str] | None = None
    hang: float | None = None
    timeout: float | None = None
    memory: int | None = None
    insist: bool = False
    """Running out of resources counts as the bug."""

    @property
    def seconds(self) -> float:
        return self.hang * HANG_MARGIN if self.hang else self.timeout or FIRST_TIMEOUT

    def judged(self, outcome: Outcome) -> Outcome:
        if self.hang and outcome.status == "timeout":
            return replace(outcome, status="failed", signature=HANG)
        if self.insist and outcome.status == "resources" and outcome.others:
            outcome = replace(outcome, status="failed", signature=outcome.others[0])
        ended = outcome.status in ("passed", "failed", "resources")
        if self.match and ended and self.match.search(outcome.output):
            signature = Signature("accepted", self.match.pattern)
            return replace(outcome, status="failed", signature=signature, others=())
        return outcome


@dataclass
class PassCost:
    calls: int = 0
    seconds: float = 0.0


@dataclass
class Tally:
    """What a reduction has spent. Calls of earlier, resumed runs are in the journal only."""

    cache_hits: int = 0
    invalid: int = 0
    early_stops: int = 0
    passes: dict[str, PassCost] = field(default_factory=lambda: defaultdict(PassCost))


@dataclass(frozen=True)
class Trials:
    oracle: Oracle
    medium: Medium
    rules: Rules
    journal: Journal
    abort: threading.Event
    """Cancels the runs that have no event of their own."""
    tally: Tally = field(default_factory=Tally)
    _locks: dict[str, threading.Lock] = field(default_factory=dict)
    _invalid: set[str] = field(default_factory=set)

    def program(
        self,
        program: Program,
        purpose: str,
        index: int = 0,
        *,
        cancel: threading.Event | None = None,
        deadline: float | None = None,
        names_matter: bool = False,
    ) -> Run | None:
        """The `index`th run of `program`, or None if it does not verify."""
        rendered = guarded(purpose, lambda: text.render(program))
        if rendered is None:
            return None
        content = text.digest(rendered) if names_matter else text.nameless_digest(program, rendered)
        content += f":{self.medium.custom:d}"
        key = self._key(content)
        with self._locks.setdefault(key, threading.Lock()):
            if run := self._cached(key, index, guesses=deadline is not None):
                return run
            if content in self._invalid:
                return None
            try:
                file = self.medium.file(program)
            except Unreadable:
                self._invalid.add(content)
                self.tally.invalid += 1
                return None
            return self._run(file, key, purpose, cancel, deadline)

    def file(
        self, file: Path, content: str, purpose: str, index: int = 0, *, cold: bool = False
    ) -> Outcome:
        """The `index`th run of `file`, for which `content` stands in the cache."""
        key = self._key(content + ":cold" * cold)
        return (
            self._cached(key, index, guesses=False) or self._run(file, key, purpose, cold=cold)
        ).outcome

    def spend(self, purpose: str, calls: int = 1) -> None:
        """Counts compiler runs that were made elsewhere."""
        self.journal.calls += calls
        self.tally.passes[purpose].calls += calls

    def _key(self, content: str) -> str:
        return text.digest(f"{content} {self.oracle.flags} {self.rules.hang}")

    def _cached(self, key: str, index: int, guesses: bool) -> Run | None:
        runs = [run for run in self.journal.runs(key) if guesses or not run.guess]
        if index >= len(runs):
            return None
        self.tally.cache_hits += 1
        return runs[index]

    def _run(
        self,
        file: Path,
        key: str,
        purpose: str,
        cancel: threading.Event | None = None,
        deadline: float | None = None,
        cold: bool = False,
    ) -> Run:
        if cancel and cancel.is_set():
            return Run(Outcome("cancelled"), guess=True)
        if self.abort.is_set():
            raise Stopped
        hurried = deadline is not None and deadline < self.rules.seconds
        seconds = deadline if hurried else self.rules.seconds
        outcome = self.oracle.run(
            file, Limits(seconds, self.rules.memory, cancel or self.abort, cold)
        )
        if outcome.status == "setup" and DISK_FULL_ADVICE in outcome.advice:
            raise SetupError(outcome.advice)
        early = hurried and outcome.status == "timeout"
        run = Run(
            outcome if early else self.rules.judged(outcome), early or outcome.status == "cancelled"
        )
        self.journal.record(key, run)
        self.tally.early_stops += early
        self.tally.passes[purpose].calls += outcome.calls
        self.tally.passes[purpose].seconds += outcome.seconds
        if outcome.status == "cancelled" and not cancel:
            raise Stopped
        return run
