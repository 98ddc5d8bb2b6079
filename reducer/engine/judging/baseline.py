"""What must hold before reducing: the input fails, and so does our rewriting of it."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from oracles import Outcome, Signature
from oracles.errors import Unreadable
from reducer.engine.compiling import limits
from reducer.engine.compiling.budget import deadline
from reducer.engine.compiling.request import Build, Request
from reducer.engine.compiling.runner import INVALID, Runner
from reducer.engine.judging import variation
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.input import DOUBT_SAMPLES, PURPOSE, Input
from reducer.engine.judging.target import Target
from reducer.engine.search.explore import Verdict
from reducer.engine.search.reduction import Reduction
from reducer.engine.search.steps import Move
from reducer.errors import ReduceError
from reducer.formats.format import Verification
from reducer.formats.loading import FORMATS, format_of
from reducer.ir import Block, Op, Program
from reducer.passes.attributes import without_locations
from reducer.passes.cutting import hints
from reducer.passes.cutting.liveness import only_return

NO_BUG = Target(Signature("accepted", "no failure matches this"))
SCOUT_AFTER_SECONDS = 3.0
"""A compile that has not ended by then may be a slow one."""


@dataclass(frozen=True)
class Baseline:
    program: Program
    """Where the search starts."""
    gate: OracleGate
    """Its rate and its outcome stay those of the input. A search takes a copy."""
    suspects: list[int]
    """The uids of the ops that the error points at, likeliest first."""
    notes: list[str]
    is_printing_proven: bool = True
    """Otherwise it is left to the first candidate that fails to prove it."""


def establish(
    source: Input, samples: list[Outcome], program: Program, *, thorough: bool = False
) -> Baseline:
    """`samples` are the input's runs so far. A slow one is compiled again only if `thorough`."""
    runner, target = source.runner, source.target(samples)
    outcome = next(each for each in samples if target.matches(each))
    labelled, bare = hints.labelled(program), without_locations(program)
    is_spared = limits.is_slow(outcome) and not (
        thorough or variation.may_hold_names(target, program)
    )
    build = _verifying(source.build, bare if is_spared else labelled, source.label)
    build = build.with_policy(learned=limits.for_candidate(build.oracle, outcome))
    gate = OracleGate(runner, build, target, outcome)
    with runner.alongside(_refuse_if_empty_fails, gate.under(build), program) as guard:
        if is_spared:
            guard()
            start = bare
        else:
            with runner.alongside(runner.run, Request(labelled, PURPOSE, build)) as rewritten:
                guard()
                # A second compile, with other locations and numbering, that costs nothing more.
                gate.target = variation.allowing(target, rewritten().outcome, program)
            shown, gate = _as_printed(source, samples, gate, program, labelled)
            start = bare if shown is labelled else program
    suspects = _suspects(program, gate, outcome)
    return Baseline(start, gate, suspects, list(_cautions(gate, source.label)), not is_spared)


def _as_printed(
    source: Input, samples: list[Outcome], gate: OracleGate, program: Program, labelled: Program
) -> tuple[Program, OracleGate]:
    """`labelled`, unless the locations matter, and the gate whose syntax shows the bug in it."""
    if not gate.target.is_flaky and not gate.shows_bug(labelled, PURPOSE):
        # Before blaming our printing, see whether the input itself always fails alike.
        samples += [source.run(len(samples) + index) for index in range(DOUBT_SAMPLES)]
        gate.target = source.target(samples)
    gates = [gate]
    if FORMATS[gate.build.files.form].has_custom_syntax:
        gates.append(gate.under(gate.build.with_files(custom=True)))
    for each, candidate in itertools.product(gates, (labelled, program)):
        verdict = each.decide(candidate, Move(PURPOSE), None, hurry=False)
        if verdict.kept:
            each.accept(candidate, verdict)
            each.target = variation.measured(each.target, program, each.runner, each.build)
            return candidate, each
    after = gate.runner.run(Request(program, PURPOSE, gate.build)).outcome
    status = "unreadable" if after is INVALID else after.status
    raise ReduceError(
        f"{source.label} fails, but not once {gate.build.files.toolchain.description} "
        f"has read and printed it.\n  before: {gate.target.signature.exact}\n"
        f"  after:  {after.signature.exact if after.signature else status}\n"
        "Name the failing release with --toolchain, or say what must stay with --match."
    )


def _suspects(program: Program, gate: OracleGate, first: Outcome) -> list[int]:
    signature = gate.target.signature
    named = hints.named_ops(program, gate.outcome.output) or hints.named_ops(program, first.output)
    named += hints.ops_of_named_kinds(program, f"{signature.stage} {signature.message}")
    return list(dict.fromkeys(op.uid for op in named))


def _cautions(gate: OracleGate, label: str) -> Iterator[str]:
    target = gate.target
    if gate.build.files.verification is Verification.NONE:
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


def _verifying(build: Build, program: Program, label: str) -> Build:
    """Candidates are held to the strictest check that the input passes."""
    for verification in format_of(program).verifications:
        build = build.with_files(verification=verification)
        try:
            build.files.file(program)
        except Unreadable as error:
            problem = error
        else:
            return build
    raise ReduceError(f"{label} cannot be converted for {build.oracle.name}: {problem}")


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
    run = gate.runner.run(Request(emptied(program), PURPOSE, gate.build))
    if not gate.target.matches(run.outcome):
        return
    if gate.target.signature.kind == "accepted":
        raise ReduceError(
            "The test accepts even an empty program, so there is nothing to reduce to. Make it "
            "look for the error itself, not just for a failure."
        )
    said = "\n".join(run.outcome.output.strip().splitlines()[:6])
    raise ReduceError(
        f"{gate.build.oracle.name} fails the same way on an empty program, so the cause lies in "
        f"the flags or the set-up. Check those.\n{said[:1000]}"
    )


def scout(source: Input, program: Program) -> None:
    """Searches while the input's first compile is under way, only to fill the journal.

    It takes the first failure that it meets for the bug. If that is right, the real search finds
    its answers waiting.
    """
    if source.build.oracle.runs or source.build.policy.hang:
        return
    bare = without_locations(program)
    build = _verifying(source.build, bare, source.label)
    if not deadline().wait(SCOUT_AFTER_SECONDS):
        source.runner.spawn(source.runner.run, Request(emptied(program), PURPOSE, build))
        gate = _Scout(source.runner, build)
        Reduction(bare, gate, source.runner, deadline(), is_slow=True).run()


@dataclass
class _Scout:
    runner: Runner
    build: Build
    rough: bool = False
    _gate: OracleGate | None = None

    def decide(
        self, candidate: Program, move: Move, cancel: threading.Event | None, hurry: bool
    ) -> Verdict:
        gate = self._gate or OracleGate(self.runner, self.build, NO_BUG, INVALID)
        verdict = gate.decide(candidate, move, cancel, hurry and self._gate is not None)
        return verdict if self._gate else replace(verdict, kept=bool(verdict.others))

    def accept(self, candidate: Program, verdict: Verdict) -> None:
        if self._gate:
            self._gate.accept(candidate, verdict)
        elif outcome := verdict.outcome:
            self._gate = OracleGate(self.runner, self.build, Target.of([outcome]), outcome)

    def review(self, best: Program) -> None:
        """The real search does that."""

    def reconsider(self, trail: Sequence[Program], others: Sequence[Outcome]) -> None:
        """And that."""
