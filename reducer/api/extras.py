"""The smaller commands and the parts that go beside the main result."""

from __future__ import annotations

import shlex
from pathlib import Path

from oracles.flags import group_flags
from reducer.api.ledger import Ledger
from reducer.engine import command
from reducer.engine.command import Setup
from reducer.engine.gate import OracleGate
from reducer.engine.order import size_of
from reducer.engine.reduction import Reduction
from reducer.engine.steps import Move
from reducer.formats.mlir import pipeline
from reducer.ir import Program


def reduce_command(program: Program, gate: OracleGate, ledger: Ledger, folder: Path) -> None:
    result, given = ledger.result, Setup(program, gate.trials.oracle)
    ledger.step(Move("flags"))
    setup = command.fewer_flags(given, gate)
    if given.oracle.flags:
        needed = group_flags(setup.oracle.flags)
        unnecessary = [
            w for group in group_flags(given.oracle.flags) if group not in needed for w in group
        ]
        result.flags = {"needed": list(setup.oracle.flags), "unnecessary": unnecessary}
    for passes in list(command.pipelines(setup)):
        ledger.step(Move("pipeline"))
        setup, needed_passes = command.fewer_passes(setup, passes, gate)
        result.pipelines.append(
            {
                "given": pipeline.render(passes.stages),
                "needed": pipeline.render(needed_passes.stages),
            }
        )
        if part := command.at_failing_pass(setup, needed_passes, gate, folder):
            _reduce_part(part, "failing-pass", gate, ledger)
    if result.flags:
        result.flags["needed"] = list(setup.oracle.flags)
        ledger.folder.write("needed-flags.txt", shlex.join(setup.oracle.flags) + "\n")
    if setup.program is not program:
        _save_part(setup, "short-pipeline", gate, ledger)
    if part := command.failing_part(setup, gate, folder):
        _reduce_part(part, "dispatch", gate, ledger)


def _reduce_part(part: Setup, kind: str, gate: OracleGate, ledger: Ledger) -> None:
    reduction = Reduction(
        part.program,
        part.gate(gate),
        ledger.result.jobs,
        ledger.clock.stop_search,
        lambda move, improved: ledger.step(Move(f"{kind}: {move.pass_name}")),
    )
    try:
        reduction.run()
    finally:
        _save_part(Setup(reduction.best, part.oracle), kind, gate, ledger)


def _save_part(part: Setup, kind: str, gate: OracleGate, ledger: Ledger) -> None:
    name = f"{kind}.mlir"
    with ledger.folder.replacing(name) as draft:
        gate.trials.medium.readable(part.program, draft)
    repro = part.oracle.repro(ledger.folder.path / name)
    entry = {
        "kind": kind,
        "file": name,
        "ops": size_of(part.program).ops,
        "flags": list(part.oracle.flags),
        "command": list(repro.argv) if repro else [],
    }
    ledger.result.parts.append(entry)
