"""A stand-in for the runner, which answers from a function of the program and writes no file."""

from dataclasses import replace
from pathlib import Path

from oracles import Oracle, Outcome, Signature
from reducer.engine.compiling.context import Context
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.journal import Run
from reducer.engine.compiling.limits import RunPolicy
from reducer.engine.compiling.request import Build
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.target import Target

BUG = Signature("diagnostic", "the same words")
FAILED, PASSED = Outcome("failed", BUG, seconds=0.01), Outcome("passed")


class StandinOracle(Oracle):
    name = "stand-in"

    def __init__(self, **members):
        self.members = members
        vars(self).update(members)

    def with_flags(self, flags):
        return StandinOracle(**{**self.members, "flags": tuple(flags)})


class StandinRunner(Runner):
    def __init__(self, answer, jobs=1):
        """`answer` gets a request. It gives an outcome, a signature, or whether `BUG` shows."""
        super().__init__(jobs)
        self.answer, self.requests = answer, []

    def run(self, request):
        self.requests.append(request)
        outcome = self.answer(request)
        if isinstance(outcome, Signature):
            outcome = replace(FAILED, signature=outcome)
        elif not isinstance(outcome, Outcome):
            outcome = FAILED if outcome else PASSED
        is_early = request.hurry is not None and outcome.seconds > request.hurry
        if is_early or (outcome.status == "timeout" and request.hurry):
            return Run(Outcome("timeout", seconds=request.hurry), guess=True)
        return Run(request.build.policy.judged(outcome))

    @property
    def context(self):
        return Context(self, Path())

    def gate(self, samples=(FAILED,), policy=None, **members):
        """`members` are those of the oracle."""
        files = CandidateFiles(None, "mlir", Path())
        build = Build(StandinOracle(**members), files, policy or RunPolicy())
        failing = next(each for each in samples if each.signature)
        return OracleGate(self, build, Target.of(samples), failing)
