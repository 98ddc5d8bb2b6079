"""The output folder of a corpus. One run owns it at a time."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from reducer.corpus.records import Knowledge
from reducer.digests import file_digest
from reducer.errors import ReduceError
from reducer.output import posted
from reducer.output.folder import STATE, drafted, locked
from reducer.output.result import FILE_NAME, Result

HISTORY, LOCK = "history.sqlite", ".lock"
OURS = ".made-by-reduce"
"""It lets the user delete the history alone and start again."""
GROUPS, REDUCTIONS = "groups", "reductions"
COPIED = ".copied"
"""In a group's folder: an empty file, whose name ends in a digest of the result that was copied."""
OUTPUTS = ("summary.json", "summary.md", "junit.xml", "index.html")


class CorpusFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.history = path / HISTORY

    @contextlib.contextmanager
    def claim(self, corpus: Path) -> Iterator[None]:
        if corpus == self.path or any(
            corpus.is_relative_to(self.path / name) for name in (GROUPS, REDUCTIONS)
        ):
            raise ReduceError(f"{self.path} would overwrite the corpus. Choose another with -o.")
        taken = [name for name in (GROUPS, REDUCTIONS, *OUTPUTS) if (self.path / name).exists()]
        if taken and not (self.history.exists() or (self.path / REDUCTIONS / OURS).exists()):
            raise ReduceError(
                f"{self.path} holds {taken[0]}, which is not ours. Choose another folder with -o."
            )
        (self.path / REDUCTIONS).mkdir(parents=True, exist_ok=True)
        busy = f"Another run is using {self.path}. Wait for it, or choose another folder with -o."
        with locked(self.path / LOCK, busy):
            (self.path / REDUCTIONS / OURS).touch()
            yield

    def reduction(self, key: str) -> Path:
        return self.path / REDUCTIONS / key

    def result(self, key: str) -> Result | None:
        try:
            return Result.load(self.reduction(key))
        except ReduceError:
            return None

    def write(self, name: str, text: str) -> None:
        draft = self.path / f".{name}"
        with drafted(draft, self.path / name):
            draft.write_text(text, encoding="utf-8", errors="replace")

    def publish(self, keys: Mapping[str, str]) -> None:
        """Copies each group's reduction, given by its key, to an address that does not change.

        What `reduce diagnose` adds there stays until there is another reduction.
        """
        for group, key in keys.items():
            source, target = self.reduction(key), self.path / GROUPS / group
            mark = f"{COPIED}-{file_digest(source / FILE_NAME)}"
            if (target / mark).exists() and (target / FILE_NAME).exists():
                continue
            draft = target.with_name(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(source, draft, ignore=shutil.ignore_patterns(STATE))
            (draft / mark).touch()
            if (target / posted.NAME).is_file():
                shutil.copy(target / posted.NAME, draft)
            shutil.rmtree(target, ignore_errors=True)
            draft.rename(target)

    def published(self, group: str) -> Result | None:
        try:
            return Result.load(self.path / GROUPS / group)
        except ReduceError:
            return None

    def with_issues(self, known: Knowledge) -> Knowledge:
        """`known`, with what `reduce attach` has posted from the groups' folders."""
        bugs = {}
        for name, bug in known.bugs.items():
            issues = (*bug.issues, *posted.posted_urls(self.path / GROUPS / name))
            bugs[name] = replace(bug, issues=tuple(dict.fromkeys(issues)))
        return replace(known, bugs=bugs)

    def prune(self, groups: Collection[str], reductions: Collection[str]) -> None:
        """Removes all others."""
        for parent, kept in ((GROUPS, groups), (REDUCTIONS, reductions)):
            for child in (self.path / parent).glob("*"):
                if child.is_dir() and child.name not in kept:
                    shutil.rmtree(child, ignore_errors=True)
