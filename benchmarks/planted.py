"""Counts the calls that the search needs for bugs planted in the example models.

No compiler runs: a bug is a test on the candidate's graph. The search is tuned on these, and the
real failures are kept for checking.
"""

from __future__ import annotations

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from cases import CORPUS

from oracles import Outcome, Signature
from oracles.scratch import scratch_folder
from oracles.toolchain import default_toolchain
from reducer.dialects.constants import is_constant
from reducer.engine.compiling.journal import Run
from reducer.engine.compiling.runner import RunPolicy
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.target import Target
from reducer.engine.search.order import size_of
from reducer.engine.search.reduction import Reduction
from reducer.formats.loading import format_of, load
from reducer.ir import Op, Program
from reducer.passes.attributes import without_locations
from reducer.passes.cutting.likeness import neighbours, working_ops

MODELS = (
    "xla-gpu-scatter-layout",
    "xla-crop-window-abort",
    "xla-wrong-dot-reduce",
    "iree-vit-train-reduction",
    "iree-convnet-hang",
    "iree-moe-sigfpe",
)
CRASH = Signature("check", "planted")
FLAKY_CRASH = Signature("signal", code="SIGSEGV", frames=("planted",))


@dataclass(frozen=True)
class Bug:
    kind: str
    holds: Callable[[Program], bool]
    ops: int
    """The fewest that show it."""
    suspects: tuple[int, ...] = ()
    rate: float = 1.0


@dataclass
class StandinRunner:
    """Answers as a compiler with the bug would, with a cache as the real runner has."""

    bug: Bug
    dice: random.Random
    runs: dict[str, list[Run]] = field(default_factory=dict)
    calls: Counter[str] = field(default_factory=Counter)
    policy = RunPolicy()
    smaller_is_faster = False

    @property
    def oracle(self) -> StandinRunner:
        return self

    def program(self, program: Program, purpose: str, index: int = 0, **_: object) -> Run:
        runs = self.runs.setdefault(format_of(program).digest(program, names=False), [])
        if index >= len(runs):
            self.calls[purpose] += 1
            fails = self.bug.holds(program) and self.dice.random() < self.bug.rate
            signature = CRASH if self.bug.rate == 1 else FLAKY_CRASH
            runs.append(Run(Outcome("failed", signature) if fails else Outcome("passed")))
        return runs[min(index, len(runs) - 1)]


def needing(ops: list[Op], elements: int = 0) -> Callable[[Program], bool]:
    """All of `ops`, the first with a result of at least so many elements."""
    origins = {op.origin for op in ops}

    def holds(program: Program) -> bool:
        found = [op for op in program.graph.ops if op.origin in origins]
        sizes = (v.type.elements for op in found if op.origin == ops[0].origin for v in op.results)
        return {op.origin for op in found} == origins and max(sizes, default=0) >= elements

    return holds


def depth(program: Program) -> int:
    """The ops on the longest path through the data flow of any one function."""
    graph, depths = program.graph, {}
    for op in graph.ops:
        before = (depths.get(graph.producer.get(value), 0) for value in op.operands)
        depths[op] = max(before, default=0) + bool(op.results and not is_constant(op))
    return max(depths.values())


def bugs(program: Program, dice: random.Random) -> Iterator[Bug]:
    graph = program.graph
    plain = [op for op in working_ops(graph) if len(op.results) == 1 and op.operands]
    plain = [op for op in plain if not op.regions and op.results[0].type.elements > 1]
    allowed = set(plain)

    def connected(count: int) -> list[Op]:
        ops = [dice.choice(plain)]
        while len(ops) < count:
            near = [e for op in ops for e in neighbours(graph, op) if e in allowed and e not in ops]
            ops = [*ops, dice.choice(near)] if near else [dice.choice(plain)]
        return ops

    for count in (1, 2, 4, 8):
        ops = connected(count)
        yield Bug(f"{count} together", needing(ops), count)
    ops = connected(3)
    yield Bug("3, right hint", needing(ops), 3, (ops[0].uid,))
    yield Bug("3, wrong hint", needing(connected(3)), 3, (dice.choice(plain).uid,))
    ops = connected(2)
    yield Bug("2 and a size", needing(ops, ops[0].results[0].type.elements // 8), 2)
    yield Bug("3 apart", needing(dice.sample(plain, 3)), 3)
    length = min(depth(program) // 2, 14)
    yield Bug("a long chain", lambda each: depth(each) >= length, length)
    yield Bug("3, half the runs", needing(connected(3)), 3, rate=0.5)


def model(name: str) -> Program:
    file = next((CORPUS / name).glob("input.*"))
    with scratch_folder() as folder:
        program, _ = load(file, file.suffix[1:], name, default_toolchain(), folder)
    return without_locations(program)


def reduced(program: Program, bug: Bug, dice: random.Random) -> tuple[Counter[str], int]:
    """The calls of each pass, and the ops left beyond the fewest."""
    runner = StandinRunner(bug, dice)
    samples = [runner.program(program, "baseline", i).outcome for i in range(9 * (bug.rate < 1))]
    failing = Outcome("failed", CRASH if bug.rate == 1 else FLAKY_CRASH)
    gate = OracleGate(runner, Target.of([*samples, failing]), failing)
    result = Reduction(program, gate).run(bug.suspects)
    assert bug.holds(result)
    return runner.calls, size_of(result).ops - bug.ops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="bugs of each kind in each model")
    seeds = parser.parse_args().seeds
    rows: dict[str, list[tuple[int, int]]] = {}
    passes: Counter[str] = Counter()
    for name in MODELS:
        program = model(name)
        for seed in range(seeds):
            for bug in list(bugs(program, random.Random(f"{name} {seed}"))):
                calls, extra = reduced(program, bug, random.Random(f"runs {name} {seed}"))
                rows.setdefault(bug.kind, []).append((calls.total(), extra))
                passes += calls
    rows["all"] = [each for row in rows.values() for each in row]
    print("| Bug | Median calls | Most calls | Ops beyond the fewest |\n|---|--:|--:|--:|")
    for kind, row in rows.items():
        counts, extras = zip(*row, strict=True)
        print(f"| {kind} | {statistics.median(counts):g} | {max(counts)} | {sum(extras)} |")
    print(
        f"\n{passes.total()} calls:", ", ".join(f"{n} {name}" for name, n in passes.most_common())
    )


if __name__ == "__main__":
    main()
