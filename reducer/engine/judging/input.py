"""Runs the user's own file, and says why if it shows no bug."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from oracles import Outcome
from oracles.signatures import RUNNING
from reducer.engine.compiling.request import Build, Request, Written
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging.target import MEMORY_FAULTS, Target
from reducer.errors import DoesNotFail, MachineTrouble, ReduceError

PURPOSE = "baseline"
FIRST_TRIES, FIRST_TRIES_SECONDS = 5, 20.0
"""An input that passes is tried again, in case it is flaky, while that is cheap."""
DOUBT_SAMPLES, INPUT_SAMPLES = 2, 9
"""Runs to notice that the input's failure varies, and then to find its commonest."""
CLEAR_LEAD, MOST_INPUT_SAMPLES = 2, 27
"""A close race between two failures is sampled until one leads."""
CHEAP_SECONDS, CHEAP_SAMPLES = 1.0, 3
"""A crash that comes this quickly is run so often, in case the model's is flaky."""
TRACELESS_SAMPLES = 6
"""A memory fault can also break the printing of its own stack trace, in some runs only."""


def _is_traceless(samples: list[Outcome]) -> bool:
    return all(each.signature and each.signature.weak for each in samples)


@dataclass(frozen=True)
class Input:
    """The user's program, as a file that the oracle takes."""

    file: Path
    label: str
    runner: Runner
    build: Build
    content: str = "input 0"
    """It stands for the file in the journal."""

    @property
    def written(self) -> Written:
        return Written(self.file, self.content, is_whole=True)

    def run(self, index: int) -> Outcome:
        return self.runner.run(Request(self.written, PURPOSE, self.build, index)).outcome

    def sample(self, persist: bool = True) -> list[Outcome]:
        """Runs until it fails, or is taken not to."""
        samples = [self.run(0)]
        while (
            persist
            and not self.build.policy.hang
            and samples[-1].status == "passed"
            and len(samples) < FIRST_TRIES
            and sum(each.seconds for each in samples) < FIRST_TRIES_SECONDS
        ):
            samples.append(self.run(len(samples)))
        return samples

    def require_failure(self, samples: list[Outcome]) -> None:
        last, policy, name = samples[-1], self.build.policy, self.build.oracle.name
        refusal = MachineTrouble if last.shortage else ReduceError
        if last.status == "setup":
            raise refusal(f"{name} could not run on {self.label}. {last.advice}")
        if last.status == "resources":
            raise refusal(f"{self.label}: {last.advice} To reduce it anyway, add --insist.")
        if last.status == "timeout" and last.advice:
            raise DoesNotFail(f"{self.label} did not finish in {policy.seconds:g} s. {last.advice}")
        if last.status == "timeout":
            doing = "running" if RUNNING in last.output else "compiling"
            raise DoesNotFail(
                f"{self.label} was still {doing} after {policy.seconds:g} s. If that is the bug, "
                "give --hang SECONDS; otherwise raise --timeout."
            )
        if last.status == "memory" and policy.memory is None:
            raise ReduceError(
                f"{self.label} was stopped at {last.peak_memory >> 20} MiB, since the machine was "
                "running out of memory. Free some, or set the limit yourself with --memory."
            )
        if last.status == "memory":
            raise ReduceError(f"{self.label} needs more memory than --memory allows. Raise it.")
        if not last.signature:
            what = f"finishes in {last.seconds:.1f} s" if policy.hang else "does not fail"
            what = "gives no output that --match finds" if policy.match else what
            tries = f" ({len(samples)} runs)" if len(samples) > 1 else ""
            advice = "that --toolchain and the flags after `--` are those of the failing run."
            oracle = self.build.oracle
            if oracle.can_run and not (oracle.runs or policy.hang or policy.match):
                raise DoesNotFail(
                    f"{self.label} compiles under {name}{tries}, so it does not fail there. "
                    "If it crashes or gives wrong numbers when it is run, add --run. "
                    f"If its compile should fail, check {advice}"
                )
            raise DoesNotFail(f"{self.label} {what} under {name}{tries}. Check {advice}")
        if (policy.hang and last.signature.kind != "hang") or (
            policy.match and last.signature.kind != "accepted"
        ):
            option = "--hang" if policy.hang else "--match"
            raise DoesNotFail(
                f"{self.label} fails, but not as {option} says: {last.signature.exact}\n"
                f"Leave out {option} to reduce this failure."
            )

    def target(self, samples: list[Outcome]) -> Target:
        """Samples further if there is a sign, or a risk, that the failure varies."""
        signature = samples[-1].signature
        if len(samples) == 1 and signature and signature.code in MEMORY_FAULTS:
            samples.append(self.run(1))
            while len(samples) < TRACELESS_SAMPLES and _is_traceless(samples):
                samples.append(self.run(len(samples)))
        if Target.of(samples).is_crash and samples[-1].seconds < CHEAP_SECONDS:
            samples += [self.run(index) for index in range(len(samples), CHEAP_SAMPLES)]
        if Target.of(samples).is_flaky:
            samples += [self.run(index) for index in range(len(samples), INPUT_SAMPLES)]
            while (
                len(samples) < MOST_INPUT_SAMPLES and Target.of(samples).lead(samples) < CLEAR_LEAD
            ):
                samples.append(self.run(len(samples)))
        return Target.of(samples)
