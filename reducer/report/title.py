"""The report's title, and the words by which an earlier report of the bug can be found."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from reducer.dialects.constants import is_constant
from reducer.dialects.names import known_as
from reducer.dialects.structure import CALLS, LISTS, weighs
from reducer.formats.loading import format_of
from reducer.ir import Op, Type
from reducer.output.result import Result
from reducer.report import findings
from reducer.report.evidence import Evidence
from reducer.report.failure import error_words

TITLE_LIMIT = 256
"""The characters that GitHub takes."""
ERROR_LENGTH, TYPE_LENGTH = 130, 50
"""Enough for one sentence of a compiler, and for a type without a long layout."""
PHRASE = re.compile(r"(?<!\S)[A-Za-z_]+(?::? [A-Za-z_]+){2,7}(?![^\s:,.])")
"""Three to eight plain words, which another model's error would have too."""


@dataclass(frozen=True)
class Title:
    text: str
    searches: list[list[str]]
    """Each is a list of phrases that a duplicate would hold."""


def title_of(
    evidence: Evidence, result: Result, output: str, public: Callable[[str], str]
) -> Title:
    """As in `cc (fold): add on tensor<2xf32> crashes the compiler: Check failed: a == b`.

    `output` is the compiler's, once `public` has taken out what is private.
    """
    format, ops = format_of(evidence.program), _telling_ops(evidence)
    names = [format.op_text(op) if known_as(op) == op.name else known_as(op) for op in ops]
    stage = result.diagnosis.get("pass") or result.signature.stage
    where = " ".join(filter(None, (evidence.oracle.tracker.compiler, stage and f"({stage})")))
    subject = " with ".join(names) or "a program without ops"
    types = (each for op in ops for each in _types(op))
    if type := max(types, key=lambda each: bool(each.dims), default=None):
        shown = format.type_text(type)
        subject += f" on {shown if len(shown) <= TYPE_LENGTH else type.element}"
    error = _shortened(_error(evidence, result, output), ERROR_LENGTH)
    parts = (where, f"{subject} {findings.what_happens(result)}", error)
    text = " ".join(public(": ".join(filter(None, parts))).split())
    phrase = max(PHRASE.findall(error), key=len, default="")
    kind = max(names[0].split(".")[1:] or names[:1], key=len) if names else ""
    searches = ([phrase], [kind, stage or result.signature.code])
    return Title(_shortened(text, TITLE_LIMIT), [each for each in searches if all(each)])


def _telling_ops(evidence: Evidence) -> list[Op]:
    """The op that the error names, or else the two whose kinds are rarest in the input.

    One on scalars, such as the body of a reduction, says little without one on tensors.
    """
    blamed = evidence.blamed
    ops = list(filter(weighs, evidence.program.graph.ops))
    ops = [op for op in ops if op is blamed or _computes(op)] or ops
    frequency = Counter(map(known_as, evidence.original.graph.ops))
    ops.sort(
        key=lambda op: (op is not blamed, frequency[known_as(op)], not op.regions, -len(op.attrs))
    )
    on_tensors = [op for op in ops if any(each.dims for each in _types(op))]
    if blamed and blamed in on_tensors:
        return [blamed]
    by_name: dict[str, Op] = {}
    for op in (*on_tensors[:1], *(op for op in ops if op is blamed), *on_tensors, *ops):
        by_name.setdefault(known_as(op), op)
    return list(by_name.values())[:2]


def _computes(op: Op) -> bool:
    return not (is_constant(op) or op.name in LISTS | CALLS or op.symbol)


def _types(op: Op) -> list[Type]:
    return [value.type.bare for value in (*op.operands, *op.results) if value.type.shaped]


def _error(evidence: Evidence, result: Result, output: str) -> str:
    signature = evidence.outcome.signature or result.signature
    if signature.kind in ("hang", "mismatch"):
        return ""
    if signature.kind == "signal":
        frame = next(iter(signature.named_frames), "")
        return " in ".join(filter(None, (signature.code, "::".join(frame.split("::")[-2:]))))
    words = error_words(signature, output, evidence.match)
    detail = signature.detail
    if " " in detail:  # A sentence, and so masked.
        detail = error_words(replace(signature, message=detail), output)
    if detail not in words:
        words = f"{words.rstrip(' .:')}: {detail}"
    return words if signature.code in words else f"{signature.code}: {words}"


def _shortened(text: str, limit: int) -> str:
    """Cut between words, and before a bracket that would stay open."""
    if len(text) > limit:
        text = text[: limit + 1].rpartition(" ")[0] or text[:limit]
        opened: list[int] = []
        for place, letter in enumerate(text):
            if letter in "([{":
                opened.append(place)
            elif letter in ")]}" and opened:
                opened.pop()
        text = text[: opened[0] or None] if opened else text
    return text.rstrip(" .,:;")
