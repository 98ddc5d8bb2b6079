"""Finds the rewrites that cure a repro, and tries them on the whole model."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from oracles import Signature
from oracles.errors import Unreadable
from reducer.dialects.names import is_from_jax
from reducer.engine.compiling import limits
from reducer.engine.compiling.budget import Deadline
from reducer.engine.judging.fate import Fate, Trial
from reducer.engine.judging.gate import OracleGate
from reducer.engine.rewriting.versions import ModelVersion
from reducer.faults import guarded
from reducer.formats.source_lines import source_lines
from reducer.ir import Op, Program
from reducer.rewrites.catalogue import CATALOGUE
from reducer.rewrites.places import Offer, like_places, offers
from reducer.rewrites.rewrite import Rewrite, RewriteSite, rewritten

PURPOSE, WHOLE_PURPOSE = "rewrite", "rewrite of the whole input"
MOST_OFFERS = 40
"""Each costs a small compile. A repro of ten ops has about as many."""
MOST_AHEAD = 4
"""The first offers are the likeliest, so further jobs would mostly be wasted."""
MOST_WHOLE_TRIES, MOST_SLOW_TRIES = 6, 2
"""For one failure. A cure of the repro that fails twice on the model is seldom followed by luck."""
MOST_DECOMPOSITIONS = 3
"""Of one op, where each brings an op that fails in its turn."""


@dataclass(frozen=True)
class AppliedRewrite:
    """One rewrite of the whole model."""

    name: str
    words: str
    """Completes "it compiles with ..."."""
    failure: Signature
    """The one that it is for."""
    ops: Sequence[Op] = ()
    """As the model had them before. There are none for an upgrade of the whole model."""
    kinds: Sequence[str] = ()
    """Of the ops that `words` names."""
    rounds: bool = False
    jax: str = ""
    """What to write in the user's script, if that is JAX."""
    lines: Sequence[str] = ()
    """The user's, which made `ops`."""


@dataclass(frozen=True)
class Attempt:
    step: AppliedRewrite
    version: ModelVersion
    trial: Trial


Candidate = tuple[AppliedRewrite, ModelVersion]


@dataclass(frozen=True)
class ModelFailure:
    """One bug of a model, with a repro."""

    version: ModelVersion
    gate: OracleGate
    """For programs as large as the model."""
    repro: Program
    small_gate: OracleGate
    share: Deadline
    """The time for the repro. It stands still while the whole model compiles."""

    def attempts(self, most: int = MOST_WHOLE_TRIES) -> Generator[Attempt, None, None]:
        """Those that get the model past this bug, narrowest first."""
        if limits.is_slow(self.gate.outcome):
            most = min(most, MOST_SLOW_TRIES)
        with contextlib.closing(self._candidates()) as candidates:
            for step, version in itertools.islice(candidates, most):
                with self.share.paused():
                    trial = self.gate.fate(version.program, WHOLE_PURPOSE)
                if trial.fate in (Fate.CURED, Fate.OTHER):
                    yield Attempt(step, version, trial)

    def _candidates(self) -> Generator[Candidate, None, None]:
        # A reader that admits any dialect would not tell that the compiler lacks one.
        is_lenient = self.version.toolchain.lenient
        usable = [each for each in CATALOGUE if not (each.adds_dialect and is_lenient)]
        if self.version.model:
            # These keep the model in the user's own format.
            yield from self._rewrites([each for each in usable if each.sets_attributes])
            yield from self._upgrades()
            usable = [each for each in usable if not each.sets_attributes]
        yield from self._rewrites(usable)

    def _upgrades(self) -> Iterator[Candidate]:
        upgrades, signature = self.version.upgrades(), self.gate.target.signature
        with contextlib.suppress(Unreadable):
            while True:
                with self.share.paused():
                    upgrade = next(upgrades, None)
                if not upgrade:
                    return
                yield (
                    AppliedRewrite("upgrade", f"an upgrade to {upgrade[0]}", signature),
                    upgrade[1],
                )

    def _rewrites(self, catalogue: Sequence[Rewrite]) -> Iterator[Candidate]:
        whole, runner = self.version.program, self.gate.runner
        found = guarded(PURPOSE, lambda: list(offers(self.repro, whole, catalogue))) or []
        cure = partial(self._cure, self.repro, MOST_DECOMPOSITIONS)
        plans = runner.each(cure, found[:MOST_OFFERS], min(runner.jobs, MOST_AHEAD))
        with contextlib.closing(plans):
            for plan in filter(None, plans):
                for places in like_places(plan[0], self.repro, whole):
                    with contextlib.suppress(Unreadable):
                        yield self._applied(plan, places)

    def _cure(self, repro: Program, depth: int, offer: Offer) -> tuple[Offer, ...]:
        """`offer`, and those that must follow it at the same ops. Empty if it does not help."""
        changed = rewritten(repro, offer.rewrite, offer.places)
        fate = self.small_gate.fate(changed, PURPOSE).fate
        if fate is Fate.CURED:
            return (offer,)
        if fate is Fate.OTHER and offer.rewrite.by_kind and depth > 1:
            catalogue = [each for each in CATALOGUE if each.by_kind]
            for further in offers(changed, self.version.program, catalogue):
                if further.kind == offer.kind and (rest := self._cure(changed, depth - 1, further)):
                    return (offer, *rest)
        return ()

    def _applied(self, plan: Sequence[Offer], places: Sequence[RewriteSite]) -> Candidate:
        version, whole = self.version, self.version.program
        words = []
        for offer in plan:
            words.append(offer.words(version.program, places))
            version = version.rewritten(offer.rewrite, places)
        ops = [place.op for place in places]
        step = AppliedRewrite(
            "+".join(offer.rewrite.name for offer in plan),
            ", and then ".join(words),
            self.gate.target.signature,
            ops,
            plan[0].named_kinds(whole, places),
            any(offer.rewrite.rounds for offer in plan),
            plan[0].rewrite.jax if is_from_jax(whole.root) else "",
            source_lines(whole, whole, ops),
        )
        return step, version
