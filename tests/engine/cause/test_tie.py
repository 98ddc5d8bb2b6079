"""Plants a true bug beside a look-alike that only a cut or an edit can create."""

import random
from dataclasses import replace

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from oracles import Outcome, Signature
from oracles.diagnosis import Diagnoser, Switch
from reducer.engine.cause.removal import Model, is_one_common_kind
from reducer.engine.cause.tie import Basis, tie
from reducer.engine.judging.searching import search
from reducer.report.wording import doubts, explanation
from tests.chains import COMMON, chain, feeds, of, takes_an_argument
from tests.programs import kinds, load
from tests.standins.runner import FAILED, PASSED, StandinRunner

OTHER = Signature("diagnostic", "another failure")


def is_returned(program, kind):
    users = (program.graph.users.get(op.results[0], ()) for op in of(program, kind))
    return any(user.name == "func.return" for each in users for user in each)


LOOK_ALIKES = {
    "argument": takes_an_argument,
    "result": is_returned,
    "attribute": lambda p, kind: any("x.mode" not in op.attrs for op in of(p, kind)),
    "type": lambda p, kind: any(op.results[0].type.element == "f32" for op in of(p, kind)),
    "shape": lambda p, kind: any(op.results[0].type.elements < 5 for op in of(p, kind)),
    "boundary": lambda p, kind: any(len(f.blocks[0].arguments) > 1 for f in p.graph.entries),
}


def reduced(program, fails, samples=(FAILED,), jobs=1):
    return tied(program, StandinRunner(lambda request: fails(request.subject), jobs).gate(samples))


def tied(program, gate):
    found = search(program, gate.under(gate.build), gate.runner.context)
    return tie(found, Model(program, gate, program), gate.runner.context, lambda cause: None)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10_000),
    needs=st.sampled_from([("sine",), ("sine", "cosine")]),
    look_alike=st.sampled_from(sorted(LOOK_ALIKES)),
    kind=st.sampled_from([*COMMON, "sine"]),
)
@example(seed=1, needs=("sine", "cosine"), look_alike="argument", kind="sine")
@example(seed=0, needs=("sine",), look_alike="result", kind="exponential")
@example(seed=1, needs=("sine", "cosine"), look_alike="boundary", kind="abs")
def test_it_never_ends_on_a_look_alike_unflagged(seed, needs, look_alike, kind):
    dice = random.Random(seed)
    ops = dice.choices(COMMON, k=24) + list(needs)
    dice.shuffle(ops)
    program = load(chain("sqrt", *(f"{op} {{x.mode = 1}}" for op in ops), "sqrt"))
    assume(not LOOK_ALIKES[look_alike](program, kind))

    def is_true_bug(each):
        return all(of(each, name) for name in needs)

    def fails(each):
        return is_true_bug(each) or LOOK_ALIKES[look_alike](each, kind)

    cause = reduced(program, fails)
    assert (
        is_true_bug(cause.found.program)
        or not cause.is_confirmed
        or any(doubts(cause.found, cause))
    )


@pytest.mark.parametrize("look_alike", ["argument", "result"])
def test_the_search_recovers_from_a_cut_that_makes_the_failure(look_alike):
    program = load(chain(*COMMON * 4, "sine", *COMMON[:2]))
    cause = reduced(program, lambda p: bool(of(p, "sine")) or LOOK_ALIKES[look_alike](p, "tanh"))
    assert (kinds(cause.found.program), cause.is_confirmed) == (["sine"], True)


def test_an_edit_that_makes_a_healthy_twin_fail_is_barred():
    program = load(chain("abs", "sine {x.mode = 0}", *COMMON, "sine {x.mode = 1}", "abs"))

    def fails(each):
        return any(op.attrs.get("x.mode", "1").startswith("1") for op in of(each, "sine"))

    cause = reduced(program, fails)
    (sine,) = of(cause.found.program, "sine")
    assert (sine.attrs["x.mode"], cause.is_confirmed) == ("1 : i64", True)


def test_a_failure_that_no_op_explains_is_not_confirmed():
    cause = reduced(load(chain(*COMMON)), lambda p: bool(p.graph.entries[0].blocks[0].arguments))  # fmt: skip
    assert not cause.is_confirmed
    assert "may not be the bug in your model" in explanation(cause)


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_twin_that_is_the_very_same_op_shows_that_the_cut_makes_the_failure(jobs):
    program = load(chain("abs", "sine", "abs", "abs", "sine", "cosine", "abs"))
    cause = reduced(program, lambda p: feeds(p, "sine", "cosine") or takes_an_argument(p, "sine"), jobs=jobs)  # fmt: skip
    assert cause.is_confirmed and feeds(cause.found.program, "sine", "cosine")


@pytest.mark.parametrize(("ops", "needed"), [(12, 6), (8, 6), (5, 4)])
def test_a_bug_that_comes_with_size_is_not_confirmed(ops, needed):
    program = load(chain(*(COMMON[index % 3] for index in range(ops))))
    assert not reduced(program, lambda p: len(kinds(p)) >= needed).is_confirmed


def test_an_op_that_the_model_is_mostly_made_of_is_confirmed_in_its_place():
    cause = reduced(load(chain("abs", *["sine"] * 6)), lambda p: bool(of(p, "sine")))
    assert cause.basis is Basis.IN_PLACE and "Without these ops" not in explanation(cause)


def test_an_op_in_the_body_of_another_is_no_second_kind():
    program = load("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = stablehlo.abs %x : tensor<2xf32>
      %1 = "stablehlo.map"(%0) <{dimensions = array<i64: 0>}> ({
      ^bb0(%a: tensor<f32>):
        %2 = stablehlo.sine %a : tensor<f32>
        stablehlo.return %2 : tensor<f32>
      }) : (tensor<2xf32>) -> tensor<2xf32>
      return %1 : tensor<2xf32>
    }""")
    result, maps = load(chain("sine")), of(program, "map")
    assert is_one_common_kind([*maps, *of(program, "sine")], result, program)
    assert not is_one_common_kind([*maps, *of(program, "abs")], result, program)


def test_ops_that_cannot_be_taken_out_are_confirmed_in_their_place():
    program = load(chain(*COMMON, "sine", *COMMON))
    invalid = Outcome("setup", calls=0)
    cause = reduced(program, lambda p: bool(of(p, "sine")) or invalid)
    assert cause.basis is Basis.IN_PLACE and "cannot be taken out" in explanation(cause)


def test_a_compile_that_is_stopped_at_its_limit_confirms_nothing():
    program = load(chain(*COMMON, "sine", *COMMON))
    cause = reduced(program, lambda p: bool(of(p, "sine")) or (len(kinds(p)) > 8 and Outcome("timeout")))  # fmt: skip
    assert not cause.is_confirmed and "stopped at its time limit" in explanation(cause)


def test_a_flaky_model_is_not_cured_by_a_lucky_run():
    program = load(chain(*COMMON * 2, "sine", *COMMON, "cosine"))

    def answer(request):
        is_lucky = len(kinds(request.subject)) > 12 and request.repeat % 3 != 2
        return bool(of(request.subject, "sine") + of(request.subject, "cosine")) and not is_lucky

    cause = tied(program, StandinRunner(answer).gate([FAILED, PASSED, PASSED]))
    assert cause.basis is not Basis.CURED


def test_a_failure_that_only_the_gap_makes_is_no_blocker():
    def fails(each):
        is_at_a_gap = any(not (p := each.graph.producer.get(op.operands[0])) or not p.operands for op in of(each, "sqrt"))  # fmt: skip
        return bool(of(each, "sine")) or (is_at_a_gap and OTHER)

    cause = reduced(load(chain(*COMMON, "sine", "sqrt", *COMMON)), fails)
    assert (cause.basis, cause.blocker) == (Basis.CURED, None)


def test_a_blocker_that_stays_when_the_gap_is_closed_is_confirmed():
    program = load(chain(*COMMON, "sine", "sqrt", *COMMON))
    blocker = reduced(program, lambda p: bool(of(p, "sine")) or (of(p, "sqrt") and OTHER)).blocker
    assert (blocker.outcome.signature, blocker.is_confirmed) == (OTHER, True)


def test_a_blocker_behind_a_bug_of_two_ops_is_not_taken_for_the_gaps():
    program = load(chain(*COMMON, "sine", "abs", *COMMON, "sqrt"))
    cause = reduced(program, lambda p: feeds(p, "sine", "abs") or (of(p, "sqrt") and OTHER))
    assert cause.is_confirmed and cause.blocker.is_confirmed


def test_a_wide_removal_does_not_hide_the_next_blocker():
    modes = [f"sine {{x.mode = {mode}}}" for mode in (1, 2, 3)]
    program = load(chain(*COMMON, *modes, *COMMON))

    def fails(each):
        found = {op.attrs.get("x.mode", "0")[0] for op in of(each, "sine")}
        return bool(found & {"1", "2"}) or ("3" in found and OTHER)

    cause = reduced(program, fails)
    assert (len(cause.removal.ops), cause.blocker.outcome.signature) == (2, OTHER)


def test_a_second_wrong_result_is_found_though_its_op_is_not_among_the_rarest():
    wrong = Outcome("failed", Signature("mismatch"))
    program = load(chain("sine", *COMMON, "sqrt", "floor", "cosine", "cosine"))
    cause = reduced(program, lambda p: bool(of(p, "sine") + of(p, "cosine")) and wrong, [wrong])
    assert cause.basis is Basis.TWO_CAUSES
    assert sorted(kinds(cause.found.program) + kinds(cause.blocker.program)) == ["cosine", "sine"]


def test_an_empty_argument_is_a_cause():
    program = load(
        """func.func @main(%x: tensor<4xf32>, %none: tensor<0xf32>) -> tensor<4xf32> {
          %0 = stablehlo.concatenate %x, %none, dim = 0 : (tensor<4xf32>, tensor<0xf32>) -> tensor<4xf32>
          %1 = stablehlo.abs %0 : tensor<4xf32>
          return %1 : tensor<4xf32>
        }"""
    )
    cause = reduced(program, lambda p: any(0 in v.type.dims for v in p.graph.entries[0].blocks[0].arguments))  # fmt: skip
    assert cause.is_confirmed
    assert explanation(cause) == "With constants for its argument 1 (tensor<0xf32>), the whole model compiles."  # fmt: skip


class Phased(Diagnoser):
    def phases(self, flags):
        return {name: Switch((name,)) for name in ("input", "flow", "stream")}


def test_a_failure_in_an_early_phase_needs_no_whole_compile():
    def answer(request):
        last = (*request.build.oracle.flags, "end")[0]
        if of(request.subject, "sine") and last != "input":
            return True
        return replace(PASSED, seconds=3600 if last == "end" and len(kinds(request.subject)) > 8 else 0)  # fmt: skip

    runner = StandinRunner(answer)
    cause = tied(load(chain(*COMMON, "sine", *COMMON)), runner.gate(diagnoser=Phased))
    assert cause.is_confirmed and "gets through the phase flow" in explanation(cause)
    assert all(each.hurry for each in runner.requests if each.purpose == "cause" and not each.build.oracle.flags)  # fmt: skip
