"""Takes ops like the result's out of the model, and compiles the rest."""

from __future__ import annotations

import bisect
import enum
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from reducer.dialects.names import known_as
from reducer.engine.compiling import limits
from reducer.engine.judging.fate import Fate, Obstacle, Trial
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.target import Target
from reducer.engine.rewriting.steps import Attempt
from reducer.faults import guarded
from reducer.ir import Op, Program
from reducer.passes.cutting import likeness
from reducer.passes.cutting.cut import PLAIN
from reducer.passes.cutting.likeness import by_kind, working_ops
from reducer.passes.cutting.liveness import CutMode

PURPOSE = "cause"
LARGEST_SHARE = 0.5
"""That a model compiles without most of its ops says nothing about any of them."""
FEW_OPS = 2
"""A result of so few ops does not fail for its length."""


@dataclass(frozen=True)
class Model:
    """The user's whole program, as the search began with it."""

    program: Program
    gate: OracleGate
    """With the model's own failure rate, and a time limit that lets a whole compile end."""
    located: Program
    """With the user's locations, so that the reduction of a blocker can name source lines too."""
    suspects: Sequence[int] = ()
    needs_whole_compile: bool = False
    """The user asked for the failures behind this one."""
    cure: Attempt | None = None
    """A rewrite of ops like the result's, under which the model has passed."""


class Gap(enum.Enum):
    """What stands where ops were. A failure that only one of these brings is ours."""

    ARGUMENTS = enum.auto()
    BYPASS = enum.auto()
    CONSTANTS = enum.auto()

    @property
    def mode(self) -> CutMode:
        return CutMode(constants=True) if self is Gap.CONSTANTS else PLAIN

    def left_by(self, program: Program, ops: Collection[Op]) -> Program | None:
        origins = {op.origin for op in ops}
        if self is Gap.BYPASS:
            return guarded(PURPOSE, partial(likeness.bypassed, program, origins))
        return guarded(PURPOSE, partial(likeness.without, program, origins, self.mode))


@dataclass(frozen=True)
class Removal:
    """A model without some of its ops, and what became of it."""

    ops: Sequence[Op]
    rest: Program
    gap: Gap
    trial: Trial
    phase: str = ""
    """If set, the compile was run only to the end of this phase, in which the model fails."""
    is_masked: bool = False
    """The gap brings another failure, which comes first and so would hide this one."""
    attempts: tuple[Removal, ...] = ()
    """The same ops taken out with each kind of gap that was tried."""

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(map(known_as, self.ops)))

    @property
    def persists(self) -> bool:
        return self.trial.fate is Fate.SAME

    @property
    def cures(self) -> bool:
        """This bug is gone. Another may have come into view."""
        return self.trial.fate in (Fate.CURED, Fate.OTHER) and not self.is_masked

    def control(self, candidate: Program) -> Program | None:
        """The same cut as `candidate`, with its arguments and constants, but without such ops."""
        kinds = by_kind(candidate)
        origins = {op.origin for kind in self.kinds for op in kinds.get(kind, ())}
        return likeness.without(candidate, origins, replace(self.gap.mode, careful=True))

    def lost(self, model: Program) -> list[Op]:
        """`ops`, and whatever had to go with them."""
        left = {op.origin for op in self.rest.graph.ops}
        return [op for op in model.graph.derived(working_ops) if op.origin not in left]


def is_telling(lost: Collection[Op], result: Program, model: Program) -> bool:
    """Whether a cure by taking out `lost` says something about the result's ops.

    Most of the model must be left, and no fewer ops than the result has: a bug that comes with
    any six ops goes with any cut to five. A model that is little more than the result is exempt.
    """
    ops, own = (each.graph.derived(working_ops) for each in (model, result))
    origins = {op.origin for op in own}
    if origins.issuperset(op.origin for op in (lost if len(own) <= FEW_OPS else ops)):
        return True
    return len(lost) <= LARGEST_SHARE * len(ops) and len(ops) - len(lost) >= len(own)


def is_one_common_kind(ops: Collection[Op], result: Program, model: Program) -> bool:
    """Whether `ops` are too many only because the model is mostly made of their kind.

    One that lies in another's body goes with that, whatever its own kind.
    """
    left, own = len(model.graph.derived(working_ops)) - len(ops), result.graph.derived(working_ops)
    inner = {each for op in ops for each in op.walk() if each is not op}
    kinds = {known_as(op) for op in ops if op not in inner}
    return len(kinds) == 1 and (left >= len(own) or len(own) == 1)


@dataclass(frozen=True)
class Remover:
    model: Model
    result: Program
    small: OracleGate
    """The result's."""

    def narrowest(self) -> Removal | None:
        """The narrowest removal of ops like the result's that cures the model, else the widest."""
        removal = None
        for key in likeness.key_ops(self.result, self.model.program, self.model.suspects):
            removal = self._first_cure(self._choices(key))
            # Without the ops that count its trips, a loop may never end. Then it goes itself.
            is_stopped = removal and removal.trial.obstacle is Obstacle.TIME_LIMIT
            if not (is_stopped and self.model.gate.build.oracle.runs):
                break
        return removal

    def culprit(self, cleared: Sequence[Op]) -> Removal | None:
        """The removal of one kind of op that the model needs to fail once `cleared` are gone.

        It cures the model by itself, unless `cleared` are a second cause.
        """
        kinds = [ops for ops in self._likely_kinds() if not set(cleared).issuperset(ops)]

        def cures(last: int) -> bool:
            removal = self.take_out([*cleared, *itertools.chain(*kinds[: last + 1])], insist=True)
            return removal is not None and removal.cures

        if not kinds or not cures(len(kinds) - 1):
            return None
        runner = self.small.runner
        last = runner.first_that(range(len(kinds) - 1), cures, runner.whole_jobs)
        return self.take_out(kinds[last], insist=True)

    def take_out(self, ops: Sequence[Op], *, insist: bool = False) -> Removal | None:
        """None if no valid program lacks `ops`.

        With `insist`, even the same failure is suspected to come from the gap that they leave.
        """
        attempts: list[Removal] = []
        for gap in Gap:
            if not (removal := self._attempt(ops, gap, attempts)):
                continue
            attempts.append(removal)
            is_settled = removal.trial.fate is Fate.CURED or (gap is Gap.BYPASS and removal.cures)
            is_hopeless = removal.trial.obstacle in (Obstacle.TIME_LIMIT, Obstacle.LATE)
            if is_settled or is_hopeless or (attempts[0].persists and not insist):
                break
        best = min(
            attempts,
            key=lambda each: (each.trial.fate is not Fate.CURED, each.is_masked),
            default=None,
        )
        return best and replace(best, attempts=tuple(attempts))

    def fate(self, rest: Program) -> tuple[Trial, str]:
        """With the phase that it was compiled to, if its whole compile is long and needless."""
        gate = self.model.gate
        oracle, is_hang = gate.build.oracle, gate.build.policy.hang
        phases = oracle.diagnoser().phases(oracle.flags)
        if not phases or oracle.runs or is_hang or self.model.needs_whole_compile:
            return gate.fate(rest, PURPOSE), ""
        tried = gate.fate(rest, PURPOSE, limits.before_a_short_proof(gate.outcome))
        if tried.obstacle is not Obstacle.TIME_LIMIT:
            return tried, ""
        flags = [[*oracle.flags, *switch.words] for switch in phases.values()]
        place = gate.runner.first_that(
            flags, lambda words: self.small.with_flags(words).fails(self.result, PURPOSE)
        )
        if place < len(flags):
            short = gate.with_flags(flags[place])
            if short.fails(self.model.program, PURPOSE):
                return short.fate(rest, PURPOSE), list(phases)[place]
        return gate.fate(rest, PURPOSE), ""

    def _choices(self, key: Op) -> list[list[Op]]:
        """Those whose removal could confirm anything, narrowest first."""
        whole = self.model.program
        choices = list(likeness.ever_wider(self.result, key, whole))
        telling = [ops for ops in choices if is_telling(ops, self.result, whole)]
        of_one_kind = [ops for ops in telling if len(set(map(known_as, ops))) == 1]
        if of_one_kind and limits.is_slow(self.model.gate.outcome):
            # A narrower sentence is not worth the risk of a second long compile.
            choices = choices[choices.index(of_one_kind[-1]) :]
        return [
            ops for ops in choices if ops in telling or is_one_common_kind(ops, self.result, whole)
        ] or choices[:1]

    def _first_cure(self, choices: list[list[Op]]) -> Removal | None:
        runner, last = self.small.runner, None
        for removal in runner.each(self.take_out, choices, runner.whole_jobs):
            last = removal or last
            if last and not (last.persists or last.is_masked):
                return last
        return last and self.take_out(last.ops, insist=True)

    def _attempt(self, ops: Sequence[Op], gap: Gap, earlier: Sequence[Removal]) -> Removal | None:
        if not (rest := gap.left_by(self.model.program, ops)):
            return None
        tried, phase = self.fate(rest)
        if not tried.outcome.calls:  # It does not verify.
            return None
        removal = Removal(ops, rest, gap, tried, phase)
        if tried.fate is not Fate.OTHER:
            return removal
        other = Target.of([tried.outcome])
        if gap is Gap.BYPASS:
            # It has no control of its own. A failure that two kinds of gap share is of neither.
            is_masked = not any(other.matches(each.trial.outcome) for each in earlier)
        else:
            sever = partial(likeness.severed, self.model.program, ops, self.result, gap.mode)
            gapped = guarded(PURPOSE, sever)
            is_masked = gapped is not None and other.matches(self.fate(gapped)[0].outcome)
        return replace(removal, is_masked=is_masked)

    def _likely_kinds(self) -> list[list[Op]]:
        """Those that the error names, then the rarest, up to a share of the program."""
        kinds, by_uid = by_kind(self.model.program), self.model.program.graph.op_by_uid
        named = (known_as(by_uid[uid]) for uid in self.model.suspects if uid in by_uid)
        ordered = [kinds[kind] for kind in dict.fromkeys([*named, *kinds]) if kind in kinds]
        totals = list(itertools.accumulate(map(len, ordered)))
        return ordered[: bisect.bisect(totals, LARGEST_SHARE * totals[-1])] if totals else []
