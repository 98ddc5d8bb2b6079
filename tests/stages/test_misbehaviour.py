"""Flaky crashes, hangs and fading mismatches, injected by stand-in compilers."""

import itertools

import pytest

import reducer
from oracles import Outcome, Signature
from reducer import DoesNotFail, Options

ONE_JOB = Options(jobs=1)
FRAMES = ("fold", "Pattern::matchAndRewrite", "driver")


def crash(top="read", code="SIGSEGV"):
    return Signature("signal", code=code, stage="SomePass", frames=(top, *FRAMES))


@pytest.mark.parametrize("seed", range(4))
def test_a_flaky_crash_with_a_varying_top_frame(model, standin, seed):
    ways = [
        crash(),
        crash(),
        crash(),
        crash("garbage", "SIGBUS"),
        Signature("diagnostic", "a by-product"),
        None,
    ]
    oracle = standin(lambda text, oracle, _: "cosine" in text and oracle.random.choice(ways))
    oracle.random.seed(seed)
    result = reducer.reduce(model, oracle, options=ONE_JOB)
    assert (result.ops_after, result.signature.stage, result.confirmed) == (1, "SomePass", True)
    assert 0.3 < result.failure_rate < 1


def test_a_crash_is_not_known_by_its_first_runs_if_they_lack_the_trace(model, standin):
    def compiler(text, oracle, limits):
        has_trace = len(oracle.texts) > 4 and oracle.random.random() < 0.6
        bare = Signature("signal", code="SIGSEGV", weak=True)
        return "cosine" in text and (crash() if has_trace else bare)

    result = reducer.reduce(model, standin(compiler), options=ONE_JOB)
    assert (result.ops_after, result.signature.stage) == (1, "SomePass")


def test_a_lucky_pass_of_the_input_does_not_end_it(model, standin):
    oracle = standin(lambda text, oracle, _: "cosine" in text and len(oracle.texts) % 3 != 1)
    assert reducer.reduce(model, oracle, options=ONE_JOB).ops_after == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_reliable_result_is_preferred_to_a_smaller_one(model, standin, seed):
    def compiler(text, oracle, limits):
        rate = 0.8 if "dot_general" in text else 0.03
        return "cosine" in text and oracle.random.random() < rate and crash()

    oracle = standin(compiler)
    oracle.random.seed(seed)
    result = reducer.reduce(model, oracle, options=ONE_JOB)
    assert result.ops_after == 2
    assert result.failure_rate >= 0.5


def test_a_stable_crash_pays_almost_nothing(model, standin):
    plain = reducer.reduce(model, standin(lambda text, *_: "cosine" in text), options=ONE_JOB)
    crashing = reducer.reduce(
        model, standin(lambda text, *_: "cosine" in text and crash()), options=ONE_JOB
    )
    assert crashing.failure_rate is None
    # Its input and its result are sampled, and each claim of a pass takes a second run.
    assert crashing.oracle_calls <= plain.oracle_calls + 12


def taking(duration):
    def compiler(text, oracle, limits):
        seconds = duration(text)
        return (
            Outcome("timeout", seconds=limits.seconds)
            if seconds > limits.seconds
            else Outcome("passed", seconds=seconds)
        )

    return compiler


def test_the_result_of_a_hang_outlasts_the_limit_by_half(model, standin):
    def duration(text):
        return 0.1 if "cosine" not in text else 1000 if "dot_general" in text else 12

    result = reducer.reduce(model, standin(taking(duration)), options=Options(hang=10))
    assert (result.signature.kind, result.ops_after) == ("hang", 2)


@pytest.mark.parametrize(
    ("seconds", "verb", "note"),
    [
        (25, "is very slow to compile", "Given time, the repro ends after 25 seconds."),
        (1000, "hangs the compiler", "The repro had not ended after 40 seconds."),
    ],
)
def test_a_result_that_ends_is_not_said_to_hang(model, standin, tmp_path, seconds, verb, note):
    oracle = standin(taking(lambda text: seconds if "cosine" in text else 0.1))
    result = reducer.reduce(model, oracle, out=tmp_path / "out", options=Options(hang=10))
    assert result.title.endswith(f"cosine {verb}")
    assert f"The program below {verb}. {note}" in (tmp_path / "out/report.md").read_text()


@pytest.mark.parametrize("seconds_per_op", [0.3, 0.6])
def test_a_large_healthy_program_is_no_hang(model, standin, tmp_path, seconds_per_op):
    oracle = standin(taking(lambda text: seconds_per_op * text.count("stablehlo.")))
    with pytest.raises(DoesNotFail, match="grows with the program's size"):
        reducer.reduce(model, oracle, out=tmp_path / "out", options=Options(hang=10))
    assert not (tmp_path / "out").exists()


def test_a_mismatch_does_not_fade_to_the_tolerance(model, standin):
    def compiler(text, *_):
        severity = 40 if "dot_general" in text else 1.5
        return "cosine" in text and Outcome("failed", Signature("mismatch"), severity=severity)

    assert reducer.reduce(model, standin(compiler)).ops_after == 2


@pytest.mark.parametrize("period", [3, 5])
def test_an_assertion_that_sometimes_stays_away_makes_no_flag_needed(model, standin, period):
    runs = itertools.count(1)

    def compiler(text, *_):
        return "cosine" in text and next(runs) % period and Signature("check", "ready")

    result = reducer.reduce(model, standin(compiler, ["--fuse", "--unroll", "--cse"]), options=ONE_JOB)  # fmt: skip
    assert (result.ops_after, result.flags["needed"], result.diagnosis["workarounds"]) == (
        1,
        [],
        [],
    )
    assert result.failure_rate < 1
