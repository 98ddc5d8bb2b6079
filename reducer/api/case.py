"""From what the user gave to one program that is known to fail."""

from __future__ import annotations

import contextlib
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import oracles
from oracles import Oracle, Outcome
from oracles.scratch import scratch_folder
from oracles.toolchain import Unreadable
from reducer.api import options as option_types
from reducer.api.function import FunctionOracle
from reducer.api.options import Options
from reducer.engine import medium
from reducer.engine.baseline import Input, run_ahead
from reducer.engine.journal import Journal
from reducer.engine.medium import Medium
from reducer.engine.trials import Trials
from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.formats import hlo_proto, text
from reducer.inputs import Source
from reducer.ir import Program

OracleChoice = str | Oracle | Callable[[Path], bool] | None
GIVEN_AS_HELD = ("command", "script", "function")
"""These get a proto wrapped as it came; the others know to take the bare module."""


@dataclass(frozen=True)
class Case:
    source: Source
    input: Input
    program: Program
    samples: list[Outcome]
    """The input's runs so far. The last one failed."""
    notes: list[str]


@dataclass
class Opener:
    choice: OracleChoice
    options: Options
    abort: threading.Event
    resources: contextlib.ExitStack
    checkpoint: Path | None = None
    journal: Journal = field(default_factory=Journal)
    _inputs: str = ""
    _identity: dict[str, object] = field(default_factory=dict)

    def first_failing(self, sources: Sequence[Source]) -> Case:
        if self.checkpoint:
            self._inputs = text.digest(" ".join(text.file_digest(each.file) for each in sources))
        if len(sources) == 1:
            return self._open(sources[0], 0, alone=True)
        reasons: list[DoesNotFail | InputError] = []
        for number, source in enumerate(sources):
            try:
                case = self._open(source, number, alone=False)
            except (DoesNotFail, InputError) as error:
                reasons.append(error)
            else:
                case.notes.insert(
                    0, f"Of {len(sources)} programs, {source.label} is the one that fails."
                )
                return case
        kind = DoesNotFail if any(isinstance(each, DoesNotFail) for each in reasons) else InputError
        shown = "\n".join(f"- {reason}" for reason in reasons[:5])
        raise kind(
            f"None of the {len(sources)} programs fails:\n{shown}" + "\n- ..." * (len(reasons) > 5)
        )

    def start_checkpoint(self) -> None:
        assert self.checkpoint is not None
        self.journal.attach(self.checkpoint, self._identity)

    def _oracle(self, source: Source, notes: list[str]) -> Oracle:
        choice = self.choice
        if choice is None:
            if not source.oracle:
                names = ", ".join(oracles.names())
                raise ReduceError(
                    f"{source.label} does not say which compiler it is for. Give --oracle: {names}."
                )
            choice = source.oracle
            notes.append(f"Using the {choice} oracle, since {source.reason}.")
        if not isinstance(choice, str):
            return choice if hasattr(choice, "run") else FunctionOracle(choice)  # type: ignore[return-value]
        recovered = source.flags if choice == source.oracle else ()
        return oracles.create(choice, option_types.settings(self.options, recovered))

    def _open(self, source: Source, number: int, alone: bool) -> Case:
        notes = list(source.notes)
        with contextlib.ExitStack() as resources:
            oracle = self._oracle(source, notes)
            if oracle is not self.choice:
                resources.callback(oracle.close)
            folder = resources.enter_context(scratch_folder())
            held = replace(self._input(source, oracle, folder, notes), number=number)
            with ThreadPoolExecutor(1) as pool:
                # The first compile and our reading of the program need not wait for each other.
                first = pool.submit(held.run, 0)
                try:
                    program, warnings = medium.read(
                        source.file, source.form, source.label, oracle.toolchain, folder
                    )
                except BaseException:
                    if alone:
                        self.abort.set()
                    raise
                if alone and (self.options.jobs or 1) > 2:
                    run_ahead(held, program)
                first.result()
            samples = held.sample(persist=alone)
            held.require_failure(samples)
            self.resources.push(resources.pop_all())
        return Case(source, held, program, samples, notes + warnings)

    def _input(self, source: Source, oracle: Oracle, folder: Path, notes: list[str]) -> Input:
        # A copy, so that no compiler or script can change the user's file.
        file = folder / "input" / _file_name(source)
        file.parent.mkdir()
        shutil.copyfile(source.file, file)
        wrapped = source.wrapped and oracle.name in GIVEN_AS_HELD
        proto = source.file.read_bytes() if source.form == "pb" else None
        if proto and wrapped:
            file.write_bytes(hlo_proto.wrap(proto))
        oracle.toolchain.start(hlo=source.form != "mlir")
        preparation = oracle.prepare(file, source.form)
        notes += preparation.notes
        if preparation.form != source.form:
            file = _converted(file, source, oracle)
        elif proto and oracle.name not in GIVEN_AS_HELD:
            file.write_bytes(hlo_proto.for_old_readers(proto, proto))
        carrier = Medium(oracle.toolchain, preparation.form, folder, proto, wrapped)
        trials = Trials(oracle, carrier, option_types.rules(self.options), self.journal, self.abort)
        if self.checkpoint and not self._identity:
            command = {
                "oracle": oracle.name,
                "match": self.options.match,
                "hang": self.options.hang,
            }
            self._identity = {
                "input": self._inputs,
                "command": {**command, **oracle.describe()},
                "compiler version": dict(oracle.versions()),
            }
            if not self.options.overwrite:
                self.start_checkpoint()
        if preparation.calls:
            trials.spend("probe", preparation.calls)
        return Input(file, source.label, trials)


def _file_name(source: Source) -> str:
    return source.file.name if source.file.suffix == f".{source.form}" else f"input.{source.form}"


def _converted(file: Path, source: Source, oracle: Oracle) -> Path:
    proto, toolchain = file.with_suffix(".pb"), oracle.toolchain
    try:
        (toolchain.mlir_to_proto if source.form == "mlir" else toolchain.text_to_proto)(file, proto)
    except Unreadable as error:
        raise InputError(
            f"{source.label} cannot be made the HLO proto that {oracle.name} reads:\n{error}"
        ) from None
    proto.write_bytes(hlo_proto.for_old_readers(proto.read_bytes()))
    return proto
