"""The last stages: the repro in the user's framework, and the report with its bundle."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from oracles import Oracle
from oracles import names as oracle_names
from oracles.environment import program_folders
from oracles.flags import group_flags, sets_the_task
from oracles.options import Takes, declared
from oracles.process import Finished
from reducer import frameworks
from reducer.digests import file_digest
from reducer.engine.compiling.budget import stop_if_told
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.request import Command, Request, Written
from reducer.engine.judging.fate import Fate
from reducer.engine.search.steps import Move
from reducer.frameworks import Reduced, ReproChecks, ScriptRun
from reducer.options import Options
from reducer.output.result import Result
from reducer.report.audit import data_words
from reducer.report.bundle import write_bundle
from reducer.report.evidence import Evidence
from reducer.report.flags import own_values
from reducer.report.subject import has_same_ops
from reducer.stages import running
from reducer.stages.checking import tries
from reducer.stages.state import Checked, State, result_of

REPRO, SCRIPT = "Python repro", "repro script"


def search_path(oracle: Oracle, toolchain: Path | None) -> tuple[Path, ...]:
    """The PATH on which the repro script finds the very compiler that was reduced against."""
    return (
        *(program.parent for program in oracle.programs()),
        *(program_folders(toolchain) if toolchain else ()),
        *(Path(folder).absolute() for folder in os.get_exec_path()),
        Path(sys.executable).parent,
    )


def option_words(oracle: str, options: Options) -> Iterator[str]:
    """Those that describe the failure, for the command line. Each file has its own inputs."""
    yield from ("--oracle", oracle)
    for name, each in declared(Options).items():
        value, spelling = getattr(options, name), each.spelling.split()[0]
        is_default = not value or value == getattr(Options, name)
        if name in ("flags", "inputs") or not each.of_case or is_default:
            continue
        if each.takes is Takes.SWITCH:
            yield spelling.partition("/")[0]
        elif each.takes is Takes.WORDS:
            yield from (f"{spelling}={word}" for word in value)
        elif each.takes is Takes.SIZE:
            yield f"{spelling}={value:.0f}B"
        else:
            yield f"{spelling}={value}"
    yield from ("--", *map(os.fspath, options.flags)) if options.flags else ()


def _runs_to_see_it(checked: Checked) -> int:
    return tries(checked.gate) if checked.gate.target.is_flaky else 1


def _content(folder: Path) -> str:
    return " ".join(map(file_digest, sorted(filter(Path.is_file, folder.iterdir()))))


def python_repro(state: State, context: Context) -> State:
    if not (checked := state.checked):
        return state
    context.events.step(Move(REPRO))
    runner, build, result = context.runner, checked.gate.build, result_of(state)
    options, runs = state.case.options, _runs_to_see_it(checked)
    assert checked.outcome.signature is not None

    def shows_bug(file: Path) -> bool:
        request = Request(Written(file, _content(file.parent)), REPRO, build)
        return checked.gate.failing_run(request, runs) is not None

    def evaluate(file: Path) -> Sequence[Any] | None:
        return runner.evaluate(build.with_oracle(checked.oracle), file, REPRO)

    def run(script: ScriptRun) -> Finished:
        command = Command(
            [script.python, script.file],
            script.file.parent,
            script.env,
            script.seconds or build.policy.cold_seconds * tries(checked.gate),
            calls=lambda finished: int(script.compiles),
            # A flaky script is run again, and what one that compiles nothing writes is wanted.
            content=f"{_content(script.file.parent)} {script.env}"
            if script.compiles and runs == 1
            else "",
        )
        return runner.execute(command, REPRO, build)

    unnecessary = (result.flags or {}).get("unnecessary", [])
    reduced = Reduced(
        checked.program,
        state.folder.path / result.reduced,
        checked.oracle,
        checked.outcome.signature,
        _flags_to_spare(checked.oracle, result),
        options.hang,
        options.match,
        runs,
    )
    checks = ReproChecks(shows_bug, evaluate, run)
    python = frameworks.python_repro(reduced, checks)
    if python and not python.text and not set(reduced.unnecessary_flags) <= set(unnecessary):
        # It may need a private flag. The bundle still refuses one that repro.sh does without.
        python = frameworks.python_repro(replace(reduced, unnecessary_flags=unnecessary), checks)
    return replace(state, python=python)


def _flags_to_spare(oracle: Oracle, result: Result) -> list[str]:
    """Those found unnecessary, and any that may be private and is not known to be needed."""
    verdicts = result.flags or {}
    needed = group_flags(verdicts.get("needed", ()))
    private = (
        each for each in group_flags(oracle.flags) if own_values(each) and each not in needed
    )
    spare = dict.fromkeys((*group_flags(verdicts.get("unnecessary", ())), *private))
    return [word for flag in spare if not sets_the_task(flag) for word in flag]


def report(state: State, context: Context) -> State:
    if not state.checked:
        return state
    context.events.step(Move("report"))
    stop_if_told()
    bundle = write_bundle(_evidence(state, context), result_of(state), state.folder)
    return replace(state, bundle=bundle)


def _evidence(state: State, context: Context) -> Evidence:
    checked, case, options = state.checked, state.case, state.case.options
    assert checked is not None and state.start is not None
    label, name, policy = case.source.label, checked.oracle.name, checked.gate.build.policy
    toolchain = Path(options.toolchain) if options.toolchain else None
    words = option_words(name, options)
    by_origin = {op.origin: op for op in checked.program.graph.ops}
    build, seconds = checked.gate.build, policy.cold_seconds * tries(checked.gate)

    def execute(command: Command) -> Finished:
        return context.runner.execute(replace(command, seconds=seconds), SCRIPT, build)

    def can_pass(flags: Sequence[str]) -> bool:
        twin, gate = checked.passing, checked.gate.with_flags(flags)
        return twin is None or gate.fate(twin, SCRIPT).fate is Fate.CURED

    return Evidence(
        checked.program,
        case.program,
        checked.oracle,
        checked.outcome,
        blamed=next((by_origin[uid] for uid in state.start.suspects if uid in by_origin), None),
        passing=_passing_file(state, checked),
        hang=options.hang,
        match=options.match,
        tries=_runs_to_see_it(checked),
        execute=execute,
        note=context.events.note,
        search_path=search_path(checked.oracle, toolchain),
        source=Path(label) if os.path.exists(label) else case.input.file,
        toolchains=(toolchain,) if toolchain else (),
        options=tuple(words) if name in oracle_names() else (),
        python=state.python,
        can_pass=can_pass,
        arguments=build.files.data.arguments(checked.program) if build.files.data else {},
        own_arguments=_own_arguments(state, checked),
        values_of=partial(running.values_of, checked.program, build),
    )


def _passing_file(state: State, checked: Checked) -> str | None:
    """The result is as small as can be, so that it passes with an op less tells nothing."""
    name = f"passes{Path(result_of(state).readable).suffix}"
    if checked.passing and has_same_ops(checked.passing, checked.program):
        with state.folder.replacing(name) as draft:
            checked.gate.build.files.readable(checked.passing, draft)
        return name
    return name if state.stored and name in state.stored.bundle else None


def _own_arguments(state: State, checked: Checked) -> tuple[int, ...]:
    """A reopened result reads all its arguments from a file, so only its record knows whose."""
    positions, stored = running.own_arguments(checked.program, checked.gate.build), state.stored
    if stored and stored.bundle and stored.status == "reduced":
        return tuple(each for each in positions if data_words(each) in stored.private)
    return positions
