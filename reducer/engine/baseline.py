"""What must hold before reducing: the input fails, and so does our rewriting of it."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import Outcome
from oracles.toolchain import Unreadable
from reducer.engine.gate import MEMORY_FAULTS, OracleGate
from reducer.engine.steps import Move
from reducer.engine.target import Target
from reducer.engine.trials import Trials
from reducer.errors import DoesNotFail, ReduceError
from reducer.formats import text
from reducer.ir import Block, Op, Program
from reducer.passes import hints
from reducer.passes.attributes import without_locations
from reducer.passes.liveness import only_return

PURPOSE = "baseline"
FIRST_TRIES, FIRST_TRIES_SECONDS = 5, 20.0
"""An input that passes is tried again, in case it is flaky, while that is cheap."""
DOUBT_SAMPLES, INPUT_SAMPLES = 2, 9
CLEAR_LEAD, MOST_INPUT_SAMPLES = 2, 27
"""A close race between two failures is sampled until one leads."""
TIMEOUT_FACTOR, LEAST_TIMEOUT, LEAST_UNORDERED_TIMEOUT = 20, 60.0, 1800.0


@dataclass
class Input:
    """The user's program, as a file that the oracle takes."""

    file: Path
    label: str
    trials: Trials
    number: int = 0
    """Its place among the programs that the user's input holds."""

    def run(self, index: int) -> Outcome:
        return self.trials.file(self.file, f"input {self.number}", PURPOSE, index)

    def sample(self, persist: bool = True) -> list[Outcome]:
        """Runs until it fails, or is taken not to."""
        samples = [self.run(0)]
        while (
            persist
            and not self.trials.rules.hang
            and samples[-1].status == "passed"
            and len(samples) < FIRST_TRIES
            and sum(each.seconds for each in samples) < FIRST_TRIES_SECONDS
        ):
            samples.append(self.run(len(samples)))
        return samples

    def require_failure(self, samples: list[Outcome]) -> None:
        last, rules, name = samples[-1], self.trials.rules, self.trials.oracle.name
        if last.status == "setup":
            raise ReduceError(f"{name} could not run on {self.label}. {last.advice}")
        if last.status == "resources":
            raise ReduceError(f"{self.label}: {last.advice} To reduce it anyway, add --insist.")
        if last.status == "timeout":
            raise DoesNotFail(
                f"{self.label} was still compiling after {rules.seconds:g} s. If that is the bug, "
                "give --hang SECONDS; otherwise raise --timeout."
            )
        if last.status == "memory" and rules.memory is None:
            raise ReduceError(
                f"{self.label} was stopped at {last.peak_memory >> 20} MiB, since the machine was "
                "running out of memory. Free some, or set the limit yourself with --memory."
            )
        if last.status == "memory":
            raise ReduceError(f"{self.label} needs more memory than --memory allows. Raise it.")
        if not last.signature:
            what = f"finishes in {last.seconds:.1f} s" if rules.hang else "does not fail"
            what = "gives no output that --match finds" if rules.match else what
            tries = f" ({len(samples)} runs)" if len(samples) > 1 else ""
            raise DoesNotFail(
                f"{self.label} {what} under {name}{tries}. Check that --toolchain and the flags "
                "after `--` are those of the failing run."
            )
        if (rules.hang and last.signature.kind != "hang") or (
            rules.match and last.signature.kind != "accepted"
        ):
            option = "--hang" if rules.hang else "--match"
            raise DoesNotFail(
                f"{self.label} fails, but not as {option} says: {last.signature.exact}\n"
                f"Leave out {option} to reduce this failure."
            )

    def target(self, samples: list[Outcome]) -> Target:
        """Samples further if there is a sign, or a risk, that the failure varies."""
        signature = samples[-1].signature
        if len(samples) == 1 and signature and signature.code in MEMORY_FAULTS:
            samples.append(self.run(1))
        if Target.of(samples).is_flaky:
            samples += [self.run(index) for index in range(len(samples), INPUT_SAMPLES)]
            while (
                len(samples) < MOST_INPUT_SAMPLES and Target.of(samples).lead(samples) < CLEAR_LEAD
            ):
                samples.append(self.run(len(samples)))
        return Target.of(samples)


@dataclass(frozen=True)
class Baseline:
    program: Program
    gate: OracleGate
    suspects: list[int]
    """The uids of the ops that the error points at, likeliest first."""
    notes: list[str]


def establish(source: Input, samples: list[Outcome], program: Program, jobs: int) -> Baseline:
    """`samples` are the input's runs so far, of which the last failed."""
    trials, notes = source.trials, []
    target = source.target(samples)
    outcome = next(each for each in samples if target.matches(each))
    if trials.rules.timeout is None:
        least = LEAST_TIMEOUT if trials.oracle.smaller_is_faster else LEAST_UNORDERED_TIMEOUT
        trials.rules.timeout = max(TIMEOUT_FACTOR * outcome.seconds, least)
    gate = OracleGate(trials, target, outcome)
    labelled = hints.labelled(program)
    notes += _settle_verifier(trials, labelled, source.label)
    with ThreadPoolExecutor(min(jobs, 2)) as pool:
        guard = pool.submit(_refuse_if_empty_fails, gate, program)
        rewritten = pool.submit(gate.shows_bug, labelled, PURPOSE)
    guard.result()
    if not rewritten.result() and not target.is_flaky:
        # Before blaming the rewriting, see whether the input itself always fails alike.
        samples += [source.run(len(samples) + index) for index in range(DOUBT_SAMPLES)]
        gate.target = source.target(samples)
    start = _rewriting(gate, program, labelled)
    if not start:
        run = trials.program(program, PURPOSE)
        seen = run and (
            run.outcome.signature.exact if run.outcome.signature else run.outcome.status
        )
        raise ReduceError(
            f"{source.label} fails, but not once {trials.medium.toolchain.description} "
            f"has read and printed it.\n  before: {gate.target.signature.exact}\n"
            f"  after:  {seen or 'unreadable'}\n"
            "Name the failing release with --toolchain, or say what must stay with --match."
        )
    signature = gate.target.signature
    suspects = hints.named_ops(program, gate.outcome.output) or hints.named_ops(
        program, outcome.output
    )
    suspects += hints.ops_of_named_kinds(program, f"{signature.stage} {signature.message}")
    return Baseline(start, gate, list(dict.fromkeys(op.uid for op in suspects)), notes)


def run_ahead(source: Input, program: Program) -> None:
    """Makes the runs that `establish` will want next, while the input's first is under way."""
    labelled = hints.labelled(program)
    _settle_verifier(source.trials, labelled, source.label)
    with ThreadPoolExecutor(2) as pool:
        for each in (labelled, emptied(program)):
            pool.submit(source.trials.program, each, PURPOSE)


def _settle_verifier(trials: Trials, program: Program, label: str) -> list[str]:
    """Candidates are held to the strictest check that the input passes."""
    medium = trials.medium
    for medium.strict in (True, False, None) if text.is_hlo(program) else (True, None):
        try:
            medium.file(program)
        except Unreadable as error:
            problem = error
        else:
            return (
                []
                if medium.strict is not None
                else [f"{label} does not verify, so candidates are not verified."]
            )
    raise ReduceError(f"{label} cannot be converted for {trials.oracle.name}: {problem}")


def _rewriting(gate: OracleGate, program: Program, labelled: Program) -> Program | None:
    """The program to start from. Labels stand in for the locations, unless those matter."""
    medium = gate.trials.medium

    def forms() -> Iterator[None]:
        yield
        if medium.form == "mlir" and not medium.custom:
            medium.custom = True
            medium.forget()
            yield
            medium.custom = False
            medium.forget()

    for _ in forms():
        for candidate in (labelled, program):
            verdict = gate.decide(candidate, Move(PURPOSE), None, hurry=False)
            if verdict.kept:
                gate.accept(candidate, verdict)
                return without_locations(program) if candidate is labelled else program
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
    run = gate.trials.program(emptied(program), PURPOSE)
    if not run or not gate.target.matches(run.outcome):
        return
    if gate.target.signature.kind == "accepted":
        raise ReduceError(
            "The test accepts even an empty program, so there is nothing to reduce to. Make it "
            "look for the error itself, not just for a failure."
        )
    said = "\n".join(run.outcome.output.strip().splitlines()[:6])
    raise ReduceError(
        f"{gate.trials.oracle.name} fails the same way on an empty program, so the cause lies in "
        f"the flags or the set-up. Check those.\n{said[:1000]}"
    )
