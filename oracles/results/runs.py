"""The results of one build for one program, each computed when it is first asked for."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.process import Finished, Limits
from oracles.results import INPUTS_FILE
from oracles.results.builds import Build
from oracles.standalone import arrays
from oracles.standalone.execution import DIRECTIONS, TRIALS, saved

INTERPRETER_SECONDS = 60.0
"""Nothing tells beforehand how often a loop runs. After this long, the next reference is asked."""

Results = list[Any]


@dataclass
class Job:
    """What the runs for one program share."""

    file: Path
    folder: Path
    limits: Limits
    hurry: bool = False
    finished: list[Finished] = field(default_factory=list)

    @property
    def inputs(self) -> Path | None:
        beside = self.file.absolute().with_name(INPUTS_FILE)
        return beside if beside.exists() else None


class Runs:
    def __init__(self, build: Build, job: Job, seeds: int = 1, lean: int = 0) -> None:
        self.build, self._job, self.seeds, self._lean = build, job, seeds, lean
        self.folder = Path(tempfile.mkdtemp(dir=job.folder))
        self.last: Finished | None = None
        self._leaning: dict[str, Runs] = {}

    def get(self, trial: str = "given", seed: int = 0) -> Results | None:
        """None if the build cannot give them. A build that has failed is not asked again."""
        file = saved(self.folder, trial, seed)
        if not file.exists() and (self.last is None or self.last.status == 0):
            # Once it is compiled, further trials cost little.
            is_alone = self.build.interprets or self._lean
            self._launch([trial] if is_alone else TRIALS[TRIALS.index(trial) :])
        return list(arrays.load(file).values()) if file.exists() else None

    def variations(self, seed: int) -> Iterator[Results]:
        """What else the results could as well have been, by rounding or by chance."""
        for trial in TRIALS[1:]:
            results = None
            if self.build.leans and trial in DIRECTIONS:
                leaning = Runs(self.build, self._job, self.seeds, DIRECTIONS[trial])
                results = self._leaning.setdefault(trial, leaning).get(trial, seed)
            elif self.build.interprets:
                continue  # It has no uninitialised memory.
            if (results := self.get(trial, seed) if results is None else results) is not None:
                yield results

    def stops(self) -> Iterator[Finished]:
        """Its runs that we stopped."""
        lasts = (each.last for each in (self, *self._leaning.values()))
        return (each for each in lasts if each and each.stopped)

    def _launch(self, trials: Sequence[str]) -> None:
        job, limits = self._job, self._job.limits
        options = [f"--save={self.folder}", f"--seeds={self.seeds}"]
        options += [f"--lean={self._lean}"] * bool(self._lean)
        options += [f"--inputs={job.inputs}"] * bool(job.inputs)
        options += [f"--trial={trial}" for trial in trials]
        if self.build.interprets:
            options += ["--hurry"] * (job.hurry and not self._lean)
            limits = replace(limits, seconds=min(limits.seconds or 1e9, INTERPRETER_SECONDS))
        self.last = self.build.launch(job.file, options, self.folder, limits)
        job.finished.append(self.last)
