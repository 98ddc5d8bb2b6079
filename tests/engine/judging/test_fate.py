from dataclasses import replace

import pytest

from oracles import Outcome, Signature
from reducer.engine.compiling.limits import RunPolicy
from reducer.engine.judging.fate import Fate, Obstacle, Standard, fate_of, in_another_build
from reducer.engine.judging.target import Target
from reducer.stages.proving import whole_gate
from tests.standins.runner import FAILED, PASSED, StandinRunner

CHECK = Signature("check", "Check failed: a == b", place="simplifier.cc:10")
BARE = Signature("signal", code="SIGSEGV", frames=("lib.so+0x10",))
NAMED = replace(BARE, frames=("Tile", "lib.so+0x10"))
CRASHED = Outcome("failed", CHECK, seconds=1)
WRONG = Outcome("failed", Signature("mismatch", "results differ"), severity=200)
OTHER = Outcome("failed", Signature("diagnostic", "something else"))
HUNG = Outcome("failed", Signature("hang", "the compile does not finish", weak=True))


def gate_for(samples, **members):
    """Its programs are the tuples of outcomes that their runs give; the last one for ever."""
    runner = StandinRunner(lambda r: r.subject[min(r.repeat, len(r.subject) - 1)])
    return runner.gate(samples, **members)


@pytest.mark.parametrize(
    ("samples", "runs", "fate", "count"),
    [
        ([FAILED], [PASSED], Fate.CURED, 1),
        ([FAILED], [FAILED], Fate.SAME, 1),
        ([FAILED], [OTHER], Fate.OTHER, 1),
        ([FAILED], [Outcome("timeout")], Fate.UNKNOWN, 1),
        ([FAILED], [Outcome("memory")], Fate.UNKNOWN, 1),
        ([CRASHED], [PASSED], Fate.CURED, 2),
        ([CRASHED], [PASSED, CRASHED], Fate.SAME, 2),
        ([CRASHED], [OTHER], Fate.OTHER, 1),
        ([CRASHED, PASSED, PASSED], [PASSED], Fate.CURED, 12),
        ([CRASHED, PASSED, PASSED], [*[PASSED] * 9, CRASHED], Fate.SAME, 10),
        ([CRASHED, PASSED, PASSED], [OTHER, CRASHED], Fate.SAME, 2),
        ([CRASHED, CRASHED, OTHER], [OTHER], Fate.SAME, 1),
        ([WRONG], [replace(WRONG, severity=3)], Fate.SAME, 1),
        ([WRONG], [Outcome("failed", Signature("mismatch", "or not", weak=True))], Fate.SAME, 1),
    ],
)
def test_what_the_runs_show(samples, runs, fate, count):
    tried = gate_for(samples).fate(runs, "test")
    assert (tried.fate, tried.runs) == (fate, count)


def test_a_wrong_result_is_cured_only_where_results_were_compared():
    gate = gate_for([WRONG], runs=True)
    assert gate.fate([PASSED], "test").obstacle is Obstacle.NOT_COMPARED
    assert gate.fate([replace(PASSED, compared=8)], "test").fate is Fate.CURED


@pytest.mark.parametrize(("seconds", "fate"), [(9, Fate.CURED), (14, Fate.UNKNOWN)])
def test_a_hang_is_cured_only_within_the_users_limit(seconds, fate):
    gate = gate_for([HUNG], policy=RunPolicy(hang=10))
    assert gate.fate([replace(PASSED, seconds=seconds)], "test").fate is fate


def test_only_the_first_pass_of_a_crash_is_run_to_its_end():
    gate = gate_for([CRASHED])
    assert gate.fate([replace(PASSED, seconds=60)], "test").fate is Fate.CURED
    first, second = (request.hurry for request in gate.runner.requests)
    assert first is None and CRASHED.seconds < second < 3


def test_the_model_is_judged_by_its_own_rate_and_not_by_the_results():
    model = whole_gate(gate_for([CRASHED, PASSED, PASSED]), Target(CHECK))
    assert model.fate([PASSED, PASSED, PASSED, CRASHED], "test").fate is Fate.SAME


def test_a_model_that_fails_in_a_minute_may_take_an_hour_to_pass():
    model = whole_gate(gate_for([replace(FAILED, seconds=60)]), Target(FAILED.signature))
    assert model.build.policy.seconds > 3600


@pytest.mark.parametrize(
    ("bug", "found", "fate"),
    [
        (CHECK, replace(CHECK, place="simplifier.cc:99"), Fate.SAME),
        (CHECK, replace(CHECK, message="Check failed: c"), Fate.OTHER),
        (NAMED, replace(NAMED, frames=("Tile", "lib.so+0x99")), Fate.SAME),
        (NAMED, replace(NAMED, frames=("Fuse",)), Fate.OTHER),
        (replace(CHECK, stage="Fuse", frames=("A",)), CHECK, Fate.SAME),
        (replace(CHECK, stage="Fuse"), replace(CHECK, stage="Tile"), Fate.OTHER),
        (BARE, BARE, Fate.SAME),
        (BARE, replace(BARE, frames=("lib.so+0x99",)), Fate.UNKNOWN),
        (BARE, CHECK, Fate.OTHER),
    ],
)
def test_another_build_has_the_bug_only_if_its_failure_says_so(bug, found, fate):
    tried = fate_of([Outcome("failed", found)], Target(bug), Standard())
    assert in_another_build(tried, bug).fate is fate


def test_results_that_have_turned_to_nan_hide_the_wrong_ones():
    partly = Outcome("passed", compared=1, uncompared=64)
    assert gate_for([WRONG], runs=True).fate([partly], "test").obstacle is Obstacle.NOT_COMPARED
    as_before = gate_for([replace(WRONG, uncompared=64)], runs=True)
    assert as_before.fate([partly], "test").fate is Fate.CURED


def test_a_crash_when_run_is_sought_without_a_reference():
    for failing, compares in (
        (Outcome("failed", replace(BARE, running=True)), False),
        (WRONG, True),
    ):
        gate = gate_for([failing], runs=True)
        gate.fate([PASSED], "test")
        assert {each.build.compares for each in gate.runner.requests} == {compares}
