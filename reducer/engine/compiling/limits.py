"""How long a compile may take and how much memory it will need, from the runs so far."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from oracles import Oracle, Outcome, Signature
from oracles.signatures import RUNNING
from reducer.engine.search.order import Size

HANG_MARGIN = 1.5
"""A result must hang well beyond --hang, so that it still does on a faster machine."""
FIRST_SECONDS = 3600.0
"""Until a failing run has shown how long a compile takes."""
LONGEST_SECONDS = 6 * 3600.0
"""For a whole model under a compiler whose time has little to do with size, such as neuronx-cc."""
SLOW_SECONDS = 15.0
"""A failing compile of the input that takes this long is dearer than many small ones."""
COLD_SECONDS = 60.0
"""The least for a fresh process, whose imports and empty caches no earlier run has shown."""
UNKNOWN_MEMORY = 1 << 30
"""What a compile is taken to need before any has ended."""

HANG = Signature("hang", "the compile does not finish", weak=True)
RUN_HANG = Signature("hang", "the program does not finish", weak=True, running=True)


@dataclass(frozen=True)
class RunPolicy:
    """What the user said about a run, and the time limit that has been learned for it."""

    match: re.Pattern[str] | None = None
    hang: float | None = None
    timeout: float | None = None
    memory: int | None = None
    insist: bool = False
    """Running out of resources counts as the bug."""
    learned: float = FIRST_SECONDS
    """It holds unless the user set a limit."""
    is_proof: bool = False
    """The limit is not lowered for a smaller program."""

    @property
    def learns(self) -> bool:
        return not (self.timeout or self.hang)

    @property
    def seconds(self) -> float:
        return self.hang * HANG_MARGIN if self.hang else self.timeout or self.learned

    @property
    def cold_seconds(self) -> float:
        return max(self.seconds, COLD_SECONDS) if self.learns else self.seconds

    def judged(self, outcome: Outcome) -> Outcome:
        if self.hang and not outcome.advice:
            ran = RUNNING in outcome.output
            # A compile that never ends often fills the memory first.
            if outcome.status == "timeout" or (outcome.status == "memory" and not ran):
                return replace(outcome, status="failed", signature=RUN_HANG if ran else HANG)
        if self.insist and outcome.status == "resources" and outcome.others:
            outcome = replace(outcome, status="failed", signature=outcome.others[0])
        ended = outcome.status in ("passed", "failed", "resources")
        if self.match and ended and self.match.search(outcome.output):
            signature = Signature("accepted", self.match.pattern)
            return replace(outcome, status="failed", signature=signature, others=())
        return outcome


def fails_when_run(outcome: Outcome) -> bool:
    signature = outcome.signature
    return signature is not None and (signature.running or signature.kind == "mismatch")


def is_slow(failing: Outcome) -> bool:
    """Whether the input is dear to compile. The time of a hang is only its limit."""
    is_hang = failing.signature is not None and failing.signature.kind == "hang"
    return failing.seconds >= SLOW_SECONDS and not is_hang


def for_input(oracle: Oracle) -> float:
    return FIRST_SECONDS if oracle.smaller_is_faster else LONGEST_SECONDS


def for_candidate(oracle: Oracle, failing: Outcome) -> float:
    """From a failing run of the input."""
    if oracle.runs and fails_when_run(failing):
        return max(4 * failing.seconds, 8.0)  # Many a cut makes a loop endless.
    return max(20 * failing.seconds, 60.0 if oracle.smaller_is_faster else 1800.0)


def for_proof(oracle: Oracle, failing: Outcome) -> float:
    """For the whole model once it is cured. One that fails in a minute may need an hour to pass."""
    if oracle.runs and fails_when_run(failing):
        return for_candidate(oracle, failing)
    return max(120 * failing.seconds, 600.0 if oracle.smaller_is_faster else LONGEST_SECONDS)


def past_the_failure(failing: Outcome) -> float:
    """A run that has taken this long has most likely got past the place where `failing` ended."""
    return 1.5 * failing.seconds + 0.3


def before_a_short_proof(failing: Outcome) -> float:
    """How long a whole compile is worth waiting for, where part of one would prove as much."""
    return max(5 * failing.seconds, 30.0)


def for_checking_results(compiled: Outcome) -> float:
    """From the compile's time. An interpreter can take for ever."""
    return 2 * compiled.seconds + 20.0


def for_values(first_seconds: float | None) -> float:
    """For the reference. A cut may make a loop endless, so its first run sets the limit."""
    return 600.0 if first_seconds is None else max(4 * first_seconds, 20.0)


class Costs:
    """What programs of each size have taken."""

    def __init__(self) -> None:
        self._failing_runs: dict[Size, float] = {}
        """The seconds of those that failed once they ran."""
        self._memory: dict[float, int] = {}
        """Peaks, by the number of ops."""

    def learn(self, size: Size | None, outcome: Outcome) -> None:
        """A size of None stands for the whole input."""
        if size and fails_when_run(outcome):
            self._failing_runs[size] = max(outcome.seconds, self._failing_runs.get(size, 0))
        if outcome.peak_memory and outcome.status in ("passed", "failed", "memory"):
            ops = size.ops if size else float("inf")
            self._memory[ops] = max(outcome.peak_memory, self._memory.get(ops, 0))

    def seconds(self, size: Size | None, policy: RunPolicy) -> float:
        """A program that is run gets a few times what the nearest larger one took to fail."""
        known = self._failing_runs.copy() if policy.learns and not policy.is_proof else {}
        larger = [
            each
            for each in known
            if size and each.ops >= size.ops and each.elements >= size.elements
        ]
        if not larger:
            return policy.seconds
        nearest = min(larger, key=lambda each: (each.ops, each.elements))
        return min(max(4 * known[nearest], 5.0), policy.seconds)

    def memory(self, size: Size | None, whole_ops: int) -> int:
        """In bytes: on the line between the nearest smaller and larger programs that have run."""
        peaks = {min(ops, whole_ops): peak for ops, peak in sorted(self._memory.copy().items())}
        ops = min(size.ops, whole_ops) if size else whole_ops
        below = max((each for each in peaks if each <= ops), default=None)
        above = min((each for each in peaks if each >= ops), default=None)
        if above is None:
            return max([UNKNOWN_MEMORY, *peaks.values()])
        if below is None or below == above:
            return peaks[above]
        share = (ops - below) / (above - below)
        return max(peaks[below], round(peaks[below] + share * (peaks[above] - peaks[below])))
