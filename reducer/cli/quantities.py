"""Times, sizes and counts, as people write and read them."""

from __future__ import annotations

import re

import typer

NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
DURATION = re.compile(rf"(?:{NUMBER}d)?(?:{NUMBER}h)?(?:{NUMBER}m(?:in)?)?(?:{NUMBER}s?)?")
SIZE = re.compile(rf"{NUMBER} ?(?:([KMGT])i?)?B?", re.IGNORECASE)


def parse_duration(text: str) -> float:
    """In seconds."""
    match = DURATION.fullmatch(text.strip())
    if not match or not match[0]:
        raise typer.BadParameter(f"{text!r} is no time. Write it as 90, 90s, 20m or 1h30m.")
    units = zip(match.groups(), (86400, 3600, 60, 1), strict=True)
    return sum(float(number) * unit for number, unit in units if number)


def parse_size(text: str) -> int:
    """In bytes. A bare number is refused, since `8` is never meant as 8 bytes."""
    match = SIZE.fullmatch(text.strip())
    if not match or match[0] == match[1]:
        raise typer.BadParameter(f"{text!r} is no size. Write it as 512M or 8G.")
    power = " KMGT".index((match[2] or " ").upper())
    return int(float(match[1]) * (1 << 10 * power))


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
