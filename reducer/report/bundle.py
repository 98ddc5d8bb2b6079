"""The files that are attached to an issue."""

from __future__ import annotations

from reducer.report.findings import Findings
from reducer.report.folder import OutputFolder
from reducer.report.result import Result


def write_bundle(findings: Findings, result: Result, folder: OutputFolder) -> None:
    """Lists in `result.bundle` the files that are fit to share."""
    result.bundle = list(dict.fromkeys([result.reduced, result.readable]))
