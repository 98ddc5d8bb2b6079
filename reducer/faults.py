"""Faults of our own. A pass that trips over an odd program must not end a run of hours."""

from __future__ import annotations

import contextlib
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

PROGRAMMING_ERRORS = (
    LookupError,
    ValueError,
    TypeError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    RecursionError,
)


class PassFault(RuntimeWarning):
    """A fault of ours. The tests turn it into an error."""


@dataclass(frozen=True)
class Fault:
    where: str
    """A pass, a diagnosis, or the shape rule of an op."""
    error: str
    """The name of the exception."""
    traceback: str


_listener: ContextVar[Callable[[Fault], None] | None] = ContextVar("faults", default=None)


@contextlib.contextmanager
def reported_to(listener: Callable[[Fault], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(where: str, error: Exception) -> None:
    if listener := _listener.get():
        listener(Fault(where, type(error).__name__, "".join(traceback.format_exception(error))))


def guarded(name: str, action: Callable[[], T]) -> T | None:
    try:
        return action()
    except PROGRAMMING_ERRORS as error:
        report(name, error)
        message = f"{name} skipped an edit because of a fault in reduce: {type(error).__name__}"
        warnings.warn(message, PassFault, stacklevel=1)
        return None
