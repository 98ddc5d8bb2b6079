"""A search is a tree of steps: each names a candidate, and what to do for either verdict.

A search never sees a process or a clock. Since both continuations can be followed ahead of the
verdict, any search runs in parallel and still ends where it would with one job.

To write one, define a `Position` and give the first one to `searching`.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

from reducer.ir import Program

Key = TypeVar("Key", bound=Hashable)


class Odds(float, enum.Enum):
    """A guess at the chance that a candidate is kept. It only steers what is run ahead.

    With two jobs, the second follows the likelier verdict.
    """

    NONE = 0.0
    NEARLY_EVEN = 0.45
    TOSS_UP = 0.49
    """Just under a half, so that the rejection is run ahead: it needs no new program."""
    EVEN = 0.5
    OVER_EVEN = 0.55
    LIKELY = 0.8
    NEARLY_SURE = 0.9


@dataclass(frozen=True)
class SizeTried:
    """The key of a move that sets one class of extents."""

    extent: tuple[int, ...]
    """It starts with the uid of a value or an op."""
    axis: str = field(compare=False)
    """As people would name it."""
    size: int


@dataclass(frozen=True)
class Move:
    pass_name: str
    description: str = ""
    """Completes "it compiles ...". Empty for a move of many things at once."""
    key: Hashable = None
    """If set, the move is not repeated until what it concerns has changed."""
    renames: bool = False
    """It changes only names, so the candidate need not be smaller."""
    redo: Callable[[Program], Program | None] | None = None
    """Makes the same move on another program."""
    about: int | None = None
    """The uid of the op that it changes, if that is just one."""
    deletes: bool = False
    """The last round tries it again if any op has gone since, so that no single op can go."""


@dataclass(frozen=True)
class Proposal:
    move: Move
    build: Callable[[], Program | None]
    """If it gives nothing smaller, the proposal counts as rejected and costs no compile."""
    odds: float


SKIP = Proposal(Move(""), lambda: None, Odds.NONE)
"""Tries nothing. It also keeps a long run of idle searches off the call stack."""


class Position(Protocol):
    """How far one search has come. None stands for a search that is over."""

    def candidate(self) -> Proposal | None: ...

    def after(self, kept: Program | None) -> Position | None:
        """`kept` is the candidate, or None if it was rejected."""
        ...


@dataclass(frozen=True)
class Step:
    base: Program
    proposal: Proposal
    kept: Then
    rejected: Callable[[], Step | None]


Then = Callable[[Program], Step | None]
Search = Callable[[Program, Then], Step | None]


def finish(program: Program) -> None:
    """The end of all searches."""


def searching(first: Callable[[Program], Position | None]) -> Search:
    def step(state: Position | None, program: Program, then: Then) -> Step | None:
        if not state or not (proposal := state.candidate()):
            return then(program)
        return Step(
            program,
            proposal,
            lambda kept: step(state.after(kept), kept, then),
            lambda: step(state.after(None), program, then),
        )

    return lambda program, then: step(first(program), program, then)


def sequence(searches: Sequence[Search]) -> Search:
    def start(index: int, then: Then, program: Program) -> Step | None:
        if index == len(searches):
            return then(program)
        return searches[index](program, partial(start, index + 1, then))

    return lambda program, then: start(0, then, program)


def for_each(parts: Callable[[Program, frozenset[Key]], Iterable[tuple[Key, Search]]]) -> Search:
    """Runs the search of each part once. `parts` lists those that are not yet done."""

    def start(then: Then, done: frozenset[Key], program: Program) -> Step | None:
        for key, search in parts(program, done):
            onward = partial(start, then, done | {key})
            return Step(program, SKIP, finish, partial(search, program, onward))
        return then(program)

    return lambda program, then: start(then, frozenset(), program)


def on_change(search: Search, again: Search) -> Search:
    """`search`, followed by `again` if it kept anything."""

    def start(program: Program, then: Then) -> Step | None:
        return search(program, lambda new: then(new) if new is program else again(new, then))

    return start


def when(condition: Callable[[Program], bool], search: Search) -> Search:
    return lambda program, then: search(program, then) if condition(program) else then(program)
