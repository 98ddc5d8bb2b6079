"""Remembers the moves that lost the bug, and says which are worth another try."""

from __future__ import annotations

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from reducer.dialects.constants import computes, is_constant
from reducer.dialects.structure import counts
from reducer.engine.search.explore import Verdict
from reducer.engine.search.steps import Move, SizeTried
from reducer.ir import Graph, Program


@dataclass(frozen=True)
class NearMiss:
    """A candidate one edit away from the best, on which the bug does not show."""

    move: Move
    compiles: bool
    stale: bool = False
    """The best has lost ops since, so nothing may be claimed of it without another run."""


def _computing_ops(graph: Graph) -> int:
    return sum(computes(op) for op in graph.ops)


def _rank(graph: Graph, uid: int) -> int:
    value = graph.value_by_uid.get(uid)
    return sum(len(leaf.dims) for leaf in value.type.leaves()) if value else 0


def _situation(move: Move, graph: Graph) -> Hashable:
    """What the verdict on a move is taken to depend on."""
    if isinstance(move.key, SizeTried):  # Its key holds an axis number.
        return graph.derived(_computing_ops), _rank(graph, move.key.extent[0])
    if move.about is None or not (op := graph.op_by_uid.get(move.about)):
        return graph.derived(_computing_ops)
    producers = (graph.producer.get(value) for value in op.operands)
    users = (user for value in op.results for user in graph.users.get(value, ()))
    return (
        tuple(each.uid for each in producers if each and not is_constant(each)),
        tuple(user.uid for user in users if counts(user)),
        tuple(each.uid for each in graph.ancestors(op)),
        sum(len(body.ops) for body in graph.bodies(op)),
    )


class Retry(enum.IntEnum):
    """Which rejected moves a round tries again. Each includes those before it."""

    NONE = 0
    LIKELY = 1
    """Those that were rejected once, in a run that was cut short or beside other ops."""
    ALL = 2
    """All whose verdict may no longer hold."""
    NEVER = 3
    """For a move whose verdict still holds. No round asks for these."""


@dataclass(frozen=True)
class _Rejection:
    move: Move
    situation: Hashable
    ops: int
    is_repeated: bool
    is_guess: bool
    has_moved: bool = False
    """Its situation has changed."""
    is_outdated: bool = False
    """It deletes an op, and others have gone since."""

    @property
    def retry(self) -> Retry:
        if self.is_guess or self.has_moved:
            return Retry.ALL if self.is_repeated else Retry.LIKELY
        return Retry.ALL if self.is_outdated else Retry.NEVER

    def on(self, graph: Graph) -> _Rejection:
        return replace(
            self,
            has_moved=self.has_moved or _situation(self.move, graph) != self.situation,
            is_outdated=self.move.deletes and graph.derived(_computing_ops) != self.ops,
        )


@dataclass
class KnownMoves:
    near_misses: dict[Hashable, NearMiss] = field(default_factory=dict)
    _entries: dict[Hashable, _Rejection] = field(default_factory=dict)

    def keys(self, retry: Retry) -> frozenset[Hashable]:
        """The moves that such a round leaves out."""
        return frozenset(key for key, entry in self._entries.items() if entry.retry > retry)

    def rejected(self, move: Move, verdict: Verdict, base: Program) -> None:
        if move.key is None:
            return
        situation, ops = _situation(move, base.graph), base.graph.derived(_computing_ops)
        is_repeated = move.key in self._entries
        self._entries[move.key] = _Rejection(move, situation, ops, is_repeated, verdict.guess)
        self.near_misses.pop(move.key, None)
        if verdict.outcome and move.description and not verdict.guess:
            self.near_misses[move.key] = NearMiss(move, verdict.outcome.status == "passed")

    def kept(self, move: Move, best: Program, has_other_ops: bool) -> None:
        self._entries = {
            key: entry.on(best.graph) for key, entry in self._entries.items() if key != move.key
        }
        self.near_misses = {
            key: replace(miss, stale=miss.stale or has_other_ops)
            for key, miss in self.near_misses.items()
            if key in self._entries and not self._entries[key].has_moved
        }
