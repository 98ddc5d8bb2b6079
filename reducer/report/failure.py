"""A failure in words: what happens, and the few lines of output that tell it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from oracles import Signature
from oracles.signatures import RUNNING

ERROR_LINE = re.compile(
    r"\berror\b|Error\b|^F\d{4} |: F |Assertion|UNREACHABLE|LLVM ERROR|MISMATCH|ERROR"
)
# A stack frame, a dump of the program, the next error, or a banner that brings in something else.
NEW_TOPIC = re.compile(
    r'^\s*(?:#\w+ |@ |\d+\.?\s|\*\*\*|File ")|:$|^(?i:please) '
    r'|^"?(?:builtin\.)?module\b|^Fatal Python|:\d+: error: '
)
ASIDE = re.compile(r"Program arguments:|^\+ ")
CALLER_NOTE = re.compile(r"^.*: note: called from[ \t]*$(?:\n[ \t^].*)*", re.M)
"""With the line of the program that it quotes."""
PYTHON_WARNING = re.compile(r"^\S+:\d+: \w*Warning: .*\n?(?:  \S.*\n?)?", re.M)
"""With the line of source that follows it. It is a driver's or a library's, and never the bug."""
DEBRIS = re.compile(
    r'%[\w#:.-]+ = |"[\w.]+"\(|\bloc\(|\bHloModule |(?<!\S)[\w.-]+ = \(?\w+\[|\bPlease '
    r"| that was explicitly marked illegal"
)
"""Where an error goes on with a dump of the op, or with words that every error has."""
TIME_OR_CONTEXT = re.compile(
    r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z? ?|\bduring context \[[^\]]*\]: "
)
CLAUSE_END = re.compile(r"(?<!\bvs)\. |[;:,] | \(| - | (?:by|for|in|of|on|at) <")
SAYS_NOTHING = re.compile(r"(?:failed|failure|error)$", re.I)
NAMED_OP = re.compile(r"^'[\w.]+' op ")
LEAST_CLAUSE_WORDS = 3
LOG_PREFIX = re.compile(r"^(?:[IWEF]\d{4} [\d:.]+ +\d+|\d{4}-\d\d-\d\d [\d:.]+: [IWEF]) ")
FRAME_NOISE = re.compile(r"(?<= ) *0x[\da-f]{12,} +| \([^\s()]+\+0x[\da-f]+\)$")
CURRENT_OP = "note: see current operation: "
CALL_STACK = re.compile(r"^loc\(callsite\(.*?\)\): (?=error)")
"""MLIR may put a whole Python stack before an error."""
ELIDED_OP = re.compile(r": [\w.]+\(\.\.\.\)")
"""What a signature keeps of an op that the error has printed."""
MASK = re.compile(r"<\w+>")
WORD = re.compile(r"[A-Za-z_]{2,}")
FOLLOWING_LINES, LAST_LINES, LINE_LENGTH = 3, 4, 400
"""An error goes on for a line or two, with its op. The zip has all the rest."""
KEPT_LINE_LENGTH, BRIEF_LENGTH = 4_000, 120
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
    lines = output.split("\n")
    lines = [CALL_STACK.sub("", each) if len(each) > KEPT_LINE_LENGTH else each for each in lines]
    return "\n".join(_cut(line, KEPT_LINE_LENGTH) for line in lines)


def _cut(line: str, limit: int) -> str:
    return f"{line[:limit]} [...]" if len(line) > limit else line


def shortenings(error: str) -> list[str]:
    """The error without debris, and then ever fewer of its clauses. None ends in a bracket."""
    text = DEBRIS.split(TIME_OR_CONTEXT.sub("", error[:LINE_LENGTH]), maxsplit=1)[0]
    ends = [match.start() for match in CLAUSE_END.finditer(text)][::-1]
    clauses = [text[:end] for end in ends]
    clauses = [
        each
        for each in clauses
        if len(each.split()) >= LEAST_CLAUSE_WORDS and not SAYS_NOTHING.search(each)
    ]
    whole = [text.rstrip(" .,:;-(")] if len(text) < LINE_LENGTH else []
    forms = (form for each in (*whole, *clauses) for form in (each, NAMED_OP.sub("", each)))
    return [each for each in dict.fromkeys(forms) if each and _is_closed(each)]


def _is_closed(text: str) -> bool:
    return all(
        text.count(opening) <= text.count(closing) for opening, closing in ("()", "[]", "{}")
    )


def in_brief(signature: Signature) -> str:
    """For a failure whose output is not at hand: a line of its words, with `...` for the masked."""
    errors = shortenings(MASK.sub("...", signature.message))
    if details := shortenings(MASK.sub("...", signature.detail)):
        errors = [*(f"{each}: {detail}" for detail in details for each in errors or [""]), *errors]
    fitting = (ELIDED_OP.sub("", each).lstrip(": ") for each in errors if len(each) <= BRIEF_LENGTH)
    where = signature.stage or next(iter(signature.named_frames), "")
    what = ": ".join(filter(None, (signature.code, next(fitting, "")))) or signature.kind
    return f"{what} (in {where})" if where else what


def error_words(signature: Signature, output: str, match: str | None = None) -> str:
    """The signature's message as the compiler printed it, with nothing masked. May be empty."""
    lines = _lines(output)
    if (index := _error_index(signature, lines, match)) is None:
        return ""
    line, words = lines[index], _words(signature.message)
    start = re.search(rf"(?<![^\s\]])[^\w\s]?{words[0]}", line) if words else None
    return " ".join(line[start.start() if start else 0 :].split())


def telling_lines(signature: Signature, output: str, match: str | None = None) -> str:
    """The error, and the lines that name its pass and its stack frames."""
    lines = _lines(output)
    chosen = set(_naming(signature, lines))
    if (index := _error_index(signature, lines, match)) is not None:
        following = range(index + 1, len(lines))
        related = takewhile(lambda each: not NEW_TOPIC.search(lines[each]), following)
        news = (each for each in related if not _repeats(lines[each], lines[index]))
        chosen |= {index, *islice(news, FOLLOWING_LINES)}
    # What came before a silent crash need have nothing to do with it.
    last = [] if signature.kind == "signal" else lines[-LAST_LINES:]
    shown = [lines[each] for each in sorted(chosen)] or last
    shown = [FRAME_NOISE.sub("", line) if "::" in line else line for line in shown]
    return "\n".join(_cut(LOG_PREFIX.sub("", line), LINE_LENGTH) for line in shown)


def _repeats(line: str, error: str) -> bool:
    """MLIR adds the op in a note, even where the error has just shown it."""
    _, is_note, op = line.partition(CURRENT_OP)
    return bool(is_note and op and op in error)


def _lines(output: str) -> list[str]:
    output = CALLER_NOTE.sub("", PYTHON_WARNING.sub("", output))
    lines = map(str.rstrip, output.replace(RUNNING, "").split("\n"))
    telling = (line for line in lines if line.strip(" \t^~") and not ASIDE.search(line))
    return [CALL_STACK.sub("", line) for line in telling]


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
