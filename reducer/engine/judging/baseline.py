"""What must hold before reducing: the input fails, and so does our rewriting of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oracles import Outcome, Signature
from oracles.errors import Unreadable
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging import variation
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.input import DOUBT_SAMPLES, PURPOSE, Input
from reducer.engine.search.order import size_of
from reducer.engine.search.steps import Move
from reducer.errors import ReduceError
from reducer.faults import thread_pool
from reducer.formats.format import Verification
from reducer.formats.loading import FORMATS, format_of
from reducer.ir import Block, Op, Program
from reducer.passes.attributes import without_locations
from reducer.passes.cutting import hints
from reducer.passes.cutting.liveness import only_return

TIMEOUT_FACTOR, LEAST_TIMEOUT, LEAST_UNORDERED_TIMEOUT = 20, 60.0, 1800.0
"""A candidate's limit, from the failing run's time. It is long where smaller can be slower."""
RUN_TIMEOUT_FACTOR, LEAST_RUN_TIMEOUT = 4, 8.0
"""For a failure at run time, where many a cut makes a loop endless."""


@dataclass(frozen=True)
class Baseline:
    program: Program
    gate: OracleGate
    suspects: list[int]
    """The uids of the ops that the error points at, likeliest first."""
    notes: list[str]


def establish(source: Input, samples: list[Outcome], program: Program, jobs: int) -> Baseline:
    """`samples` are the input's runs so far, of which the last failed."""
    target = source.target(samples)
    outcome = next(each for each in samples if target.matches(each))
    labelled = hints.labelled(program)
    format_of(program).digest(labelled)  # Once that is printed, only the toolchain works on it.
    with thread_pool(1) as pool:
        verifying = pool.submit(_verifying, source.runner, labelled, source.label)
        bare = without_locations(program)
        size_of(bare)
    runner = verifying.result()
    if runner.policy.timeout is None:
        timeout = _timeout(runner, target.signature, outcome.seconds)
        runner = replace(runner, policy=replace(runner.policy, timeout=timeout))
    source, gate = replace(source, runner=runner), OracleGate(runner, target, outcome)
    with thread_pool(min(jobs, 2)) as pool:
        guard = pool.submit(_refuse_if_empty_fails, gate, program)
        rewritten = pool.submit(gate.decide, labelled, Move(PURPOSE), None, hurry=False)
    guard.result()
    if seen := rewritten.result().outcome:
        # A second compile, with other locations and numbering, that costs nothing more.
        gate.target = variation.allowing(target, seen, program)
    if not target.is_flaky and not gate.shows_bug(labelled, PURPOSE):
        # Before blaming the rewriting, see whether the input itself always fails alike.
        samples += [source.run(len(samples) + index) for index in range(DOUBT_SAMPLES)]
        gate.target = source.target(samples)
    if not (rewriting := _rewriting(gate, program, labelled)):
        run = runner.program(program, PURPOSE)
        after = run and (
            run.outcome.signature.exact if run.outcome.signature else run.outcome.status
        )
        raise ReduceError(
            f"{source.label} fails, but not once {runner.files.toolchain.description} "
            f"has read and printed it.\n  before: {gate.target.signature.exact}\n"
            f"  after:  {after or 'unreadable'}\n"
            "Name the failing release with --toolchain, or say what must stay with --match."
        )
    shown, gate = rewriting
    start = bare if shown is labelled else program
    gate.target = variation.measured(gate.target, program, gate.runner)
    signature = gate.target.signature
    suspects = hints.named_ops(program, gate.outcome.output) or hints.named_ops(
        program, outcome.output
    )
    suspects += hints.ops_of_named_kinds(program, f"{signature.stage} {signature.message}")
    uids = list(dict.fromkeys(op.uid for op in suspects))
    return Baseline(start, gate, uids, list(_cautions(gate, source.label)))


def _timeout(runner: Runner, signature: Signature, seconds: float) -> float:
    if runner.oracle.runs and (signature.running or signature.kind == "mismatch"):
        return max(RUN_TIMEOUT_FACTOR * seconds, LEAST_RUN_TIMEOUT)
    least = LEAST_TIMEOUT if runner.oracle.smaller_is_faster else LEAST_UNORDERED_TIMEOUT
    return max(TIMEOUT_FACTOR * seconds, least)


def _cautions(gate: OracleGate, label: str) -> Iterator[str]:
    target = gate.target
    if gate.runner.files.verification is Verification.NONE:
        yield f"{label} does not verify, so candidates are not verified."
    if target.is_flaky:
        yield (
            f"The failure varies: {target.rate:.0%} of the input's runs showed it. "
            "Candidates are retried."
        )
    if target.signature.weak and target.signature.kind != "hang":
        yield (
            "This signature is weak, so the result may show another bug that looks the same. "
            "If the output holds something more telling, give it with --match."
        )


def run_ahead(source: Input, program: Program) -> None:
    """Makes the runs that `establish` will want next, while the input's first is under way."""
    labelled = hints.labelled(program)
    runner = _verifying(source.runner, labelled, source.label)
    with thread_pool(2) as pool:
        for each in (labelled, emptied(program)):
            pool.submit(runner.program, each, PURPOSE)


def _verifying(runner: Runner, program: Program, label: str) -> Runner:
    """Candidates are held to the strictest check that the input passes."""
    for verification in format_of(program).verifications:
        runner = runner.with_files(verification=verification)
        try:
            runner.files.file(program)
        except Unreadable as error:
            problem = error
        else:
            return runner
    raise ReduceError(f"{label} cannot be converted for {runner.oracle.name}: {problem}")


def _rewriting(
    gate: OracleGate, program: Program, labelled: Program
) -> tuple[Program, OracleGate] | None:
    """`labelled`, unless the locations matter, and the gate whose syntax shows the bug in it."""
    gates = [gate]
    if FORMATS[gate.runner.files.form].has_custom_syntax:
        gates.append(gate.under(gate.runner.with_files(custom=True)))
    for each, candidate in itertools.product(gates, (labelled, program)):
        verdict = each.decide(candidate, Move(PURPOSE), None, hurry=False)
        if verdict.kept:
            each.accept(candidate, verdict)
            return candidate, each
    return None


def emptied(program: Program) -> Program:
    """One function that takes nothing and does nothing, if there is a function."""
    functions: list[Op] = []
    for function in program.graph.entries[-1:]:
        if (end := only_return(function)) and program.graph.block_of[
            function
        ] in program.root.blocks:
            body = Block((), (), replace(end, operands=(), operand_attrs=()))
            functions.append(replace(function, regions=((body,),)))
    root = replace(program.root, regions=((Block((), tuple(functions)),),))
    return without_locations(program.with_root(root))


def _refuse_if_empty_fails(gate: OracleGate, program: Program) -> None:
    run = gate.runner.program(emptied(program), PURPOSE)
    if not run or not gate.target.matches(run.outcome):
        return
    if gate.target.signature.kind == "accepted":
        raise ReduceError(
            "The test accepts even an empty program, so there is nothing to reduce to. Make it "
            "look for the error itself, not just for a failure."
        )
    said = "\n".join(run.outcome.output.strip().splitlines()[:6])
    raise ReduceError(
        f"{gate.runner.oracle.name} fails the same way on an empty program, so the cause lies in "
        f"the flags or the set-up. Check those.\n{said[:1000]}"
    )
