"""What the last round learned, in few lines."""

from __future__ import annotations

import re
from collections.abc import Iterable

SIZE_TRIED = re.compile(r"(.* at) (\d+)")


def merged(descriptions: Iterable[str]) -> list[str]:
    """Without repeats, and with the sizes that were tried for one axis on one line."""
    sizes: dict[str, set[int]] = {}
    for description in descriptions:
        if match := SIZE_TRIED.fullmatch(description):
            sizes.setdefault(match[1], set()).add(int(match[2]))
        else:
            sizes.setdefault(description, set())
    return [f"{words} {_either(sorted(tried))}".rstrip() for words, tried in sizes.items()]


def _either(numbers: list[int]) -> str:
    words = list(map(str, numbers))
    return " or ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
