"""The pool of `--scheduler`: compiles run on a Dask cluster, and all else on this machine.

So do the compiles of another oracle than the run's own, such as another release, and the last
check of a result, which is then known to fail here.
"""

from __future__ import annotations

import contextlib
import os
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles import Form, Limits, Oracle, Outcome, Settings
from oracles.flags import RELATIVE_PATH, named_paths, small_text
from oracles.options import Takes, declared
from oracles.process.watchdog import watchdog
from oracles.results import INPUTS_FILE
from reducer.cluster.connection import Assignment, Cluster, Unanswered
from reducer.cluster.transfer import Packed, PackedFile, pack
from reducer.cluster.visit import Refusal
from reducer.engine.compiling.budget import TICK_SECONDS, Deadline, deadline, stop_if_told
from reducer.engine.compiling.pool import LocalPool, Pool
from reducer.engine.compiling.remote import (
    Declined,
    OracleRecipe,
    OracleTraits,
    RemoteCompile,
    compile_here,
)
from reducer.engine.compiling.request import Build
from reducer.errors import MachineTrouble, ReduceError

ATTEMPTS = 3
STOPPING_SECONDS = 5.0
"""How long a compile that was told to stop may take to say so."""
MOST_SENT_BYTES = 1 << 26
"""Of a file that a flag names."""
NEXT_STEP = "What was done is kept: go on with --resume."


class ClusterPool(Pool):
    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        self._cluster, self._say, self._local = Cluster(address, say), say, LocalPool()
        self._changed = threading.Condition()
        self._held = 0
        self._job = threading.local()
        """The memory that `room` was asked for, in case the compile runs here."""
        self._recipe_id = ""
        self._recipe: OracleRecipe | None = None
        self._taught: set[tuple[str, str]] = set()
        self._refusals: dict[tuple[str, str], str] = {}
        """Both by worker and recipe."""
        self._traits: weakref.WeakKeyDictionary[Oracle, OracleTraits] = weakref.WeakKeyDictionary()
        self._only_here: set[OracleTraits] = set()

    def jobs(self, oracle: Oracle) -> int:
        while not self._cluster.threads:
            self._pause()
        return sum(self._cluster.threads.values())

    def introduce(self, oracle: Oracle, settings: Settings, file: Path, form: Form) -> None:
        self._recipe_id, self._recipe = uuid.uuid4().hex, None
        if form == "fx":  # Its oracle holds the weights, and learns from each run.
            self._say("A PyTorch graph is compiled on this machine. Only IR goes to the cluster.")
        else:
            self._recipe = _recipe(oracle, settings, file, form)

    @contextlib.contextmanager
    def room(self, jobs: int, memory: int) -> Iterator[None]:
        """A worker's threads say how many compiles fit its memory."""
        with self._changed:
            stop_if_told()
            while self._held >= jobs:
                self._pause()
            self._held += 1
        self._job.memory = memory
        try:
            yield
        finally:
            with self._changed:
                self._held -= 1
                self._changed.notify_all()

    def run(self, build: Build, file: Path, limits: Limits) -> Outcome:
        remote = None if build.variant or limits.cold else self._on_a_worker(build, file, limits)
        # What a worker lacks, such as a file that the program itself names, may be here.
        if remote and remote.status != "setup":
            return remote
        with self._local.room(self._local.jobs(build.oracle), self._job.memory):
            outcome = self._local.run(build, file, limits)
        return replace(outcome, calls=outcome.calls + remote.calls) if remote else outcome

    def close(self) -> None:
        self._cluster.close()

    def _pause(self) -> None:
        with self._changed:
            self._changed.wait(TICK_SECONDS)
        stop_if_told()
        self._cluster.require_workers(NEXT_STEP)

    def _on_a_worker(self, build: Build, file: Path, limits: Limits) -> Outcome | None:
        oracle, recipe_id, recipe = build.oracle, self._recipe_id, self._recipe
        if recipe is None or recipe.name != oracle.name:
            return None
        if oracle not in self._traits:
            self._traits[oracle] = OracleTraits.of(oracle)
        traits, inputs = self._traits[oracle], file.with_name(INPUTS_FILE)
        if traits in self._only_here:
            return None
        files = pack(file.parent, [file, inputs] if inputs.exists() else [file])
        places = str(file.parent.absolute()), str(watchdog().folder)
        job = RemoteCompile(recipe_id, recipe, traits, files, replace(limits, cancel=None), *places)
        deaths = 0
        while deaths < ATTEMPTS:
            assignment = self._reserve(recipe_id)
            pair = assignment.worker, recipe_id
            answer = self._ask(
                assignment, replace(job, recipe=None) if pair in self._taught else job
            )
            if isinstance(answer, Outcome):
                self._taught.add(pair)
                return answer
            if answer is Declined.OTHER_ORACLE:
                self._only_here.add(traits)
                return None
            if answer is Declined.NEEDS_RECIPE:
                self._taught.discard(pair)
            elif answer is Unanswered.LOST:
                deaths += 1
                self._say(f"The worker at {assignment.worker} died, so its compile is redone.")
            elif isinstance(answer, Refusal) and pair not in self._refusals:
                self._refusals[pair] = answer.reason
                self._say(f"The worker at {assignment.worker} is refused. {answer.reason}")
        raise MachineTrouble(
            f"{ATTEMPTS} workers died in one compile. Check for lack of memory. {NEXT_STEP}"
        )

    def _reserve(self, recipe_id: str) -> Assignment:
        with self._changed:
            while True:
                stop_if_told()
                workers = list(self._cluster.threads)
                willing = [each for each in workers if (each, recipe_id) not in self._refusals]
                if workers and not willing:
                    reason = self._refusals[workers[0], recipe_id]
                    raise ReduceError(f"Every worker is refused. {reason}")
                if worker := self._cluster.free_worker(willing):
                    return self._cluster.reserve(worker)
                self._pause()

    def _ask(self, assignment: Assignment, job: RemoteCompile) -> object:
        patience: Deadline | None = None
        try:
            self._cluster.start(assignment, compile_here, job)
            while (answer := self._cluster.answer(assignment)) is None:
                if patience is None and deadline().is_set():
                    self._cluster.stop(assignment)
                    patience = Deadline(seconds=STOPPING_SECONDS)
                if patience and patience.is_set():
                    return Outcome("cancelled")
                assignment.news.wait(TICK_SECONDS)
                self._cluster.require_workers(NEXT_STEP)
            return answer
        finally:
            self._cluster.drop(assignment)
            with self._changed:
                self._changed.notify_all()


def _recipe(oracle: Oracle, settings: Settings, file: Path, form: Form) -> OracleRecipe:
    paths: dict[str, Any] = {
        name: value.absolute()
        for name, each in declared(Settings).items()
        if each.takes is Takes.PATH and (value := getattr(settings, name)) and value.exists()
    }
    # The inputs travel beside each program.
    settings = replace(replace(settings, **paths), run=settings.runs, inputs=None)
    named = named_paths([*settings.flags, *oracle.flags, settings.gpu_target or ""])
    nearby = _nearby([Path(each) for each in named if not os.path.isabs(each)])
    # Such as kernels. Where results are compared, the repro would cost runs.
    if not (settings.runs or settings.compare) and (repro := oracle.repro(file)):
        nearby = (*(PackedFile(*each) for each in repro.files.items()), *nearby)
    return OracleRecipe(
        oracle.name,
        settings,
        OracleTraits.of(oracle),
        pack(file.parent, [file]),
        form,
        nearby,
        tuple(filter(os.path.isabs, named)),
    )


def _nearby(named: Sequence[Path]) -> Packed:
    """With what a script among them mentions."""
    files = [path for path in named if ".." not in path.parts]
    for path in list(files):
        mentions = RELATIVE_PATH.findall(os.fsdecode(small_text(path) or b""))
        files += [folder / name for name, _ in mentions for folder in (Path(), path.parent)]
    present = (path for path in dict.fromkeys(files) if os.path.isfile(path))
    return pack(Path(), (path for path in present if path.stat().st_size <= MOST_SENT_BYTES))
