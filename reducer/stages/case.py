"""From what the user gave to one program that is known to fail."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import Oracle, Outcome, Settings
from oracles.errors import Unreadable
from oracles.pytorch.oracle import Party, RoutedOracle
from oracles.scratch import scratch_folder
from reducer.digests import digest, file_digest
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.limits import RunPolicy, for_input
from reducer.engine.compiling.request import Build
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging.baseline import scout
from reducer.engine.judging.input import Input
from reducer.engine.search.order import size_of
from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.formats.hlo import proto
from reducer.formats.loading import FORMATS, load
from reducer.inputs import Source, as_read_by
from reducer.ir import Program
from reducer.options import Options
from reducer.stages import running
from reducer.stages.oracle_choice import OracleChoice, chosen_oracle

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
def own_runner(outer: Context) -> Iterator[Context]:
    """For another case of the same run: the same pool and jobs, and a journal of its own."""
    with contextlib.closing(Runner(outer.runner.jobs, outer.runner.pool)) as runner:
        yield replace(outer, runner=runner)


@contextlib.contextmanager
def open_case(
    sources: Sequence[Source],
    choice: OracleChoice,
    options: Options,
    runner: Runner,
    checkpoint: Path | None = None,
    *,
    content: str = "input",
) -> Iterator[Case]:
    """The first of `sources` that fails. Its oracle and its files last until the block ends.

    `content` stands for the sources in the journal, each with its number.
    """
    alone, outcomes = len(sources) == 1, list[Outcome]()
    identity: dict[str, object] = {}
    reasons: list[ReduceError] = []
    for number, source in enumerate(sources):
        notes: list[str] = []
        differences: list[str] = []
        with contextlib.ExitStack() as resources:
            try:
                oracle, completed = chosen_oracle(choice, source, options, notes)
                if oracle is not choice:
                    resources.callback(oracle.close)
                folder = resources.enter_context(scratch_folder())
                settings = Settings.of(completed)
                source = as_read_by(source, oracle.toolchain, settings, folder)
                notes[:0] = source.notes
                runner.suit(oracle)
                file, files = _prepared(source, oracle, settings, runner, folder, notes)
                if checkpoint and not identity:
                    identity = _identity(sources, oracle, options)
                    if not options.overwrite:
                        runner.journal.attach(checkpoint, identity)
                build = Build(oracle, files, _policy(completed, oracle))
                held = Input(file, source.label, runner, build, f"{content} {number}")
                held = running.with_inputs(held, completed.inputs or source.example)
                program, warnings = _read_and_compiled(source, held)
                samples = held.sample(persist=alone)
                outcomes += samples
                differences = source.unlike_its_past(samples[-1], oracle.versions())
                notes += differences
                running.refuse_if_right(held, program, samples[-1])
                held.require_failure(samples)
                if isinstance(oracle, RoutedOracle):
                    _require_the_scripts_failure(source, oracle, samples[-1], alone)
            except ReduceError as error:
                # A graph that cannot be run again still leaves the IR that the compiler got.
                has_fallback = source.form == "fx" and type(error) is ReduceError
                if alone or not (has_fallback or isinstance(error, DoesNotFail | InputError)):
                    # What was assumed or left out may be why.
                    raise type(error)("\n".join([str(error), *notes]), outcomes) from None
                reasons.append(type(error)("\n  ".join([str(error), *differences])))
                continue
            if not alone and source.form != "fx":
                notes.insert(
                    0, f"Of {len(sources)} programs, {source.label} is the one that fails."
                )
            yield Case(source, held, program, samples, notes + warnings, identity, completed)
            return
    kind = DoesNotFail if any(isinstance(each, DoesNotFail) for each in reasons) else InputError
    shown = [f"- {reason}" for reason in reasons[:SHOWN_REASONS]]
    shown += ["- ..."] * (len(reasons) > SHOWN_REASONS)
    raise kind("\n".join([f"None of the {len(sources)} programs fails:", *shown]), outcomes)


def _require_the_scripts_failure(
    source: Source, oracle: RoutedOracle, outcome: Outcome, alone: bool
) -> None:
    """A graph is not quite what the script ran. The IR that follows it among the sources is."""
    is_too_early = source.was_lowered and oracle.party in (Party.PYTORCH, Party.ROUTE)
    if is_too_early or (not alone and source.unlike_its_past(outcome, {})):
        said = outcome.signature.exact if outcome.signature else outcome.status
        raise DoesNotFail(f"The graph of {source.label} fails, but not as the script did: {said}")


def _policy(options: Options, oracle: Oracle) -> RunPolicy:
    match = re.compile(options.match, re.MULTILINE) if options.match else None
    return RunPolicy(
        match, options.hang, options.timeout, options.memory, options.insist, for_input(oracle)
    )


def _identity(sources: Sequence[Source], oracle: Oracle, options: Options) -> dict[str, object]:
    command = {"oracle": oracle.name, "match": options.match, "hang": options.hang}
    own = {"oracle options": list(options.oracle_options)} if options.oracle_options else {}
    return {
        "input": digest(" ".join(file_digest(each.file) for each in sources)),
        "command": {**command, **own, **oracle.describe()},
        "compiler version": dict(oracle.versions()),
    }


def _prepared(
    source: Source,
    oracle: Oracle,
    settings: Settings,
    runner: Runner,
    folder: Path,
    notes: list[str],
) -> tuple[Path, CandidateFiles]:
    """The input as the oracle takes it, and the same for candidates."""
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
    preparation = runner.prepare(oracle, file, source.form, "probe")
    runner.pool.introduce(oracle, settings, file, source.form)
    notes += preparation.notes
    if preparation.form != source.form:
        file = _as_proto(file, source, oracle)
    elif module and not oracle.takes_proto_as_held:
        is_old = not proto.has_compact_groups(module)
        file.write_bytes(proto.for_old_readers(module, old_groups_only=is_old))
    files = CandidateFiles(
        oracle.toolchain, preparation.form, folder, wrapped, own_suffix=own_suffix
    )
    return file, files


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


def _read_and_compiled(source: Source, held: Input) -> tuple[Program, list[str]]:
    """An input that cannot be read costs no compile. Spare jobs search while the first one runs."""
    files, runner = held.build.files, held.runner
    program, warnings = load(source.file, source.form, source.label, files.toolchain, files.folder)
    runner.whole_ops = max(size_of(program).ops, runner.whole_ops)
    running.begin(held, program)
    with runner.ahead(scout, held, program):
        held.run(0)
    return program, warnings
