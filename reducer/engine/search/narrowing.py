"""Deletes the ops of a block that are least likely to be needed, as many at once as pays.

The ops that a bug needs mostly touch one another. So an op's risk falls with its distance from
those that are known to be needed, or that the error names.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

from reducer.dialects.names import known_as
from reducer.dialects.shapes.table import is_elementwise
from reducer.engine.search.edits import move_of
from reducer.engine.search.groups import NONE, TELLING, Rejections
from reducer.engine.search.places import Place
from reducer.engine.search.steps import Move, Odds, Proposal
from reducer.ir import Op, Program
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.likeness import role
from reducer.passes.cutting.orderings import by_paths, steps_from
from reducer.passes.delete import deletion

PASS_NAME = "narrow"
NEAR, NEAR_GROWTH, FALL = 0.6, 0.25, 0.4
"""Needed ops to expect next to the known ones; more for each that is known; less with each step."""
FAR, FAR_GROWTH = 0.1, 0.3
"""Needed ops to expect anywhere else; more for each rejected group beyond the first."""
SUSPECT = 0.6
"""The risk of an op that the error names."""
ELEMENTWISE = 0.5
"""Compilers fuse such ops into their neighbours, and seldom fail on them."""
MOST_RISK = 0.6
SCATTERED, SHORT_RUN = 4, 8
"""With more rejected groups than this, the bug is a long chain or has many parts, and distance says
little. Whole branches of the data flow then go, for as long as they are longer than a short run."""


@dataclass(frozen=True)
class Narrow:
    place: Place
    program: Program
    suspects: Collection[int] = ()
    rejections: Rejections[int] = NONE

    @cached_property
    def ops(self) -> list[Op]:
        """Side branches first and the longest path last, so that a run of them hangs together."""
        block = self.place.block(self.program)
        return by_paths(self.program.graph, block, self.place.mode)[::-1] if block else []

    @cached_property
    def anchors(self) -> list[Op]:
        uids = {*self.rejections.guilty, *self.suspects}
        return [op for op in self.ops if op.uid in uids]

    def _priors(self) -> dict[int, float]:
        needed, anchors = set(self.rejections.guilty), self.anchors
        steps = steps_from(self.program.graph, anchors, self.place.mode) if anchors else {}
        open_ops = [op for op in self.ops if op.uid not in needed]
        rings = Counter(steps.get(op) for op in open_ops)
        near = NEAR + NEAR_GROWTH * len(needed)
        far = FAR + FAR_GROWTH * max(len(self.rejections.groups) - len(needed) - 1, 0)

        def risk(op: Op) -> float:
            if not (step := steps.get(op)):
                return SUSPECT if step == 0 else far / len(open_ops)
            weight = ELEMENTWISE if is_elementwise(op) else 1
            return min(
                weight * near * FALL ** (step - 1) / rings[step] + far / len(open_ops), MOST_RISK
            )

        return {op.uid: risk(op) for op in open_ops}

    def _commonest_kind(self) -> list[int]:
        """The ops of one kind, which no rejection blames by itself."""
        kinds: dict[str, list[int]] = defaultdict(list)
        for op in self.ops:
            kinds[known_as(op)].append(op.uid)
        guilty, groups = set(self.rejections.guilty), self.rejections.groups
        untried = (
            uids
            for uids in kinds.values()
            if guilty.isdisjoint(uids) and not any(group.issubset(uids) for group in groups)
        )
        return max(untried, key=len, default=[])

    def _longest_run(self) -> list[int]:
        return self.rejections.longest_run([op.uid for op in self.ops])

    @cached_property
    def group(self) -> tuple[list[int], float]:
        """Until one needed op is known, all effort goes into finding one."""
        groups = self.rejections.groups
        if groups and not self.anchors:
            smallest = min(groups, key=len)
            return [op.uid for op in self.ops if op.uid in smallest][
                : len(smallest) // 2
            ], Odds.TOSS_UP
        for choice in (self._commonest_kind, self._longest_run) if len(groups) > SCATTERED else ():
            if len(uids := choice()) > SHORT_RUN:
                return uids, Odds.TOSS_UP
        return self.rejections.safest(self._priors())

    def candidate(self) -> Proposal | None:
        uids, odds = self.group
        if not uids:
            return None
        ops = [self.program.graph.op_by_uid[uid] for uid in uids]
        move = move_of(PASS_NAME, deletion(ops[0], self.place.mode))
        build = partial(cut, self.program, ops, self.place.mode)
        return Proposal(move if len(ops) == 1 else Move(PASS_NAME), build, odds)

    def _with_twins(self, rejections: Rejections[int]) -> Rejections[int]:
        """Blames all ops of a role that has been needed more than once."""
        roles = {op.uid: role(self.program.graph, op) for op in self.ops}
        needed = Counter(roles[uid] for uid in rejections.guilty)
        for uid in (uid for uid in roles if needed[roles[uid]] >= TELLING):
            rejections = rejections.plus([uid])
        return rejections

    def after(self, kept: Program | None) -> Narrow:
        if not kept:
            return replace(self, rejections=self._with_twins(self.rejections.plus(self.group[0])))
        left = {op.uid for op in self.place.units(kept)}
        return replace(self, program=kept, rejections=self.rejections.among(left))
