"""Decides whether a build's results are wrong."""

from __future__ import annotations

import copy
import itertools
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles import standalone
from oracles.outcome import Outcome, Signature
from oracles.process import Finished, Limits
from oracles.results import EXPECTED_FILE, INPUTS_FILE
from oracles.results.builds import Backend, ReproParts, Rounding, driver_outcome
from oracles.results.runs import Answers, Job, Runs
from oracles.scratch import scratch_folder
from oracles.signatures import bare_outcome, outcome_of
from oracles.standalone.execution import SEEDED, saved
from oracles.standalone.mismatch import Difference, Expectation

SHIPPED = ("execution.py", "arrays.py", "mismatch.py")
SEEDS = 3
"""Without given arguments, a difference must show for this many sets of seeded ones."""
REMEMBERED_PROGRAMS = 8
MAX_QUOTE = 200
THE_REFERENCE = "the reference"
UNDECIDED = "{{}} {}, and either may be the wrong one"


class Experience:
    """What the runs so far have taught about one input."""

    def __init__(self) -> None:
        self.is_backed: bool | None = None
        """Another evaluator has sided with the one that models rounding, whenever one was asked."""
        self.repro_parts: dict[bytes, ReproParts] = {}
        """From the final checks, by the content of the program and its arguments."""
        self._answers: dict[bytes, dict[str, Answers]] = {}
        self._lock = threading.Lock()

    def answers(self, job: Job, reference: Backend) -> Answers:
        """A diagnosis runs the input and the result under many flags, which no reference gets."""
        with self._lock:
            known = self._answers.setdefault(job.content, defaultdict(Answers))
            if len(self._answers) > REMEMBERED_PROGRAMS:
                del self._answers[list(self._answers)[1]]  # The first is the input.
            return known[reference.name]


@dataclass(frozen=True)
class Mismatch:
    expectation: Expectation
    difference: Difference
    culprit: Backend | None
    """None where two sides differ, and nothing can tell which is right."""

    def with_remark(self, remark: str) -> Mismatch:
        source = f"{self.expectation.source} {remark}".rstrip()
        return replace(self, expectation=replace(self.expectation, source=source))


@dataclass(frozen=True)
class Judge:
    subject: Backend
    references: Sequence[Backend]
    """The best first. The first that can run the program is asked, and another must back it."""
    rival: Backend | None
    """Another build that the user wants it compared with. The references are the third opinion."""
    tolerances: Mapping[str, float]
    seeded: bool = False
    """No arguments come with the programs."""
    experience: Experience = field(default_factory=Experience)
    flag: str | None = None
    """What makes the rival of the subject."""
    unsharded: Backend | None = None
    """The subject on one device, if it has several."""

    def run(self, file: Path, limits: Limits) -> Outcome:
        with scratch_folder() as folder:
            job = Job(file, folder, limits, self.tolerances)
            comparison = _Comparison(self, job, SEEDS if self.seeded else 1)
            outcome = comparison.outcome()
            if limits.cold and outcome.status in ("failed", "timeout") and not outcome.advice:
                self.experience.repro_parts[job.content] = comparison.repro_parts()
        return replace(
            outcome,
            seconds=sum(each.seconds for each in job.finished),
            peak_memory=max(each.peak_memory for each in job.finished),
            calls=len(job.finished),
            compared=comparison.compared,
            uncompared=comparison.uncompared,
            seeded=(comparison.subject.answers.folder / SEEDED).exists(),
        )

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        with scratch_folder() as folder:
            job = Job(file, folder, limits)
            answers = (runs.get() for runs in _Comparison(self, job).firsts)
            return next((each for each in answers if each is not None), None), len(job.finished)

    def known_repro_parts(self, file: Path) -> ReproParts | None:
        """If the final check has been made on the same program."""
        return self.experience.repro_parts.get(Job(file, Path(), Limits()).content)

    def repro_parts(self, file: Path, limits: Limits) -> ReproParts:
        if parts := self.known_repro_parts(file):
            return parts
        with scratch_folder() as folder:
            comparison = _Comparison(self, Job(file, folder, limits, self.tolerances))
            comparison.outcome()
            return comparison.repro_parts()


class _Comparison:
    """The runs that one program needs, and what follows from them."""

    def __init__(self, judge: Judge, job: Job, seeds: int = 1) -> None:
        self.judge, self.job = judge, job
        self.subject = Runs(judge.subject, job, seeds)
        self.rival = Runs(judge.rival, job, seeds) if judge.rival else None
        self.references = [
            Runs(build, job, answers=judge.experience.answers(job, build))
            for build in judge.references
        ]
        self.firsts = [runs for runs in self.references if not runs.build.only_backs]
        self.compared = self.uncompared = 0
        self._reference: Runs | None = None
        self._mismatch: Mismatch | None = None
        self._advice = ""

    def outcome(self) -> Outcome:
        got, first = self.subject.get(), self.subject.last
        assert first is not None
        if got is None or first.status != 0:
            return driver_outcome(first)
        passed = replace(bare_outcome(first), status="passed")
        if not self.job.limits.compares:
            return passed
        mismatch = self._find_mismatch()
        if stop := self._telling_stop(mismatch):
            self.compared = 0
            advice = "It ran, but the check of its results did not finish."
            return replace(passed, status=stop.stopped or "timeout", advice=advice)
        if self.rival and self.rival.get() is None:
            advice = f"There is nothing to compare with. {_why_not(self.rival)}"
            return replace(passed, status="setup", advice=advice)
        if mismatch:
            self._mismatch = self._with_one_device(mismatch)
            return self._failure(self._mismatch, first)
        return replace(passed, advice=self._advice or self._left_out())

    def repro_parts(self) -> ReproParts:
        judge, job, mismatch = self.judge, self.job, self._mismatch
        files = {name: (standalone.FOLDER / name).read_bytes() for name in SHIPPED}
        args = [f"--inputs={INPUTS_FILE}"] if job.inputs else []
        if (inputs := job.inputs or saved(self.subject.answers.folder, "inputs", 0)).exists():
            files[INPUTS_FILE] = inputs.read_bytes()
        if mismatch and judge.flag and self._rival_is_right():
            args += [f"--compare={judge.flag}"]
            args += [f"--tolerance={type}={each}" for type, each in judge.tolerances.items()]
        elif mismatch:
            mismatch.expectation.save(job.folder / EXPECTED_FILE)
            files[EXPECTED_FILE] = (job.folder / EXPECTED_FILE).read_bytes()
            args += [f"--expected={EXPECTED_FILE}"]
            if judge.flag and mismatch.culprit is judge.rival:
                args += [f"--override={judge.flag}"]
        return ReproParts(files, tuple(args))

    def _find_mismatch(self) -> Mismatch | None:
        if self.rival:
            return self._against_rival(self.rival)
        return self._against_a_reference(f"{{}} {THE_REFERENCE}")

    def _against_a_reference(self, claim: str) -> Mismatch | None:
        """The first that can run the program, and can then show how far rounding moves it."""
        for reference in self.firsts:
            if reference.get_for(self.subject) is None:
                continue
            mismatch = self._against(self.subject, reference, claim)
            if not mismatch or reference.is_complete:
                self._reference = reference
                return mismatch and self._backed(mismatch, reference)
        self.compared = self.uncompared = 0
        if not self.rival:
            self._advice = f"No reference can run it. {self._reasons()}".rstrip()
        return None

    def _against_rival(self, rival: Runs) -> Mismatch | None:
        subject, name = self.subject, rival.build.name
        if rival.get_for(subject) is None:
            return None
        for seed in reversed(range(subject.seeds)):
            if not (differs := self._against(subject, rival, UNDECIDED.format(name), seed)):
                return None
        counts = self.compared, self.uncompared
        if (ours := self._against_a_reference(f"{{}} {name}")) or self._advice:
            return ours
        if (third := self._reference) is None:
            self.compared, self.uncompared = counts
            return differs and replace(differs, culprit=None)
        return self._against(rival, third, f"in {name}, {{}} {THE_REFERENCE}")

    def _against(self, tested: Runs, trusted: Runs, claim: str, seed: int = 0) -> Mismatch | None:
        """Further trials are made only if a difference stands without them."""
        got, want = tested.get(seed), trusted.get(seed)
        assert got is not None and want is not None
        rounding = trusted.build.rounding
        # Only a build's own runs show what a fused multiply and add leaves of `x * x - x * x`.
        is_rough = rounding is Rounding.NUDGED

        def expectation(*, is_final: bool) -> Expectation:
            return Expectation.of(
                want,
                f"{trusted.build.name}.",
                pairs=itertools.chain(
                    ((want, other) for other in trusted.variations(seed)),
                    ((got, other) for other in tested.variations(seed) if is_rough),
                ),
                choices=trusted.choices(seed),
                tolerances=self.judge.tolerances,
                claim=claim,
                modelled=rounding is Rounding.MODELLED,
                nans_count=trusted is not self.rival,
                strays=is_final,
            )

        is_final = trusted.is_complete and rounding is Rounding.MODELLED
        expected = expectation(is_final=is_final)
        if (difference := expected.worst(got)) and not is_final:
            trusted.complete()
            if is_rough:
                tested.complete()
            expected = expectation(is_final=True)
            difference = expected.worst(got)
        self.compared = expected.compared(got)
        self.uncompared = sum(each.size for each in want) - self.compared
        return Mismatch(expected, difference, tested.build) if difference else None

    def _backed(self, mismatch: Mismatch, reference: Runs) -> Mismatch | None:
        """Every reference has bugs, so nobody is blamed on the word of one."""
        experience, subject = self.judge.experience, self.subject
        mismatch = mismatch.with_remark(self._reasons())
        is_modelled = reference.build.rounding is Rounding.MODELLED
        if is_modelled and experience.is_backed and not self.job.limits.cold:
            return mismatch  # The final check asks again.

        def is_kin(runs: Runs) -> bool:
            return runs.build.family == subject.build.family

        others = sorted((runs for runs in self.references if runs is not reference), key=is_kin)
        expectation, difference, remark = mismatch.expectation, mismatch.difference, ""
        for other in filter(None, (self.rival, *others)):
            if (results := other.get()) is None:
                continue
            if expectation.is_backed(difference, results):
                if is_modelled and experience.is_backed is None:
                    experience.is_backed = True
                return mismatch.with_remark(f"Confirmed by {other.build.name}.")
            remark = f"Not confirmed by {other.build.name}."
            is_unrelated = other is not self.rival and not is_kin(other)
            if is_unrelated and expectation.shares(difference, results):
                experience.is_backed, self.compared = False, 0
                self._advice = (
                    f"The references disagree: its results are those of {other.build.name}, "
                    f"and not those of {reference.build.name}."
                )
                return None
        mismatch = mismatch.with_remark(remark or "No other evaluator can run it.")
        undecided = replace(mismatch.expectation, claim=self._undecided)
        return Mismatch(undecided, difference, None)

    @property
    def _undecided(self) -> str:
        return UNDECIDED.format(self.rival.build.name if self.rival else THE_REFERENCE)

    def _with_one_device(self, mismatch: Mismatch) -> Mismatch:
        build = self.judge.unsharded
        if not (build and self.job.limits.cold and mismatch.culprit is self.judge.subject):
            return mismatch
        if (results := Runs(build, self.job).get()) is None:
            return mismatch.with_remark("It cannot be run on one device.")
        verdict = "wrong too" if mismatch.expectation.worst(results) else "right"
        return mismatch.with_remark(f"On one device, without its shardings, it is {verdict}.")

    def _telling_stop(self, mismatch: Mismatch | None) -> Finished | None:
        """A run that we stopped, and without which there is no verdict.

        Without all its trials, a mismatch might be no more than rounding.
        """
        needed = [self.subject, self.rival, self._reference]
        if not self._reference or (mismatch and mismatch.culprit is None):
            needed += self.references
        stops = (runs.stop for runs in needed if runs and runs.stop)
        return min(stops, key=lambda stop: stop.stopped != "cancelled", default=None)

    def _rival_is_right(self) -> bool:
        rival, third = self.rival, self._reference
        return bool(rival and third and not copy.copy(self)._against(rival, third, ""))

    def _failure(self, mismatch: Mismatch, first: Finished) -> Outcome:
        report = mismatch.expectation.report(mismatch.difference)
        outcome = outcome_of(replace(first, status=1, signal=None, output=report))
        assert outcome.signature is not None
        if mismatch.culprit is None:
            return replace(outcome, signature=replace(outcome.signature, weak=True))
        if mismatch.culprit is self.judge.subject:
            # Another opinion may be had only once the program is small.
            words = self._undecided.replace("{}", mismatch.difference.kind, 1)
            return replace(outcome, others=(Signature("mismatch", words, weak=True),))
        return outcome

    def _left_out(self) -> str:
        total = self.compared + self.uncompared
        if not total:
            return "It has no result to compare."
        if not self.uncompared:
            return ""
        return (
            f"{self.uncompared:,} of {total:,} elements were not compared: they are NaN, or "
            "depend on rounding, on random bits or on what the specification leaves open."
        )

    def _reasons(self) -> str:
        """Why references did not serve."""
        unable = (runs for runs in self.firsts if runs.last and runs.last.status != 0)
        return " ".join(map(_why_not, unable))


def _why_not(runs: Runs) -> str:
    assert runs.last is not None
    outcome = driver_outcome(runs.last)
    why = outcome.signature.exact if outcome.signature else outcome.advice or "It took too long."
    return f"Not {runs.build.name}: {why[:MAX_QUOTE].rstrip('.')}."
