"""Walks a tree of steps, testing the likeliest candidates ahead of need."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import threading
from collections.abc import Callable, Container, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from oracles import Outcome
from reducer.dialects.combiners import odd_collectives
from reducer.engine.search.order import is_smaller
from reducer.engine.search.steps import Move, Step
from reducer.errors import Stopped
from reducer.faults import guarded
from reducer.ir import Program

T = TypeVar("T")

POLL_SECONDS = 0.1
"""How soon a request to stop is noticed."""
LONG_SHOT = 0.02
"""A step less likely than this to be needed is not worth even an idle core."""


@dataclass(frozen=True)
class Verdict:
    kept: bool
    outcome: Outcome | None = None
    """None for a candidate that did not verify."""
    guess: bool = False
    """The run was stopped early, so the candidate might yet have failed."""
    others: tuple[Outcome, ...] = ()
    """Its runs that failed in another way."""


class Workers(Protocol):
    """Where candidates are decided. A search starts no threads of its own."""

    @property
    def jobs(self) -> int:
        """How many candidates to have under way at once."""
        ...

    def spawn(self, function: Callable[..., T], /, *args: Any) -> Future[T]:
        """Cancelled work takes a moment to end, so more than `jobs` may be unfinished."""
        ...


@dataclass(frozen=True)
class Inline:
    """One job in the caller's thread. A request to stop is noticed only between candidates."""

    jobs: int = field(default=1, init=False)

    def spawn(self, function: Callable[..., T], /, *args: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*args))
        return future


Decide = Callable[[Program, Move, threading.Event], Verdict]
Commit = Callable[[Move, Program, Verdict], None]


@dataclass(eq=False)
class _Branch:
    step: Step
    candidate: Program
    cancel: threading.Event = field(default_factory=threading.Event)
    future: Future[Verdict] | None = None
    children: dict[bool, _Branch | None] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict | None:
        return self.future.result() if self.future and self.future.done() else None

    def child(self, kept: bool) -> _Branch | None:
        if kept not in self.children:
            self.children[kept] = _first_real(
                self.step.kept(self.candidate) if kept else self.step.rejected()
            )
        return self.children[kept]

    def reachable(self) -> Iterator[_Branch]:
        nodes = [self]
        while nodes:
            node = nodes.pop()
            yield node
            verdict = node.verdict
            nodes += [
                n
                for kept, n in node.children.items()
                if n and (not verdict or kept == verdict.kept)
            ]


def _first_real(step: Step | None) -> _Branch | None:
    """Passes over the steps that have nothing smaller to offer."""
    while step:
        candidate = guarded(step.proposal.move.pass_name, step.proposal.build)
        if candidate and (step.proposal.move.renames or _is_progress(candidate, step.base)):
            return _Branch(step, candidate)
        step = step.rejected()
    return None


def _is_progress(candidate: Program, base: Program) -> bool:
    """A repro that the compiler would refuse even without the bug can show no cure."""
    new, old = (each.graph.derived(odd_collectives) for each in (candidate, base))
    return new <= old and is_smaller(candidate, base)


def _wanted(head: _Branch, jobs: int) -> Iterator[_Branch]:
    """The undecided nodes, likeliest first, as far as one is worth a job."""
    order = itertools.count()
    heap: list[tuple[float, int, _Branch | None, bool]] = [(-1.0, next(order), None, True)]
    while heap:
        chance, _, parent, kept = heapq.heappop(heap)
        node = parent.child(kept) if parent else head
        while node and (verdict := node.verdict):
            node = node.child(verdict.kept)
        if not node:
            continue
        yield node
        for kept, odds in ((True, node.step.proposal.odds), (False, 1 - node.step.proposal.odds)):
            if -chance * odds >= (LONG_SHOT if jobs > 2 else 0.5):
                heapq.heappush(heap, (chance * odds, next(order), node, kept))


class _Jobs:
    """The nodes that are being decided."""

    def __init__(self, decide: Decide, workers: Workers) -> None:
        self._decide, self._workers = decide, workers
        self.running: dict[Future[Verdict], _Branch] = {}
        self._ending: list[Future[Verdict]] = []

    def start(self, node: _Branch) -> None:
        move = node.step.proposal.move
        node.future = self._workers.spawn(self._decide, node.candidate, move, node.cancel)
        self.running[node.future] = node

    def keep(self, useful: Container[_Branch]) -> None:
        """Cancels the others."""
        for future, node in list(self.running.items()):
            if future.done() or node not in useful:
                node.cancel.set()
                self._ending.append(future)
                del self.running[future]
        self._ending = [future for future in self._ending if not future.done()]

    def close(self) -> None:
        self.keep(())
        wait(self._ending)


def explore(
    first: Step | None,
    decide: Decide,
    commit: Commit,
    workers: Workers,
    stop: threading.Event,
    patience: float = 0.0,
) -> None:
    """Calls `commit` for exactly the steps that one job would have taken, in that order.

    The next step gets `patience` seconds before any is run ahead, in case its answer is on record.
    Whatever has been spawned has ended when this returns.
    """
    head = _first_real(first)
    with contextlib.closing(_Jobs(decide, workers)) as jobs:
        while head:
            if verdict := head.verdict:
                commit(head.step.proposal.move, head.candidate, verdict)
                head = head.child(verdict.kept)
                continue
            if stop.is_set():
                raise Stopped
            jobs.keep(set(head.reachable()))
            if not head.future:
                jobs.start(head)
                if patience and len(jobs.running) == 1:
                    wait(jobs.running, patience)
            wanted = itertools.islice(_wanted(head, workers.jobs), workers.jobs)
            # Building a large candidate takes a while, in which the head's verdict may come.
            while not head.verdict and len(jobs.running) < workers.jobs:
                if not (node := next((each for each in wanted if not each.future), None)):
                    break
                jobs.start(node)
            wait(jobs.running, POLL_SECONDS, FIRST_COMPLETED)
