"""Runs repro.sh as a maintainer would: from elsewhere, on a copy of what the zip holds."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from oracles.flag_files import with_private_files
from oracles.process import Finished
from oracles.scratch import scratch_folder
from oracles.signatures.symbols import offsets_only_environment
from reducer.engine.compiling.request import Command
from reducer.report import script
from reducer.report.evidence import Evidence
from reducer.report.names import SCRIPT

NOT_EXECUTABLE, NOT_FOUND = 126, 127
STOPS = {"timeout": "it ran out of time", "memory": "it ran out of memory"}


def check_script(
    files: Mapping[str, bytes], missing: Mapping[str, Path], evidence: Evidence
) -> str | None:
    """None if the script shows the bug, and otherwise what happened."""
    with scratch_folder() as folder, scratch_folder() as elsewhere:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        for name, path in missing.items():
            (folder / name).symlink_to(with_private_files([str(path)], elsewhere)[0])
        programs = [path.parent for path in missing.values() if shutil.which(path)]
        env = {
            # Names for the frames are slow to find, and only `--match` could need them.
            **({} if evidence.match else offsets_only_environment()),
            "PATH": os.pathsep.join(map(str, [*programs, *evidence.search_path])),
            "TMPDIR": str(elsewhere),
        }
        command = Command(
            ["/bin/sh", folder / SCRIPT],
            elsewhere,
            env,
            calls=lambda finished: len(_statuses(finished)),
            content=_digest(files),
        )
        finished = evidence.execute(command)
    statuses = _statuses(finished)
    if finished.stopped:
        return STOPS[finished.stopped]
    if finished.status == script.GONE:
        return "the bug did not show"
    if finished.status == script.THERE:
        return None
    has_run = statuses and statuses[-1] not in (NOT_EXECUTABLE, NOT_FOUND)
    what = "it failed in another way" if has_run else "it could not run"
    return f"{what} ({_last_words(finished)})"


def _statuses(finished: Finished) -> list[int]:
    """One for each run of the compiler."""
    return [int(status) for status in script.STATUS_LINE.findall(finished.output)]


def _digest(files: Mapping[str, bytes]) -> str:
    return repr({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})


def _last_words(finished: Finished) -> str:
    lines = [line for line in finished.output.splitlines() if line.strip()]
    own = [line for line in lines if not line.startswith(f"{SCRIPT}:")]
    return (own or lines or ["no output"])[-1].strip()[:200]
