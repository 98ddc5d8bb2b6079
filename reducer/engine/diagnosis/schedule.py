"""Which diagnoses run, in which order, and for how long."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from oracles.errors import DiskFull, SetupError, Unreadable
from reducer.engine.diagnosis import (
    changes,
    flags,
    guilt,
    parts,
    pipeline,
    regression,
    releases,
    workarounds,
)
from reducer.engine.diagnosis.inquiry import Finding, Inquiry
from reducer.errors import DoesNotFail, InputError, Stopped
from reducer.faults import guarded

Diagnosis = Callable[[Inquiry], Finding | None]
Schedule = Sequence[tuple[Diagnosis, float]]
"""Each diagnosis, with the share that it may take of the time that is left."""

DIAGNOSES: Schedule = (
    (guilt.passes_run, 0.4),
    (guilt.guilty_pass, 0.5),
    (flags.needed_flags, 0.5),
    (workarounds.workarounds, 0.6),
    (pipeline.needed_passes, 0.5),
    (changes.changes, 0.4),
    (regression.regression_test, 0.6),
    (parts.failing_pass, 0.6),
    (parts.short_pipeline, 1.0),
    (parts.failing_part, 1.0),
)
RELEASES: Schedule = ((flags.needed_flags, 0.5), (releases.which_releases, 1.0))


@dataclass(frozen=True)
class TimeTaken(Finding):
    seconds: float
    whole_input_seconds: float
    unfinished: tuple[str, ...]
    """The diagnoses that ran out of time."""

    def facts(self) -> Mapping[str, Any]:
        return {
            "seconds": round(self.seconds, 1),
            "whole_input_seconds": round(self.whole_input_seconds, 1),
            "unfinished": list(self.unfinished),
        }


def diagnose(inquiry: Inquiry, schedule: Schedule) -> Iterator[Finding]:
    """Each finding as soon as it is made."""
    allowance, late = inquiry.allowance, []
    for diagnosis, share in schedule:
        name, finding = diagnosis.__name__.replace("_", " "), None
        if not allowance.end.is_set():
            with allowance.share(share):
                finding = _made(name, diagnosis, inquiry)
        if finding:
            inquiry = replace(inquiry, findings=(*inquiry.findings, finding))
            yield finding
        late += [name] * (allowance.stop.is_set() or allowance.end.is_set())
    yield TimeTaken(allowance.spent, allowance.spent_paused, tuple(late))


def _made(name: str, diagnosis: Diagnosis, inquiry: Inquiry) -> Finding | None:
    try:
        return guarded(name, partial(diagnosis, inquiry))
    except Stopped:
        return None
    except DiskFull:
        raise
    except (SetupError, Unreadable, InputError, DoesNotFail, OSError) as error:
        inquiry.note(f'The diagnosis "{name}" was left out. {error}')
        return None
