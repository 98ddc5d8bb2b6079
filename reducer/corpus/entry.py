"""The function that users call."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from oracles import SetupError
from oracles.process.usage import core_count
from reducer.api import Note, Options, check_types, wrong_type
from reducer.corpus import outputs, states
from reducer.corpus.cases import CaseFinder, CorpusCase
from reducer.corpus.dispatch import Dispatcher
from reducer.corpus.executors import Executor
from reducer.corpus.executors.cluster import ClusterExecutor
from reducer.corpus.executors.local import LocalExecutor
from reducer.corpus.folder import CorpusFolder
from reducer.corpus.history import History
from reducer.corpus.ignored import ignored_paths
from reducer.corpus.night import Night
from reducer.corpus.records import NightRecord
from reducer.corpus.review import Review
from reducer.corpus.settings import CorpusSettings
from reducer.corpus.summary import Summary
from reducer.errors import InputError, ReduceError

TREND_NIGHTS = 60


def reduce_corpus(
    corpus: str | os.PathLike[str],
    oracle: str | None = None,
    *,
    out: str | os.PathLike[str],
    options: Options | None = None,
    every_case: bool = False,
    retry: bool = False,
    scheduler: str | None = None,
    on_event: Callable[[Note], None] | None = None,
    stop: threading.Event | None = None,
) -> Summary:
    """Runs one night: groups the cases in the folder `corpus`, reduces one of each group, and
    compares with the history in `out`. `options.budget` is for all of it.

    Workers are spawned, so a script must call this under `if __name__ == "__main__"`.
    Raises `ReduceError` for a bad set-up, but never for a bad case.
    """
    check_types(corpus=corpus, out=out, options=options, on_event=on_event, stop=stop)
    if not isinstance(oracle, str | None):  # It must reach the workers.
        raise wrong_type("oracle", "a name", oracle)
    options, stop = options or Options(), stop or threading.Event()
    # Its workers take whole cases, and compile them where they are.
    scheduler, options = scheduler or options.scheduler, replace(options, scheduler=None)
    begun, started = time.monotonic(), datetime.now(timezone.utc).isoformat(timespec="seconds")
    root, folder = Path(corpus).resolve(), CorpusFolder(Path(out).resolve())

    def say(text: str) -> None:
        if on_event:
            on_event(Note(text))

    with _plain_errors(folder), contextlib.ExitStack() as resources:
        cases = _cases(CorpusSettings(root, oracle, options), folder)
        resources.enter_context(folder.claim(root))
        history = resources.enter_context(contextlib.closing(History(folder.history)))
        if retry:
            history.forget_setbacks()
        ignored = ignored_paths(
            root, [folder.path, *(path for case in cases for path in case.paths)]
        )
        for case in cases:
            if case.obstacle:
                say(f"{case.name}: {case.obstacle.status}: {case.obstacle.message}")
        with contextlib.closing(_executor(scheduler, options, cases, say)) as executor:
            deadline = begun + options.budget if options.budget else None
            dispatcher = Dispatcher(executor, deadline, stop, say)
            night = Night(cases, history, folder, dispatcher, every_case)
            night.run()

        groups, sightings = night.groups(), night.sightings()
        after = states.judge(night.known, groups, sightings, history.night, started)
        review = Review(night, history.night, {each.id: each for each in groups}, after, folder)
        folder.publish(review.best_reductions)
        entries = review.group_entries()
        record = NightRecord(
            history.night,
            started,
            dispatcher.calls,
            _versions(cases),
            review.counts(entries),
            sum(each.failing for each in entries),
        )
        summary = Summary(
            "interrupted" if stop.is_set() else "budget" if night.has_work_left() else "complete",
            root.name,
            record.number,
            started,
            round(time.monotonic() - begun, 2),
            record.oracle_calls,
            record.versions,
            record.counts,
            entries,
            review.case_entries(sightings),
            [*history.nights(), record][-TREND_NIGHTS:],
            ignored,
        )
        outputs.write(summary, folder)
        # Last, so that no bug stops being new before someone could have read of it.
        if summary.status != "interrupted":
            history.end_night(record, after, night.used_keys())
            folder.prune(after.bugs, history.reductions())
        return summary


@contextlib.contextmanager
def _plain_errors(folder: CorpusFolder) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise ReduceError(str(error)) from error
    except sqlite3.Error as error:
        raise ReduceError(
            f"{folder.history}: {error}. If the disk has room and the file is damaged, restore it, "
            "or delete it to start a new history."
        ) from error
    except OSError as error:
        raise ReduceError(
            f"{error.filename or folder.path}: {error.strerror or error}. "
            "Check the free space and the permissions, or choose another folder with -o."
        ) from error


def _cases(settings: CorpusSettings, folder: CorpusFolder) -> list[CorpusCase]:
    """A corpus of which nothing can be run is a mistake, and must not pass for a quiet night."""
    cases = list(CaseFinder(settings).cases(without=folder.path))
    if not cases and not folder.history.exists():
        raise InputError(
            f"{settings.root} holds no program. Name the folder with the failing ones."
        )
    if cases and not any(case.recipe for case in cases):
        first = cases[0]
        assert first.obstacle is not None
        raise ReduceError(f"No case can be run. {first.name}: {first.obstacle.message}")
    return cases


def _executor(
    scheduler: str | None, options: Options, cases: Sequence[CorpusCase], say: Callable[[str], None]
) -> Executor:
    if scheduler:
        return ClusterExecutor(scheduler, options.jobs or 1, say)
    caps = [cap for case in cases if case.recipe and (cap := case.recipe.compiler.max_jobs)]
    return LocalExecutor(options.jobs or min([core_count(), *caps]))


def _versions(cases: Sequence[CorpusCase]) -> dict[str, list[str]]:
    pairs = {
        pair for case in cases if case.recipe for pair in case.recipe.compiler.versions.items()
    }
    versions: dict[str, list[str]] = {}
    for name, version in sorted(pairs):
        versions.setdefault(name, []).append(version)
    return versions
