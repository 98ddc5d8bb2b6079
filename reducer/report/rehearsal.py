"""Runs repro.sh as a maintainer would: in a new folder that holds only what the zip does."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from oracles import process
from oracles.process import Finished
from oracles.scratch import scratch_folder
from oracles.signatures import outcome_of, signatures_of
from oracles.symbols import offsets_only_environment
from reducer.report import script
from reducer.report.findings import Findings

STOPS = {
    "cancelled": "the run was stopped first",
    "timeout": "it ran out of time",
    "memory": "it ran out of memory",
}


def rehearse(
    files: Mapping[str, bytes], missing: Mapping[str, Path], findings: Findings
) -> str | None:
    """None if the script shows the bug, and otherwise what happened."""
    with scratch_folder() as folder, scratch_folder() as elsewhere:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        for name, path in missing.items():
            (folder / name).symlink_to(path)
        programs = [path.parent for path in missing.values() if os.access(path, os.X_OK)]
        env = {
            # Names for the frames are slow to find, and only `--match` could need them.
            **({} if findings.match else offsets_only_environment()),
            "PATH": os.pathsep.join(map(str, [*programs, *findings.search_path])),
            "TMPDIR": str(elsewhere),
        }
        argv = ["/bin/sh", str(folder / script.NAME)]
        finished = process.run(argv, cwd=elsewhere, limits=findings.limits, env=env)
    statuses = [int(status) for status in script.STATUS_LINE.findall(finished.output)]
    for _ in statuses:
        findings.count_call()
    if finished.stopped:
        return STOPS[finished.stopped]
    if finished.status == script.GONE:
        return "the bug did not show"
    if finished.status != script.THERE or not statuses:
        return f"it could not run ({_last_words(finished)})"
    if not _is_the_bug(finished, statuses[-1], findings):
        return f"it failed in another way ({_last_words(finished)})"
    return None


def _is_the_bug(finished: Finished, status: int, findings: Findings) -> bool:
    """Any failure makes the script say yes, even a missing module."""
    wanted = findings.outcome.signature
    if wanted is None or wanted.kind in ("accepted", "hang"):
        return True
    killer = process.signal_of(status)
    seen = outcome_of(replace(finished, status=status, signal=killer))
    # An oracle may read errors in its own way, so the expected output gets this reading too.
    expected = [wanted, *signatures_of(findings.outcome.output, status, None)]
    if findings.tries > 1 and seen.signature:
        return True  # A flaky crash comes in several ways.
    found = (
        [seen.signature, *seen.others]
        if seen.signature
        else signatures_of(finished.output, status, killer)
    )
    return any(
        (a.kind, a.message) == (b.kind, b.message) and (a.message or a.kind == wanted.kind)
        for a in found
        for b in expected
    )


def _last_words(finished: Finished) -> str:
    lines = [line for line in finished.output.splitlines() if line.strip()]
    own = [line for line in lines if not line.startswith(f"{script.NAME}:")]
    return (own or lines or ["no output"])[-1].strip()[:200]
