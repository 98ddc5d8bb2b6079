"""The output folder. Every file appears in it whole, and one run owns it at a time."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from oracles.errors import DISK_FULL_CODES
from reducer.errors import MachineTrouble, ReduceError
from reducer.output.result import FILE_NAME, Result

STATE = ".state"
JOURNAL, MANIFEST, LOCK = "journal.jsonl", "files.txt", "lock"


@contextlib.contextmanager
def locked(file: Path, refusal: str) -> Iterator[None]:
    lock = filelock.FileLock(file)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise MachineTrouble(refusal) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def drafted(draft: Path, target: Path) -> Iterator[None]:
    """What the block writes to `draft` takes the place of `target` in one step."""
    try:
        yield
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / STATE / JOURNAL
        self._manifest = path / STATE / MANIFEST

    @contextlib.contextmanager
    def claim(self, *, resume: bool, overwrite: bool, source: Path | None) -> Iterator[None]:
        """Holds the folder. `source` is the user's input, which must not be one of our files."""
        existed = self.path.exists()
        if (
            source
            and existed
            and source.resolve() in [self.path.resolve() / n for n in self._ours()]
        ):
            raise ReduceError(
                f"{source} is in the output folder and would be replaced. Choose another with -o."
            )
        if (
            existed
            and not (self.path / STATE).is_dir()
            and (not self.path.is_dir() or any(self.path.iterdir()))
        ):
            raise ReduceError(
                f"{self.path} exists and holds other files. Choose a new or empty folder with -o."
            )
        with self._writing(self.path):
            (self.path / STATE).mkdir(parents=True, exist_ok=True)
        busy = f"Another reduction is running in {self.path}. Choose another folder with -o."
        with locked(self.path / STATE / LOCK, busy):
            try:
                if not (resume or overwrite) and (self.path / FILE_NAME).exists():
                    raise ReduceError(
                        f"{self.path} holds an earlier result. Go on with --resume, replace it "
                        "with --overwrite, or choose another folder with -o."
                    )
                if not (resume or overwrite):
                    self.journal.unlink(missing_ok=True)
                yield
            finally:
                if not existed and not self._ours():
                    shutil.rmtree(self.path / STATE, ignore_errors=True)
                    with contextlib.suppress(OSError):
                        self.path.rmdir()

    def _ours(self) -> list[str]:
        names = self._manifest.read_text().splitlines() if self._manifest.is_file() else []
        return [
            name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts
        ]

    def clear(self) -> None:
        """Removes the files that a reduction wrote, and no others."""
        for file in (*(self.path / name for name in self._ours()), self.journal, self._manifest):
            file.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_full = error.errno in DISK_FULL_CODES
            step = (
                "Free some space and go on with --resume."
                if is_full
                else "Choose another folder with -o."
            )
            kind = MachineTrouble if is_full else ReduceError
            raise kind(f"Cannot write {path}: {error.strerror}. {step}") from error

    @contextlib.contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """A file to write, which then takes the place of `name` in one step."""
        target = self.path / name
        draft = self.path / STATE / f"draft-{name.replace('/', '-')}"
        with self._writing(target), drafted(draft, target):
            yield draft
            if name not in self._ours():
                with self._manifest.open("a") as stream:
                    stream.write(f"{name}\n")
            target.parent.mkdir(parents=True, exist_ok=True)

    def copy(self, source: Path, name: str) -> None:
        with self.replacing(name) as draft:
            shutil.copyfile(source, draft)

    def write(self, name: str, content: str | bytes) -> None:
        with self.replacing(name) as draft:
            draft.write_bytes(
                content if isinstance(content, bytes) else content.encode(errors="replace")
            )

    def save(self, result: Result) -> None:
        self.write(FILE_NAME, json.dumps(result.to_json(), indent=1) + "\n")
