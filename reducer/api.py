"""The functions that users call, and the checks of their arguments."""

from __future__ import annotations

import contextlib
import os
import reprlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from oracles import SetupError, Signature
from oracles.errors import DISK_FULL_ADVICE, DISK_FULL_CODES, DiskFull
from oracles.options import Takes
from oracles.scratch import scratch_folder
from reducer import frameworks, inputs
from reducer.engine.compiling.budget import Budget, only_until
from reducer.engine.compiling.cluster_pool import ClusterPool
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.pool import LocalPool, Pool
from reducer.engine.compiling.runner import Runner
from reducer.engine.diagnosis.inquiry import WantedReleases
from reducer.engine.judging.variation import measured
from reducer.engine.search.order import size_of
from reducer.errors import Interrupted, MachineTrouble, ReduceError, Stopped
from reducer.events import Event, Listener, Note, Progress
from reducer.frameworks.torch.framework import is_exported_program, source_of
from reducer.options import Options
from reducer.output.folder import STATE, OutputFolder
from reducer.output.result import Result
from reducer.stages.blockers import reduce_blockers
from reducer.stages.case import open_case
from reducer.stages.oracle_choice import OracleChoice
from reducer.stages.reopen import diagnose_folder
from reducer.stages.run import reduce_case
from reducer.stages.state import State

__all__ = [
    "Check",
    "Event",
    "Note",
    "Options",
    "Progress",
    "Result",
    "Script",
    "check",
    "diagnose",
    "reduce",
]

ALL_RELEASES = "all"


class Lowered(Protocol):
    """A `jax.stages.Lowered`."""

    def compiler_ir(self, dialect: str | None = None) -> Any: ...


class ExportedProgram(Protocol):
    """A `torch.export.ExportedProgram`."""

    @property
    def graph_signature(self) -> Any: ...


@dataclass(frozen=True)
class Script:
    """A command that fails while compiling. It is run, and the module that failed is reduced."""

    command: Sequence[str]

    def __post_init__(self) -> None:
        if not Takes.WORDS.admits(self.command):
            raise wrong_type("command", Takes.WORDS.value, self.command)


Subject = str | os.PathLike[str] | Lowered | ExportedProgram | Script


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


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and isinstance(os.fspath(value), str)


def _is_subject(value: object) -> bool:
    is_traced = hasattr(value, "compiler_ir") or is_exported_program(value)
    return _is_path(value) or isinstance(value, Script) or is_traced


def _is_oracle(value: object) -> bool:
    is_usable = isinstance(value, str) or callable(value) or hasattr(value, "run")
    return is_usable and not isinstance(value, type)


def _is_paths(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str) and all(map(_is_path, value))


EXPECTED: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "subject": (
        "a path, a program's text, a Script, a jax.stages.Lowered or an ExportedProgram",
        _is_subject,
    ),
    "corpus": ("a path", _is_path),
    "folder": ("a path", _is_path),
    "releases": ('"all" or versions as strings', lambda v: isinstance(v, str) or _is_paths(v)),
    "toolchains": ("a list of paths", _is_paths),
    "out": ("a path", _is_path),
    "oracle": ("a name, an instance of Oracle or a function", _is_oracle),
    "options": ("a reducer.Options", lambda value: isinstance(value, Options)),
    "on_event": ("a function", callable),
    "stop": ("a threading.Event", lambda value: hasattr(value, "is_set")),
}
REQUIRED = ("subject", "folder")


def wrong_type(name: str, expected: str, value: object) -> ReduceError:
    shown = f"{type(value).__name__} ({reprlib.repr(value)})"
    return ReduceError(f"`{name}` must be {expected}, not {shown}.")


def check_types(**arguments: object) -> None:
    """Refuses an argument of the wrong type by its name. None stands for one that was left out."""
    for name, value in arguments.items():
        expected, fits = EXPECTED[name]
        if (value is not None or name in REQUIRED) and not fits(value):
            raise wrong_type(name, expected, value)


def _path_of(subject: Subject) -> Path | None:
    if isinstance(subject, str) and (
        "\n" in subject or ("{" in subject and not os.path.exists(subject))
    ):
        return None  # It is a program's text.
    return Path(subject) if isinstance(subject, str | os.PathLike) else None


def _sources_of(subject: Subject, options: Options, context: Context) -> list[inputs.Source]:
    if isinstance(subject, Script):
        return frameworks.capture(
            subject.command, context.folder, run=options.runs, stop=context.budget.interrupt
        )
    if is_exported_program(subject):
        return [source_of(subject, context.folder)]
    if not (file := _path_of(subject)):
        if hasattr(subject, "compiler_ir"):
            subject = subject.compiler_ir("stablehlo").operation.get_asm(enable_debug_info=True)
        file = context.folder / "program"
        file.write_text(str(subject), encoding="utf-8")
    return inputs.find_sources(file, context.folder)


@contextlib.contextmanager
def _pool(scheduler: str | None, oracle: OracleChoice, listener: Listener) -> Iterator[Pool]:
    if scheduler is None:
        yield LocalPool()
        return
    if not isinstance(oracle, str | None):
        raise ReduceError("A cluster's workers make the oracle by its name, so give a name.")
    with contextlib.closing(ClusterPool(scheduler, lambda text: listener(Note(text)))) as pool:
        yield pool


@contextlib.contextmanager
def _session(
    options: Options, oracle: OracleChoice, stop: threading.Event | None, listener: Listener
) -> Iterator[Context]:
    budget = Budget(options.budget, stop)
    with _pool(options.scheduler, oracle, listener) as pool:
        runner = Runner(options.jobs, pool)
        try:
            with (
                _as_reduce_errors(budget),
                scratch_folder() as scratch,
                contextlib.closing(runner),
                only_until(budget.end),
            ):
                try:
                    yield Context(runner, scratch, budget)
                finally:
                    budget.end.set()
        except ReduceError as error:
            error.calls = runner.tally.calls
            raise


@contextlib.contextmanager
def _as_reduce_errors(budget: Budget) -> Iterator[None]:
    """Turns every expected trouble into a `ReduceError`."""
    try:
        yield
    except DiskFull as error:
        raise MachineTrouble(str(error)) from error
    except SetupError as error:
        raise ReduceError(str(error)) from error
    except Stopped:
        if budget.interrupt.is_set():
            raise Interrupted("Interrupted before the input was seen to fail.") from None
        raise ReduceError(
            "The budget ended before the input was seen to fail. Raise --budget."
        ) from None
    except OSError as error:
        if error.errno not in DISK_FULL_CODES:
            raise
        raise MachineTrouble(DISK_FULL_ADVICE) from error


def _ignore(event: Event) -> None:
    """The listener of someone who gave none."""


def reduce(
    subject: Subject,
    oracle: OracleChoice = None,
    *,
    out: str | os.PathLike[str] | None = None,
    options: Options | None = None,
    on_event: Listener | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """Reduces a failing program: a path, its text, a `Lowered`, an `ExportedProgram` or a `Script`.

    `oracle` is a name, an `Oracle`, or a function that says whether the file at a path shows the
    bug; by default the input decides. Without `out`, no files stay. Setting `stop` ends the
    reduction early with the best result so far.

    Raises `DoesNotFail`, or `ReduceError` for a bad input or set-up.
    """
    check_types(subject=subject, oracle=oracle, out=out)
    check_types(options=options, on_event=on_event, stop=stop)
    options, listener = options or Options(), on_event or _ignore
    with _session(options, oracle, stop, listener) as context, scratch_folder() as unkept:
        folder = OutputFolder(Path(out) if out else unkept)
        source = _path_of(subject)
        with folder.claim(resume=options.resume, overwrite=options.overwrite, source=source):
            sources = _sources_of(subject, options, context)
            with open_case(sources, oracle, options, context.runner, folder.journal) as case:
                result = reduce_case(State(case, folder), context, listener)
                if options.all_blockers and result.blockers:
                    reduce_blockers(result, State(case, folder), context, listener)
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
    check_types(subject=subject, oracle=oracle, options=options, stop=stop)
    options = options or Options()
    with (
        _session(options, oracle, stop, _ignore) as context,
        open_case(_sources_of(subject, options, context), oracle, options, context.runner) as case,
    ):
        runner, build = context.runner, case.input.build
        target = measured(case.input.target(case.samples), case.program, runner, build)
        outcome = next(each for each in case.samples if target.matches(each))
        return Check(
            target.signature,
            outcome.output,
            case.source.label,
            build.oracle.name,
            size_of(case.program).ops,
            outcome.seconds,
            runner.journal.calls,
            target.rate,
            dict(build.oracle.versions()),
            tuple(case.notes),
        )


def diagnose(
    folder: str | os.PathLike[str],
    oracle: OracleChoice = None,
    *,
    releases: str | Sequence[str] = (),
    toolchains: Sequence[str | os.PathLike[str]] = (),
    options: Options | None = None,
    on_event: Listener | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """Diagnoses the result in an output folder, and writes its report and its bundle anew.

    `releases` is "all" or versions, which are downloaded. `toolchains` are other environments to
    try it in. `oracle` is needed only if the reduction was given an object or a function.
    Of `options`, those that are set take the place of the run's own.

    Raises `DoesNotFail`, or `ReduceError` for a bad folder or set-up.
    """
    check_types(folder=folder, oracle=oracle, releases=releases, toolchains=toolchains)
    check_types(options=options, on_event=on_event, stop=stop)
    output, stored = OutputFolder(Path(folder)), Result.load(Path(folder))
    if not (output.path / STATE).is_dir():
        raise ReduceError(f"{folder} has no {STATE} folder. Reduce it again: reduce {folder}")
    comparison = _comparison(releases or (), toolchains or ())
    given = replace(options or Options(), resume=False, overwrite=False)
    listener = on_event or _ignore
    with (
        _session(given, oracle, stop, listener) as context,
        output.claim(resume=True, overwrite=False, source=None),
    ):
        return diagnose_folder(output, stored, oracle, given, comparison, context, listener)


def _comparison(
    releases: str | Sequence[str], toolchains: Sequence[str | os.PathLike[str]]
) -> WantedReleases:
    versions = releases.replace(",", " ").split() if isinstance(releases, str) else releases
    folders = tuple(Path(each).expanduser() for each in toolchains)
    if missing := [each for each in folders if not each.exists()]:
        raise ReduceError(f"--toolchain {missing[0]}: no such folder.")
    named = tuple(each for each in versions if each != ALL_RELEASES)
    return WantedReleases(named, ALL_RELEASES in versions, folders)
