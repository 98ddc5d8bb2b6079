"""Changes to the user's flags, and the searches for those under which the result passes."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from oracles.diagnosis import Role, Switch, Trace
from oracles.flags import group_flags
from reducer.engine.diagnosis.inquiry import Setup
from reducer.engine.diagnosis.pipeline import pipelines
from reducer.engine.judging.fate import Fate

MOST_PASSES = 3
"""With more of them off, it is no longer a narrow workaround."""


def flag_name(word: str) -> str:
    return word.partition("=")[0]


class Breadth(enum.IntEnum):
    """How much of the compiler's work a remedy gives up."""

    FEATURE = enum.auto()
    PASS = enum.auto()
    PASSES = enum.auto()
    LEVEL = enum.auto()
    USER_FLAG = enum.auto()


@dataclass(frozen=True)
class Remedy:
    add: tuple[str, ...] = ()
    remove: tuple[tuple[str, ...], ...] = ()
    """Flags of the user's, each with its values."""
    breadth: Breadth = Breadth.FEATURE
    is_harmless: bool = True
    """Otherwise only the results can show that the program still means the same."""

    def applied(self, flags: Sequence[str]) -> list[str]:
        kept = (group for group in group_flags(flags) if group not in self.remove)
        return [*(word for group in kept for word in group), *self.add]


@dataclass(frozen=True)
class Bench:
    """Tries remedies on the reduced program."""

    setup: Setup
    purpose: str

    def fate(self, remedy: Remedy) -> Fate:
        flags = remedy.applied(self.setup.oracle.flags)
        return self.setup.with_flags(flags).trial(self.purpose).fate

    def cures(self, remedy: Remedy) -> bool:
        return self.fate(remedy) is Fate.CURED

    def switching(self, *switches: Switch) -> Remedy:
        words = tuple(word for switch in switches for word in switch.words)
        names = {*map(flag_name, words), *(n for each in switches for n in each.also_replaces)}
        groups = group_flags(self.setup.oracle.flags)
        return Remedy(words, tuple(g for g in groups if flag_name(g[0]) in names))

    def curing_switches(self, switches: Sequence[Switch]) -> Iterator[Remedy]:
        """There are many, and few cure. So a group under which the bug stays is dropped whole."""
        if not switches:
            return
        together = self.switching(*switches)
        if len(switches) == 1:
            yield from filter(self.cures, [together])
            return
        clash = len(set(map(flag_name, together.add))) < len(together.add)
        if clash or self.fate(together) is not Fate.SAME:
            first, second = switches[: len(switches) // 2], switches[len(switches) // 2 :]
            with self.setup.gate.runner.ahead(list, self.curing_switches(second)):
                yield from self.curing_switches(first)
                yield from self.curing_switches(second)

    def without(self, names: Sequence[str]) -> Remedy | None:
        diagnoser = self.setup.oracle.diagnoser()
        switch = diagnoser.without(sorted(names), self.setup.oracle.flags)
        if not (remedy := self.switching(switch) if switch else self._not_asking_for(names)):
            return None
        is_harmless = all(diagnoser.role(name) is Role.OPTIONAL for name in names)
        breadth = Breadth.PASS if len(names) == 1 else Breadth.PASSES
        return replace(remedy, breadth=breadth, is_harmless=is_harmless)

    def _not_asking_for(self, names: Sequence[str]) -> Remedy | None:
        """For passes that the user's flags name, alone or in a pipeline."""
        setup = self.setup
        for each in pipelines(self.setup):
            kept = [s for s in each.stages if s.text.partition("{")[0].strip() not in names]
            if 0 < len(kept) < len(each.stages):
                setup = each.with_stages(setup, kept)
        before, after = group_flags(self.setup.oracle.flags), group_flags(setup.oracle.flags)
        after = [group for group in after if flag_name(group[0]).lstrip("-") not in names]
        add = tuple(word for group in after if group not in before for word in group)
        remove = tuple(group for group in before if group not in after)
        return Remedy(add, remove) if remove else None

    def curing_passes(self, names: Sequence[str]) -> Iterator[str]:
        """Those of `names` that can each be turned off to cure it, in order."""

        def cures(name: str) -> bool:
            remedy = self.without([name])
            return remedy is not None and self.cures(remedy)

        role = self.setup.oracle.diagnoser().role
        names = [name for name in names if role(name) is not Role.REQUIRED]
        return itertools.compress(names, self.setup.gate.runner.each(cures, names))

    def curing_set(
        self,
        trace: Trace,
        cures: Callable[[Remedy], bool],
        known: Sequence[str] = (),
        width: int | None = None,
    ) -> list[str]:
        """Passes that cure it together, where those `known` to be among them do not alone.

        Any that ran may be needed: one that changed nothing can act once another is off.
        """

        def holds(names: Sequence[str]) -> bool:
            remedy = self.without(names) if names else None
            return remedy is not None and cures(remedy)

        role, chosen = self.setup.oracle.diagnoser().role, list(known)
        rest = [name for name in trace.names if role(name) is Role.OPTIONAL and name not in known]
        if not (rest and holds(chosen + rest)):
            return []
        while rest and len(chosen) < MOST_PASSES:
            # The last pass of the shortest run of them that cures it is needed.
            runs = [chosen + rest[:count] for count in range(1, len(rest))]
            *rest, needed = rest[: self.setup.gate.runner.first_that(runs, holds, width) + 1]
            chosen.append(needed)
            if holds(chosen):
                return chosen
        return []
