"""Walks a tree of steps, testing the likeliest candidates ahead of need."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from oracles import Outcome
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
class _Node:
    step: Step
    candidate: Program
    cancel: threading.Event = field(default_factory=threading.Event)
    future: Future[Verdict] | None = None
    children: dict[bool, _Node | None] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict | None:
        return self.future.result() if self.future and self.future.done() else None

    def child(self, kept: bool) -> _Node | None:
        if kept not in self.children:
            self.children[kept] = _first_real(
                self.step.kept(self.candidate) if kept else self.step.rejected()
            )
        return self.children[kept]

    def reachable(self) -> Iterator[_Node]:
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


def _first_real(step: Step | None) -> _Node | None:
    """Passes over the steps that have nothing smaller to offer."""
    while step:
        candidate = guarded(step.proposal.move.pass_name, step.proposal.build)
        if candidate and (step.proposal.move.renames or is_smaller(candidate, step.base)):
            return _Node(step, candidate)
        step = step.rejected()
    return None


def _wanted(head: _Node, jobs: int) -> Iterator[_Node]:
    """The undecided nodes, likeliest first, as far as one is worth a job."""
    order = itertools.count()
    heap: list[tuple[float, int, _Node | None, bool]] = [(-1.0, next(order), None, True)]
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


def explore(
    first: Step | None, decide: Decide, commit: Commit, workers: Workers, stop: threading.Event
) -> None:
    """Calls `commit` for exactly the steps that one job would have taken, in that order.

    Whatever it has spawned has ended when it returns.
    """
    head, jobs = _first_real(first), workers.jobs
    running: dict[Future[Verdict], _Node] = {}
    cancelled: list[Future[Verdict]] = []
    try:
        while head:
            if verdict := head.verdict:
                commit(head.step.proposal.move, head.candidate, verdict)
                head = head.child(verdict.kept)
                continue
            if stop.is_set():
                raise Stopped
            useful = set(head.reachable())
            for future, node in list(running.items()):
                if future.done() or node not in useful:
                    node.cancel.set()
                    cancelled.append(future)
                    del running[future]
            cancelled = [future for future in cancelled if not future.done()]
            for node in itertools.islice(_wanted(head, jobs), jobs):
                if not node.future and (len(running) < jobs or node is head):
                    move = node.step.proposal.move
                    node.future = workers.spawn(decide, node.candidate, move, node.cancel)
                    running[node.future] = node
            wait(running, POLL_SECONDS, FIRST_COMPLETED)
    finally:
        for node in running.values():
            node.cancel.set()
        wait([*running, *cancelled])
