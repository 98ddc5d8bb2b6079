"""What counts as the same bug, and how many runs it takes to know."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from oracles import Outcome, Signature
from oracles.outcome import is_named
from oracles.signatures.likeness import covers, generalized

MISS_RISK = 0.1
"""The chance of rejecting a candidate that fails as often as the best one does."""
HURRIED_MISS_RISK, LAST_MISS_RISK = 0.3, 0.011
"""The same for an edit of one op, which the last round will try again, and in that round."""
FIRST_CLEAN, CLEAN_WEIGHT = 0.25, 2
"""The share of clean runs to expect at first, and how many runs an earlier share counts as."""
LEAST_CLEAN = 0.1
"""A dozen runs cannot show that a pass is rarer than this."""
UNSURPRISING = 0.2
"""Clean runs that were this likely for the best program do not show that a candidate is worse."""
MOST_TRIES = 12
"""Every rejected candidate costs this many runs, so a very rare bug is missed more often."""
MEMORY_FAULTS = ("SIGSEGV", "SIGBUS")
"""These depend on what lies in memory, so they may come in some runs only."""
AMPLE_SEVERITY = 50.0
"""An error this many times the tolerance is no rounding, however large the input's was."""


def is_same_crash(first: Signature, second: Signature) -> bool:
    """For memory bugs, whose signal and innermost frame vary from run to run."""
    if first.kind != "signal" or second.kind != "signal" or first.stage != second.stage:
        return False
    if first.stage and (first.weak or first.frames[-1:] == second.frames[-1:]):
        return True
    shared = len(set(first.frames) & set(second.frames))
    is_alike = shared >= max(min(len(first.frames), len(second.frames)) - 1, 1)
    return is_alike or _share_a_call(first, second)


def _share_a_call(first: Signature, second: Signature) -> bool:
    return _runs_into(first, second) or _runs_into(second, first)


def _runs_into(first: Signature, second: Signature) -> bool:
    """Whether the innermost frame of `first` that has a name makes the same call in `second`."""
    calls = (pair for pair in pairwise(first.frames) if not is_named(pair[0]) and is_named(pair[1]))
    has_unnamed_top = bool(first.frames) and not is_named(first.frames[0])
    return has_unnamed_top and next(calls, None) in set(pairwise(second.frames))


def _common(signatures: Sequence[Signature]) -> Signature | None:
    """What is left of a failure that never reads the same twice."""
    first = signatures[0]
    if first.kind == "signal" and first.stage:
        frames = tuple(f for f in first.frames if all(f in each.frames for each in signatures))
        alike = all((each.kind, each.stage) == (first.kind, first.stage) for each in signatures)
        return replace(first, frames=frames, weak=not frames) if alike else None
    common: Signature | None = first
    for each in signatures:
        common = common and generalized(common, each)
    return common


@dataclass(frozen=True)
class Target:
    signature: Signature
    severity: float = 0.0
    """The least that a mismatch must keep, so that it cannot fade into rounding noise."""
    rate: float = 1.0
    """The share of runs that show the bug."""
    hits_needed: int = 1
    by_products: frozenset[str] = frozenset()
    """The input's other ways to fail. They say little about a candidate."""
    frames_vary: bool = False
    """The signal and the innermost frame have been seen to change."""
    clean: float = FIRST_CLEAN
    """For a flaky bug, the share of runs with no sign of it: neither itself nor a by-product."""

    @classmethod
    def of(cls, samples: Sequence[Outcome]) -> Target:
        """Aims at the commonest failure among `samples`, of which at least one failed."""
        failures = [(each.signature, each) for each in samples if each.signature]

        def support(signature: Signature) -> tuple[bool, int, int]:
            equal = sum(other.exact == signature.exact for other, _ in failures)
            alike = sum(
                other.exact == signature.exact or is_same_crash(signature, other)
                for other, _ in failures
            )
            return not signature.weak, alike, equal

        signature, outcome = max(failures, key=lambda failure: support(failure[0]))
        seen = [each for each, _ in failures]
        varies = any(
            each.exact != signature.exact and _share_a_call(signature, each) for each in seen
        )
        target = cls(signature, min(outcome.severity / 4, AMPLE_SEVERITY), frames_vary=varies)
        is_scattered = support(signature)[1] < len(seen) / 2 < len(set(seen))
        if is_scattered and (common := _common(seen)):
            target = replace(target, signature=common, frames_vary=common.kind == "signal")
        return target if all(map(target.matches, samples)) else target.flaky(samples)

    def flaky(self, samples: Sequence[Outcome]) -> Target:
        """The same bug, now known to show only in some runs."""
        loose = replace(self, hits_needed=max(self.hits_needed, 2))
        passes = sum(not each.signature for each in samples)
        clean = (passes + CLEAN_WEIGHT * self.clean) / (len(samples) + CLEAN_WEIGHT)
        return replace(loose.with_by_products(samples), rate=loose.share(samples), clean=clean)

    def widened(self, other: Signature) -> Target | None:
        """The same bug, if `other` is it too. None unless the two are nearly the same."""
        if is_same_crash(self.signature, other):
            return replace(self, frames_vary=True)
        signature = generalized(self.signature, other)
        return replace(self, signature=signature) if signature else None

    @property
    def is_flaky(self) -> bool:
        return self.hits_needed > 1

    @property
    def is_crash(self) -> bool:
        """An error that the compiler meant to give comes every time. A crash may not."""
        return self.signature.kind in ("signal", "check")

    def matches(self, outcome: Outcome) -> bool:
        if outcome.status != "failed" or not outcome.signature or outcome.severity < self.severity:
            return False
        if any(covers(self.signature, each) for each in (outcome.signature, *outcome.others)):
            return True
        ours, theirs = self.signature, outcome.signature
        may_vary = self.is_flaky or self.frames_vary or _share_a_call(ours, theirs)
        return may_vary and is_same_crash(ours, theirs)

    def suggests(self, outcome: Outcome) -> bool:
        """Whether it is the bug, or its signal without a trace, as the input sometimes gave.

        The latter is trusted only until a search has had to go back.
        """
        ours, theirs = self.signature, outcome.signature
        if theirs and theirs.weak and theirs.exact in self.by_products and self.hits_needed == 2:
            return ours.kind == theirs.kind == "signal" and ours.code == theirs.code
        return self.matches(outcome)

    def with_by_products(self, outcomes: Iterable[Outcome]) -> Target:
        """`outcomes` are of a program that has the bug."""
        others = {o.signature.exact for o in outcomes if o.signature and not self.matches(o)}
        return replace(self, by_products=self.by_products | others)

    def is_other_failure(self, outcome: Outcome) -> bool:
        if not outcome.signature or self.matches(outcome):
            return False
        return not covers(self.signature, outcome.signature)

    def share(self, samples: Sequence[Outcome]) -> float:
        return sum(map(self.matches, samples)) / len(samples)

    def lead(self, samples: Sequence[Outcome]) -> int:
        """How many more of `samples` show this bug than show the commonest other failure.

        A weak one is no rival, since it is never chosen over one that tells more.
        """
        others = [
            each
            for each in samples
            if each.signature and each.signature.weak <= self.signature.weak
            if not self.matches(each)
        ]
        rival = sum(map(Target.of(others).matches, others)) if others else 0
        return sum(map(self.matches, samples)) - rival

    def verdict(self, samples: Sequence[Outcome], risk: float = MISS_RISK) -> bool | None:
        """A sequential test. None while more runs are needed.

        A miss counts by how seldom a program with the bug gives it: where the input never passed,
        one pass is enough. A hit after more clean runs than were likely may be luck, so it needs
        a second.
        """
        hits = sum(map(self.suggests, samples))
        if not self.is_flaky:
            return hits > 0
        misses = [each for each in samples if not self.suggests(each)]
        unclear = sum(bool(s.signature and s.signature.exact in self.by_products) for s in misses)
        cleans = len(misses) - unclear
        chance = max(self.clean, LEAST_CLEAN) ** cleans
        if hits >= self.hits_needed - (chance >= UNSURPRISING):
            return True
        chance *= (1 - min(self.rate, 0.7)) ** (unclear / 2)
        is_over = chance <= risk ** (1 + hits / 2) or cleans + unclear / 2 >= MOST_TRIES
        return False if is_over else None
