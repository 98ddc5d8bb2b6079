"""Compares signatures word by word, where `<name>` stands for any one word."""

from __future__ import annotations

import re
from dataclasses import replace

from oracles.outcome import Signature
from oracles.signatures.frames import MAX_FRAMES
from oracles.signatures.masking import NAME, mask, without_bare_names

MOST_VARYING = 0.5
"""The share of its words in which a message may differ, and still be the same one."""
STORED_MESSAGE = 400
"""Version 1 cut a message at this many characters."""
PUNCTUATED = re.compile(r"""^(['"`(\[{]*).*?(['"`)\]}:;,.]*)$""")


def covers(wanted: Signature, seen: Signature) -> bool:
    """Whether `seen` is the failure `wanted`, whose names may be any words."""
    return (
        _setting(wanted) == _setting(seen)
        and _reads_as(wanted.message, seen.message)
        and _reads_as(wanted.detail, seen.detail)
    )


def generalized(first: Signature, second: Signature) -> Signature | None:
    """What covers both, if they differ in a few words only."""
    if _setting(first) != _setting(second):
        return None
    message, detail = _blend(first.message, second.message), _blend(first.detail, second.detail)
    if message is None or detail is None:
        return None
    return replace(first, message=message, detail=detail)


def remasked(stored: Signature) -> Signature:
    """A signature of version 2, without the names that only version 3 hides."""
    message, detail = map(without_bare_names, (stored.message, stored.detail))
    return replace(stored, message=message, detail=detail if " " in detail else stored.detail)


def was_stored_as(today: Signature, stored: Signature) -> bool:
    """Whether earlier rules could have given `stored` for this failure, in any release.

    Today's may hide more or less of the message, and may add a pass and a detail.
    """
    if remasked(stored).stable == today.stable:
        return True
    named = [list(each.named_frames) for each in (stored, today)]
    if today.frames[MAX_FRAMES:-1]:
        del named[1][0]  # The first name below unnamed frames was not kept.
    files = [each.place.partition(":")[0] for each in (stored, today)]
    if (today.kind, today.code) != (stored.kind, stored.code) or any(
        old and old != new for old, new in (named, files, (stored.stage, today.stage))
    ):
        return False
    old, new = (mask(each.message).split() for each in (stored, today))
    if len(stored.message) >= STORED_MESSAGE:
        old, new = old[: len(new)][:-1], new[: len(old)][:-1]
    return len(old) == len(new) and all(
        _fits(one, other) or _fits(other, one) for one, other in zip(old, new, strict=True)
    )


def _setting(signature: Signature) -> Signature:
    return replace(signature, message="", detail="", weak=False)


def _pairs(first: str, second: str) -> list[tuple[str, str]] | None:
    ones, others = first.split(), second.split()
    return list(zip(ones, others, strict=True)) if len(ones) == len(others) else None


def _fits(wanted: str, word: str) -> bool:
    if NAME not in wanted:
        return wanted == word
    return word.startswith(wanted.partition(NAME)[0]) and word.endswith(wanted.rpartition(NAME)[2])


def _reads_as(wanted: str, text: str) -> bool:
    pairs = _pairs(wanted, text)
    return pairs is not None and all(_fits(*pair) for pair in pairs)


def _blend(first: str, second: str) -> str | None:
    if (pairs := _pairs(first, second)) is None:
        return None
    words = first.split()
    changed = [index for index, pair in enumerate(pairs) if not _fits(*pair)]
    if len(changed) > MOST_VARYING * len(pairs):
        return None
    for index in changed:
        marks = {PUNCTUATED.sub(rf"\1{NAME}\2", word, count=1) for word in pairs[index]}
        words[index] = marks.pop() if len(marks) == 1 else NAME
    return " ".join(words)
