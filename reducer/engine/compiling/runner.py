"""Runs the oracle on programs and files: verified first, cached, counted and under limits."""

from __future__ import annotations

import json
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles import Limits, Oracle, Outcome, Signature
from oracles.errors import DiskFull, Unreadable
from oracles.results import INPUTS_FILE
from oracles.signatures import RUNNING
from reducer.digests import digest, file_digest
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.journal import Journal, Run
from reducer.engine.search.order import Size, size_of
from reducer.errors import Stopped
from reducer.faults import guarded
from reducer.formats.loading import format_of
from reducer.ir import Program

HANG_MARGIN = 1.5
"""A result must hang well beyond --hang, so that it still does on a faster machine."""
FIRST_TIMEOUT = 3600.0
"""Until a failing run has shown how long a compile takes."""
RUN_FACTOR, LEAST_RUN_SECONDS = 4, 5.0
"""A cut can make a loop endless. A program that is run gets this much of a larger one's time."""
HANG = Signature("hang", "the compile does not finish", weak=True)
ENDLESS = "The reference does not finish it either, so the program itself may loop for ever."
RUN_HANG = Signature("hang", "the program does not finish", weak=True, running=True)


@dataclass(frozen=True)
class RunPolicy:
    """What the user said about a run."""

    match: re.Pattern[str] | None = None
    hang: float | None = None
    timeout: float | None = None
    memory: int | None = None
    insist: bool = False
    """Running out of resources counts as the bug."""
    learns: bool | None = None
    """The user set no limit. It stays true once `timeout` holds a learned one."""

    def __post_init__(self) -> None:
        if self.learns is None:
            object.__setattr__(self, "learns", not (self.timeout or self.hang))

    @property
    def seconds(self) -> float:
        return self.hang * HANG_MARGIN if self.hang else self.timeout or FIRST_TIMEOUT

    def judged(self, outcome: Outcome) -> Outcome:
        if self.hang and not outcome.advice:
            ran = RUNNING in outcome.output
            # A compile that never ends often fills the memory first.
            if outcome.status == "timeout" or (outcome.status == "memory" and not ran):
                return replace(outcome, status="failed", signature=RUN_HANG if ran else HANG)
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
class Runner:
    oracle: Oracle
    files: CandidateFiles
    policy: RunPolicy
    journal: Journal
    abort: threading.Event
    """Cancels the runs that have no event of their own."""
    tally: Tally = field(default_factory=Tally)
    variant: str = ""
    """How `oracle` differs from the run's own, apart from its flags."""
    _locks: dict[str, threading.Lock] = field(default_factory=dict)
    _invalid: set[str] = field(default_factory=set)
    _failing_runs: dict[Size, float] = field(default_factory=dict)
    """How long programs took that failed once they ran."""

    def with_flags(self, flags: Sequence[str]) -> Runner:
        return replace(self, oracle=self.oracle.with_flags(flags))

    def with_oracle(self, oracle: Oracle) -> Runner:
        """Another compiler's runs never stand in for this one's."""
        mine, theirs = _identity(self.oracle), _identity(oracle)
        return replace(self, oracle=oracle, variant=self.variant if mine == theirs else theirs)

    def with_files(self, **changes: Any) -> Runner:
        files = replace(self.files, **changes)
        return self if files == self.files else replace(self, files=files)

    def limits(self, runs: int = 1) -> Limits:
        """For a process that is not run through the cache."""
        return Limits(self.policy.seconds * runs, self.policy.memory, self.abort)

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
        content = guarded(purpose, lambda: format_of(program).digest(program, names=names_matter))
        if content is None:
            return None
        content += f":{self.files.custom:d}"
        if self.files.data:
            content += self.files.data.digest(program)
        key = self._key(content)
        with self._locks.setdefault(key, threading.Lock()):
            if run := self._cached(key, index, guesses=deadline is not None):
                return self._learn_from(program, run)
            if content in self._invalid:
                return None
            try:
                file = self.files.file(program)
            except Unreadable:
                self._invalid.add(content)
                self.tally.invalid += 1
                return None
            run = self._limited_for(program)._run(file, key, purpose, cancel, deadline)
            return self._learn_from(program, run)

    def file(
        self, file: Path, content: str, purpose: str, index: int = 0, *, cold: bool = False
    ) -> Outcome:
        """The `index`th run of `file`, for which `content` stands in the cache."""
        if self.oracle.runs and (inputs := file.with_name(INPUTS_FILE)).exists():
            content += file_digest(inputs)
        key = self._key(content + ":cold" * cold)
        return (
            self._cached(key, index, guesses=False) or self._run(file, key, purpose, cold=cold)
        ).outcome

    def spend(self, purpose: str, calls: int = 1) -> None:
        """Counts compiler runs that were made elsewhere."""
        self.journal.calls += calls
        self.tally.passes[purpose].calls += calls

    def _learn_from(self, program: Program, run: Run) -> Run:
        signature = run.outcome.signature
        if self.policy.learns and signature and (signature.running or signature.kind == "mismatch"):
            size = size_of(program)
            self._failing_runs[size] = max(run.outcome.seconds, self._failing_runs.get(size, 0))
        return run

    def _limited_for(self, program: Program) -> Runner:
        """With the limit that the smallest failing program of at least this size has taught."""
        if not self._failing_runs:
            return self
        size, known = size_of(program), self._failing_runs.copy()
        larger = [each for each in known if each.ops >= size.ops and each.elements >= size.elements]
        if not larger:
            return self
        nearest = min(larger, key=lambda each: (each.ops, each.elements))
        seconds = max(RUN_FACTOR * known[nearest], LEAST_RUN_SECONDS)
        return replace(self, policy=replace(self.policy, timeout=min(seconds, self.policy.seconds)))

    def _key(self, content: str) -> str:
        return digest(f"{content} {self.oracle.flags} {self.policy.hang}{self.variant}")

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
        hurried = deadline is not None and deadline < self.policy.seconds
        seconds = deadline if hurried else self.policy.seconds
        outcome = self.oracle.run(
            file, Limits(seconds, self.policy.memory, cancel or self.abort, cold)
        )
        if outcome.shortage == "disk":
            raise DiskFull
        if self.policy.hang and outcome.status == "timeout" and RUNNING in outcome.output:
            outcome = self._unless_endless(file, outcome, cancel)
        early = hurried and outcome.status == "timeout"
        run = Run(
            outcome if early else self.policy.judged(outcome),
            early or outcome.status == "cancelled",
        )
        self.journal.record(key, run)
        self.tally.early_stops += early
        self.tally.passes[purpose].calls += outcome.calls
        self.tally.passes[purpose].seconds += outcome.seconds
        if outcome.status == "cancelled" and not cancel:
            raise Stopped
        return run

    def _unless_endless(self, file: Path, hung: Outcome, cancel: threading.Event | None) -> Outcome:
        """A run hangs only if the reference finishes, which it does not for an endless loop."""
        limits = replace(self.limits(), cancel=cancel or self.abort)
        results, calls = (None, 0) if hung.advice else self.oracle.evaluate(file, limits)
        if limits.cancel and limits.cancel.is_set():
            return Outcome("cancelled")
        advice = hung.advice or ENDLESS * (results is None)
        return replace(hung, advice=advice, calls=hung.calls + calls)


def _identity(oracle: Oracle) -> str:
    settings = {key: value for key, value in oracle.describe().items() if key != "flags"}
    return json.dumps([oracle.name, dict(oracle.versions()), settings], sort_keys=True)
