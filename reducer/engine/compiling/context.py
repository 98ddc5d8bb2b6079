"""What every stage is given."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles import Outcome
from reducer.engine.compiling.budget import Budget
from reducer.engine.compiling.runner import Runner
from reducer.engine.search.steps import Move
from reducer.ir import Program


class Events:
    """What a stage tells as it goes, from any thread. These ignore it."""

    def note(self, text: str) -> None:
        """Something that the user should know. It is kept in the result."""

    def tell(self, text: str, *, verbose: bool = False) -> None:
        """How the work goes. It is not kept."""

    def step(self, move: Move, improved: Program | None = None) -> None:
        """A candidate was decided, or a stage begins. `improved` is the result from now on."""

    def other_failure(self, program: Program, outcome: Outcome) -> None:
        """A candidate failed in another way than the input."""


@dataclass
class _Aside(Events):
    outer: Events
    name: str

    def note(self, text: str) -> None:
        self.outer.note(text)

    def tell(self, text: str, *, verbose: bool = False) -> None:
        self.outer.tell(text, verbose=verbose)

    def step(self, move: Move, improved: Program | None = None) -> None:
        self.outer.step(Move(f"{self.name}: {move.pass_name}"))


@dataclass(frozen=True)
class Context:
    runner: Runner
    folder: Path
    """For files that need not outlast the run."""
    budget: Budget = field(default_factory=Budget)
    events: Events = field(default_factory=Events)

    def aside(self, name: str) -> Context:
        """For a search whose programs are not the result."""
        return replace(self, events=_Aside(self.events, name))

    def silent(self) -> Context:
        """For work that is done ahead of need."""
        return replace(self, events=Events())
