from dataclasses import replace

import pytest

from oracles import Outcome, Signature
from reducer.engine.judging.target import MOST_TRIES, Target

BUG = Signature("diagnostic", "cannot tile")
OTHER = Signature("diagnostic", "cannot fuse")
PASSED = Outcome("passed")


def failed(signature, *others, severity=0.0):
    return Outcome("failed", signature, others, severity=severity)


def crash(*frames, code="SIGSEGV", stage="Fold"):
    return Signature("signal", code=code, stage=stage, frames=frames)


def test_a_steady_bug_is_decided_by_one_run():
    target = Target.of([failed(BUG), failed(BUG)])
    assert not target.is_flaky
    verdicts = [target.verdict([each]) for each in (failed(BUG), failed(OTHER), PASSED)]
    assert verdicts == [True, False, False]


def test_the_bug_may_follow_another_error_of_the_run():
    assert Target(BUG).matches(failed(OTHER, BUG))
    assert not Target(BUG).is_other_failure(failed(OTHER, BUG))
    assert Target(BUG).is_other_failure(failed(OTHER))


@pytest.mark.parametrize("status", ["timeout", "memory", "resources", "setup", "cancelled"])
def test_a_run_that_did_not_fail_shows_no_failure(status):
    outcome = Outcome(status, others=(BUG,))
    assert not Target(BUG).matches(outcome) and not Target(BUG).is_other_failure(outcome)


def test_the_commonest_telling_failure_is_the_bug():
    weak = replace(OTHER, message="", weak=True)
    samples = [failed(OTHER), failed(BUG), failed(BUG), *[failed(weak)] * 3, PASSED, PASSED]
    target = Target.of(samples)
    assert (target.signature, target.rate, target.is_flaky) == (BUG, 0.25, True)


def test_a_cut_off_trace_is_no_rival_of_a_whole_one():
    whole = failed(Signature("signal", code="SIGSEGV", frames=("fold",)))
    bare = failed(Signature("signal", code="SIGSEGV", weak=True))
    samples = [whole, whole, bare, bare, bare]
    assert Target.of(samples).lead(samples) == 2


def test_one_lucky_hit_does_not_let_a_flaky_candidate_in():
    target = Target.of([failed(BUG), PASSED])
    assert target.verdict([failed(BUG)]) is True
    assert target.verdict([PASSED, failed(BUG)]) is True
    assert target.verdict([PASSED, PASSED, failed(BUG)]) is None
    assert target.verdict([PASSED, PASSED, failed(BUG), failed(BUG)]) is True


def test_a_pass_counts_by_how_seldom_the_input_passed():
    half, never = (Target.of([failed(BUG)] * 5 + [miss] * 4) for miss in (PASSED, failed(OTHER)))
    assert [half.verdict([PASSED] * n) for n in (1, 2, 3)] == [None, None, False]
    assert never.is_flaky and never.verdict([PASSED]) is False


def runs_to_reject(target, outcome):
    return next(count for count in range(1, 99) if target.verdict([outcome] * count) is False)


def test_a_rarer_bug_gets_more_tries_up_to_a_limit():
    targets = (Target.of([failed(BUG), *[PASSED] * count]) for count in (1, 3, 99))
    often, seldom, hardly = (runs_to_reject(each, PASSED) for each in targets)
    assert often < seldom < hardly == MOST_TRIES


def test_the_inputs_other_failures_say_less_than_a_pass():
    target = Target.of([failed(BUG), failed(BUG), failed(OTHER), PASSED])
    assert runs_to_reject(target, failed(OTHER)) > 2 * runs_to_reject(target, PASSED)


def test_only_a_flaky_crash_may_vary_in_its_top_frame():
    first, second = crash("a", "fold", "run"), crash("b", "fold", "run", code="SIGBUS")
    assert not Target(first).matches(failed(second))
    flaky = Target.of([failed(first), PASSED])
    assert flaky.matches(failed(second))
    assert not flaky.matches(failed(replace(second, stage="Tile")))
    assert not flaky.matches(failed(crash("b", "c", "d")))


def test_a_mismatch_must_stay_well_above_the_tolerance():
    wrong = Signature("mismatch")
    target = Target.of([failed(wrong, severity=40)])
    assert target.matches(failed(wrong, severity=10))
    assert not target.matches(failed(wrong, severity=2))
    assert not target.is_other_failure(failed(wrong, severity=2))


def test_a_word_that_is_new_in_every_run_is_left_out():
    runs = [failed(Signature("diagnostic", f"cannot open '{x}',")) for x in ("qz", "wv", "kp", "j")]
    target = Target.of(runs[:3])
    assert (target.signature.message, target.is_flaky) == ("cannot open '<name>',", False)
    assert target.matches(runs[3])
    assert not target.matches(failed(Signature("diagnostic", "cannot close 'j',")))


def test_two_failures_in_a_race_stay_two():
    assert not Target.of([failed(BUG), failed(OTHER)] * 2).matches(failed(OTHER))


def test_a_crash_that_is_new_in_every_run_is_known_by_its_pass():
    target = Target.of([failed(crash(*frames)) for frames in ("abc", "def", "ghi")])
    assert target.signature.weak and target.matches(failed(crash("x", "y")))
    assert not target.matches(failed(crash("x", "y", stage="Tile")))


def test_a_crash_a_few_frames_higher_is_the_same_crash():
    target = Target(crash("lib+0x1", "lib+0x2", "lib+0x3", "Op::verify", stage=""))
    higher = crash("isCompatible", "lib+0x3", "Op::verify", "mlir::verify", stage="")
    assert target.matches(failed(higher))
    shorter = failed(crash(*higher.frames[:3], stage=""))
    assert not Target(higher).matches(shorter)
    assert Target.of([failed(higher), failed(target.signature)]).matches(shorter)
    assert not target.widened(crash("print", "lib+0x9", "mlir::verify", stage=""))
