"""A search is a tree of steps: each names a candidate, and what to do for either verdict.

A search never sees a process or a clock. Since both continuations can be followed ahead of the
verdict, any search runs in parallel and still ends where it would with one job.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from reducer.ir import Program


@dataclass(frozen=True)
class Move:
    pass_name: str
    description: str = ""
    """Completes "it compiles ...". Empty for a move of many things at once."""
    key: Hashable = None
    """If set, the move is not repeated while the program keeps its ops."""
    renames: bool = False
    """It changes only names, so the candidate need not be smaller."""
    redo: Callable[[Program], Program | None] | None = None
    """Makes the same move on another program."""


@dataclass(frozen=True)
class Step:
    base: Program
    build: Callable[[], Program | None]
    move: Move
    kept: Then
    rejected: Callable[[], Step | None]
    odds: float
    """A guess at the chance that the candidate is kept. It only steers speculation."""


Then = Callable[[Program], Step | None]
Search = Callable[[Program, Then], Step | None]


def finish(program: Program) -> None:
    """The end of all searches."""


def deferred(program: Program, onward: Callable[[], Step | None]) -> Step:
    """A step that tries nothing. It keeps a long run of idle searches off the call stack."""
    return Step(program, lambda: None, Move(""), finish, onward, 0)


def sequence(searches: Sequence[Search]) -> Search:
    def start(index: int, then: Then, program: Program) -> Step | None:
        if index == len(searches):
            return then(program)
        return searches[index](program, partial(start, index + 1, then))

    return lambda program, then: start(0, then, program)


def on_change(search: Search, again: Search) -> Search:
    """`search`, followed by `again` if it kept anything."""

    def start(program: Program, then: Then) -> Step | None:
        return search(program, lambda new: then(new) if new is program else again(new, then))

    return start


def when(condition: Callable[[Program], bool], search: Search) -> Search:
    return lambda program, then: search(program, then) if condition(program) else then(program)
