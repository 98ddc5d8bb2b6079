"""A compiler's published releases, each in an environment of its own that uv makes."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock
from uv import find_uv_bin

from oracles import process
from oracles.diagnosis.diagnoser import Packages
from oracles.errors import SetupError
from oracles.process import Limits
from oracles.scratch import scratch_folder

PINNED = re.compile(r"^[\w.-]+==(\S+)$", re.M)
NO_SOLUTION = 1
"""uv's exit status. After a request that failed it is 2."""
UNANSWERED = re.compile(r"could not be\s+queried|returned\s+a\s+403")
"""An index that refuses a request counts for uv as an empty one, and it adds this hint."""
NEWER_PYTHONS = 2
"""How many minor versions past our own are asked for releases that have dropped ours."""
UV_SECONDS = 3600
"""A CUDA plugin is hundreds of megabytes."""
SHOWN_OUTPUT = 400
READY = "ready"
WHEELS_ONLY = ("--only-binary", ":all:")


@dataclass(frozen=True)
class Release:
    package: str
    version: str
    minor: int = sys.version_info.minor
    """Of the Python that it is installed for."""


@dataclass(frozen=True)
class Listing:
    releases: list[Release]
    """Oldest first."""
    is_whole: bool = True
    """The package index answered every request."""


class _NoSolution(SetupError):
    """The index answered, and has no such release."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "reduce", "releases")


def emptied_cache() -> int:
    """Removes every environment and download. Returns how many bytes they took."""
    stats = (file.lstat() for file in cache_folder().rglob("*"))
    size = sum({stat.st_ino: stat.st_size for stat in stats}.values())
    shutil.rmtree(cache_folder(), ignore_errors=True)
    return size


def published(packages: Packages, cancel: threading.Event) -> Listing:
    """Pre-releases, yanked ones and those without a wheel for here are left out."""
    found: list[Release] = []
    own, said, is_whole = sys.version_info.minor, "", True
    for number, name in enumerate(packages.names):
        bound = f">={packages.oldest if number == 0 else 0}"
        is_current = number == len(packages.names) - 1
        for minor in range(own, own + 1 + NEWER_PYTHONS if is_current else own + 1):
            releases: list[Release] = []
            try:
                releases.extend(_downwards(name, bound, minor, cancel))
            except SetupError as error:
                said = said or str(error)
                is_whole = is_whole and isinstance(error, _NoSolution)
            found += releases[::-1]
            bound = f">{releases[0].version}" if releases else bound
    if not found:
        raise SetupError(f"No release of {' or '.join(packages.names)} was found. {said}")
    return Listing(found, is_whole and found[-1].package == list(packages.names)[-1])


def installed(release: Release, packages: Packages, cancel: threading.Event) -> Path:
    """Its environment, which is made unless the cache has it. Raises `SetupError`."""
    beside = [each.format(release.version) for each in packages.names[release.package]]
    tag = hashlib.sha256(f"{release.minor} {beside}".encode()).hexdigest()[:8]
    folder = cache_folder() / f"{release.package}-{release.version}-{tag}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if not ((folder / READY).exists() and (folder / "bin" / "python").exists()):
            shutil.rmtree(folder, ignore_errors=True)
            _uv(cancel, "venv", "--no-project", "--python", _python(release, cancel), str(folder))
            wanted = (f"{release.package}=={release.version}", *beside)
            _uv(cancel, "pip", "install", "--python", str(folder), *WHEELS_ONLY, *wanted)
            (folder / READY).touch()
    return folder


def _python(release: Release, cancel: threading.Event) -> str:
    if release.minor == sys.version_info.minor:
        return sys.executable
    wanted = f"3.{release.minor}"
    try:
        _uv(cancel, "python", "find", "--no-project", f">={wanted}")
    except SetupError:
        raise SetupError(
            f"It needs Python {wanted} or later. Install one, as with `uv python install {wanted}`."
        ) from None
    return f">={wanted}"


def _downwards(name: str, bound: str, minor: int, cancel: threading.Event) -> Iterator[Release]:
    """uv lists no versions, so it is asked for the newest below the last, until it refuses."""
    below = ""
    with scratch_folder() as folder:
        wanted = folder / "requirements.in"
        while True:
            wanted.write_text(f"{name}{bound}{below}\n")
            output = _uv(
                cancel,
                *("pip", "compile", str(wanted), "--no-deps", "--prerelease=disallow"),
                *("--python", sys.executable, f"--python-version=3.{minor}", *WHEELS_ONLY),
            )
            if not (pinned := PINNED.search(output)):
                return
            yield Release(name, pinned[1], minor)
            below = f",<{pinned[1]}"


def _uv(cancel: threading.Event, *words: str) -> str:
    # Only the user's package index is reached, and no site with builds of Python.
    options = ("--color=never", "--no-python-downloads", "--cache-dir", str(cache_folder() / "uv"))
    argv = [find_uv_bin(), *options, *words]
    with scratch_folder() as folder:
        finished = process.run(argv, cwd=folder, limits=Limits(UV_SECONDS, cancel=cancel))
    if finished.status != 0:
        is_answer = finished.status == NO_SOLUTION and not UNANSWERED.search(finished.output)
        kind = _NoSolution if is_answer else SetupError
        raise kind(f"uv says: {textwrap.shorten(finished.output, SHOWN_OUTPUT)}")
    return finished.output
