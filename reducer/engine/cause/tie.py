"""Ties a result to the model, and searches again if it has gone astray."""

from __future__ import annotations

import contextlib
import enum
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from oracles import Outcome
from reducer.engine.cause import controls
from reducer.engine.cause.arguments import GuiltyArguments, guilty_arguments
from reducer.engine.cause.blockers import Blocker, blocker_behind, sparing_blockers
from reducer.engine.cause.removal import (
    PURPOSE,
    Gap,
    Model,
    Removal,
    Remover,
    is_one_common_kind,
    is_telling,
)
from reducer.engine.compiling.context import Context
from reducer.engine.judging.fate import Fate
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.searching import Found, search
from reducer.engine.rewriting.steps import Attempt
from reducer.engine.search.explore import Verdict
from reducer.engine.search.order import size_of
from reducer.engine.search.steps import Move
from reducer.errors import Stopped
from reducer.ir import Op, Program
from reducer.passes.cutting.likeness import holders, key_ops

MOST_SEARCHES = 4
"""Each further one bars another edit. A failure that still slips away is reported as untied."""


class Basis(enum.Enum):
    """What is known of the tie between a result and the model."""

    CURED = enum.auto()
    """The model is cured without ops like the result's."""
    REWRITTEN = enum.auto()
    """It is cured by `Cause.rewrite` of such ops."""
    TWO_CAUSES = enum.auto()
    """It is cured only without those and `Cause.second`."""
    IN_PLACE = enum.auto()
    """They cannot be taken out, or are most of it. They fail as it has them, among neighbours."""
    ARGUMENTS = enum.auto()

    STOPPED = enum.auto()
    UNCHECKED = enum.auto()
    """The removal's trial gave no verdict."""
    MASKED = enum.auto()
    STILL_FAILS = enum.auto()
    TOO_WIDE = enum.auto()
    NO_OP = enum.auto()
    OTHER_OPS = enum.auto()
    """The model needs the removal's ops to fail, and the result does not."""
    EDIT = enum.auto()
    """An edit of the search makes healthy ops fail."""


CONFIRMED = (Basis.CURED, Basis.REWRITTEN, Basis.TWO_CAUSES, Basis.IN_PLACE, Basis.ARGUMENTS)


@dataclass(frozen=True)
class Cause:
    found: Found
    """The result that this is about. It counts for no other."""
    basis: Basis
    removal: Removal | None = None
    second: Removal | None = None
    arguments: GuiltyArguments | None = None
    bar: controls.Bar | None = None
    holder: Op | None = None
    """The loop that the removed ops lie in, where the result needs it too."""
    is_far: bool = False
    """The result's ops pass as the model has them."""
    blocker: Blocker | None = None
    rewrite: Attempt | None = None

    @property
    def is_confirmed(self) -> bool:
        return self.basis in CONFIRMED


def tie(found: Found, model: Model, context: Context, on_retry: Callable[[Cause], None]) -> Cause:
    """The cause of `found`, or of a sounder result. `on_retry` hears why there is a new search."""
    guard, cause = _Guard(found.gate), Cause(found, Basis.STOPPED)
    with contextlib.suppress(Stopped):
        for searches in range(1, MOST_SEARCHES + 1):
            context.events.step(Move(PURPOSE))
            cause = _Tying(cause.found, model, context, guard.culprit).cause()
            if cause.basis not in (Basis.OTHER_OPS, Basis.EDIT) or searches == MOST_SEARCHES:
                break
            on_retry(cause)
            model = replace(model, cure=None)  # It was for the ops of the earlier result.
            guard = guard.against(cause, _fresh_gate(model, found))
            if guard.culprit:
                model = replace(model, suspects=[op.uid for op in guard.culprit.ops])
            again = search(model.program, guard.gate, context.aside(PURPOSE), model.suspects, guard)
            cause = Cause(again if again.finished else cause.found, Basis.STOPPED)
            if not again.finished:
                break
    return cause


def early_controls(found: Found, model: Model, context: Context) -> None:
    """Runs those that need no answer from the model, so that `tie` finds them on record."""
    _Tying(found, model, context, None).early_controls()


def _fresh_gate(model: Model, found: Found) -> OracleGate:
    return replace(found.gate.under(found.gate.build), outcome=model.gate.outcome)


@dataclass(frozen=True)
class _Tying:
    found: Found
    model: Model
    context: Context
    known_culprit: Removal | None

    @property
    def _remover(self) -> Remover:
        return Remover(self.model, self.found.program, self.found.gate)

    def cause(self) -> Cause:
        if self.model.cure and (cause := self._by_rewrite(self.model.cure)):
            return cause
        # The controls that need no answer from the model run while its compile does.
        with self.context.runner.ahead(self.early_controls):
            own = self._remover.narrowest()
            if own and own.cures:
                return self._controlled(own)
        if own and not own.persists:
            return Cause(self.found, Basis.MASKED if own.is_masked else Basis.UNCHECKED, own)
        if arguments := guilty_arguments(self._remover):
            return Cause(self.found, Basis.ARGUMENTS, arguments=arguments)
        culprit = self.known_culprit or self._remover.culprit(own.ops if own else ())
        if culprit and culprit.cures:
            return self._controlled(culprit)
        if not own:
            return Cause(self.found, Basis.IN_PLACE if self._fails_in_place() else Basis.NO_OP)
        # All wrong results read alike, so a second one needs no further sign.
        may_have_two = culprit or self.found.gate.target.signature.kind == "mismatch"
        second = self._second_cause(own) if may_have_two else None
        return second or Cause(self.found, Basis.STILL_FAILS, own)

    def _by_rewrite(self, cure: Attempt) -> Cause | None:
        """It says as much as taking those ops out would, and so is held to the same controls."""
        result, whole = self.found.program, self.model.program
        ops = [whole.graph.op_by_uid[op.uid] for op in cure.step.ops]
        if not (rest := Gap.ARGUMENTS.left_by(whole, ops)):
            return None
        removal = Removal(ops, rest, Gap.ARGUMENTS, cure.trial)
        if not is_telling(removal.lost(whole), result, whole) or self._objection(removal):
            return None
        return Cause(self.found, Basis.REWRITTEN, rewrite=cure, is_far=self._is_far())

    def early_controls(self) -> None:
        self._is_far()
        if key := self._key():
            controls.suspect_cut(self.found.program, key, self.model.program, self.found.gate)

    def _controlled(self, removal: Removal) -> Cause:
        """`removal` cures the model."""
        return self._objection(removal) or self._confirmed(removal)

    def _objection(self, removal: Removal) -> Cause | None:
        result, whole, gate = self.found.program, self.model.program, self.found.gate
        control = removal.control(result)
        if control is not None and gate.shows_bug(control, controls.PURPOSE):
            return Cause(self.found, Basis.OTHER_OPS, removal)
        if key := self._key():
            bar = controls.suspect_cut(result, key, whole, gate)
            if not bar and removal.trial.fate is Fate.CURED:
                bar = controls.suspect_edit(result, key, whole, removal.rest, gate)
            if bar:
                return Cause(self.found, Basis.EDIT, removal, bar=bar)
        return None

    def _confirmed(self, removal: Removal) -> Cause:
        result, whole = self.found.program, self.model.program
        if not is_telling(removal.lost(whole), result, whole):
            is_tied = is_one_common_kind(removal.ops, result, whole) and self._fails_in_place()
            return Cause(self.found, Basis.IN_PLACE if is_tied else Basis.TOO_WIDE, removal)
        removal = sparing_blockers(removal, self._remover)
        return Cause(
            self.found,
            Basis.CURED,
            removal,
            holder=self._holder(removal),
            is_far=self._is_far(),
            blocker=blocker_behind(removal, self._remover),
        )

    def _second_cause(self, removal: Removal) -> Cause | None:
        """Reduces what is left of the model, to learn what fails there."""
        gate = _fresh_gate(self.model, self.found)
        other = search(removal.rest, gate, self.context.aside(PURPOSE))
        if not other.finished:
            raise Stopped
        instead = replace(self, found=other)
        alone = instead._remover.narrowest()
        if alone and alone.cures:
            return instead._confirmed(alone)
        rest = replace(self.model, program=removal.rest, suspects=())
        both = Remover(rest, other.program, other.gate).narrowest()
        if not (alone and alone.persists and both and both.cures):
            return None
        together = replace(both, ops=[*both.ops, *removal.ops], attempts=())
        if self._is_far():
            return instead._confirmed(together)
        if not is_telling(together.lost(self.model.program), other.program, self.model.program):
            return None
        blocker = Blocker(other.program, other.gate.outcome)
        return Cause(self.found, Basis.TWO_CAUSES, removal, second=both, blocker=blocker)

    def _key(self) -> Op | None:
        keys = key_ops(self.found.program, self.model.program, self.model.suspects)
        return next(iter(keys), None)

    def _holder(self, removal: Removal) -> Op | None:
        key, graph = self._key(), self.model.program.graph
        needed = holders(self.found.program.graph, key) if key else []
        is_held = all(holders(graph, graph.op_by_uid.get(op.uid, op)) for op in removal.ops)
        return needed[0] if needed and is_held else None

    def _fails_in_place(self) -> bool:
        fate = controls.fate_in_context(self.found.program, self.model.program, self.found.gate)
        return fate is Fate.SAME

    def _is_far(self) -> bool:
        """In the input, the bug may need ops that the last steps merged or bypassed."""
        result, most = self.found.program, 2 * size_of(self.found.program).ops
        earlier = next(each for each in self.found.trail if size_of(each).ops <= most)
        return all(
            controls.fate_in_context(each, self.model.program, self.found.gate) is Fate.CURED
            for each in (result, earlier)
        )


@dataclass(frozen=True)
class _Guard:
    """The gate of a further search, after the first one went astray."""

    gate: OracleGate
    bars: tuple[controls.Bar, ...] = ()
    culprit: Removal | None = None
    """Ops without which the input passes. A candidate must need them too."""

    def against(self, cause: Cause, gate: OracleGate) -> _Guard:
        if cause.bar:
            return _Guard(gate, (*self.bars, cause.bar), self.culprit)
        return _Guard(gate, self.bars, cause.removal)

    @property
    def rough(self) -> bool:
        return self.gate.rough

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        needed = {op.origin for op in self.culprit.ops} if self.culprit else set()
        lacks_culprit = needed and needed.isdisjoint(op.origin for op in candidate.graph.ops)
        if lacks_culprit or not all(bar.allows(candidate) for bar in self.bars):
            return Verdict(False)
        verdict = self.gate.decide(candidate, move, cancel, hurry)
        if not (verdict.kept and self.culprit):
            return verdict
        control = self.culprit.control(candidate)
        if control and self.gate.decide(control, Move(controls.PURPOSE), cancel, hurry).kept:
            return Verdict(False)
        return verdict

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        self.gate.accept(candidate, verdict)

    def review(self, best: Program) -> None:
        """The first search has done that."""

    def reconsider(self, trail: Sequence[Program], others: Sequence[Outcome]) -> Program | None:
        return self.gate.reconsider(trail, others)
