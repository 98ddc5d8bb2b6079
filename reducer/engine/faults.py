"""A pass that trips over an odd program must not end a run of hours."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class PassFault(RuntimeWarning):
    """A fault of ours. The tests turn it into an error."""


def guarded(name: str, action: Callable[[], T]) -> T | None:
    try:
        return action()
    except (
        LookupError,
        ValueError,
        TypeError,
        ArithmeticError,
        AssertionError,
        AttributeError,
        RecursionError,
    ) as error:
        message = f"{name} skipped an edit because of a fault in reduce: {type(error).__name__}"
        warnings.warn(message, PassFault, stacklevel=1)
        return None
