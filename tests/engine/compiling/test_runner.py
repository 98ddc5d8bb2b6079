import threading
import time
from dataclasses import replace

import pytest

from oracles import Oracle, Outcome, Signature
from oracles.signatures import RUNNING
from oracles.toolchain import default_toolchain
from reducer.engine.compiling.budget import until
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.limits import COLD_SECONDS, FIRST_SECONDS
from reducer.engine.compiling.request import Build, Request
from reducer.engine.compiling.runner import Runner
from reducer.errors import Stopped
from reducer.formats import hlo
from reducer.formats.format import Verification

PROGRAM = "HloModule m\nENTRY main {\n  x = f32[2] parameter(0)\n  ROOT y = f32[2] sine(x)\n}\n"


class StandinCompiler(Oracle):
    name = "stand-in"

    def __init__(self, release="1", flags=(), target="cpu", status="passed"):
        self.release, self.flags, self.target, self.status = release, tuple(flags), target, status

    def run(self, file, limits):
        return Outcome(self.status, advice=f"{self.release} {self.target} {self.flags}")

    def versions(self):
        return {"stand-in": self.release}

    def describe(self):
        return {"flags": list(self.flags), "target": self.target}

    def with_flags(self, flags):
        return StandinCompiler(self.release, flags, self.target)


class Asker:
    def __init__(self, folder, jobs=1):
        files = CandidateFiles(default_toolchain(), "hlo", folder, verification=Verification.NONE)
        self.runner, self.build = Runner(jobs), Build(StandinCompiler(), files)

    def __call__(self, build=None, size=2, **more):
        program = hlo.parse(PROGRAM.replace("[2]", f"[{size}]"))
        return self.runner.run(Request(program, "test", build or self.build, **more))

    @property
    def calls(self):
        return self.runner.journal.calls


@pytest.fixture
def ask(tmp_path):
    return Asker(tmp_path)


def test_an_equal_program_is_compiled_once_for_each_sample(ask):
    for index in (0, 0, 1, 1):
        ask(repeat=index)
    assert (ask.calls, ask.runner.tally.cache_hits) == (2, 2)


@pytest.mark.parametrize("other", [{"release": "2"}, {"target": "gpu"}, {"flags": ["-O1"]}])
def test_another_compilers_run_is_never_taken_from_the_cache(ask, other):
    mine = ask().outcome
    assert ask(ask.build.with_oracle(StandinCompiler(**other))).outcome != mine
    assert (ask().outcome, ask.calls) == (mine, 2)


def test_the_same_compiler_shares_the_cache(ask):
    ask()
    ask(ask.build.with_oracle(StandinCompiler()))
    ask(ask.build.with_flags(["-O1"]).with_flags([]))
    assert ask.calls == 1


def test_a_run_that_was_stopped_early_is_made_again_when_it_matters(ask):
    slow = ask.build.with_oracle(StandinCompiler(status="timeout"))
    assert [ask(slow, hurry=seconds).guess for seconds in (1.0, 1.0, None)] == [True, True, False]
    assert (ask.calls, ask.runner.tally.early_stops) == (2, 1)


def test_a_run_that_met_its_limit_is_made_again_under_a_much_higher_one(ask):
    ask.build.oracle.run = lambda file, limits: Outcome("timeout", seconds=limits.seconds)
    for seconds in (10, 10, 12, 100):
        ask(ask.build.with_policy(timeout=seconds))
    assert ask.calls == 2


def test_a_quick_candidate_shortens_neither_a_proof_nor_a_fresh_process(ask):
    def run(file, limits):
        given.append(limits.seconds)
        return Outcome("failed", Signature("mismatch", "values differ"), seconds=0.1)

    given, ask.build.oracle.run = [], run
    build = ask.build.with_policy(learned=30)
    ask(build, size=8)
    ask(build, size=4)
    ask(build.with_policy(is_proof=True), size=3)
    ask(replace(build, cold=True), size=2)
    assert given == [30, 5, 30, COLD_SECONDS]


def test_nothing_is_compiled_after_the_deadline(ask):
    with until(seconds=0), pytest.raises(Stopped):
        ask()
    assert ask.calls == 0


def test_equal_requests_that_overlap_share_one_compile(tmp_path):
    ask, both_asked = Asker(tmp_path, jobs=2), threading.Barrier(2)

    def run(file, limits):
        time.sleep(0.05)
        return Outcome("passed")

    ask.build.oracle.run = run
    assert len(list(ask.runner.each(lambda _: (both_asked.wait(), ask()), range(2)))) == 2
    assert ask.calls == 1


@pytest.mark.parametrize(
    ("status", "output", "reference", "signature"),
    [
        ("timeout", "", None, "hang | the compile does not finish"),
        ("memory", "", None, "hang | the compile does not finish"),
        ("timeout", RUNNING, [], "hang | when run | the program does not finish"),
        ("timeout", RUNNING, None, None),
        ("memory", RUNNING, [], None),
    ],
)
def test_what_is_a_hang(status, output, reference, signature, ask):
    ask.build.oracle.run = lambda file, limits: Outcome(status, output=output)
    ask.build.oracle.evaluate = lambda file, limits: (reference, 1)
    found = ask(ask.build.with_policy(hang=1)).outcome.signature
    assert (found and found.exact) == signature


@pytest.mark.parametrize(("timeout", "expected"), [(None, [FIRST_SECONDS, 40, 8, 40]), (99, [99] * 4)])  # fmt: skip
def test_a_run_gets_its_limit_from_the_nearest_larger_program(timeout, expected, ask):
    limits, times = [], iter([10, 2, 2, 2])

    def run(file, given):
        limits.append(given.seconds)
        return Outcome("failed", Signature("mismatch"), seconds=next(times))

    ask.build.oracle.run = run
    for size in (64, 4, 2, 32):
        ask(ask.build.with_policy(timeout=timeout), size)
    assert limits == expected
