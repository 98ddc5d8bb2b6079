"""Decides whether a build's results are wrong."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles import standalone
from oracles.options import Settings, tolerances_of
from oracles.outcome import Outcome, Signature
from oracles.process import Finished, Limits
from oracles.results import EXPECTED_FILE, INPUTS_FILE
from oracles.results.builds import Build, Experience, ReproParts, driver_outcome
from oracles.results.runs import Job, Results, Runs
from oracles.scratch import scratch_folder
from oracles.signatures import bare_outcome, outcome_of
from oracles.standalone.execution import saved
from oracles.standalone.mismatch import Difference, Expectation, expected

SHIPPED = ("execution.py", "arrays.py", "mismatch.py")
SEEDS = 3
"""Without given arguments, a difference must show for this many sets of seeded ones."""
SLOW_SECONDS = 1.0
"""An interpreter that takes this long is worth replacing."""
MAX_QUOTE = 200


@dataclass(frozen=True)
class Mismatch:
    expectation: Expectation
    difference: Difference
    culprit: Build | None
    """None where two builds differ, and nothing can tell which is right."""


@dataclass(frozen=True)
class Judge:
    subject: Build
    references: Sequence[Build]
    """Sound ones, the best first. The first that can run the program is asked."""
    rival: Build | None
    """Another build that the user wants it compared with. The references are the third opinion."""
    tolerances: Mapping[str, float]
    seeded: bool = False
    """No arguments come with the programs."""
    experience: Experience = field(default_factory=Experience)
    flag: str | None = None
    """What makes the rival of the subject."""

    @classmethod
    def of(
        cls,
        settings: Settings,
        subject: Build,
        references: Sequence[Build],
        rival: Build | None,
        experience: Experience,
    ) -> Judge:
        def flagged(file: Path, options: Sequence[str], folder: Path, limits: Limits) -> Finished:
            return subject.launch(file, [*options, f"--override={flag}"], folder, limits)

        flag = settings.compare.lstrip("-") if settings.compare else None
        rival = Build(f"the build with {flag}", flagged) if flag else rival
        tolerances = tolerances_of(settings)
        return cls(subject, references, rival, tolerances, not settings.runs, experience, flag)

    def run(self, file: Path, limits: Limits) -> Outcome:
        with scratch_folder() as folder:
            hurry = bool(self.experience.compiled_reference_tells) and not limits.cold
            job = Job(file, folder, limits, hurry)
            comparison = _Comparison(self, job, SEEDS if self.seeded else 1)
            outcome = replace(comparison.outcome(), seeded=comparison.is_seeded())
            if limits.cold and outcome.status in ("failed", "timeout") and not outcome.advice:
                self.experience.evidence[_content(job)] = comparison.evidence()
        return replace(
            outcome,
            seconds=sum(each.seconds for each in job.finished),
            peak_memory=max(each.peak_memory for each in job.finished),
            calls=len(job.finished),
            compared=comparison.compared,
        )

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        with scratch_folder() as folder:
            reference = _Comparison(self, job := Job(file, folder, limits)).reference()
            return reference.get() if reference else None, len(job.finished)

    def evidence(self, file: Path, limits: Limits) -> ReproParts:
        """It costs no run if the final check has been made on the same program."""
        with scratch_folder() as folder:
            job = Job(file, folder, limits)
            return self.experience.evidence.get(_content(job)) or _Comparison(self, job).evidence()


def _content(job: Job) -> bytes:
    files = filter(None, (job.file, job.inputs))
    return b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)


class _Comparison:
    """The runs that one program needs, and what follows from them."""

    def __init__(self, judge: Judge, job: Job, seeds: int = 1) -> None:
        self.judge, self.job = judge, job
        self.subject = Runs(judge.subject, job, seeds)
        self.rival = Runs(judge.rival, job, seeds) if judge.rival else None
        self._references = [Runs(build, job) for build in judge.references]
        self.compared = 0

    def is_seeded(self) -> bool:
        return saved(self.subject.folder, "seeded", 0).exists()

    def reference(self) -> Runs | None:
        return next((runs for runs in self._references if runs.get() is not None), None)

    def outcome(self) -> Outcome:
        mismatch, first = self.mismatch(), self.subject.last
        assert first is not None
        if self.subject.get() is None:
            return driver_outcome(first)
        passed = replace(bare_outcome(first), status="passed")
        asked = [runs for runs in self._references if runs.last]
        answered = [runs for runs in asked[-1:] if runs.get() is not None]
        # Without all its trials, a mismatch might be no more than rounding.
        for runs in filter(None, (self.subject, self.rival, *(answered or asked))):
            if (stop := next(runs.stops(), None)) and stop.stopped:
                advice = "It ran, but the check of its results did not finish."
                return replace(passed, status=stop.stopped, advice=advice)
        if self.rival and self.rival.last and self.rival.get() is None:
            advice = f"There is nothing to compare with. {_why_not(self.rival)}"
            return replace(passed, status="setup", advice=advice)
        if mismatch:
            if answered and mismatch.culprit is self.judge.subject:
                self._learn(answered[0])
            return self._failure(mismatch, first)
        if not self.rival and not answered:
            return replace(passed, advice=f"No reference can run it. {self._reasons()}")
        return passed

    def mismatch(self) -> Mismatch | None:
        subject, rival = self.subject, self.rival
        if subject.get() is None:
            return None
        if rival is None:
            return self._against(subject, self.reference(), "{} the reference")
        for seed in reversed(range(subject.seeds)):
            if not (differs := self._against(subject, rival, self._undecided, seed)):
                return None
        if (third := self.reference()) is None:
            return differs and replace(differs, culprit=None)
        ours = self._against(subject, third, f"{{}} {rival.build.name}")
        return ours or self._against(rival, third, f"in {rival.build.name}, {{}} the reference")

    def evidence(self) -> ReproParts:
        judge, job, mismatch = self.judge, self.job, self.mismatch()
        files = {name: (standalone.FOLDER / name).read_bytes() for name in SHIPPED}
        args = [f"--inputs={INPUTS_FILE}"] * bool(job.inputs)
        if (inputs := job.inputs or saved(self.subject.folder, "inputs", 0)).exists():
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

    def _rival_is_right(self) -> bool:
        third = self.reference()
        return bool(self.rival and third and not self._against(self.rival, third, ""))

    def _learn(self, reference: Runs) -> None:
        experience = self.judge.experience
        if experience.compiled_reference_tells is not None:
            return
        compiled = next((each for each in self._references if not each.build.interprets), None)
        if reference is compiled or (reference.last and reference.last.seconds > SLOW_SECONDS):
            experience.compiled_reference_tells = bool(self._against(self.subject, compiled, ""))

    @property
    def _undecided(self) -> str:
        assert self.rival is not None
        return f"{{}} {self.rival.build.name}, and either may be the wrong one"

    def _against(
        self, tested: Runs, trusted: Runs | None, claim: str, seed: int = 0
    ) -> Mismatch | None:
        """Further runs are made only for as long as a difference stands."""
        got, want = tested.get(seed=seed), trusted.get(seed=seed) if trusted else None
        if trusted is None or got is None or want is None:
            return None
        is_sound, pairs = trusted is not self.rival, list[tuple[Results, Results]]()
        reasons = self._reasons(but=trusted.build.name) if is_sound else ""
        source = ". ".join(filter(None, (trusted.build.name, reasons)))
        doubts = itertools.chain(
            ((got, other) for other in _harmless_variations(tested, trusted, seed)),
            ((want, other) for other in trusted.variations(seed)),
        )
        while True:
            results = [
                expected(
                    value,
                    self.judge.tolerances,
                    [(a[i], b[i]) for a, b in pairs if i < min(len(a), len(b))],
                    nans_count=is_sound,
                )
                for i, value in enumerate(want)
            ]
            expectation = Expectation(results, source, claim)
            self.compared = expectation.compared(got)
            if not (difference := expectation.worst(got)):
                return None
            if (pair := next(doubts, None)) is None:
                return Mismatch(expectation, difference, tested.build)
            pairs.append(pair)

    def _failure(self, mismatch: Mismatch, first: Finished) -> Outcome:
        report = mismatch.expectation.report(mismatch.difference)
        outcome = outcome_of(replace(first, status=1, signal=None, output=report))
        assert outcome.signature is not None
        if mismatch.culprit is None:
            return replace(outcome, signature=replace(outcome.signature, weak=True))
        if self.rival and mismatch.culprit is self.judge.subject:
            # A third opinion may be had only once the program is small.
            words = self._undecided.replace("{}", mismatch.difference.kind, 1)
            return replace(outcome, others=(Signature("mismatch", words, weak=True),))
        return outcome

    def _reasons(self, but: str = "") -> str:
        """Why references did not serve."""
        unable = (runs for runs in self._references if runs.last and runs.get() is None)
        by_name = {runs.build.name: _why_not(runs) for runs in unable if runs.build.name != but}
        return " ".join(by_name.values())


def _harmless_variations(tested: Runs, trusted: Runs, seed: int) -> Iterator[Results]:
    """StableHLO defines every value, so results that vary from run to run are wrong there.

    A custom call that leaves memory unset makes the reference vary too.
    """
    first, again = tested.get("given", seed) or [], tested.get("again", seed) or []
    is_steady = all(a.tobytes() == b.tobytes() for a, b in zip(first, again, strict=False))
    if is_steady or not trusted.build.leans:
        yield from tested.variations(seed)


def _why_not(runs: Runs) -> str:
    assert runs.last is not None
    outcome = driver_outcome(runs.last)
    why = outcome.signature.exact if outcome.signature else outcome.advice or "It took too long."
    return f"Not {runs.build.name}: {why[:MAX_QUOTE].rstrip('.')}."
