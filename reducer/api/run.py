"""The stages of a reduction, in order."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psutil

from oracles import Oracle, Outcome
from oracles.scratch import scratch_folder
from reducer.api.case import Case
from reducer.api.clock import Clock
from reducer.api.delivery import Delivery
from reducer.api.events import Listener, Note
from reducer.api.extras import reduce_command
from reducer.api.ledger import Ledger
from reducer.api.options import Options
from reducer.engine import baseline
from reducer.engine.explore import Stopped
from reducer.engine.order import size_of
from reducer.engine.reduction import Reduction
from reducer.engine.steps import Move
from reducer.errors import DoesNotFail
from reducer.formats import text
from reducer.report.folder import OutputFolder
from reducer.report.result import FILE_NAME, Result, program_text

MEMORY_SHARE = 0.7
RESERVE_COMPILES, RESERVE_SECONDS = 4, 8.0


def default_jobs(oracle: Oracle, failing: Outcome) -> int:
    """As many as there are cores, and room for runs like the failing one."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    room = int(MEMORY_SHARE * psutil.virtual_memory().available / max(failing.peak_memory, 1))
    return max(min(cores, room, oracle.max_jobs or cores), 1)


def _ledger(
    case: Case, options: Options, folder: OutputFolder, clock: Clock, listener: Listener
) -> Ledger:
    trials, failing, size = case.input.trials, case.samples[-1], size_of(case.program)
    assert failing.signature is not None
    result = Result(
        "running",
        f"reduced.{trials.medium.form}",
        failing.signature,
        size.ops,
        size.ops,
        elements_before=size.elements,
        elements_after=size.elements,
        input=case.source.label,
        oracle=trials.oracle.name,
        settings=dict(trials.oracle.describe()),
        versions=dict(trials.oracle.versions()),
        readable="reduced.hlo" if text.is_hlo(case.program) else "reduced.mlir",
        jobs=options.jobs or default_jobs(trials.oracle, failing),
        private=["everything, since the program has not been scrubbed"],
        folder=folder.path,
    )
    earlier = (
        Result.load(folder.path) if options.resume and (folder.path / FILE_NAME).exists() else None
    )
    return Ledger(result, folder, trials, clock, listener, earlier)


def run(
    case: Case,
    options: Options,
    folder: OutputFolder,
    clock: Clock,
    listener: Listener,
    take_over: Callable[[], None],
) -> Result:
    """`take_over` is called once the reduction is sure to go ahead, before any file is written."""
    ledger = _ledger(case, options, folder, clock, listener)
    result = ledger.result
    for note in case.notes:
        ledger.note(note)
    ledger.step(Move("baseline"))
    try:
        start = baseline.establish(case.input, case.samples, case.program, result.jobs)
    except Stopped:
        if options.overwrite:
            raise
        if ledger.earlier:
            return ledger.earlier
        folder.copy(case.input.file, result.reduced)
        result.readable = (
            result.reduced if case.source.form != "pb" and not case.source.binary else ""
        )
        return _close(ledger, stopped=True)
    take_over()
    gate = start.gate
    gate.on_other_failure, result.signature = ledger.other_failure, gate.target.signature
    listener(Note(f"Signature: {result.signature.exact}"))
    for note in start.notes + _cautions(gate.target.rate, gate.target.is_flaky, result):
        ledger.note(note)
    clock.reserve = RESERVE_COMPILES * gate.outcome.seconds + RESERVE_SECONDS
    reduction = Reduction(start.program, gate, result.jobs, clock.stop_search, ledger.step)
    with scratch_folder() as scratch:
        delivery = Delivery(case, reduction, gate, ledger, scratch, options)
        try:
            finished = _search(reduction, start.suspects, folder)
            reduction.stop = clock.stop_all
            if ledger.earlier and not finished and result.ops_after > ledger.earlier.ops_after:
                return ledger.earlier
            if options.scrub:
                result.private = reduction.scrub()
            else:
                result.private = ["names, since scrubbing was turned off"]
            with ThreadPoolExecutor(min(result.jobs, 2)) as pool:
                confirming = pool.submit(delivery.confirm)
                pool.submit(reduction.nearest_passing)  # the report finds its runs in the cache
            if confirmed := confirming.result():
                try:
                    if finished:
                        reduce_command(confirmed[0], gate, ledger, scratch)
                except Stopped:
                    finished = False
                delivery.report(*confirmed, start.suspects)
        except Stopped:
            finished = False
            if not result.confirmed:
                delivery.publish(reduction.best, pretty=False)
    return _close(ledger, stopped=not finished)


def _search(reduction: Reduction, suspects: list[int], folder: OutputFolder) -> bool:
    """Whether it reached its fixpoint."""
    try:
        reduction.run(suspects)
    except Stopped:
        return False
    except DoesNotFail:
        folder.clear()
        raise
    return True


def _cautions(rate: float, is_flaky: bool, result: Result) -> list[str]:
    notes = []
    if is_flaky:
        notes.append(
            f"The failure varies: {rate:.0%} of the input's runs showed it. Candidates are retried."
        )
    if result.signature.weak and result.signature.kind != "hang":
        notes.append(
            "This signature is weak, so the result may show another bug that looks the same. "
            "If the output holds something more telling, give it with --match."
        )
    return notes


def _close(ledger: Ledger, stopped: bool) -> Result:
    result = ledger.result
    reason = "interrupted" if ledger.clock.interrupt.is_set() else "budget"
    result.status = reason if stopped else "reduced"  # type: ignore[assignment]
    result.text = program_text(ledger.folder.path / result.readable)
    ledger.save()
    return result
