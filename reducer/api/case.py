"""From what the user gave to one program that is known to fail."""

from __future__ import annotations

import contextlib
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles import Oracle, Outcome, Settings
from oracles.errors import Unreadable
from oracles.scratch import scratch_folder
from reducer.api import running
from reducer.api.oracle_choice import OracleChoice, chosen_oracle
from reducer.digests import digest, file_digest
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.journal import Journal
from reducer.engine.compiling.runner import Runner, RunPolicy
from reducer.engine.judging.baseline import run_ahead
from reducer.engine.judging.input import Input
from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.faults import thread_pool
from reducer.formats.hlo import proto
from reducer.formats.loading import FORMATS, load
from reducer.inputs import Source, as_read_by
from reducer.ir import Program
from reducer.options import Options

SHOWN_REASONS = 5


@dataclass(frozen=True)
class Case:
    source: Source
    input: Input
    program: Program
    samples: list[Outcome]
    """The input's runs so far. The last one failed."""
    notes: list[str]
    identity: Mapping[str, object]
    """What must be the same for a checkpoint to be resumed."""
    options: Options
    """The user's, completed by those that were recovered from the input."""


@contextlib.contextmanager
def open_case(
    sources: Sequence[Source],
    choice: OracleChoice,
    options: Options,
    abort: threading.Event,
    checkpoint: Path | None = None,
) -> Iterator[Case]:
    """The first of `sources` that fails. Its oracle and its files last until the block ends."""
    journal, alone = Journal(), len(sources) == 1
    identity: dict[str, object] = {}
    reasons: list[DoesNotFail | InputError] = []
    for number, source in enumerate(sources):
        notes: list[str] = []
        with contextlib.ExitStack() as resources:
            try:
                oracle, completed = chosen_oracle(choice, source, options, notes)
                if oracle is not choice:
                    resources.callback(oracle.close)
                folder = resources.enter_context(scratch_folder())
                source = as_read_by(source, oracle.toolchain, Settings.of(completed), folder)
                notes[:0] = source.notes
                file, files, probes = _prepared(source, oracle, folder, notes)
                if checkpoint and not identity:
                    identity = _identity(sources, oracle, options)
                    if not options.overwrite:
                        journal.attach(checkpoint, identity)
                runner = Runner(oracle, files, _policy(completed), journal, abort)
                if probes:
                    runner.spend("probe", probes)
                held = Input(file, source.label, runner, number)
                held = running.with_inputs(held, completed.inputs)
                program, warnings = _read_while_compiling(source, held, options, alone)
                samples = held.sample(persist=alone)
                running.refuse_if_right(held, program, samples[-1])
                held.require_failure(samples)
            except ReduceError as error:
                if alone or not isinstance(error, DoesNotFail | InputError):
                    # What was assumed or left out may be why.
                    raise type(error)("\n".join([str(error), *notes])) from None
                reasons.append(error)
                continue
            if not alone:
                notes.insert(
                    0, f"Of {len(sources)} programs, {source.label} is the one that fails."
                )
            yield Case(source, held, program, samples, notes + warnings, identity, completed)
            return
    kind = DoesNotFail if any(isinstance(each, DoesNotFail) for each in reasons) else InputError
    shown = [f"- {reason}" for reason in reasons[:SHOWN_REASONS]]
    shown += ["- ..."] * (len(reasons) > SHOWN_REASONS)
    raise kind("\n".join([f"None of the {len(sources)} programs fails:", *shown]))


def _policy(options: Options) -> RunPolicy:
    match = re.compile(options.match, re.MULTILINE) if options.match else None
    return RunPolicy(match, options.hang, options.timeout, options.memory, options.insist)


def _identity(sources: Sequence[Source], oracle: Oracle, options: Options) -> dict[str, object]:
    command = {"oracle": oracle.name, "match": options.match, "hang": options.hang}
    own = {"oracle options": list(options.oracle_options)} if options.oracle_options else {}
    return {
        "input": digest(" ".join(file_digest(each.file) for each in sources)),
        "command": {**command, **own, **oracle.describe()},
        "compiler version": dict(oracle.versions()),
    }


def _prepared(
    source: Source, oracle: Oracle, folder: Path, notes: list[str]
) -> tuple[Path, CandidateFiles, int]:
    """The input as the oracle takes it, the same for candidates, and the compiles that it cost."""
    # A copy, so that no compiler or script can change the user's file.
    suffixes = (f".{source.form}", *oracle.suffixes)
    names = (
        each.name for each in (source.original, source.file) if each and each.suffix in suffixes
    )
    file = folder / "input" / next(names, f"input.{source.form}")
    own_suffix = file.suffix if file.suffix in oracle.suffixes else ""
    file.parent.mkdir()
    shutil.copyfile(source.file, file)
    wrapped = source.wrapped and oracle.takes_proto_as_held
    module = source.file.read_bytes() if source.form == "pb" else None
    if module and wrapped:
        file.write_bytes(proto.wrap(module))
    oracle.toolchain.start(hlo=source.form != "mlir")
    preparation = oracle.prepare(file, source.form)
    notes += preparation.notes
    if preparation.form != source.form:
        file = _as_proto(file, source, oracle)
    elif module and not oracle.takes_proto_as_held:
        file.write_bytes(proto.for_old_readers(module, module))
    files = CandidateFiles(
        oracle.toolchain, preparation.form, folder, module, wrapped, own_suffix=own_suffix
    )
    return file, files, preparation.calls


def _as_proto(file: Path, source: Source, oracle: Oracle) -> Path:
    target = file.with_suffix(".pb")
    try:
        FORMATS[source.form].to_proto(file, target, oracle.toolchain)
    except Unreadable as error:
        raise InputError(
            f"{source.label} cannot be made the HLO proto that {oracle.name} reads:\n{error}"
        ) from None
    target.write_bytes(proto.for_old_readers(target.read_bytes()))
    return target


def _read_while_compiling(
    source: Source, held: Input, options: Options, alone: bool
) -> tuple[Program, list[str]]:
    """The first compile and our reading of the program need not wait for each other."""
    files = held.runner.files
    with thread_pool(1) as pool:
        first = pool.submit(held.run, 0)
        try:
            read = load(source.file, source.form, source.label, files.toolchain, files.folder)
            running.begin(held, read[0])
        except BaseException:
            if alone:
                held.runner.abort.set()
            raise
        if alone and (options.jobs or 1) > 2:
            run_ahead(held, read[0])
        first.result()
    return read
