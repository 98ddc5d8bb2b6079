"""Gathers what the report needs to know of a run."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles import Oracle, process
from oracles import names as oracle_names
from oracles.environment import program_folders
from oracles.options import Takes, declared
from oracles.process import Finished
from reducer import frameworks
from reducer.api.case import Case
from reducer.api.confirm import Checked, tries
from reducer.api.search import Watcher
from reducer.digests import file_digest
from reducer.engine.judging.baseline import Baseline
from reducer.errors import Stopped
from reducer.frameworks import Reduced, ReproChecks, ScriptRun
from reducer.options import Options
from reducer.output.python_repro import PythonRepro
from reducer.report.evidence import Evidence

REPRO = "Python repro"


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


def evidence_of(
    checked: Checked, case: Case, start: Baseline, options: Options, watcher: Watcher
) -> Evidence:
    runner, label = checked.gate.runner, case.source.label
    toolchain = Path(options.toolchain) if options.toolchain else None
    name = checked.oracle.name
    words = option_words(name, case.source.options_for(name, options))
    by_origin = {op.origin: op for op in checked.program.graph.ops}
    runs = tries(checked.gate) if checked.gate.target.is_flaky else 1
    return Evidence(
        checked.program,
        case.program,
        checked.oracle,
        checked.outcome,
        blamed=next((by_origin[uid] for uid in start.suspects if uid in by_origin), None),
        passing=None,
        hang=options.hang,
        match=options.match,
        tries=runs,
        limits=runner.limits(tries(checked.gate)),
        count_call=lambda: runner.spend("repro script"),
        note=watcher.note,
        search_path=search_path(checked.oracle, toolchain),
        source=Path(label) if os.path.exists(label) else case.input.file,
        toolchains=(toolchain,) if toolchain else (),
        options=tuple(words) if name in oracle_names() else (),
    )


def python_repro(
    checked: Checked, evidence: Evidence, file: Path, unnecessary: Sequence[str]
) -> PythonRepro | None:
    """`file` is the result, with any inputs beside it."""
    runner, signature = checked.gate.runner, checked.outcome.signature
    assert signature is not None

    def shows_bug(file: Path) -> bool:
        content = " ".join(map(file_digest, sorted(file.parent.iterdir())))
        runs = (runner.file(file, content, REPRO, index) for index in range(evidence.tries))
        return any(map(checked.gate.target.matches, runs))

    def evaluate(file: Path) -> Sequence[Any] | None:
        results, calls = checked.oracle.evaluate(file, evidence.limits)
        runner.spend(REPRO, calls)
        return results

    def run(script: ScriptRun) -> Finished:
        limits = replace(evidence.limits, seconds=script.seconds or evidence.limits.seconds)
        argv = [script.python, script.file]
        finished = process.run(argv, cwd=script.file.parent, limits=limits, env=script.env)
        if script.compiles:
            runner.spend(REPRO)
        if runner.abort.is_set():
            raise Stopped
        return finished

    reduced = Reduced(
        checked.program,
        file,
        checked.oracle,
        signature,
        unnecessary,
        evidence.hang,
        evidence.match,
        evidence.tries,
    )
    return frameworks.python_repro(reduced, ReproChecks(shows_bug, evaluate, run))
