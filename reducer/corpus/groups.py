"""Which failing cases show the same bug.

Each case has marks, and cases that share a mark are one group. A strong signature is a mark. A weak
one is only when joined with the case's content, or with its reduced program.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx

from oracles import Signature
from reducer.corpus.cases import CorpusCase
from reducer.corpus.records import Knowledge, ReductionRecord, Triage
from reducer.digests import digest

ID_LENGTH = 10


@dataclass(frozen=True)
class Failure:
    case: CorpusCase
    verdict: Triage
    reduction: ReductionRecord | None = None

    @property
    def signature(self) -> Signature:
        assert self.verdict.signature is not None
        return self.verdict.signature

    @property
    def cost(self) -> tuple[int, int, int, str]:
        """Times count only by factors of two, so that noise seldom decides."""
        speed = int(math.log2(max(self.verdict.seconds, 1)))
        return speed, self.verdict.ops, self.case.size, self.case.name

    @property
    def marks(self) -> list[str]:
        return self.marks_of(self.signature)

    def marks_of(self, signature: Signature) -> list[str]:
        stable = signature.stable
        if not is_weak(signature):
            return [digest(stable)]
        shape = [self.reduction.shape] if self.reduction and self.reduction.shape else []
        return [digest(f"{stable}\n{each}") for each in (self.case.content, *shape)]


@dataclass(frozen=True)
class Group:
    id: str
    failures: tuple[Failure, ...]
    """The cheapest first."""
    marks: frozenset[str]


def is_weak(signature: Signature) -> bool:
    """Also if the stable form says nothing, as for a script's bare yes or unnamed frames."""
    bare = Signature(signature.kind, code=signature.code)
    says_nothing = signature.kind in ("accepted", "signal") and signature.stable == bare.stable
    return signature.weak or says_nothing


def core(signature: Signature) -> tuple[str, str, str, str]:
    """The kind, the code, the compiler's file, and the message or else the innermost frame."""
    what = signature.message or next(iter(signature.named_frames), signature.stage)
    return signature.kind, signature.code, signature.place.partition(":")[0], what


def is_akin(before: Signature, after: Signature) -> bool:
    """Whether one program shows the same bug in two releases of a compiler.

    Outer frames, and the pass that is read from them, come and go as the compiler's own build
    inlines its functions. They part unrelated programs, but one program needs less to be followed.
    """
    details = {before.detail, after.detail} - {""}
    return core(before) == core(after) and len(details) < 2


def _known_bugs(failure: Failure, known: Knowledge) -> list[str]:
    if marked := [known.marks[mark] for mark in failure.marks if mark in known.marks]:
        return marked
    last = known.bugs.get(known.failures.get(failure.case.member, ""))
    return [last.id] if last and is_akin(last.signature, failure.signature) else []


def group(failures: Sequence[Failure], known: Knowledge) -> list[Group]:
    """A group keeps its id from night to night. When two merge, the earlier known bug's stays."""
    graph: nx.Graph[tuple[str, str]] = nx.Graph()
    for failure in failures:
        first = "mark", failure.marks[0]
        graph.add_edges_from((first, ("mark", mark)) for mark in failure.marks)
        graph.add_edges_from((first, ("bug", bug)) for bug in _known_bugs(failure, known))
    age = {bug: number for number, bug in enumerate(known.bugs)}
    ids: dict[str, str] = {}
    for nodes in nx.connected_components(graph):
        marks = [name for kind, name in nodes if kind == "mark"]
        bugs = [name for kind, name in nodes if kind == "bug"]
        oldest = min(bugs, key=lambda bug: age.get(bug, len(age)), default=min(marks)[:ID_LENGTH])
        ids |= dict.fromkeys(marks, oldest)
    members: dict[str, list[Failure]] = {}
    for failure in sorted(failures, key=lambda each: each.cost):
        members.setdefault(ids[failure.marks[0]], []).append(failure)
    return [
        Group(name, tuple(its), frozenset(mark for each in its for mark in each.marks))
        for name, its in members.items()
    ]
