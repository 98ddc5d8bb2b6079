"""Which diagnoses run, in which order, and for how long."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any

from oracles.errors import DiskFull, SetupError, Unreadable
from reducer.engine.compiling.budget import stop_if_told, until
from reducer.engine.diagnosis import (
    changes,
    duration,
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


@dataclass(frozen=True)
class Diagnosis:
    make: Callable[[Inquiry], Finding | None]
    share: float
    """Of the time that is left."""
    is_proof: bool = False
    """It waits for a long compile, and no other reads its finding. So the others go on."""

    @property
    def name(self) -> str:
        return self.make.__name__.replace("_", " ")


DIAGNOSES = (
    Diagnosis(guilt.passes_run, 0.4),
    Diagnosis(guilt.guilty_pass, 0.5),
    Diagnosis(duration.longer_wait, 0.5, is_proof=True),
    Diagnosis(flags.needed_flags, 0.5),
    Diagnosis(workarounds.workarounds, 0.6, is_proof=True),
    Diagnosis(pipeline.needed_passes, 0.5),
    Diagnosis(changes.changes, 0.4),
    Diagnosis(regression.regression_test, 0.6),
    Diagnosis(parts.failing_pass, 0.6),
    Diagnosis(parts.short_pipeline, 1.0),
    Diagnosis(parts.failing_part, 1.0),
)
RELEASES = (Diagnosis(flags.needed_flags, 0.5), Diagnosis(releases.which_releases, 1.0))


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


def diagnose(inquiry: Inquiry, schedule: Sequence[Diagnosis], seconds: float) -> list[Finding]:
    """The findings, within `seconds` and the compiles of the whole input. The last is the time."""
    runner, made = inquiry.context.runner, list[tuple[Finding | None, TimeTaken]]()
    with contextlib.ExitStack() as under_way:
        proofs = []
        for diagnosis in schedule:
            left = seconds - sum(time.seconds for _, time in made)
            found = tuple(finding for finding, _ in made if finding)
            task = partial(_made, diagnosis, replace(inquiry, findings=found), left)
            if diagnosis.is_proof and runner.jobs > 1:
                proofs.append(under_way.enter_context(runner.alongside(task)))
            else:
                made.append(task())
        made += [proof() for proof in proofs]
    taken = TimeTaken(
        sum(time.seconds for _, time in made),
        sum(time.whole_input_seconds for _, time in made),
        tuple(name for _, time in made for name in time.unfinished),
    )
    return [*(finding for finding, _ in made if finding), taken]


def _made(diagnosis: Diagnosis, inquiry: Inquiry, left: float) -> tuple[Finding | None, TimeTaken]:
    finding, start = None, monotonic()
    with until(seconds=diagnosis.share * left) as share:
        try:
            stop_if_told()
            finding = guarded(
                diagnosis.name, partial(diagnosis.make, replace(inquiry, share=share))
            )
        except Stopped:
            pass
        except DiskFull:
            raise
        except (SetupError, Unreadable, InputError, DoesNotFail, OSError) as error:
            inquiry.context.events.note(f'The diagnosis "{diagnosis.name}" was left out. {error}')
    late = (diagnosis.name,) if share.is_set() else ()
    return finding, TimeTaken(share.spent, max(monotonic() - start - share.spent, 0), late)
