"""Group testing: which of many changes to try in one candidate.

Each change has a risk of losing the bug. A rejected group raises the risks of its members until
they add up to one, as in probabilistic delta debugging. So the next group takes half of them.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

GROUP_RISK = 0.51
"""A verdict tells most when it could go either way."""
TELLING = 2
"""Once a change has lost the bug at this many ops of one role, it is taken to at the others."""


@dataclass(frozen=True)
class Rejections(Generic[Key]):
    groups: tuple[frozenset[Key], ...] = ()
    """Each holds a change that loses the bug. None holds another, which would explain it."""

    def plus(self, group: Iterable[Key]) -> Rejections[Key]:
        new = frozenset(group)
        if not new or any(each <= new for each in self.groups):
            return self
        return Rejections((*(each for each in self.groups if not new <= each), new))

    def among(self, keys: Collection[Key]) -> Rejections[Key]:
        """Once all other changes have been made, or can no longer be."""
        whole = tuple(each for each in self.groups if all(key in keys for key in each))
        rest = Rejections(whole)
        for group in self.groups:
            if group not in whole:
                rest = rest.plus(key for key in group if key in keys)
        return rest

    @property
    def guilty(self) -> list[Key]:
        """The changes that lose the bug by themselves."""
        return [key for group in self.groups if len(group) == 1 for key in group]

    def longest_run(self, keys: Sequence[Key]) -> list[Key]:
        """Of `keys` that no rejection blames, or the first half of a rejected group."""
        blamed = frozenset().union(*self.groups)
        free = (list(run) for is_blamed, run in groupby(keys, blamed.__contains__) if not is_blamed)
        halves = ([key for key in keys if key in each][: len(each) // 2] for each in self.groups)
        return max([*free, *halves], key=len, default=[])

    def safest(self, priors: Mapping[Key, float]) -> tuple[list[Key], float]:
        """The next group, and its chance of being kept. Equal risks go in the order of `priors`."""
        risks = dict(priors)
        for group in self.groups:
            if len(group) > 1:
                chance = 1 - math.prod(
                    1 - risks[key] for key in sorted(group, key=risks.__getitem__)
                )
                risks |= {key: min(risks[key] / chance, 1) for key in group}
        chosen: list[Key] = []
        total = 0.0
        for key in sorted(risks, key=risks.__getitem__):
            if chosen and total + risks[key] > GROUP_RISK:
                break
            chosen.append(key)
            total += risks[key]
        return chosen, 1 - total


NONE: Rejections[Any] = Rejections()
