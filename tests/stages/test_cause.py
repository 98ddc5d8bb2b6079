"""What a whole reduction says of the cause, and of the failures behind it."""

import re
import threading

import numpy as np

import reducer
from oracles import Signature
from reducer import Options
from tests.chains import COMMON, chain, feeds, takes_an_argument
from tests.programs import load


def failing_on(**errors):
    def behaviour(text, *_):
        found = (error for op, error in errors.items() if f"stablehlo.{op}" in text)
        return next((Signature("diagnostic", error) for error in found), None)

    return behaviour


MODEL = chain(*COMMON, "sine", *COMMON, "cosine", "sine", "floor", *COMMON)


def test_the_result_says_that_the_model_compiles_without_its_ops(standin):
    result = reducer.reduce(MODEL, standin(failing_on(sine="first")))
    assert result.diagnosis["cause"] == "confirmed"
    assert result.diagnosis["explanation"] == (
        "Without these ops (2 stablehlo.sine) the whole model compiles."
    )
    assert (result.doubts, result.blockers) == ([], [])


def test_the_next_blocker_is_saved_ready_to_reduce(standin, tmp_path):
    oracle = standin(failing_on(sine="first", cosine="second"))
    (blocker,) = reducer.reduce(MODEL, oracle, out=tmp_path / "out").blockers
    assert blocker["signature"]["message"] == "second"
    assert "stablehlo.cosine" in reducer.reduce(tmp_path / "out" / blocker["file"], oracle).text


def test_every_blocker_is_reduced_in_one_run(standin, tmp_path):
    oracle = standin(failing_on(sine="first", cosine="second", floor="third"))
    first = reducer.reduce(MODEL, oracle, out=tmp_path, options=Options(all_blockers=True, jobs=1))
    results = [first, *(reducer.Result.load(tmp_path / each["folder"]) for each in first.blockers)]
    ops = [re.findall(r"stablehlo\.(\w+)", each.text) for each in results]
    assert ops == [["sine"], ["cosine"], ["floor"]]
    assert first.oracle_calls == len(oracle.texts)


def test_a_second_cause_with_the_same_words_is_told(standin, tmp_path):
    result = reducer.reduce(MODEL, standin(failing_on(sine="same", floor="same")), out=tmp_path)
    assert result.diagnosis["cause"] == "confirmed"
    assert "two reasons" in result.diagnosis["explanation"]
    both = result.text + (tmp_path / result.blockers[0]["file"]).read_text()
    assert sorted(re.findall(r"stablehlo\.(\w+)", both)) == ["floor", "sine"]


def test_a_failure_that_the_gap_makes_is_neither_a_cure_nor_a_blocker(
    standin, tmp_path, monkeypatch
):
    def compiler(text, *_):
        is_gapped = re.search(r"function_type = \([^)]*,|stablehlo.constant", text)
        error = "gap" if is_gapped and "floor" in text else "first" * ("stablehlo.sine" in text)
        return error and Signature("diagnostic", error)

    # As if no operand had the type of its op's result, so that the gap cannot be closed.
    monkeypatch.setattr("reducer.passes.cutting.likeness.bypassed", lambda *_: None)
    result = reducer.reduce(MODEL, standin(compiler), out=tmp_path)
    assert (result.diagnosis["cause"], result.blockers) == ("unconfirmed", [])
    assert "The gap that they leave" in result.diagnosis["explanation"]


def test_a_run_that_is_stopped_claims_no_cause(standin):
    stop = threading.Event()

    def watch(event):
        if getattr(event, "improved", False):
            stop.set()

    result = reducer.reduce(MODEL, standin(failing_on(sine="first")), on_event=watch, stop=stop)
    assert result.diagnosis["cause"] == "unconfirmed"


def test_a_resumed_run_ends_no_worse_than_it_had_saved(standin, tmp_path, monkeypatch):
    oracle = standin(failing_on(sine="first"))
    assert reducer.reduce(MODEL, oracle, out=tmp_path).ops_after == 1
    monkeypatch.setattr("reducer.engine.search.reduction.Reduction._explore", lambda *_, **__: None)
    again = reducer.reduce(MODEL, oracle, out=tmp_path, options=Options(resume=True))
    assert (again.ops_after, again.diagnosis["cause"]) == (1, "confirmed")


def test_a_result_that_a_second_search_found_has_its_blocker_saved(standin, tmp_path):
    def compiler(text, *_):
        program = load(text)
        is_bug = feeds(program, "sine", "cosine") or takes_an_argument(program, "sine")
        error = "first" if is_bug else "second" * ("floor" in text)
        return error and Signature("diagnostic", error)

    model = chain("abs", "sine", "abs", "abs", "sine", "cosine", "abs", "abs", "floor")
    options = Options(jobs=1, diagnose=False)
    result = reducer.reduce(model, standin(compiler), out=tmp_path, options=options)
    assert any("Searching again" in note for note in result.notes)
    assert "stablehlo.cosine" in result.text
    assert "floor" in (tmp_path / result.blockers[0]["file"]).read_text()


def test_a_blocker_of_a_program_that_is_run_is_reduced_on_its_own_arguments(standin, tmp_path):
    oracle = standin(failing_on(sine="first", floor="second"))
    oracle.runs = oracle.can_run = True
    np.savez(tmp_path / "in.npz", np.full((4, 8), 3, "f"))
    options = Options(all_blockers=True, jobs=1, diagnose=False, inputs=tmp_path / "in.npz")
    model = chain("sine", *COMMON, "floor").replace("bf16", "f32")
    (blocker,) = reducer.reduce(model, oracle, out=tmp_path / "out", options=options).blockers
    assert blocker["ops"] == 1
    kept = tmp_path / "out" / blocker["folder"] / ".state/input.npz"
    assert kept.read_bytes() == (tmp_path / "out" / blocker["inputs"]).read_bytes()
