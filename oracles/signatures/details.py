"""An error's own words, and what tells it apart where they do not: a target, a reason, a pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from oracles.outcome import Kind, Signature
from oracles.signatures.masking import ELEMENT_TYPE, mask, shortened

LINES_AHEAD = 12
"""Enough for an error's source line, its caret, a short call stack and a note."""
MOST_TARGETS = 2

HLO_INSTRUCTION = re.compile(
    r"(?:ROOT )?(?<![\w.-])%?[\w.-]+ = (?:\(|[a-z]\w*\[)(?:(?! = ).)*?[\]})] ([a-z][\w-]*)\(.*"
)
MLIR_OPERATION = re.compile(
    r'(?:(?<!, )%[\w#:]+(?:, %[\w#:]+)* = "?|"(?=[\w.]+"\())([a-z_]\w*\.[\w.]+).*'
)
HLO_MODULE = re.compile(r"\bHloModule .*")
LOCATED_ERROR = re.compile(r"(?<!\S)\S+:\d+: error: |^error: (?:\S.*?: (?='))?")
SOURCE_PLACE = re.compile(r"(?<![\w+-])([\w+-]+\.(?:cc|cpp|cxx|c|h|hpp|inc|py)):(\d+)")
LINE = re.compile(r"^.*", re.M)
TARGET = re.compile(
    r'(?:(?:call_target_name|custom_call_target|operator_name|\bintrin) ?= ?"|custom_call @'
    r'|(?:torch\.operator|call_intrinsic) "|"torch\.operator"\([^()]*\) <?\{name = "'
    r"|[%@](?=llvm\.)|target:? @|(?i:custom.?call (?:to|target(?: name)?:?)"
    r"|handler registered for"
    r"""|intrinsic:?|external function|undefined symbol:?) ['"`%@]*)([A-Za-z_][\w.$-]{0,200})"""
)
"""The real name of an op that stands for many, which is neither the user's nor a number's."""
OVERLOAD = re.compile(rf"(?:\.(?:{ELEMENT_TYPE.pattern}|p\d\w*))+$")
CURRENT_OPERATION = "see current operation:"
NEXT_ERROR = re.compile(r"\b(?:error|warning): ")
CARET = re.compile(r"\s*~*\^[~^]*\s*$")
REASON = re.compile(r"\W*(?:reason|cause|caused by|because|details?|message|what)\W*:", re.I)
ONLY_WHAT_FAILED = re.compile(r"\b(?:failed|failure|error)\W*$", re.I)
"""As in "mycc: Building the kernel failed.", whose words no list of banners would hold."""
DIAGNOSTIC_LINE = re.compile(r"\b(?:error|note|remark): ")
DUMP = re.compile(rf"{CURRENT_OPERATION}|\bHloModule |Python Code Location|^#\w+ = |\{{$")
ASIDE = re.compile(
    r"note: called from|Pipeline failed while|Stack dump|Program arguments:"
    r"|(?i:\bplease\b|\bwarning\b|stack trace|backtrace)|^\W*$|^\s*(?:[#@]\d* +0x|Traceback|File )"
)
WORD = re.compile(r"<\w+>|[A-Za-z][\w.-]*\w|[A-Za-z]")
BANNER_WORD = re.compile(
    r"<\w+>|(?i:n|an?|the|to|of|in|on|for|with|while|during|has|have|was|due|been|see|above|below"
    r"|not|could|cannot|unable|internal|fatal|unexpected|unknown|unhandled|unrecoverable|critical"
    r"|(?:error|failure|exception|detail|log|message|module|model|program|input|file|graph)s?"
    r"|pass(?:es)?|pipeline|manager|passmanager|backend|build|run|running|code|status|exit(?:ed)?"
    r"|(?:compil|fail|occur|abort|terminat|encounter|detect|lower|process|verif|translat)[a-z]*"
    r"|conversion|codegen|generation|following|reasons?|more)"
)
PIPELINE_NOTE = re.compile(r"note: Pipeline failed while executing .*")
NESTED_PASS = re.compile(r"`([^`]+)` on ")
NAMED_STAGE = re.compile(r"""Failed after (?:pass )?([\w-]+)|\.\tRunning pass ['"]([\w -]+)""")


def essence(message: str) -> str:
    """`message` with the kind of each dumped op in place of the op, and masked."""
    text = LOCATED_ERROR.sub("", shortened(message))
    text = HLO_MODULE.sub("", text)
    text = HLO_INSTRUCTION.sub(r"\1(...)", text)
    text = mask(MLIR_OPERATION.sub(r"\1(...)", text))
    # A quoted status runs over several lines only if it has a source location to show.
    return text + ")" * (text.count("(") - text.count(")"))


def place_in(text: str) -> str:
    """The first `file.cc:line` in `text`, without its folder."""
    match = SOURCE_PLACE.search(text)
    return match[0] if match else ""


def described(kind: Kind, message: str, output: str, end: int) -> Signature:
    """The failure that `message` reports, in a line of `output` that goes at least to `end`."""
    lines = list(islice(lines_from(output, end), LINES_AHEAD))
    text, operation = essence(message), _operation(lines)
    target = targets(f"{message}\n{operation}", text)
    if is_banner(text):
        reason = _reason(lines)
        return Signature(kind, text, detail=reason or target or essence(operation), weak=not reason)
    goes_on = text.endswith(":") or any(map(REASON.match, lines[:1]))
    if kind == "diagnostic" and ONLY_WHAT_FAILED.search(text):
        goes_on |= not any(map(DIAGNOSTIC_LINE.search, lines[:1]))
    return Signature(kind, text, detail=target or (_reason(lines, 1) if goes_on else ""))


def lines_from(output: str, end: int) -> Iterator[str]:
    """The lines after the one that holds `end`, but for blank ones."""
    lines = (match[0] for match in islice(LINE.finditer(output, end + 1), 4 * LINES_AHEAD))
    return filter(str.strip, lines)


def is_banner(masked: str) -> bool:
    """Whether it says only that something failed, as "Compilation failed" does."""
    return all(map(BANNER_WORD.fullmatch, WORD.findall(masked)))


def targets(text: str, masked: str) -> str:
    """The operators, intrinsics and call targets in `text` that `masked` does not show."""
    names = (OVERLOAD.sub("", match[1].rstrip(".")) for match in TARGET.finditer(text))
    hidden = [name for name in dict.fromkeys(islice(names, MOST_TARGETS)) if name not in masked]
    return " ".join(hidden)


def named_stage(output: str) -> str:
    """The innermost pass that MLIR, XLA or LLVM says was running."""
    note = PIPELINE_NOTE.search(output)
    names = NESTED_PASS.findall(note[0]) if note else map("".join, NAMED_STAGE.findall(output))
    return ["", *names][-1].strip()


def _operation(lines: list[str]) -> str:
    """The first line of the op that an MLIR error is about, which no location can hide."""
    for line, following in pairwise([*lines, ""]):
        before, found, op = line.partition(CURRENT_OPERATION)
        if NEXT_ERROR.search(before):
            break
        if found:
            return op.strip() or following
    return ""


def _reason(lines: list[str], reach: int = LINES_AHEAD) -> str:
    """The first of `reach` lines that says something, masked."""
    for line, following in islice(pairwise([*lines, ""]), reach):
        if CARET.match(following):
            continue
        if DUMP.search(line):
            break
        if not ASIDE.search(line) and not is_banner(text := essence(line.rpartition("note: ")[2])):
            return text
    return ""
