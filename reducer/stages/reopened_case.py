"""The case of an output folder: its result, the compiler that failed, and the whole input."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import oracles
from oracles import Oracle, SetupError
from oracles.diagnosis.releases import Release, installed
from oracles.scratch import scratch_folder
from oracles.signatures import was_stored_as
from reducer import inputs
from reducer.engine.compiling.budget import deadline
from reducer.engine.compiling.runner import Runner
from reducer.engine.diagnosis.inquiry import WantedReleases
from reducer.engine.judging.fate import is_the_bug
from reducer.errors import DoesNotFail, InputError, ReduceError
from reducer.inputs.trust import NeedsConsent, first_program
from reducer.options import Options
from reducer.output.folder import OutputFolder
from reducer.output.result import Result
from reducer.stages.case import Case, open_case
from reducer.stages.oracle_choice import OracleChoice, chosen_oracle
from reducer.stages.remembered import Start, place_of, remembered


@contextlib.contextmanager
def reopened(
    output: OutputFolder,
    stored: Result,
    choice: OracleChoice,
    given: Options,
    comparison: WantedReleases,
    runner: Runner,
) -> Iterator[tuple[Case, Callable[[], Case]]]:
    """The result as a case, and a function that opens the whole input or raises `ReduceError`."""
    start = remembered(output.path) or _start_of_first_release(stored, output)
    with contextlib.ExitStack() as resources:
        scratch = resources.enter_context(scratch_folder())
        source = _reduced_source(output.path, stored, start, scratch)
        named = source.needs_consent or first_program(start.options, stored.oracle)
        if named and not (given.allow_commands or start.place == place_of(output)):
            raise NeedsConsent(
                f"{output.path} was reduced with {named}, and is a copy or from an earlier "
                "release. If you trust where it comes from, add --allow-commands."
            )
        given = replace(given, allow_commands=True)
        if choice is not None and not isinstance(choice, str):
            # An object has its own flags, but the inputs, --match and --hang are the run's.
            given = replace(source.options_for(stored.oracle, given), flags=())
        oracle, own = _failing_oracle(choice, source, given, stored, comparison)
        if oracle is not choice:
            resources.callback(oracle.close)
        case = resources.enter_context(_result_case(source, oracle, own, stored, runner))

        def open_input() -> Case:
            file, arrays = output.path / start.input, start.options.get("inputs")
            options = replace(own, run=own.runs, inputs=arrays and output.path / arrays)
            sources = inputs.find_sources(file, scratch)
            opening = open_case(sources, oracle, options, runner, content="whole input")
            whole = resources.enter_context(opening)
            if not is_the_bug(whole.samples[-1], case.input.target(case.samples)):
                raise DoesNotFail(f"{file} now fails in another way.")
            return whole

        yield case, open_input


def _start_of_first_release(stored: Result, output: OutputFolder) -> Start:
    """It kept the input's name as it was typed, and --match and --hang only in the checkpoint."""
    options = {}
    with contextlib.suppress(OSError, ValueError, KeyError), output.journal.open("rb") as stream:
        command = json.loads(stream.readline())["identity"]["command"]
        options = {name: command[name] for name in ("match", "hang") if command[name]}
    places = (Path(stored.input), output.path.parent / stored.input)
    return Start(str(next(filter(Path.exists, places), places[0]).absolute()), options)


def _reduced_source(folder: Path, stored: Result, start: Start, scratch: Path) -> inputs.Source:
    source = inputs.find_sources(folder, scratch)[0]
    settings = {**source.settings, **start.options}
    if "inputs" in start.options:
        settings["inputs"] = source.settings.get("inputs")
    flags = settings.pop("flags", ())
    # A result has only the name of a command's program. Of other oracles, it has all the flags.
    # The source has those of repro.json, which leaves out what the bug does not need.
    if "command" not in stored.settings:
        flags = [_as_typed(word, flags) for word in stored.settings.get("flags", source.flags)]
    elif not flags:
        flags = source.flags
    consent = source.needs_consent or first_program({"flags": flags}, stored.oracle)
    return replace(source, flags=tuple(flags), settings=settings, notes=(), needs_consent=consent)


def _as_typed(word: str, typed: Sequence[str]) -> str:
    """With its path made absolute, if it is among the `typed` flags, which are kept so."""
    option, _, value = word.rpartition("=")
    same = (each for each in typed if each.startswith(option) and each.endswith(f"/{value}"))
    return word if word in typed else next(same, word)


def _failing_oracle(
    choice: OracleChoice,
    source: inputs.Source,
    given: Options,
    stored: Result,
    comparison: WantedReleases,
) -> tuple[Oracle, Options]:
    """That of the run, unless another environment has the very release that failed."""
    if choice is None and stored.oracle not in oracles.names():
        raise ReduceError(
            f"{source.label} was reduced with the {stored.oracle} oracle, which is not installed. "
            "If that was an object or a function, give it to `reducer.diagnose` too."
        )
    found: list[tuple[Oracle, Options]] = []
    errors: list[SetupError] = []

    def toolchains() -> Iterator[Path | str | None]:
        yield from (given.toolchain, *comparison.toolchains)
        packages = found[0][0].diagnoser().packages if found and comparison.downloads else None
        if packages and (name := min(stored.versions.keys() & packages.names, default=None)):
            with contextlib.suppress(SetupError):
                yield installed(Release(name, stored.versions[name]), packages, deadline())

    for toolchain in toolchains():
        try:
            options = replace(given, toolchain=toolchain)
            found.append(chosen_oracle(choice or stored.oracle, source, options, []))
        except SetupError as error:
            errors.append(error)
            continue
        if is_same_release(found[-1][0], stored):
            found.reverse()
            break
    if not found:
        raise errors[0]
    for other, _ in found[1:]:
        other.close()
    return found[0]


def is_same_release(oracle: Oracle, stored: Result) -> bool:
    """One environment may have a companion, such as a runtime, that the other lacks."""
    versions = oracle.versions()
    shared = versions.keys() & stored.versions.keys()
    return versions == stored.versions or (
        bool(shared) and all(versions[name] == stored.versions[name] for name in shared)
    )


@contextlib.contextmanager
def _result_case(
    source: inputs.Source, oracle: Oracle, options: Options, stored: Result, runner: Runner
) -> Iterator[Case]:
    """Another build of the compiler will do if it fails in the same way."""
    is_same = is_same_release(oracle, stored)
    with contextlib.ExitStack() as resources:
        try:
            case = resources.enter_context(open_case([source], oracle, options, runner))
            now = case.samples[-1].signature
            if not is_same and now and not was_stored_as(now, stored.signature):
                raise DoesNotFail(f"{source.label} now fails in another way: {now.exact}")
        except (DoesNotFail, InputError) as error:
            if is_same:
                raise
            wanted = ", ".join(f"{name} {version}" for name, version in stored.versions.items())
            raise DoesNotFail(
                f"{str(error).splitlines()[0]}\n"
                f"It was reduced with {wanted}. Name that environment with --toolchain."
            ) from None
        yield case
