"""A compiler that is only a predicate and a clock, so that hours of compiles take a second."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from oracles import Outcome, Signature
from reducer.engine.search import explore
from reducer.engine.search.explore import Verdict
from reducer.engine.search.order import op_count
from reducer.engine.search.reduction import Reduction
from reducer.engine.search.steps import Move
from reducer.formats.loading import format_of
from reducer.ir import Program

SMALLEST, PASSING = 1 / 30, 2
"""A failing compile of the input takes 1, and one of a few ops a 30th. A pass takes double."""
FAILED, PASSED = Outcome("failed", Signature("check", "planted")), Outcome("passed")


@dataclass
class Compile:
    start: float
    end: float
    ops: int
    fails: bool
    cancel: threading.Event | None


@dataclass
class Simulation:
    """Both the gate and the workers of one search. Like the runner, it compiles nothing twice."""

    program: Program
    holds: Callable[[Program], bool]
    jobs: int
    rough = False
    now: float = 0.0
    work: float = 0.0
    calls: Counter[str] = field(default_factory=Counter)
    compiles: dict[str, Compile] = field(default_factory=dict)
    _latest: Compile | None = None
    _waiting: list[tuple[Compile, Future[Any], Any]] = field(default_factory=list)

    def run(self, suspects: Sequence[int], is_slow: bool) -> Program:
        reduction = Reduction(self.program, self, self, is_slow=is_slow)
        with mock.patch.object(explore, "wait", self._wait):
            return reduction.run(suspects)

    def first_failure(self, most_ops: int) -> float:
        """When a program that small was first seen to fail."""
        ends = (each.end for each in self.compiles.values() if each.fails and each.ops <= most_ops)
        return min(ends, default=self.now)

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        self._stop_cancelled()
        key = format_of(candidate).digest(candidate, names=False)
        if key not in self.compiles:
            ops, fails = candidate.graph.derived(op_count), self.holds(candidate)
            seconds = SMALLEST + (1 - SMALLEST) * ops / self.program.graph.derived(op_count)
            if not fails:
                seconds *= PASSING
            self.compiles[key] = Compile(self.now, self.now + seconds, ops, fails, cancel)
            self.calls[move.pass_name] += 1
            self.work += seconds
        self._latest = self.compiles[key]
        return Verdict(self._latest.fails, FAILED if self._latest.fails else PASSED)

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        pass

    def review(self, best: Program) -> None:
        pass

    def reconsider(self, trail: Sequence[Program], others: Sequence[Outcome]) -> None:
        pass

    def spawn(self, function: Callable[..., Any], /, *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._latest = None
        verdict = function(*args)
        if self._latest and self._latest.end > self.now:
            self._waiting.append((self._latest, future, verdict))
        else:
            future.set_result(verdict)
        return future

    def _stop_cancelled(self) -> None:
        for key, each in list(self.compiles.items()):
            if each.end > self.now and each.cancel and each.cancel.is_set():
                self.work -= each.end - self.now
                del self.compiles[key]

    def _wait(
        self, futures: Iterable[Future[Any]], timeout: float = 0, return_when: str = ""
    ) -> None:
        """Only a wait for the first verdict moves the clock on. The others take a moment."""
        self._stop_cancelled()
        if return_when != FIRST_COMPLETED:
            return
        wanted = set(futures)
        self._waiting = [each for each in self._waiting if each[1] in wanted]
        if self._waiting and not any(future.done() for future in wanted):
            self.now = min(compile.end for compile, _, _ in self._waiting)
        for compile, future, verdict in self._waiting:
            if compile.end <= self.now:
                future.set_result(verdict)
        self._waiting = [each for each in self._waiting if not each[1].done()]
