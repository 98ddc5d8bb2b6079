"""Compares a night's groups with the bugs that were known before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reducer.corpus.cases import CorpusCase
from reducer.corpus.groups import Group
from reducer.corpus.records import CASE_MARK, Bug, Knowledge, Member, State, Triage
from reducer.corpus.succession import shows


@dataclass(frozen=True)
class Sighting:
    """A case as it is tonight."""

    case: CorpusCase
    verdict: Triage
    repro: Triage | None = None
    """How tonight's compiler takes the repro that an earlier one left."""


def judge(
    before: Knowledge, groups: Sequence[Group], sightings: Sequence[Sighting], night: int, now: str
) -> Knowledge:
    merged = {
        before.marks[mark]: group.id
        for group in groups
        for mark in group.marks
        if before.marks.get(mark, group.id) != group.id
    }
    marks = {mark: merged.get(bug, bug) for mark, bug in before.marks.items()}
    failures = {member: merged.get(bug, bug) for member, bug in before.failures.items()}
    bugs = {name: bug for name, bug in before.bugs.items() if name not in merged}
    for old, new in merged.items():
        if old in before.bugs and new in bugs:
            bugs[new] = bugs[new].joined_by(before.bugs[old])
    failing = {group.id: _failing(group, bugs, failures, night, now) for group in groups}
    tonight = _Whereabouts(sightings)
    for name, bug in bugs.items():
        if bug.failing and name not in failing:
            bugs[name] = _without_cases(bug, tonight.of(bug.members), night, now)
    for group in groups:
        marks |= dict.fromkeys(group.marks, group.id)
        failures |= dict.fromkeys(failing[group.id].members, group.id)
    return Knowledge(bugs | failing, marks, failures)


def _failing(
    group: Group, bugs: Mapping[str, Bug], failures: Mapping[Member, str], night: int, now: str
) -> Bug:
    members = tuple(each.case.member for each in group.failures)
    first = group.failures[0]
    error = first.verdict.output.replace(CASE_MARK, first.case.name)
    bug = Bug(group.id, first.signature, "new", True, now, now, night, members, error)
    bug = replace(
        bug, rules=first.verdict.rules, oracle=first.case.oracle, fails_with=first.case.versions
    )
    bug = replace(bug, rate=min(each.verdict.rate for each in group.failures))
    if known := bugs.get(group.id):
        state: State = "still failing" if known.failing else "back again"
        since = known.since if known.state == state else night
        # A night may see no sign of it being flaky.
        bug = replace(bug, rate=min(bug.rate, known.rate))
        return replace(
            bug, state=state, first_seen=known.first_seen, since=since, issues=known.issues
        )
    earlier = [failures.get(member, "") for member in members]
    was = tuple(sorted({name for name in earlier if name in bugs and bugs[name].failing}))
    # If a case that did not fail before has it, it is more than an old bug with a new message.
    state = "changed" if all(name in was for name in earlier) else "new"
    return replace(bug, state=state, was=was)


def _without_cases(bug: Bug, originals: Sequence[Sighting], night: int, now: str) -> Bug:
    """A bug that no case shows tonight."""

    def become(state: State, failing: bool, note: str) -> Bug:
        since = bug.since if bug.state == state else night
        return replace(bug, state=state, failing=failing, since=since, was=(), note=note)

    repros = [each.repro for each in originals if each.repro]
    if showing := [each.case for each in originals if each.repro and shows(each.repro, bug)]:
        note = "Its cases no longer show it, but its repro does."
        return replace(
            become("still failing", True, note), last_seen=now, fails_with=showing[0].versions
        )
    statuses = {each.verdict.status for each in originals}
    if statuses - {"fails", "passes"} or any(
        each.status in ("pending", "error") for each in repros
    ):
        return become("unchecked", True, "Not all of its cases could be run.")
    if "fails" in statuses:
        return become("changed", False, "Its cases now fail in another way.")
    if statuses:
        return replace(become("fixed", False, ""), passes_with=originals[0].case.versions)
    return become("removed", False, "Its cases were removed or edited, so it cannot be judged.")


class _Whereabouts:
    """Finds earlier cases among tonight's, also under other names."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        self._by_member = {each.case.member: each for each in sightings}
        # Not all of their files may have been read, so their content is not known.
        self._obstructed = {each.case.name: each for each in sightings if each.case.obstacle}
        self._by_content = defaultdict(list)
        for each in sightings:
            self._by_content[each.case.content].append(each)

    def of(self, members: Sequence[Member]) -> list[Sighting]:
        found = []
        for member in members:
            same = self._by_member.get(member) or self._obstructed.get(member.name)
            found += [same] if same else self._by_content[member.content]
        return found
