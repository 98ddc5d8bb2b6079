"""The words for what the engine has found: the cause, the pass, workarounds and releases."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oracles import Outcome
from oracles.pytorch.oracle import RoutedOracle
from reducer.dialects.names import known_as
from reducer.dialects.unverified import unknown_dialects
from reducer.engine.cause.arguments import GuiltyArguments
from reducer.engine.cause.removal import Removal
from reducer.engine.cause.tie import Basis, Cause
from reducer.engine.diagnosis.duration import Duration
from reducer.engine.diagnosis.guilt import Blame, GuiltyPass
from reducer.engine.diagnosis.inquiry import Finding
from reducer.engine.diagnosis.releases import Releases, ReleaseTrial
from reducer.engine.diagnosis.rewrites import Rewritten
from reducer.engine.diagnosis.workarounds import FlagTrial, Workarounds
from reducer.engine.judging.fate import Fate, Obstacle, Trial
from reducer.engine.judging.searching import Found
from reducer.engine.rewriting.results import Agreement
from reducer.engine.rewriting.steps import AppliedRewrite, Attempt
from reducer.engine.rewriting.through import RewritingEnd
from reducer.formats.format import Verification
from reducer.formats.loading import format_of
from reducer.report.failure import in_brief
from reducer.report.findings import NOT_CHECKED, UNSURE_BLOCKER, UNTIED

MOST_NAMED = 4
LONGEST_REPEATED = 80
"""A flag of the user's that is longer, such as a pipeline, is only named."""

CURED = {
    "hang": "compiles in time",
    "mismatch": "gives the right result",
    "accepted": "no longer shows the failure",
}
"""By the kind of failure. Without any other, it compiles."""
OBSTACLES = {
    Obstacle.TIME_LIMIT: "was stopped at its time limit",
    Obstacle.MEMORY_LIMIT: "was stopped at its memory limit",
    Obstacle.NOT_COMPARED: "runs, but its results could not all be held against a reference",
}
BLAMES = {
    Blame.NOT_TRACED: "",
    Blame.FAILS: "The compile fails in it.",
    Blame.HANGS: "It was running when the compile was stopped.",
    Blame.BREAKS_IR: "It breaks the IR.",
    Blame.LAST_CURE: "It is the last pass without which the failure goes away.",
    Blame.NONE: "The failure lies in no pass that could be singled out.",
}
FAILS_ALONE = "It fails alone, on what the passes before it make."
TROUBLES = {
    Basis.STILL_FAILS: (
        "without these ops, the input still fails in the same way. "
        "Either many of its ops have this bug, or the reduction has made the failure"
    ),
    Basis.TOO_WIDE: (
        "the input is cured only by taking out most of it, which says nothing about these ops. "
        "The bug may come with a program's size"
    ),
    Basis.NO_OP: "the result has no op that can be taken out of the input",
}
NO_REWRITE = {
    RewritingEnd.NO_REWRITE: "No rewrite was found that gets the model past this bug.",
    RewritingEnd.OUT_OF_TIME: "No rewrite was found in the time that there was.",
}
STUCK = {
    RewritingEnd.NO_REWRITE: "No rewrite was found for that.",
    RewritingEnd.OUT_OF_TIME: "No rewrite for that was found in the time that there was.",
    RewritingEnd.TOO_MANY: "After so many failures, no further rewrite was sought.",
}
MASKED = "The gap that they leave makes it fail in another way, before it gets this far."
ONLY_TOGETHER = (
    "The model still fails with only these ops taken out. That may be a second cause with the "
    "same words, or one of the two may come from the gap that taking ops out leaves."
)
FAR_FROM_CONTEXT = (
    "These ops do not fail as the input has them, among their neighbours there. "
    "So the reduction may have helped to bring the failure about."
)


def fate_words(tried: Trial) -> str:
    """Completes "it ..."."""
    outcome = tried.outcome
    if tried.fate is Fate.CURED:
        return "passes"
    if tried.fate is Fate.SAME:
        return "still fails in the same way"
    if signature := outcome.signature:
        what = in_brief(signature)
        if tried.fate is Fate.UNKNOWN:
            return f"fails, but says too little to tell whether in the same way ({what})"
        return f"fails in another way ({what})"
    if tried.obstacle is Obstacle.LATE:
        return f"ends, but only after {outcome.seconds:.0f} s, which is more than --hang"
    if tried.obstacle in OBSTACLES:
        return OBSTACLES[tried.obstacle]
    return f"could not be tried ({outcome.advice.rstrip('.')})"


def explanation(cause: Cause | None) -> str:
    match cause:
        case Cause(basis=Basis.CURED, removal=Removal() as removal):
            place = f" in {known_as(cause.holder)}" if cause.holder else ""
            fate = _cure_words(cause, removal.trial, removal.phase)
            return f"Without these ops ({_listed(removal)}{place}) the whole model {fate}."
        case Cause(rewrite=Attempt() as cure):
            fate = _cure_words(cause, cure.trial)
            return f"With these ops rewritten {_places(cure.step)}, the whole model {fate}."
        case Cause(basis=Basis.TWO_CAUSES, second=Removal() as second):
            return (
                "The model seems to fail in this way for two reasons. Without these ops, and "
                f"without {_listed(second)}, it {_cure_words(cause, second.trial, second.phase)}."
            )
        case Cause(basis=Basis.IN_PLACE):
            reason = "are most of it" if cause.removal else "cannot be taken out of it"
            return (
                "These ops fail in the same way as the model has them, among their neighbours. "
                f"Such ops {reason}, so nothing is known of the rest of the model."
            )
        case Cause(arguments=GuiltyArguments() as guilty):
            fate = _cure_words(cause, guilty.trial)
            return f"With constants for {_arguments(guilty)}, the whole model {fate}."
        case Cause(basis=Basis.MASKED):
            return f"The input could not be checked without these ops. {MASKED}"
        case Cause(basis=Basis.UNCHECKED, removal=Removal() as removal):
            return (
                f"The input could not be checked without these ops. It {fate_words(removal.trial)}."
            )
        case None | Cause(basis=Basis.STOPPED):
            return NOT_CHECKED
    return f"{UNTIED}{trouble(cause)}."


def trouble(cause: Cause) -> str:
    """Why the result is not tied to the model, as a clause."""
    if cause.bar:
        return f"{cause.bar.description} makes healthy ops of the input fail in the same way"
    if cause.basis is Basis.OTHER_OPS and cause.removal:
        return f"the input needs {_listed(cause.removal)} to fail, and the result does not"
    return TROUBLES[cause.basis]


def of_another_build(versions: Mapping[str, str]) -> str:
    """For a cause that was confirmed, once the folder has been diagnosed with another compiler."""
    build = ", ".join(f"{name} {version}" for name, version in versions.items())
    return (
        f"The result was tied to the model with another build ({build or 'other settings'}). "
        "That has not been checked with this one."
    )


def _cure_words(cause: Cause, tried: Trial, phase: str = "") -> str:
    gate = cause.found.gate
    if tried.fate is Fate.OTHER:
        return "no longer fails in this way, but in another"
    if phase:
        return f"gets through the phase {phase}, where it failed. It was compiled no further"
    words = "compiles and runs" if gate.build.oracle.runs else "compiles"
    if isinstance(gate.build.oracle, RoutedOracle) and gate.build.oracle.only_lowers:
        words = "lowers"
    words = CURED.get(gate.target.signature.kind, words)
    if tried.outcome.seeded:
        words += " on made-up arguments"
    return f"{words}, in each of {tried.runs} runs" if gate.target.is_flaky else words


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(names[:MOST_NAMED])
    return f"{shown} and others" if len(names) > MOST_NAMED else shown


def _listed(removal: Removal) -> str:
    of = " of" if len(removal.kinds) > 1 else ""
    return f"{len(removal.ops):,}{of} {_some(removal.kinds)}"


def _arguments(guilty: GuiltyArguments) -> str:
    spell = format_of(guilty.rest).type_text
    named = [f"{number} ({spell(value.type.bare)})" for number, value in guilty.positions.items()]
    return f"its {'arguments' if len(named) > 1 else 'argument'} {_some(named)}"


def doubts(found: Found, cause: Cause | None) -> Iterator[str]:
    """Every reason to doubt a result, other than an unconfirmed cause."""
    gate, signature = found.gate, found.gate.target.signature
    if signature.weak and signature.kind != "hang":
        yield (
            "The signature is weak: the failure says so little "
            "that another bug could look the same."
        )
    if gate.build.files.verification is Verification.NONE:
        yield "The input does not verify, so the result was not verified either and may be invalid."
    if dialects := unknown_dialects(found.program.graph):
        yield (
            f"Nothing here knows the {' or the '.join(dialects)} dialect, so its ops kept their "
            "types and attributes, and the result could not be verified. "
            "Name a tool that reads it with --opt-tool."
        )
    if copies := [op for op in found.program.graph.ops if op.uid in found.copies]:
        yield (
            f"The failure needs a long chain of ops. Copies of one {known_as(copies[0])} stand in "
            f"for the input's own chain, so {len(copies)} of these ops are not in the input."
        )
    if gate.assumed:
        yield (
            "Smaller programs failed in several ways that were nearly the same, and these were "
            "taken for one bug. If they are not, say what must stay with --match."
        )
    if gate.stalled_on:
        yield (
            "The result may be larger than it need be. Smaller programs failed in nearly the "
            f"same way: {gate.stalled_on}. If that is the same bug, use --match."
        )
    if cause and cause.basis is Basis.TWO_CAUSES:
        yield ONLY_TOGETHER
    if cause and cause.is_far:
        yield FAR_FROM_CONTEXT
    if cause and cause.blocker and not cause.blocker.is_confirmed:
        yield UNSURE_BLOCKER


def facts(finding: Finding) -> Mapping[str, Any]:
    """Its part of `diagnosis` in result.json."""
    match finding:
        case GuiltyPass():
            off = " and ".join(("it", *finding.partners))
            note = BLAMES.get(finding.blame, f"The failure goes away without {off}.")
            return {**finding.facts(), "pass_note": note}
        case Duration():
            return _duration(finding.outcome)
        case Workarounds():
            entries = list(map(_workaround, finding.tried))
            return {"workarounds": entries, "workaround_note": _no_workaround(finding)}
        case Rewritten():
            return _rewritten(finding)
        case Releases():
            entries = list(map(_release, finding.tried))
            return {"releases": entries, "releases_note": _releases_note(finding)}
    return finding.facts()


def _duration(outcome: Outcome) -> dict[str, Any]:
    seconds = f"{outcome.seconds:,.0f} seconds"
    if outcome.signature and outcome.signature.kind == "hang":
        return {"ends_after": None, "duration_note": f"The repro had not ended after {seconds}."}
    how = f", with an error: {in_brief(outcome.signature)}" if outcome.signature else "."
    note = f"Given time, the repro ends after {seconds}{how}"
    return {"ends_after": round(outcome.seconds, 1), "duration_note": note}


def _places(step: AppliedRewrite) -> str:
    return "in 1 place" if len(step.ops) == 1 else f"in {len(step.ops):,} places"


def _rewritten(found: Rewritten) -> dict[str, Any]:
    rewriting = found.rewriting
    if not (rewriting.steps and rewriting.trial):
        return {"rewrites": [], "fixed": None, "rewrite_note": NO_REWRITE[rewriting.ending]}
    left = rewriting.trial.outcome.signature
    fixed = {
        "file": next(iter(found.copies)),
        "line": found.call,
        "cures_input": rewriting.ending is RewritingEnd.CURED,
        "results_checked": rewriting.agreement is Agreement.SAME,
        "signature": left.to_json() if left else None,
    }
    return {
        "rewrites": [_rewrite(step) for step in rewriting.steps],
        "fixed": fixed,
        "rewrite_note": " ".join(_rewrite_note(found, rewriting.trial)),
    }


def _rewrite(step: AppliedRewrite) -> dict[str, Any]:
    return {
        "name": step.name,
        "ops": list(step.kinds),
        "places": len(step.ops),
        "change": f"{step.words} ({_places(step)})" if step.ops else step.words,
        "rounds": step.rounds,
        "signature": step.failure.to_json(),
        "at": list(step.lines),
        "jax": step.jax,
    }


def _rewrite_note(found: Rewritten, tried: Trial) -> Iterator[str]:
    rewriting = found.rewriting
    if rewriting.ending is not RewritingEnd.CURED:
        yield f"The whole model then {fate_words(tried)}. {STUCK[rewriting.ending]}"
    elif rewriting.steps[0].failure.kind == "mismatch":
        arguments = " on made-up arguments" if tried.outcome.seeded else ""
        yield f"The whole model then gives the right result{arguments}, with your flags."
    else:
        yield "The whole model then passes, with your flags."
    if rewriting.agreement is Agreement.SAME:
        yield "A reference computes the same results for it as for the original."
    else:
        yield "No reference could compare its results with the original's."
    if any(step.rounds for step in rewriting.steps):
        yield "It may round differently."
    if found.lacks_data:
        yield "The file has made-up values for the constants that your input left out."


def _no_workaround(found: Workarounds) -> str:
    if any(each.cures_input is not False for each in found.tried):
        return ""
    if found.is_finished:
        return "No workaround was found."
    return "No workaround was found in the time that there was."


def _workaround(tried: FlagTrial) -> dict[str, Any]:
    return {
        "add": list(tried.remedy.add),
        "remove": [word for group in tried.remedy.remove for word in group],
        "cures_input": tried.cures_input,
        "results_checked": tried.results_checked,
        "line": _line(tried),
        "note": _proof(tried),
    }


def _line(tried: FlagTrial) -> str:
    """To paste."""
    removed = shlex.join(word for group in tried.remedy.remove for word in group)
    if not tried.remedy.add:
        return f"leave out {removed}"
    if spelt := tried.oracle.diagnoser().spelt(tried.oracle.flags):
        return spelt
    added = shlex.join(tried.remedy.add)
    if len(removed) > LONGEST_REPEATED:
        removed = "your " + " and ".join(each[0].partition("=")[0] for each in tried.remedy.remove)
    return f"{added}  # in place of {removed}" if removed else added


def _proof(tried: FlagTrial) -> str:
    whole, ran = tried.whole, tried.ran
    if not whole:
        return "It cures the reduced program. The whole input was not there to try."
    if whole.fate is not Fate.CURED:
        return f"It cures the reduced program, but the whole input {fate_words(whole)}."
    if ran and ran.signature:
        what = fate_words(Trial(Fate.OTHER, ran))
        return f"The whole input compiles with it, but when run it {what}."
    if ran and tried.results_checked:
        arguments = " on made-up arguments" if ran.seeded else ""
        return f"The whole input compiles with it, and its results are right{arguments}."
    return "The whole input passes with it. Its results could not be checked here."


def _release(tried: ReleaseTrial) -> dict[str, str]:
    return {"version": tried.version, "verdict": tried.fate.value, "note": _release_note(tried)}


def _release_note(tried: ReleaseTrial) -> str:
    if not tried.trial:
        return "The failure was reduced with it."
    if not tried.is_installed:
        return f"It could not be installed. {tried.trial.outcome.advice}"
    return f"The result {fate_words(tried.trial)}."


def _releases_note(found: Releases) -> str:
    story = ", ".join(_story(found)) or "no other release gave a verdict"
    sentences = [f"{story[0].upper()}{story[1:]}.", _advice(found)]
    is_fixed, newest = found.side(1)[1] is not None, found.tried[-1]
    if not is_fixed and newest.fate is not Fate.SAME:
        sentences.append(f"No verdict on {newest.version}. {_release_note(newest)}")
    if found.published and not found.is_listing_whole:
        sentences.append("A request to the package index failed, so some releases may be missing.")
    return " ".join(filter(None, sentences))


def _story(found: Releases) -> Iterator[str]:
    bad, good = found.side(-1)
    if good and found.are_neighbours(good.version, bad):
        yield f"broke in {bad}"
    elif good:
        yield f"broke after {good.version}, by {bad}"
    elif bad != found.own:
        yield f"already in {bad}"
    bad, good = found.side(1)
    if good:
        yield f"fixed {'in' if found.are_neighbours(good.version, bad) else 'by'} {good.version}"
    elif found.is_listing_whole and bad in found.published[-1:]:
        yield f"still in {bad}, the newest release"
    elif bad != found.own:
        yield f"still in {bad}"


def _advice(found: Releases) -> str:
    if not found.advised:
        return ""
    version = found.advised.version
    verb = "Upgrade" if found.advised is found.side(1)[1] else "Go back"
    if not found.whole_input:
        return f"{verb} to {version}. The whole input was not there to try."
    if found.whole_input.fate is Fate.CURED:
        return f"{verb} to {version}: the whole input passes there."
    return f"But in {version} the whole input {fate_words(found.whole_input)}."
