"""Which releases of the compiler have the bug."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from oracles import Oracle, SetupError
from oracles.diagnosis import Packages, releases
from oracles.diagnosis.releases import Release
from oracles.errors import Unreadable
from reducer.engine.compiling.runner import Runner
from reducer.engine.diagnosis.inquiry import Finding, Inquiry
from reducer.engine.diagnosis.trial import Fate, Trial, in_another_build, untried
from reducer.engine.search.steps import Move
from reducer.errors import ReduceError, Stopped
from reducer.formats.loading import FORMATS

PURPOSE = "releases"
MOST_SKIPS = 3
"""Releases in a row that give no verdict. Further on there is seldom one that does."""


@dataclass(frozen=True)
class Verdict:
    release: Release
    fate: Fate
    note: str = ""
    environment: Path | None = None


@dataclass(frozen=True)
class Releases(Finding):
    verdicts: tuple[Verdict, ...]
    """Oldest first."""
    note: str

    def facts(self) -> Mapping[str, Any]:
        entries = [
            {"version": each.release.version, "verdict": each.fate.value, "note": each.note}
            for each in self.verdicts
        ]
        return {"releases": entries, "releases_note": self.note}


def which_releases(inquiry: Inquiry) -> Releases | None:
    if not (wanted := inquiry.comparison):
        return None
    oracle = inquiry.given.oracle
    survey = _Survey(inquiry, oracle.diagnoser().packages or Packages({}))
    own = survey.release_of(oracle)
    survey.verdicts[own.version] = Verdict(own, Fate.SAME, "The failure was reduced with it.")
    line: list[Release] = []
    with contextlib.suppress(Stopped):
        for toolchain in wanted.toolchains:
            survey.try_environment(toolchain)
        if wanted.downloads:
            line = survey.published()
        for release in _named(wanted.versions, line):
            survey.fate(release)
        if wanted.all_published:
            older = [each for each in line if survey.order(each) < survey.order(own)]
            newer = [each for each in line if survey.order(each) > survey.order(own)]
            find_edge(older[::-1], survey.fate, _doubling(len(older)))
            find_edge(newer, survey.fate, range(len(newer))[: -MOST_SKIPS - 1 : -1], newest=True)
    verdicts = sorted(survey.verdicts.values(), key=lambda each: survey.order(each.release))
    story = _Story(verdicts, own.version, [each.version for each in line])
    sentences = (story.text, survey.advice(story), story.gap)
    return Releases(tuple(verdicts), " ".join(filter(None, sentences)))


def _named(versions: Sequence[str], line: Sequence[Release]) -> list[Release]:
    known = {each.version: each for each in line}
    if line and (missing := [version for version in versions if version not in known]):
        raise ReduceError(
            f"--releases: {', '.join(missing)} is not published for this machine. "
            f"These are: {', '.join(known)}."
        )
    return [known[version] for version in versions]


def _doubling(count: int) -> list[int]:
    """0, 1, 3, 7 and so on, and the last. Most bugs are young."""
    return sorted({min((1 << n) - 1, count - 1) for n in range(count.bit_length() + 1) if count})


def find_edge(
    line: Sequence[Release],
    fate: Callable[[Release], Fate],
    scouts: Sequence[int],
    newest: bool = False,
) -> None:
    """Tries releases until a passing one lies beside one with the bug, or none can.

    `line` leads away from a release with the bug, and `scouts` are the places to look at first.
    With `newest`, the first of them that has the bug ends the search.
    """
    bad, good, skips = -1, None, 0
    for place in scouts:
        found = fate(line[place])
        if found is Fate.PASSES:
            good = place
            break
        bad, skips = (place, 0) if found is Fate.SAME else (bad, skips + 1)
        if skips >= MOST_SKIPS or (newest and found is Fate.SAME):
            return
    between, skips = list(range(bad + 1, good or 0)), 0
    while between and skips < MOST_SKIPS:
        place = between.pop(len(between) // 2)
        found = fate(line[place])
        if found in (Fate.PASSES, Fate.SAME):
            between = [n for n in between if (n < place) == (found is Fate.PASSES)]
        skips = 0 if found in (Fate.PASSES, Fate.SAME) else skips + 1


@dataclass(frozen=True)
class _Story:
    verdicts: Sequence[Verdict]
    own: str
    published: Sequence[str]

    def _side(self, step: int) -> tuple[str, Verdict | None]:
        """Going away from our own release: the last with the bug, and the first that passes."""
        line = self.verdicts[::step]
        line = line[[each.release.version for each in line].index(self.own) :]
        good = next((each for each in line if each.fate is Fate.PASSES), None)
        before = line[: line.index(good)] if good else line
        return [each for each in before if each.fate is Fate.SAME][-1].release.version, good

    def _are_neighbours(self, *versions: str) -> bool:
        places = [self.published.index(each) for each in versions if each in self.published]
        return len(places) == 2 and abs(places[0] - places[1]) == 1

    @property
    def upgrade(self) -> Verdict | None:
        return self._side(1)[1]

    @property
    def downgrade(self) -> Verdict | None:
        return self._side(-1)[1]

    @property
    def gap(self) -> str:
        """Why it is not known whether the bug has been fixed."""
        newest = self.verdicts[-1]
        if self.upgrade or newest.fate is Fate.SAME:
            return ""
        return f"No verdict on {newest.release.version}. {newest.note}"

    @property
    def text(self) -> str:
        clauses = []
        bad, good = self._side(-1)
        if good and self._are_neighbours(version := good.release.version, bad):
            clauses.append(f"broke in {bad}")
        elif good:
            clauses.append(f"broke after {version}, by {bad}")
        elif bad != self.own:
            clauses.append(f"already in {bad}")
        bad, good = self._side(1)
        if good:
            is_exact = self._are_neighbours(version := good.release.version, bad)
            clauses.append(f"fixed {'in' if is_exact else 'by'} {version}")
        elif bad in self.published[-1:]:
            clauses.append(f"still in {bad}, the newest release")
        elif bad != self.own:
            clauses.append(f"still in {bad}")
        text = ", ".join(clauses) or "no other release gave a verdict"
        return f"{text[0].upper()}{text[1:]}."


@dataclass
class _Survey:
    inquiry: Inquiry
    packages: Packages
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    def release_of(self, oracle: Oracle) -> Release:
        versions = oracle.versions()
        known = (name for name in self.packages.names if name in versions)
        name = next(known, None) or next(iter(versions), "")
        return Release(name, versions.get(name, "unknown"))

    def order(self, release: Release) -> tuple[int, Version]:
        """A build from source, with no number, counts as the newest."""
        names = list(self.packages.names)
        try:
            version = Version(release.version.replace(",", " ").split()[0])
        except InvalidVersion:
            return len(names) + 1, Version("0")
        return (names.index(release.package) if release.package in names else len(names)), version

    def published(self) -> list[Release]:
        if not self.packages.names:
            raise ReduceError(
                f"--releases: no published releases are known for the "
                f"{self.inquiry.given.oracle.name} oracle here. Name environments with --toolchain."
            )
        self.inquiry.on_step(Move(f"{PURPOSE}: listing them"))
        try:
            line = releases.published(self.packages, self.inquiry.stop)
        except SetupError as error:
            self._end_if_stopped()
            raise ReduceError(f"--releases: {error}") from None
        self._end_if_stopped()
        return line

    def fate(self, release: Release) -> Fate:
        if release.version not in self.verdicts:
            self.inquiry.on_step(Move(f"{PURPOSE}: installing {release.version}"))
            self.inquiry.tell(f"Getting {release.package} {release.version}.")
            try:
                environment = releases.installed(release, self.packages, self.inquiry.stop)
            except SetupError as error:
                self._end_if_stopped()
                self._record(Verdict(release, Fate.UNKNOWN, f"It could not be installed. {error}"))
            else:
                self.try_environment(environment, release)
        return self.verdicts[release.version].fate

    def try_environment(self, environment: Path, release: Release | None = None) -> None:
        self.inquiry.on_step(Move(f"{PURPOSE}: trying {environment.name}"))
        try:
            with self._runner(environment) as runner:
                release = release or self.release_of(runner.oracle)
                if release.version in self.verdicts:
                    return
                tried = self._trial(runner)
        except SetupError as error:
            tried = Trial(Fate.UNKNOWN, untried(str(error)))
        release = release or Release("", environment.name)
        self._record(Verdict(release, tried.fate, f"The result {tried.words}.", environment))

    def advice(self, story: _Story) -> str:
        """Only a release in which the whole input passes is recommended."""
        for verb, good in (("Upgrade", story.upgrade), ("Go back", story.downgrade)):
            if not (good and good.environment):
                continue
            version = good.release.version
            with contextlib.suppress(Stopped), self._runner(good.environment) as runner:
                self.inquiry.on_step(Move(f"{PURPOSE}: the whole input in {version}"))
                if file := self.inquiry.surroundings.whole_input():
                    runner.oracle.prepare(file, runner.files.form)
                if not (tried := self.inquiry.on_whole_input(runner, PURPOSE)):
                    return f"{verb} to {version}. The whole input was not there to try."
                if tried.fate is Fate.PASSES:
                    return f"{verb} to {version}: the whole input passes there."
                return f"But in {version} the whole input {tried.words}."
        return ""

    @contextlib.contextmanager
    def _runner(self, environment: Path) -> Iterator[Runner]:
        runner = self.inquiry.given.gate.runner
        changes = {"toolchain": environment, "compiler": None, "opt_tool": None}
        with self.inquiry.surroundings.oracle_with(**changes) as oracle:
            yield runner.with_oracle(oracle).with_flags(runner.oracle.flags)

    def _trial(self, runner: Runner) -> Trial:
        """If it does not know a flag, fewer flags may still show the bug, but never its cure."""
        tried, needed = self._in_any_syntax(runner), self.inquiry.simplest.oracle.flags
        if tried.fate is Fate.UNKNOWN and needed != runner.oracle.flags:
            again = self._in_any_syntax(runner.with_flags(needed))
            return again if again.fate is Fate.SAME else tried
        return tried

    def _in_any_syntax(self, runner: Runner) -> Trial:
        """A failure that depends on how the program is written is one of reading it."""
        given, files, trials = self.inquiry.given, runner.files, []
        has_two = FORMATS[files.form].has_custom_syntax
        for custom in (True, False) if has_two else (False,):
            try:
                file = replace(files, custom=custom).file(given.program)
                if not has_two and not files.wrapped:
                    runner.oracle.toolchain.verify(file, strict=False)
            except Unreadable:
                continue
            runner.spend(PURPOSE, runner.oracle.prepare(file, files.form).calls)
            tried = self.inquiry.trial_of(file, f"result {custom}", runner, PURPOSE)
            trials.append(in_another_build(tried, given.gate.target.signature))
            if trials[-1].fate is not Fate.OTHER:
                return trials[-1]
        if len({each.words for each in trials}) == 1:
            return trials[0]
        return Trial(Fate.UNKNOWN, untried("this release cannot read it"))

    def _record(self, verdict: Verdict) -> None:
        self.verdicts[verdict.release.version] = verdict
        self.inquiry.tell(f"{verdict.release.package} {verdict.release.version}: {verdict.note}")

    def _end_if_stopped(self) -> None:
        if self.inquiry.stop.is_set():
            raise Stopped
