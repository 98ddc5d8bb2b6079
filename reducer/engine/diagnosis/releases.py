"""Which releases of the compiler have the bug."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from oracles import Oracle, SetupError
from oracles.diagnosis import Packages, releases
from oracles.diagnosis.releases import Listing, Release
from oracles.errors import Unreadable
from reducer.engine.compiling.budget import deadline, stop_if_told
from reducer.engine.compiling.request import Build, Written
from reducer.engine.diagnosis.inquiry import Finding, Inquiry
from reducer.engine.judging.fate import Fate, Trial, in_another_build, untried
from reducer.errors import ReduceError, Stopped
from reducer.formats.loading import FORMATS

PURPOSE = "releases"
MOST_SKIPS = 3
"""Releases in a row that give no verdict. Further on there is seldom one that does."""


@dataclass(frozen=True)
class ReleaseTrial:
    release: Release
    trial: Trial | None
    """None for the release that the failure was reduced with."""
    environment: Path | None = None
    is_installed: bool = True

    @property
    def fate(self) -> Fate:
        return self.trial.fate if self.trial else Fate.SAME

    @property
    def version(self) -> str:
        return self.release.version


@dataclass(frozen=True)
class Releases(Finding):
    tried: tuple[ReleaseTrial, ...]
    """Oldest first."""
    own: str
    published: tuple[str, ...]
    is_listing_whole: bool
    """The package index answered every request, so the last of `published` is the newest."""
    advised: ReleaseTrial | None = None
    """The nearest release that passes; a newer one if there is any."""
    whole_input: Trial | None = None
    """In that release."""

    def side(self, step: int) -> tuple[str, ReleaseTrial | None]:
        """Going away from our own release: the last with the bug, and the first that passes."""
        line = self.tried[::step]
        line = line[[each.version for each in line].index(self.own) :]
        good = next((each for each in line if each.fate is Fate.CURED), None)
        before = line[: line.index(good)] if good else line
        return [each for each in before if each.fate is Fate.SAME][-1].version, good

    def are_neighbours(self, *versions: str) -> bool:
        places = [self.published.index(each) for each in versions if each in self.published]
        return self.is_listing_whole and len(places) == 2 and abs(places[0] - places[1]) == 1


def which_releases(inquiry: Inquiry) -> Releases | None:
    if not (wanted := inquiry.comparison):
        return None
    oracle = inquiry.given.oracle
    survey = _Survey(inquiry, oracle.diagnoser().packages or Packages({}))
    own = survey.release_of(oracle)
    survey.tried[own.version] = ReleaseTrial(own, None)
    listing = Listing([], is_whole=False)
    with contextlib.suppress(Stopped):
        for toolchain in wanted.toolchains:
            survey.try_environment(toolchain)
        if wanted.downloads:
            listing = survey.published()
        line = listing.releases
        for release in _named(wanted.versions, line):
            survey.fate(release)
        if wanted.all_published:
            older = [each for each in line if survey.order(each) < survey.order(own)]
            newer = [each for each in line if survey.order(each) > survey.order(own)]
            find_edge(older[::-1], survey.fate, _doubling(len(older)))
            find_edge(newer, survey.fate, range(len(newer))[: -MOST_SKIPS - 1 : -1], newest=True)
    tried = sorted(survey.tried.values(), key=lambda each: survey.order(each.release))
    published = tuple(each.version for each in listing.releases)
    found = Releases(tuple(tried), own.version, published, listing.is_whole)
    good = found.side(1)[1] or found.side(-1)[1]
    with contextlib.suppress(Stopped):
        if good and good.environment:
            return replace(found, advised=good, whole_input=survey.whole_input(good.environment))
    return found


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
        if found is Fate.CURED:
            good = place
            break
        bad, skips = (place, 0) if found is Fate.SAME else (bad, skips + 1)
        if skips >= MOST_SKIPS or (newest and found is Fate.SAME):
            return
    between, skips = list(range(bad + 1, good or 0)), 0
    while between and skips < MOST_SKIPS:
        place = between.pop(len(between) // 2)
        found = fate(line[place])
        if found in (Fate.CURED, Fate.SAME):
            between = [n for n in between if (n < place) == (found is Fate.CURED)]
        skips = 0 if found in (Fate.CURED, Fate.SAME) else skips + 1


@dataclass
class _Survey:
    inquiry: Inquiry
    packages: Packages
    tried: dict[str, ReleaseTrial] = field(default_factory=dict)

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

    def published(self) -> Listing:
        if not self.packages.names:
            raise ReduceError(
                f"--releases: no published releases are known for the "
                f"{self.inquiry.given.oracle.name} oracle here. Name environments with --toolchain."
            )
        self.inquiry.announce(f"{PURPOSE}: listing them")
        try:
            return releases.published(self.packages, deadline())
        except SetupError as error:
            raise ReduceError(f"--releases: {error}") from None
        finally:
            stop_if_told()

    def fate(self, release: Release) -> Fate:
        if release.version not in self.tried:
            self.inquiry.announce(f"{PURPOSE}: installing {release.version}")
            self.inquiry.context.events.tell(f"Getting {release.package} {release.version}.")
            try:
                environment = releases.installed(release, self.packages, deadline())
            except SetupError as error:
                stop_if_told()
                self._record(ReleaseTrial(release, untried(str(error)), is_installed=False))
            else:
                self.try_environment(environment, release)
        return self.tried[release.version].fate

    def try_environment(self, environment: Path, release: Release | None = None) -> None:
        self.inquiry.announce(f"{PURPOSE}: trying {environment.name}")
        try:
            with self._build(environment) as build:
                release = release or self.release_of(build.oracle)
                if release.version in self.tried:
                    return
                tried = self._trial(build)
        except SetupError as error:
            tried = untried(str(error))
        self._record(ReleaseTrial(release or Release("", environment.name), tried, environment))

    def whole_input(self, environment: Path) -> Trial | None:
        """Only a release in which the whole input passes is recommended."""
        self.inquiry.announce(f"{PURPOSE}: the whole input")
        if not (whole := self.inquiry.whole_input()):
            return None
        with self._build(environment) as build:
            whole.gate.runner.prepare(build.oracle, whole.file.path, build.files.form, PURPOSE)
            return self.inquiry.on_whole_input(build, PURPOSE)

    @contextlib.contextmanager
    def _build(self, environment: Path) -> Iterator[Build]:
        build = self.inquiry.given.gate.build
        with self.inquiry.oracle_with(toolchain=environment, compiler=None, opt_tool=None) as other:
            yield build.with_oracle(other).with_flags(build.oracle.flags)

    def _trial(self, build: Build) -> Trial:
        """If it does not know a flag, fewer flags may still show the bug, but never its cure."""
        tried, needed = self._in_any_syntax(build), self.inquiry.simplest.oracle.flags
        if tried.fate is Fate.UNKNOWN and needed != build.oracle.flags:
            again = self._in_any_syntax(build.with_flags(needed))
            return again if again.fate is Fate.SAME else tried
        return tried

    def _in_any_syntax(self, build: Build) -> Trial:
        """A failure that depends on how the program is written is one of reading it."""
        given, files, trials = self.inquiry.given, build.files, []
        gate, has_two = given.gate.under(build), FORMATS[files.form].has_custom_syntax
        for custom in (True, False) if has_two else (False,):
            try:
                file = replace(files, custom=custom).file(given.program)
                if not has_two and not files.wrapped:
                    build.oracle.toolchain.verify(file, strict=False)
            except Unreadable:
                continue
            gate.runner.prepare(build.oracle, file, files.form, PURPOSE)
            tried = gate.fate(Written(file, f"result {custom}"), PURPOSE)
            trials.append(in_another_build(tried, gate.target.signature))
            if trials[-1].fate is not Fate.OTHER:
                return trials[-1]
        failures = (each.outcome.signature for each in trials)
        if len({(each.message, each.code) for each in failures if each}) == 1:
            return trials[0]
        return untried("this release cannot read it")

    def _record(self, tried: ReleaseTrial) -> None:
        self.tried[tried.version] = tried
        package = tried.release.package
        self.inquiry.context.events.tell(f"{package} {tried.version}: {tried.fate.value}")
