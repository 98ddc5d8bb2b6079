"""What a result says about its bug, as the summary and the report both tell it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from reducer.output.result import Result

NOT_CHECKED = "The result has not been checked against the whole model."
UNTIED = "This may not be the bug in your model: "
UNSURE_BLOCKER = (
    "The model's next failure may not be its own: it may come from the gap that taking these "
    "ops out leaves."
)


@dataclass(frozen=True)
class OfferedWorkaround:
    line: str
    """What to paste."""
    proof: str
    """What it was seen to do, as a sentence."""
    added: Sequence[str]
    """The flags that it adds to the user's."""


@dataclass(frozen=True)
class OfferedRewrite:
    """All the rewrites that the model was given."""

    changes: Sequence[str]
    """Each completes "it compiles with ..."."""
    file: str
    line: str
    """The one that calls it, if it is code."""
    cures: bool
    """Otherwise they only get the model past this bug."""
    proof: str
    is_narrow: bool
    """They change some ops, and not the whole model."""


def is_tied(result: Result) -> bool:
    """Whether the reduced program is known to explain the input's failure."""
    return result.diagnosis.get("cause") == "confirmed"


def explanation(result: Result) -> str:
    return result.diagnosis.get("explanation") or ("" if is_tied(result) else NOT_CHECKED)


def why_untied(result: Result) -> str:
    """For under a heading that says that it may not be the model's bug."""
    reason = explanation(result).removeprefix(UNTIED)
    return reason[:1].upper() + reason[1:]


def doubts(result: Result) -> list[str]:
    """Those about the repro itself. One about a blocker is shown with that blocker."""
    return [each for each in result.doubts if each != UNSURE_BLOCKER]


def is_disputed(result: Result) -> bool:
    """Whether two results differ, and no third opinion told which is wrong."""
    return result.signature.kind == "mismatch" and result.signature.weak


def what_happens(result: Result) -> str:
    """Completes "the program ..."."""
    kind = result.signature.kind
    if is_disputed(result):
        flag = result.settings.get("compare")
        sides = f"with and without {flag}" if flag else "in two builds"
        return f"gives different results {sides}"
    if kind == "mismatch":
        return "gives a wrong result"
    if kind == "accepted":
        return "fails"
    if result.diagnosis.get("ends_after"):
        return "is very slow to run" if result.signature.running else "is very slow to compile"
    if result.signature.running:
        return {"hang": "does not finish when run", "diagnostic": "fails when run"}.get(
            kind, "crashes when run"
        )
    return {"hang": "hangs the compiler", "diagnostic": "fails to compile"}.get(
        kind, "crashes the compiler"
    )


def how_often(result: Result) -> str:
    rate = result.failure_rate
    return f" in {rate:.0%} of runs" if rate is not None and rate < 1 else ""


def workarounds(result: Result) -> list[OfferedWorkaround]:
    """Narrowest first, and without those that the input is known to fail under."""
    return [
        OfferedWorkaround(each["line"], each.get("note", ""), each["add"])
        for each in result.diagnosis.get("workarounds", ())
        if each["cures_input"] is not False
    ]


def rewrite(result: Result) -> OfferedRewrite | None:
    entries, fixed = result.diagnosis.get("rewrites"), result.diagnosis.get("fixed")
    if not (entries and fixed):
        return None
    return OfferedRewrite(
        [each["change"] for each in entries],
        fixed["file"],
        fixed["line"],
        fixed["cures_input"],
        result.diagnosis["rewrite_note"],
        all(each["ops"] for each in entries),
    )


def rewrite_leads(result: Result) -> bool:
    """Whether it is the narrowest cure. A flag acts on the whole model."""
    found = rewrite(result)
    return bool(found and found.cures and (found.is_narrow or not workarounds(result)))


def lack_of_workaround(result: Result) -> str:
    """Why there is no flag, unless a rewrite does as well."""
    return "" if rewrite_leads(result) else result.diagnosis.get("workaround_note", "")


def changes(result: Result) -> list[str]:
    """Small changes of a type, a size or an attribute that make the bug go."""
    return [each["change"] for each in result.diagnosis.get("changes", ())]
