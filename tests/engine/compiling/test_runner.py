import threading
from dataclasses import replace

import pytest

from oracles import Oracle, Outcome, Signature
from oracles.signatures import RUNNING
from oracles.toolchain import default_toolchain
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.journal import Journal
from reducer.engine.compiling.runner import Runner, RunPolicy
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


@pytest.fixture
def runner(tmp_path):
    files = CandidateFiles(default_toolchain(), "hlo", tmp_path, verification=Verification.NONE)
    return Runner(StandinCompiler(), files, RunPolicy(), Journal(), threading.Event())


def answer(runner, *args, **more):
    return runner.program(hlo.parse(PROGRAM), "test", *args, **more)


def test_an_equal_program_is_compiled_once_for_each_sample(runner):
    for index in (0, 0, 1, 1):
        answer(runner, index)
    assert (runner.journal.calls, runner.tally.cache_hits) == (2, 2)


@pytest.mark.parametrize("other", [{"release": "2"}, {"target": "gpu"}, {"flags": ["-O1"]}])
def test_another_compilers_run_is_never_taken_from_the_cache(runner, other):
    mine = answer(runner).outcome
    assert answer(runner.with_oracle(StandinCompiler(**other))).outcome != mine
    assert answer(runner).outcome == mine
    assert runner.journal.calls == 2


def test_the_same_compiler_shares_the_cache(runner):
    answer(runner)
    answer(runner.with_oracle(StandinCompiler()))
    answer(runner.with_flags(["-O1"]).with_flags([]))
    assert runner.journal.calls == 1


def test_a_run_that_was_stopped_early_is_made_again_when_it_matters(runner):
    slow = runner.with_oracle(StandinCompiler(status="timeout"))
    assert answer(slow, deadline=1.0).guess
    assert answer(slow, deadline=1.0).guess
    assert not answer(slow).guess
    assert (slow.journal.calls, slow.tally.early_stops) == (2, 1)


def test_nothing_is_compiled_after_an_abort(runner):
    runner.abort.set()
    with pytest.raises(Stopped):
        answer(runner)
    assert runner.journal.calls == 0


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
def test_what_is_a_hang(status, output, reference, signature, runner):
    runner.oracle.run = lambda file, limits: Outcome(status, output=output)
    runner.oracle.evaluate = lambda file, limits: (reference, 1)
    found = answer(replace(runner, policy=RunPolicy(hang=1))).outcome.signature
    assert (found and found.exact) == signature


@pytest.mark.parametrize(("timeout", "expected"), [(None, [3600, 40, 8, 40]), (99, [99] * 4)])
def test_a_run_gets_its_limit_from_the_nearest_larger_program(timeout, expected, runner):
    limits, times = [], iter([10, 2, 2, 2])

    def run(file, given):
        limits.append(given.seconds)
        return Outcome("failed", Signature("mismatch"), seconds=next(times))

    runner.oracle.run = run
    runner = replace(runner, policy=RunPolicy(timeout=timeout))
    for size in (64, 4, 2, 32):
        runner.program(hlo.parse(PROGRAM.replace("[2]", f"[{size}]")), "test")
    assert limits == expected
