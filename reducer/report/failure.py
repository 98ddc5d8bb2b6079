"""A failure in words: what happens, and the few lines of output that tell it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from oracles import Signature

ERROR_LINE = re.compile(
    r"\berror\b|Error\b|^F\d{4} |: F |Assertion|UNREACHABLE|LLVM ERROR|MISMATCH|ERROR"
)
# A stack frame, a dump of the program, or a banner that brings in something else.
NEW_TOPIC = re.compile(
    r'^\s*(?:#\w+ |@ |\d+\.?\s|\*\*\*|File ")|:$|^(?i:please) '
    r'|^"?(?:builtin\.)?module\b|^Fatal Python'
)
ASIDE = re.compile(r"Program arguments:|^\+ |: note: called from$")
LOG_PREFIX = re.compile(r"^(?:[IWEF]\d{4} [\d:.]+ +\d+|\d{4}-\d\d-\d\d [\d:.]+: [IWEF]) ")
FRAME_NOISE = re.compile(r"(?<= ) *0x[\da-f]{12,} +| \([^\s()]+\+0x[\da-f]+\)$")
MASK = re.compile(r"<\w+>")
WORD = re.compile(r"[A-Za-z_]{2,}")
FOLLOWING_LINES, LAST_LINES, LINE_LENGTH = 3, 4, 400
"""An error goes on for a line or two, with its op. The zip has all the rest."""
KEPT_LINE_LENGTH = 4_000
WITHOUT_THE_BUG = {
    "hang": "It compiles in time",
    "mismatch": "No wrong result shows",
    "accepted": "The failure goes away",
}


def without_the_bug(signature: Signature) -> str:
    """What each of `Result.matters` completes."""
    if signature.running and signature.kind != "mismatch":
        return "It runs"
    return WITHOUT_THE_BUG.get(signature.kind, "It compiles")


def with_short_lines(output: str) -> str:
    """A compiler may dump a megabyte of IR on one line, which nobody reads and no search should."""
    return "\n".join(_cut(line, KEPT_LINE_LENGTH) for line in output.split("\n"))


def _cut(line: str, limit: int) -> str:
    return line[:limit] + " [...]" * (len(line) > limit)


def error_words(signature: Signature, output: str, match: str | None = None) -> str:
    """The signature's message as the compiler printed it, with nothing masked. May be empty."""
    lines = _lines(output)
    if (index := _error_index(signature, lines, match)) is None:
        return ""
    line, words = lines[index], _words(signature.message)
    start = re.search(rf"(?<![^\s\]])['\"`(\[]?{words[0]}", line) if words else None
    return " ".join(line[start.start() if start else 0 :].split())


def telling_lines(signature: Signature, output: str, match: str | None = None) -> str:
    """The error, and the lines that name its pass and its stack frames."""
    lines = _lines(output)
    chosen = set(_naming(signature, lines))
    if (index := _error_index(signature, lines, match)) is not None:
        following = range(index + 1, len(lines))
        related = takewhile(lambda each: not NEW_TOPIC.search(lines[each]), following)
        chosen |= {index, *islice(related, FOLLOWING_LINES)}
    shown = [lines[each] for each in sorted(chosen)] or lines[-LAST_LINES:]
    shown = [FRAME_NOISE.sub("", line) if "::" in line else line for line in shown]
    return "\n".join(_cut(LOG_PREFIX.sub("", line), LINE_LENGTH) for line in shown)


def _lines(output: str) -> list[str]:
    lines = map(str.rstrip, output.split("\n"))
    return [line for line in lines if line.strip(" \t^~") and not ASIDE.search(line)]


def _words(text: str) -> list[str]:
    return WORD.findall(MASK.sub(" ", text))


def _error_index(signature: Signature, lines: list[str], match: str | None) -> int | None:
    """The first line with most of the message's words, or else the first that looks like one."""
    wanted = set(_words(signature.message))
    shared = [len(wanted.intersection(WORD.findall(line))) for line in lines]
    if not match and wanted and 2 * max(shared, default=0) >= len(wanted):
        return shared.index(max(shared))
    pattern = re.compile(match) if match else ERROR_LINE
    return next((index for index, line in enumerate(lines) if pattern.search(line)), None)


def _naming(signature: Signature, lines: list[str]) -> Iterator[int]:
    """The first line with each name. A bare offset tells only where no frame has a name."""
    frames = signature.named_frames or signature.frames
    for name in filter(None, (*frames, signature.stage, signature.detail)):
        parts = [re.compile(rf"(?<!\w){re.escape(each)}\b") for each in name.split("::")]
        found = (index for index, line in enumerate(lines) if all(p.search(line) for p in parts))
        yield from islice(found, 1)
