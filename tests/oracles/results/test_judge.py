"""Python functions stand in for the builds."""

import argparse
import dataclasses

import numpy as np
import pytest

from oracles import Limits, Signature
from oracles.process import Finished
from oracles.results.builds import Backend, Rounding
from oracles.results.judge import Judge
from oracles.standalone import arrays, execution
from oracles.standalone.mismatch import Expectation

VECTOR = ["tensor<64xf32>"]


def standin(name, function, types=VECTOR, *, leaning=None, family=None, **more):
    def launch(file, words, folder, limits):
        execution.add_options(parser := argparse.ArgumentParser())
        options, rest = parser.parse_known_args(words)
        chosen = leaning if rest else function
        if isinstance(chosen, Finished):
            return chosen

        def call(args):
            return [np.asarray(chosen(*args))]

        is_modelled = more.get("rounding") is Rounding.MODELLED
        make = (lambda args, _: call(args)) if is_modelled else execution.trials_of(call)
        return Finished(execution.execute(make, types, options))

    if leaning is not None:
        more["rounding"] = Rounding.LEANS
    return Backend(name, launch, family or name, **more)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.mlir").touch()
    return tmp_path / "a.mlir"


@pytest.fixture
def judge(file):
    def run(actual, right, types=VECTOR, tolerances=(), **more):
        references = [
            standin("the reference", right, types, **more),
            standin("its twin", right, types),
        ]
        subject = standin("subject", actual, types)
        return Judge(subject, references, None, dict(tolerances)).run(file, Limits())

    return run


def test_a_wrong_result_its_severity_and_its_table(judge, file):
    np.savez(file.with_name("inputs.npz"), np.float32([0, 2, 0]))
    outcome = judge(lambda x: x * 1.5, lambda x: x, ["tensor<3xf32>"])
    assert outcome.signature.exact == "mismatch | results differ from the reference"
    assert outcome.severity == pytest.approx(50, rel=1e-3)
    assert outcome.output.splitlines()[1:4] == [
        "Result 0, float32[3], differs in 1 of 3 elements:",
        "  element  expected  actual",
        "  [1]             2       3",
    ]


def test_tolerances_go_by_type_and_can_be_set(judge):
    slightly_off = (lambda x: x * np.float32(1.001), lambda x: x)
    assert judge(*slightly_off).status == "failed"
    assert judge(*slightly_off, tolerances={"f32": 1e-2}).status == "passed"
    assert judge(*slightly_off, tolerances={"f16": 1e-2}).status == "failed"
    assert judge(*slightly_off, types=["tensor<64xf64>"]).status == "failed"


def test_integers_must_be_equal(judge):
    large = np.int64(2**60)
    assert judge(lambda x: x + large + 1, lambda x: x + large, ["tensor<i64>"]).status == "failed"


def test_without_arguments_every_seed_must_show_it(file):
    (spared,) = arrays.arguments([arrays.parse_type(VECTOR[0])], None, 2)
    subject = standin("a", lambda x: x if np.allclose(x, spared) else -x)
    judges = [Judge(subject, [], standin("b", np.positive), {}, seeded) for seeded in (False, True)]
    assert [each.run(file, Limits()).status for each in judges] == ["failed", "passed"]


def test_garbage_is_one_bug_whether_it_reads_as_a_number_or_as_nan(judge):
    def safe_log(x):
        return np.log(np.abs(x))

    nan, number, lost = judge(np.log, safe_log), judge(np.abs, safe_log), judge(safe_log, np.log)
    assert nan.signature == number.signature != lost.signature
    stored = {"kind": "mismatch", "message": "NaN or infinity, unlike the reference"}
    assert Signature.from_json(stored) == nan.signature


def test_amplified_rounding_is_no_bug(judge):
    def chaotic(x):
        return np.sin(x.astype("f8") * 1e9).astype("f4")

    assert judge(lambda x: chaotic(np.nextafter(x, 2)), chaotic).status == "passed"


@pytest.mark.parametrize("scale", [1, 1e4])
def test_a_fused_multiply_and_add_is_no_bug(scale, judge):
    def fused(x):
        x = x * np.float32(scale)
        return (x.astype("f8") * x - x * x).astype("f4")

    assert judge(fused, lambda x: x * x - x * x).status == "passed"


def test_a_result_nearer_the_exact_one_is_no_bug(judge):
    builds = (lambda x: x, lambda x: (x + np.float32(1e9)) - np.float32(1e9))
    assert judge(*builds).status == "failed"
    assert judge(*builds, leaning=lambda x: x.astype("f8")).status == "passed"


def test_a_check_that_is_stopped_gives_no_verdict(judge):
    outcome = judge(np.negative, np.abs, leaning=Finished(None, stopped="timeout"))
    assert (outcome.status, bool(outcome.advice)) == ("timeout", True)


def test_the_next_reference_is_asked_and_named(file):
    unable = standin("the first", Finished(execution.NO_VERDICT, output="It lacks an op."))
    subject, second = standin("subject", np.negative), standin("the second", np.abs)
    outcome = Judge(subject, [unable, second], None, {}).run(file, Limits())
    assert "Expected values: the second. Not the first: It lacks an op." in outcome.output
    unchecked = Judge(subject, [unable], None, {}).run(file, Limits())
    assert (unchecked.status, "It lacks an op." in unchecked.advice) == ("passed", True)


def held_against(file, *others, **more):
    references = [standin("the first", np.abs, **more), *others]
    return Judge(standin("subject", np.negative), references, None, {})


def test_nobody_is_blamed_on_the_word_of_one_reference(file):
    alone = held_against(file).run(file, Limits())
    backed = held_against(file, standin("another", np.abs)).run(file, Limits())
    assert alone.signature.weak and "either may be the wrong one" in alone.signature.message
    assert (backed.signature.weak, backed.others) == (False, (alone.signature,))
    assert backed.output.endswith("Confirmed by another.")


def test_references_that_disagree_give_no_verdict(file):
    outcome = held_against(file, standin("another", np.negative)).run(file, Limits())
    assert (outcome.status, outcome.compared) == ("passed", 0)
    assert outcome.advice.startswith("The references disagree")


def test_a_build_of_the_same_compiler_cannot_clear_it(file):
    kin = standin("kin", np.negative, family="subject")
    assert held_against(file, kin).run(file, Limits()).signature.weak
    assert not held_against(file, kin, standin("b", np.abs)).run(file, Limits()).signature.weak


def test_the_search_does_without_a_second_opinion_but_the_final_check_does_not(file):
    judge = held_against(file, standin("another", np.abs), rounding=Rounding.MODELLED)
    calls = []
    for number, limits in enumerate([Limits(), Limits(), Limits(cold=True)]):
        file.write_text(str(number))
        calls.append(judge.run(file, limits).calls)
    assert calls == [3, 2, 3]


def test_references_run_a_program_once_however_often_it_is_compiled(file):
    judge = held_against(file, standin("another", np.abs), rounding=Rounding.MODELLED)
    assert [judge.run(file, Limits()).calls for _ in range(2)] == [3, 1]


@pytest.mark.parametrize(("alone", "said"), [(np.abs, "right"), (np.negative, "wrong too")])
def test_a_sharded_program_is_also_run_on_one_device(alone, said, file):
    judge = held_against(file, standin("another", np.abs))
    judge = dataclasses.replace(judge, unsharded=standin("alone", alone))
    assert judge.run(file, Limits(cold=True)).output.endswith(f"its shardings, it is {said}.")


def test_a_side_is_blamed_only_by_a_third_opinion(file):
    def signatures(*third):
        references = [standin("the third", each) for each in third]
        judge = Judge(standin("subject", np.negative), references, standin("B", np.abs), {})
        outcome = judge.run(file, Limits())
        return outcome.signature, outcome.others

    (ours, also), (theirs, _), (open_, _) = (
        signatures(np.abs),
        signatures(np.negative),
        signatures(),
    )
    assert (ours.message, ours.weak) == ("results differ from B", False)
    assert (theirs.message, theirs.weak) == ("in B, results differ from the reference", False)
    assert open_.weak
    assert also == (open_,)


def test_the_final_check_leaves_the_evidence(file):
    calls = []
    subject = standin("a", lambda x: calls.append(x) or -x)
    judge = Judge(subject, [standin("b", np.abs)], None, {})
    judge.run(file, Limits(cold=True))
    calls.clear()
    assert (judge.repro_parts(file, Limits()).args, calls) == (("--expected=expected.npz",), [])


def test_the_evidence_shows_the_same_mismatch(file, tmp_path):
    types = ["tensor<2x?xbf16>"]
    judge = Judge(standin("a", np.negative, types), [standin("b", np.abs, types)], None, {})
    for name, content in judge.repro_parts(file, Limits()).files.items():
        (tmp_path / name).write_bytes(content)
    expectation = Expectation.load(tmp_path / "expected.npz")
    difference = expectation.worst([-arrays.load(tmp_path / "inputs.npz")[0]])
    assert expectation.report(difference) == judge.run(file, Limits()).output


def test_only_elements_that_show_something_count_as_compared(judge, file):
    assert (judge(np.abs, np.abs).compared, judge(np.abs, np.abs).seeded) == (64, True)
    np.savez(file.with_name("inputs.npz"), np.float32([-1, 2, 3]))
    outcome = judge(np.log, np.log, ["tensor<3xf32>"])
    assert (outcome.compared, outcome.seeded) == (2, False)
