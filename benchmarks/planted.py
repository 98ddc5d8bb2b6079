"""Measures the search on bugs planted in the example models: its calls, and the wait for them.

No compiler runs: a bug is a test on the candidate's graph, and the clock is simulated. The search
is tuned on these, and the real failures are kept for checking.
"""

from __future__ import annotations

import argparse
import gc
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from cases import CORPUS
from simulation import Simulation

from oracles.scratch import scratch_folder
from oracles.toolchain import default_toolchain
from reducer.dialects.constants import is_constant
from reducer.dialects.names import known_as
from reducer.engine.search.order import size_of
from reducer.formats.loading import load
from reducer.ir import Graph, Op, Program
from reducer.passes.attributes import without_locations
from reducer.passes.cutting.likeness import neighbours, role, working_ops

MODELS = (
    "xla-gpu-scatter-layout",
    "iree-vit-train-reduction",
    "iree-convnet-hang",
    "iree-moe-sigfpe",
)
SLACK = 2
"""A program with this many ops more than the bug needs counts as a repro."""
Predicate = Callable[[Program], bool]


@dataclass(frozen=True)
class Bug:
    kind: str
    holds: Predicate
    ops: int
    """The fewest that show it."""
    suspects: tuple[int, ...] = ()


@dataclass(frozen=True)
class Figures:
    calls: Counter[str]
    extra_ops: int
    repro: float
    end: float
    work: float


def needing(ops: list[Op], elements: int = 0) -> Predicate:
    """These very ops, the first with a result of at least so many elements."""
    origins = {op.origin for op in ops}

    def holds(program: Program) -> bool:
        found = [op for op in program.graph.ops if op.origin in origins]
        sizes = (v.type.elements for op in found if op.origin == ops[0].origin for v in op.results)
        return {op.origin for op in found} == origins and max(sizes, default=0) >= elements

    return holds


def like(graph: Graph, *groups: list[Op]) -> Predicate:
    """For each group, ops of the same kinds that touch in the same way, in whatever layer."""
    branches: dict[Op, list[Op]] = defaultdict(list)
    for ops in groups:
        for index, op in enumerate(ops[1:], 1):
            branches[next(each for each in ops[:index] if each in neighbours(graph, op))].append(op)

    def matches(model: Op, op: Op, other: Graph) -> bool:
        if known_as(op) != known_as(model):
            return False
        return all(
            any(
                feeds(near, op) == feeds(branch, model) and matches(branch, near, other)
                for near in neighbours(other, op)
            )
            for branch in branches[model]
        )

    return lambda program: all(
        any(matches(ops[0], op, program.graph) for op in program.graph.ops) for ops in groups
    )


def feeds(op: Op, user: Op) -> bool:
    return any(value in user.operands for value in op.results)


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
    # What a model does in every layer has been compiled before, so a bug is no likelier there.
    roles: dict[Hashable, list[Op]] = defaultdict(list)
    for op in plain:
        roles[role(graph, op)].append(op)

    def anywhere() -> Op:
        return dice.choice(dice.choice(list(roles.values())))

    def connected(count: int) -> list[Op]:
        ops = [anywhere()]
        while len(ops) < count:
            near = [e for op in ops for e in neighbours(graph, op) if e in allowed and e not in ops]
            ops = [*ops, dice.choice(near)] if near else [anywhere()]
        return ops

    for count in (1, 2, 4, 8):
        yield Bug(f"{count} together", like(graph, connected(count)), count)
    yield Bug("2 and 2 together", like(graph, connected(2), connected(2)), 4)
    ops = connected(3)
    yield Bug("3, right hint", like(graph, ops), 3, (ops[0].uid,))
    yield Bug("3, wrong hint", like(graph, connected(3)), 3, (dice.choice(plain).uid,))
    ops = connected(2)
    yield Bug("2 in one layer, a size", needing(ops, ops[0].results[0].type.elements // 8), 2)
    yield Bug("3 apart, in one layer each", needing(dice.sample(plain, 3)), 3)
    length = min(depth(program) // 2, 14)
    yield Bug("a long chain", lambda each: depth(each) >= length, length)


def model(name: str) -> Program:
    file = next((CORPUS / name).glob("input.*"))
    with scratch_folder() as folder:
        program, _ = load(file, file.suffix[1:], name, default_toolchain(), folder)
    return without_locations(program)


def measured(program: Program, bug: Bug, jobs: int, is_slow: bool) -> Figures:
    simulation = Simulation(program, bug.holds, jobs)
    result = simulation.run(bug.suspects, is_slow)
    assert bug.holds(result)
    extra = max(size_of(result).ops - bug.ops, 0)
    repro = simulation.first_failure(bug.ops + SLACK)
    return Figures(simulation.calls, extra, repro, simulation.now, simulation.work)


def report(rows: dict[str, list[Figures]]) -> None:
    everything = [each for row in rows.values() for each in row]
    print("| Bug | Calls | Most calls | Repro | End | Work | Ops beyond the fewest |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for kind, row in {**rows, "all": everything}.items():
        calls = [each.calls.total() for each in row]
        times = zip(*((each.repro, each.end, each.work) for each in row), strict=True)
        medians = " | ".join(f"{statistics.median(each):.2f}" for each in times)
        extra = sum(each.extra_ops for each in row)
        print(f"| {kind} | {statistics.median(calls):g} | {max(calls)} | {medians} | {extra} |")
    passes = sum((each.calls for each in everything), Counter[str]())
    counts = ", ".join(f"{count} {name}" for name, count in passes.most_common())
    print(f"\n{passes.total()} calls: {counts}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="bugs of each kind in each model")
    parser.add_argument("--models", nargs="+", default=MODELS, help="of examples/corpus")
    parser.add_argument("--jobs", type=int, nargs="*", default=[1, 4, 16, 64])
    arguments = parser.parse_args()
    planted = [
        (program, bug)
        for name, program in zip(arguments.models, map(model, arguments.models), strict=True)
        for seed in range(arguments.seeds)
        for bug in bugs(program, random.Random(f"{name} {seed}"))
    ]
    gc.freeze()  # Collecting would walk the models over and over.
    for jobs, is_slow in [(1, False), *((jobs, True) for jobs in arguments.jobs)]:
        print(f"A {'slow' if is_slow else 'fast'} compiler, with --jobs {jobs}\n")
        rows: dict[str, list[Figures]] = defaultdict(list)
        for program, bug in planted:
            rows[bug.kind].append(measured(program, bug, jobs, is_slow))
        report(rows)


if __name__ == "__main__":
    main()
