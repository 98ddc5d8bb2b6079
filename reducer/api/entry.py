"""The functions that users call."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from oracles import SetupError, Signature
from oracles.errors import DISK_FULL_ADVICE, DISK_FULL_CODES, DiskFull
from oracles.options import Takes
from oracles.scratch import scratch_folder
from reducer import frameworks, inputs
from reducer.api.arguments import check_types, wrong_type
from reducer.api.case import open_case
from reducer.api.clock import Clock
from reducer.api.oracle_choice import OracleChoice, checked_choice
from reducer.api.recorder import Recorder
from reducer.api.run import run
from reducer.engine.judging.variation import measured
from reducer.engine.search.order import size_of
from reducer.errors import Interrupted, MachineTrouble, ReduceError, Stopped
from reducer.events import Listener
from reducer.options import Options
from reducer.output.folder import OutputFolder
from reducer.output.result import Result


class Lowered(Protocol):
    """A `jax.stages.Lowered`."""

    def compiler_ir(self, dialect: str | None = None) -> Any: ...


@dataclass(frozen=True)
class Script:
    """A command that fails while compiling. It is run, and the module that failed is reduced."""

    command: Sequence[str]

    def __post_init__(self) -> None:
        if not Takes.WORDS.admits(self.command):
            raise wrong_type("command", Takes.WORDS.value, self.command)


Subject = str | os.PathLike[str] | Lowered | Script


@dataclass(frozen=True)
class Check:
    """How an input fails."""

    signature: Signature
    output: str
    label: str
    """Which program failed, where the input holds several."""
    oracle: str
    ops: int
    seconds: float
    """Of one failing compile."""
    oracle_calls: int
    failure_rate: float
    versions: dict[str, str]
    notes: tuple[str, ...]


def _is_text(subject: Subject) -> bool:
    return isinstance(subject, str) and (
        "\n" in subject or ("{" in subject and not os.path.exists(subject))
    )


def _check_subject(subject: object) -> None:
    if not (isinstance(subject, str | os.PathLike | Script) or hasattr(subject, "compiler_ir")):
        expected = "a path, a program's text, a Script, or what jax.jit(f).lower(...) returns"
        raise wrong_type("subject", expected, subject)


def sources_of(subject: Subject, options: Options, scratch: Path) -> list[inputs.Source]:
    if isinstance(subject, Script):
        return frameworks.capture(subject.command, scratch, run=options.runs)
    if isinstance(subject, str | os.PathLike) and not _is_text(subject):
        return inputs.find_sources(Path(subject), scratch)
    if not isinstance(subject, str):
        subject = subject.compiler_ir("stablehlo").operation.get_asm(enable_debug_info=True)  # type: ignore[union-attr]
    file = scratch / "program"
    file.write_text(str(subject), encoding="utf-8")
    return inputs.find_sources(file, scratch)


@contextlib.contextmanager
def session(
    options: Options, stop: threading.Event | None
) -> Iterator[tuple[contextlib.ExitStack, Clock]]:
    """Turns every expected trouble into a `ReduceError`."""
    clock = Clock(options.budget, stop)
    try:
        with contextlib.ExitStack() as resources, clock:
            yield resources, clock
    except DiskFull as error:
        raise MachineTrouble(str(error)) from error
    except SetupError as error:
        raise ReduceError(str(error)) from error
    except Stopped:
        if clock.interrupt.is_set():
            raise Interrupted("Interrupted before the input was seen to fail.") from None
        raise ReduceError(
            "The budget ended before the input was seen to fail. Raise --budget."
        ) from None
    except OSError as error:
        if error.errno not in DISK_FULL_CODES:
            raise
        raise MachineTrouble(DISK_FULL_ADVICE) from error


def reduce(
    subject: Subject,
    oracle: OracleChoice = None,
    *,
    out: str | os.PathLike[str] | None = None,
    options: Options | None = None,
    on_event: Listener | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """Reduces a failing program: a path, the text of one, a `jax.stages.Lowered` or a `Script`.

    `oracle` is a name, an `Oracle`, or a function that says whether the file at a path shows the
    bug; by default the input decides. Without `out`, no files stay. Setting `stop` ends the
    reduction early with the best result so far.

    Raises `DoesNotFail`, or `ReduceError` for a bad input or set-up.
    """
    _check_subject(subject)
    check_types(oracle=oracle, out=out, options=options, on_event=on_event, stop=stop)
    oracle, options = checked_choice(oracle), options or Options()
    with session(options, stop) as (resources, clock):
        scratch = resources.enter_context(scratch_folder())
        folder = OutputFolder(Path(out) if out else resources.enter_context(scratch_folder()))
        is_path = isinstance(subject, str | os.PathLike) and not _is_text(subject)
        source = Path(subject) if is_path else None  # type: ignore[arg-type]
        resources.enter_context(
            folder.claim(resume=options.resume, overwrite=options.overwrite, source=source)
        )
        sources = sources_of(subject, options, scratch)
        case = resources.enter_context(
            open_case(sources, oracle, options, clock.stop_all, folder.journal)
        )
        recorder = Recorder(case, case.options, folder, clock, on_event or (lambda event: None))
        result = run(case, case.options, recorder, clock)
    result.folder = folder.path if out else None
    return result


def check(
    subject: Subject,
    oracle: OracleChoice = None,
    *,
    options: Options | None = None,
    stop: threading.Event | None = None,
) -> Check:
    """Says how a program fails, without reducing it. Takes and raises what `reduce` does."""
    _check_subject(subject)
    check_types(oracle=oracle, options=options, stop=stop)
    oracle, options = checked_choice(oracle), options or Options()
    with session(options, stop) as (resources, clock):
        scratch = resources.enter_context(scratch_folder())
        sources = sources_of(subject, options, scratch)
        case = resources.enter_context(open_case(sources, oracle, options, clock.stop_all))
        runner = case.input.runner
        target = measured(case.input.target(case.samples), case.program, runner)
        outcome = next(each for each in case.samples if target.matches(each))
        return Check(
            target.signature,
            outcome.output,
            case.source.label,
            runner.oracle.name,
            size_of(case.program).ops,
            outcome.seconds,
            runner.journal.calls,
            target.rate,
            dict(runner.oracle.versions()),
            tuple(case.notes),
        )
