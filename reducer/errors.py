"""What a reduction raises. Each message names the file, the cause and the next step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oracles import Outcome


class ReduceError(Exception):
    """The input or the set-up is bad."""

    exit_status = 2

    def __init__(self, message: str = "", outcomes: Sequence[Outcome] = ()) -> None:
        super().__init__(message)
        self.outcomes = tuple(outcomes)
        """The runs of the input, where they are why it was refused."""
        self.calls = 0
        """The compiler runs that were made before it."""


class InputError(ReduceError):
    """The input cannot be read as a program."""


class DoesNotFail(ReduceError):
    """The input does not show a failure."""

    exit_status = 1


class Interrupted(ReduceError):
    """We were told to stop before there was any result."""

    exit_status = 130


class StaleCheckpoint(ReduceError):
    """The checkpoint is damaged, or is that of another input, command or compiler."""


class MachineTrouble(ReduceError):
    """The disk, the memory or the output folder is taken up. It says nothing about the input."""


class Stopped(Exception):
    """The budget ended, or the user asked us to stop. It never reaches the user."""
