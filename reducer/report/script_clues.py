"""What repro.sh looks for in a compiler's output. None of it changes from release to release."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from click import unstyle

from oracles import Outcome
from oracles.signatures import RUNNING

LEAST_LETTERS, MOST_PHRASES = 4, 6
"""Fewer letters are in any output. More phrases only make it likelier that one is reworded."""

HIDDEN = re.compile(r"<(?:type|name|path|time|attribute|sharding|pattern)>|(?<![A-Z])N(?![A-Za-z])")
FRAMING = re.compile(
    r"Check failed:|Non-OK-status:.*?Status:|\S+ is OK|RET_CHECK failure|during context \[.*?\]:"
    r"|\b[A-Z_]{7,}:|[\w+-]+\.(?:cc|cpp|h):|\.\.\.\)"
)
"""The words of assertion macros and statuses, which are reworded more often than the messages."""
EDGES = " \"'`,.:;[]{}(#"
COMMON_METHOD = re.compile(
    r"matchAndRewrite|rewrite|fold|canonicalize|[Rr]un\w*|verify\w*|operator"
)
FRAME_LINE = re.compile(r"^ *(?:#?\d+|@) .{0,80}?0x.*", re.M)


@dataclass(frozen=True)
class Clues:
    phrases: tuple[str, ...]
    """The output has all of these."""
    frames: tuple[str, ...]
    """It has one of these, if it has a stack trace with names."""


def clues_of(failure: Outcome) -> Clues:
    """Only what its own output has, since an oracle may word a signature as it likes."""
    signature, output = failure.signature, unstyle(failure.output)
    assert signature is not None
    said = FRAME_LINE.sub("", output)
    if signature.kind == "mismatch":
        # Which result is wrong, and how, may differ on another machine.
        return Clues(("MISMATCH",) if "MISMATCH" in said else (), ())
    message = list(_phrases(signature.message, said))[:MOST_PHRASES]
    words = [
        RUNNING if signature.running else "",
        "Stack dump" if signature.kind == "signal" and not signature.code else "",
        signature.stage,
        *(() if message else (signature.code, signature.place.partition(":")[0])),
    ]
    phrases = [*message, *_phrases(signature.detail, said), *(w for w in words if w and w in said)]
    functions = [_telling_part(frame) for frame in signature.named_frames]
    stage = [signature.stage] if signature.stage else []
    # A crash is known by where it is, and an assertion by the pass that breaks it.
    frames = (functions or stage) if signature.kind == "signal" else (stage or functions)
    traced = "\n".join(FRAME_LINE.findall(output))
    return Clues(
        tuple(dict.fromkeys(phrases)), tuple(name for name in frames if name and name in traced)
    )


def _phrases(masked: str, output: str) -> Iterator[str]:
    """The longest runs of words that the masking left alone."""
    for part in HIDDEN.split(FRAMING.sub("<name>", masked)):
        runs = [""]
        for word in part.split():
            if (longer := f"{runs[-1]} {word}").strip(EDGES) in output:
                runs[-1] = longer
            elif word.strip(EDGES) in output:
                runs.append(word)
            else:
                runs.append("")
        phrases = (run.lstrip(f"){EDGES}").strip(EDGES) for run in runs)
        yield from (each for each in phrases if sum(map(str.isalpha, each)) >= LEAST_LETTERS)


def _telling_part(frame: str) -> str:
    """Its own name, or else its class's. A trace may have template arguments between the two."""
    *scopes, name = frame.split("::")
    if not COMMON_METHOD.fullmatch(name):
        return name
    return scopes[-1] if scopes and scopes[-1][:1].isupper() else ""
