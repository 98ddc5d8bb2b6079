"""The results of one build for one program, each computed when it is first asked for."""

from __future__ import annotations

import functools
import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.process import Finished, Limits
from oracles.reading import mapped
from oracles.results import INPUTS_FILE
from oracles.results.builds import Backend, Rounding
from oracles.scratch import lasting_folder
from oracles.standalone import arrays
from oracles.standalone.execution import (
    CHOICES,
    COMPLETE,
    GIVEN,
    MODELLED_TRIALS,
    SAMPLED_TRIALS,
    saved,
)

INTERPRETER_SECONDS = 60.0
"""Nothing tells beforehand how often a loop runs. After this long, the next reference is asked."""
LEANS = {"up0": 1, "down0": -1}

Results = list[Any]


@dataclass
class Job:
    """What the runs for one program share."""

    file: Path
    folder: Path
    limits: Limits
    tolerances: Mapping[str, float] = field(default_factory=dict)
    finished: list[Finished] = field(default_factory=list)

    @property
    def inputs(self) -> Path | None:
        beside = self.file.absolute().with_name(INPUTS_FILE)
        return beside if beside.exists() else None

    @functools.cached_property
    def content(self) -> bytes:
        files = filter(None, (self.file, self.inputs))
        return b"".join(hashlib.sha256(mapped(file)).digest() for file in files)


class Answers:
    """What one build has made of one program. Its folder lasts as long as it does."""

    def __init__(self) -> None:
        self.folder = lasting_folder()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.failure: Finished | None = None
        """Of a run that ended by itself, and would end so again."""

    @functools.cached_property
    def leaning(self) -> Answers:
        return Answers()

    def load(self, trial: str, seed: int) -> Results | None:
        file = saved(self.folder, trial, seed)
        return list(arrays.load(file).values()) if file.exists() else None


class Runs:
    def __init__(
        self, build: Backend, job: Job, seeds: int = 1, answers: Answers | None = None
    ) -> None:
        self.build, self._job, self.seeds = build, job, seeds
        self.answers = answers or Answers()
        self.last = self.answers.failure
        self.stop: Finished | None = None
        """A run of it that we stopped."""
        is_modelled = build.rounding is Rounding.MODELLED
        self._trials = MODELLED_TRIALS if is_modelled else SAMPLED_TRIALS

    def get(self, seed: int = 0) -> Results | None:
        """None if the build cannot give them. A build that has failed is not asked again."""
        self._ask([GIVEN])
        return self.answers.load(GIVEN, seed)

    def get_for(self, tested: Runs) -> Results | None:
        """The same, with as many further trials as it takes to judge `tested`, in one run."""
        until = saved(tested.answers.folder, GIVEN, 0)
        self._ask(self._trials, *([f"--until={until}"] if self.seeds == 1 else []))
        return self.answers.load(GIVEN, 0)

    @property
    def is_complete(self) -> bool:
        return (self.answers.folder / COMPLETE).exists()

    def complete(self) -> None:
        """Makes all the trials that are still missing."""
        if not self.is_complete and self._can_go_on:
            self._run(self._trials)
        if self.build.rounding is Rounding.LEANS and self.is_complete:
            for trial, lean in LEANS.items():
                if not (self.stop or saved(self.answers.leaning.folder, trial, 0).exists()):
                    self._launch(self.answers.leaning, [trial], f"--lean={lean}")

    def variations(self, seed: int) -> Iterator[Results]:
        """What else the results could as well have been by rounding, as far as that is known."""
        made = [(self.answers, trial) for trial in self._trials[1:] if trial not in CHOICES]
        if self.build.rounding is Rounding.LEANS:
            made += [(self.answers.leaning, trial) for trial in LEANS]
        return filter(None, (answers.load(trial, seed) for answers, trial in made))

    def choices(self, seed: int) -> Iterator[Results]:
        return filter(None, (self.answers.load(trial, seed) for trial in CHOICES))

    @property
    def _can_go_on(self) -> bool:
        return self.last is None or self.last.status == 0

    def _ask(self, trials: Sequence[str], *more: str) -> None:
        if self._can_go_on and not saved(self.answers.folder, GIVEN, 0).exists():
            self._run(trials, *more)

    def _run(self, trials: Sequence[str], *more: str) -> None:
        self.last = self._launch(self.answers, trials, *more)
        if self.last.status != 0 and not self.last.stopped:
            self.answers.failure = self.last

    def _launch(self, answers: Answers, trials: Sequence[str], *more: str) -> Finished:
        job, limits = self._job, self._job.limits
        options = [f"--save={answers.folder}", f"--seeds={self.seeds}", *more]
        options += [f"--trial={trial}" for trial in trials]
        options += [f"--tolerance={type}={each}" for type, each in job.tolerances.items()]
        if job.inputs:
            options.append(f"--inputs={job.inputs}")
        if self.build.interprets:
            limits = replace(limits, seconds=min(limits.seconds or 1e9, INTERPRETER_SECONDS))
        finished = self.build.launch(
            job.file, options, Path(tempfile.mkdtemp(dir=job.folder)), limits
        )
        job.finished.append(finished)
        if finished.stopped:
            self.stop = finished
        return finished
