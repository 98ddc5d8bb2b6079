from oracles import Outcome, Signature
from reducer.engine.compiling.limits import RunPolicy
from reducer.engine.compiling.runner import INVALID
from reducer.engine.search.steps import Move
from tests.standins.runner import StandinRunner

BUG = Outcome("failed", Signature("diagnostic", "cannot tile"), seconds=2.0)
OTHER = Outcome("failed", Signature("diagnostic", "cannot fuse"))
SEGFAULT = Outcome("failed", Signature("signal", code="SIGSEGV", frames=("fold",)))
BARE = Outcome("failed", Signature("signal", code="SIGSEGV", weak=True))
PASSED = Outcome("passed")


def gate_for(*samples, hang=None, **members):
    """Its programs are the tuples of outcomes that their runs give in turn."""
    runner = StandinRunner(lambda r: r.subject[r.repeat % len(r.subject)] if r.subject else INVALID)
    return runner.gate(samples, RunPolicy(hang=hang), **members)


def deadlines(gate):
    return [request.hurry for request in gate.runner.requests]


def decide(gate, *outcomes, hurry=False):
    return gate.decide(outcomes, Move("test"), None, hurry)


def test_only_the_same_failure_is_kept_and_each_costs_one_run():
    gate = gate_for(BUG)
    verdicts = [decide(gate, each) for each in (BUG, PASSED, OTHER)]
    assert [(v.kept, v.others) for v in verdicts] == [(True, ()), (False, ()), (False, (OTHER,))]
    assert len(deadlines(gate)) == 3


def test_a_candidate_that_does_not_verify_has_no_outcome():
    verdict = decide(gate_for(BUG))
    assert (verdict.kept, verdict.outcome) == (False, None)


def test_a_hurried_run_has_a_deadline_and_its_rejection_is_a_guess():
    gate = gate_for(BUG)
    assert decide(gate, Outcome("timeout"), hurry=True).guess
    assert not decide(gate, PASSED).guess
    hurried, patient = deadlines(gate)
    assert hurried > BUG.seconds and patient is None


def test_no_run_is_hurried_where_time_says_nothing():
    for gate in (gate_for(BUG, smaller_is_faster=False), gate_for(BUG, hang=5)):
        decide(gate, PASSED, hurry=True)
        assert deadlines(gate) == [None]


def test_a_flaky_candidate_is_retried():
    gate = gate_for(BUG, PASSED)
    assert decide(gate, PASSED, BUG).kept
    assert len(deadlines(gate)) == 2


def test_a_new_failure_is_retried_once_and_learned_if_the_bug_follows():
    gate = gate_for(*[SEGFAULT] * 8, BARE)
    assert not decide(gate, BUG).kept
    assert not decide(gate, BUG, SEGFAULT).kept
    gate.accept(None, verdict := decide(gate, OTHER, SEGFAULT))
    assert verdict.kept
    assert decide(gate, OTHER, OTHER, SEGFAULT).kept


def test_a_steady_segfault_is_retried_only_after_a_segfault_of_another_look():
    gate = gate_for(SEGFAULT)
    kept = [decide(gate, first, SEGFAULT).kept for first in (BUG, BARE, BARE)]
    assert kept == [False, True, False]


def test_a_crash_without_a_trace_counts_until_the_search_has_gone_back():
    gate, whole = gate_for(SEGFAULT, SEGFAULT, BARE), (SEGFAULT, BARE)
    assert decide(gate, BARE).kept
    assert gate.reconsider([(SEGFAULT,), whole, (BARE,)]) is whole
    assert not decide(gate, BARE).kept
    assert not decide(gate_for(SEGFAULT, PASSED), BARE).kept


def test_a_steady_error_is_not_sampled_between_rounds():
    gate = gate_for(BUG)
    assert gate.reconsider([(BUG,)]) is None
    assert not deadlines(gate)


def test_a_segfault_that_turns_flaky_is_retried_from_then_on():
    gate, best = gate_for(SEGFAULT), (SEGFAULT, PASSED)
    assert gate.reconsider([(SEGFAULT,)]) is None
    assert gate.reconsider([(SEGFAULT,), best]) is best
    assert gate.target.rate == 3 / 5


def test_a_best_program_that_seldom_fails_gives_way_to_an_earlier_one():
    reliable, seldom = (SEGFAULT, SEGFAULT, PASSED), (SEGFAULT, *[PASSED] * 11)
    assert gate_for(SEGFAULT).reconsider([(SEGFAULT,), reliable, seldom]) is reliable
