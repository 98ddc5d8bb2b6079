"""Markdown that holds text from a compiler or a program, which must never break out of it."""

from __future__ import annotations

import re
from collections.abc import Container

from reducer.report.plain import plain

BACKTICKS = re.compile(r"`+")
LONG_BACKTICKS = re.compile(r"`{17,}")
# A space that does not end a piece of code, as in `a = [1, 2]`.
JOINT = r" (?== )|(?<= =) |(?<=[\d\]],) (?=[-\d\[])"
PIECE = re.compile(rf"(\(?)(?:`([^`]+)`|(\S(?:\S|{JOINT})*?))([.,:;)]{{0,3}})(?!\S|{JOINT})")
PLAIN_WORD = re.compile(r"[^\W_](?:[^\W_]|['%-]|[.,](?=\d))*")
LINK = re.compile(r"https://[\w./#-]+")
TITLE = re.compile(r"# +(`*)(.*)\1")
BODY_LIMIT = 65_536
"""The characters that GitHub takes in an issue or a comment."""


def _delimited(text: str, least: int) -> tuple[str, str]:
    # GitHub's parser gives up on very long delimiters.
    text = LONG_BACKTICKS.sub("`" * 16, plain(text))
    longest = max(map(len, BACKTICKS.findall(text)), default=0)
    return "`" * max(longest + 1, least), text


def fence(text: str, language: str = "") -> str:
    delimiter, text = _delimited(text, 3)
    return f"{delimiter}{language}\n{text.strip(chr(10))}\n{delimiter}"


def code(text: str) -> str:
    """A span on one line. Inside it, `@name` pings nobody and `#1` links nothing."""
    delimiter, text = _delimited(" ".join(text.split()), 1)
    pad = " " if "`" in text or not text else ""
    return f"{delimiter}{pad}{text}{pad}{delimiter}"


def prose(text: str, links: Container[str] = ()) -> str:
    """A sentence on one line, in which every word that Markdown could act on is a span.

    The addresses in `links` stay links.
    """

    def piece(match: re.Match[str]) -> str:
        before, quoted, word, after = match.groups("")
        is_plain = PLAIN_WORD.fullmatch(word) or (word in links and LINK.fullmatch(word))
        return f"{before}{word if is_plain else code(quoted or word)}{after}"

    return PIECE.sub(piece, " ".join(plain(text).split()))


def title_and_body(report: str) -> tuple[str, str]:
    """The title is plain text, and empty unless the first line is a heading."""
    first, _, rest = report.lstrip().partition("\n")
    if not (heading := TITLE.fullmatch(first.strip())):
        return "", report
    return heading[2].strip(), rest.lstrip("\n")


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def clipped(text: str, limit: int) -> str:
    """Its start and its end, in about `limit` characters."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit * 3 // 4], text[len(text) - limit // 4 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out ...]\n{tail}"
