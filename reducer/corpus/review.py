"""Makes the entries of the summary from a night's work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from oracles import Signature
from reducer.corpus.folder import GROUPS, REDUCTIONS, CorpusFolder
from reducer.corpus.groups import Group, is_weak
from reducer.corpus.night import Night
from reducer.corpus.records import CASE_MARK, Bug, Knowledge, ReductionRecord
from reducer.corpus.states import Sighting
from reducer.corpus.summary import STATES, CaseSummary, GroupSummary, ReproSummary
from reducer.output.result import Result
from reducer.report import findings
from reducer.report.failure import in_brief
from reducer.report.plain import plain


@dataclass(frozen=True)
class Review:
    night: Night
    number: int
    groups: dict[str, Group]
    after: Knowledge
    folder: CorpusFolder

    @cached_property
    def best_reductions(self) -> dict[str, str]:
        """By group, the key of the smallest repro. Finished and confirmed ones go first."""
        best = {}
        for name, group in self.groups.items():
            reductions = {each.reduction for each in group.failures if each.reduction}
            ranked = [
                (
                    each.status != "reduced",
                    not findings.is_tied(result),
                    result.ops_after,
                    result.elements_after,
                    each.key,
                )
                for each in reductions
                if each.status != "failed" and (result := self.folder.result(each.key))
            ]
            if ranked:
                best[name] = min(ranked)[-1]
        return best

    def group_entries(self) -> list[GroupSummary]:
        bugs = self.after.bugs.values()
        # One change is one entry: the bug as it is now, which names the bug that it was.
        succeeded = {
            old for bug in bugs if bug.failing and bug.state == "changed" for old in bug.was
        }
        shown = [
            self._group(bug)
            for bug in bugs
            if bug.failing
            or bug.state == "fixed"
            or (bug.since == self.number and not (bug.state == "changed" and bug.id in succeeded))
        ]
        return sorted(
            shown,
            key=lambda each: (STATES.index(each.status), -each.since, -len(each.cases), each.id),
        )

    def counts(self, entries: Sequence[GroupSummary]) -> dict[str, int]:
        """A fix counts on its own night only."""
        states = [each.status for each in entries if each.failing or each.since == self.number]
        return {state: states.count(state) for state in STATES}

    def _group(self, bug: Bug) -> GroupSummary:
        group, result = self.groups.get(bug.id), self.folder.published(bug.id)
        repro = _repro(bug, result) if result else None
        note = _why_unreduced(group) if group and not (repro and repro.finished) else bug.note
        if bug.state == "fixed":
            note = _between_releases(bug)
        earlier = [self.after.bugs[name] for name in bug.was if name in self.after.bugs]
        return GroupSummary(
            bug.id,
            bug.state,
            bug.failing,
            bug.signature,
            is_weak(bug.signature),
            sorted(member.name for member in bug.members),
            bug.first_seen,
            bug.last_seen,
            bug.since,
            [{"id": each.id, "signature": each.signature.stable} for each in earlier],
            plain(note),
            repro,
            plain(bug.error),
            bug.oracle or (result.oracle if result else ""),
            self._example(bug, group),
            bug.fails_with,
            bug.passes_with,
            list(bug.issues),
        )

    def _example(self, bug: Bug, group: Group | None) -> str:
        """The case that the repro comes from, or else the cheapest."""
        for each in group.failures if group else ():
            if each.reduction and each.reduction.key == self.best_reductions.get(bug.id):
                return each.case.name
        return bug.members[0].name if bug.members else ""

    def case_entries(self, sightings: Sequence[Sighting]) -> list[CaseSummary]:
        group_of = {
            each.case.path: name for name, group in self.groups.items() for each in group.failures
        }
        return [self._case(each, group_of.get(each.case.path)) for each in sightings]

    def _case(self, sighting: Sighting, group: str | None) -> CaseSummary:
        case, verdict = sighting.case, sighting.verdict
        reduction: ReductionRecord | None = self.night.reduction(case)
        has_files = reduction and self.folder.reduction(reduction.key).is_dir()
        result = self.folder.result(reduction.key) if reduction else None
        return CaseSummary(
            case.name,
            self._status(sighting, group),
            group,
            plain(verdict.message.replace(CASE_MARK, case.name)),
            case.oracle or None,
            case.size,
            verdict.ops if group else None,
            f"{REDUCTIONS}/{reduction.key}" if reduction and has_files else None,
            _cause(result) if result and result.status == "reduced" else None,
        )

    def _status(self, sighting: Sighting, group: str | None) -> str:
        earlier = self.night.known.failures.get(sighting.case.member)
        if group:
            bug, old = self.after.bugs[group], self.night.known.bugs.get(earlier or "")
            # An old bug that is no longer known has been merged into this one.
            moved = old and old.failing and old.id != group and old.id in self.after.bugs
            return "changed" if moved and bug.state == "still failing" else bug.state
        has_failed = earlier and sighting.verdict.status == "passes"
        return "fixed" if has_failed else sighting.verdict.status


def _why_unreduced(group: Group) -> str:
    for failure in group.failures:
        if failure.reduction and failure.reduction.message:
            message = failure.reduction.message.replace(CASE_MARK, failure.case.name)
            return f"{failure.case.name} could not be reduced. {message}"
    return "Its reduction goes on in the next run."


def _repro(bug: Bug, result: Result) -> ReproSummary:
    workaround = next(iter(findings.workarounds(result)), None)
    # A repro outlives the release that it was diagnosed with.
    earlier = _differing(result.versions, bug.fails_with)
    dated = f" That was with {earlier}." if earlier else ""
    rewrite = findings.rewrite(result)
    return ReproSummary(
        f"{GROUPS}/{bug.id}",
        result.readable or result.reduced,
        result.bundle,
        result.status == "reduced",
        result.ops_before,
        result.ops_after,
        result.versions,
        result.text,
        result.title,
        _cause(result),
        findings.explanation(result),
        result.diagnosis.get("pass"),
        workaround.line if workaround else None,
        workaround.proof + dated if workaround else None,
        "; ".join(rewrite.changes) if rewrite else None,
        rewrite.proof + dated if rewrite else None,
        rewrite.file if rewrite else None,
        findings.rewrite_leads(result),
        _blockers(result),
    )


def _blockers(result: Result) -> list[str]:
    """Those that taking the bug out has shown, and those that rewriting it has."""
    later = result.diagnosis.get("rewrites", [])[1:]
    found = [
        *(each["signature"] for each in result.blockers if each.get("confirmed")),
        *(each["signature"] for each in later),
        (result.diagnosis.get("fixed") or {}).get("signature"),
    ]
    briefs = (in_brief(Signature.from_json(each)) for each in found if each)
    return [each for each in dict.fromkeys(briefs) if each != in_brief(result.signature)]


def _cause(result: Result) -> str:
    return "confirmed" if findings.is_tied(result) and result.confirmed else "unconfirmed"


def _between_releases(bug: Bug) -> str:
    before, after = bug.fails_with, bug.passes_with
    if before == after:
        return "The compiler is the same: the settings have changed, or the bug comes in few runs."
    failed = _differing(before, after) or "an earlier compiler"
    passes = _differing(after, before) or "a later one"
    return f"Last failed with {failed}; passes with {passes}."


def _differing(releases: dict[str, str], others: dict[str, str]) -> str:
    return ", ".join(
        f"{name} {each}" for name, each in releases.items() if others.get(name) != each
    )
