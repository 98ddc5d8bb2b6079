"""Whole reductions, against stand-in compilers."""

import json
import re
import sys

import jax
import jax.numpy as jnp
import pytest

import reducer
from oracles import Oracle, Outcome, Signature
from reducer import DoesNotFail, InputError, Options, ReduceError
from reducer.output.python_repro import JAX_REPRO, PythonRepro
from tests import zoo
from tests.formats.test_hlo import optimised_model

ONE_JOB = Options(jobs=1)


def has_cosine(text, *_):
    return "cosine" in text


def test_result_json_tells_the_story(model, standin, tmp_path):
    oracle, events = standin(has_cosine), []
    result = reducer.reduce(
        model, oracle, out=tmp_path / "out", options=ONE_JOB, on_event=events.append
    )
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (stored["schema"], stored["status"], stored["reduced"], stored["ops_after"]) == (
        1,
        "reduced",
        "reduced.mlir",
        1,
    )
    assert (
        stored["oracle_calls"]
        == len(oracle.texts)
        == sum(each["calls"] for each in stored["passes"].values())
    )
    assert [entry["ops"] for entry in stored["history"]] == [
        e.ops for e in events if getattr(e, "improved", False)
    ]
    assert all(entry.keys() == {"call", "seconds", "ops"} for entry in stored["history"])
    assert "stablehlo.cosine %arg0 : tensor<f32>" in result.text
    assert "without stablehlo.cosine" in result.matters
    assert reducer.Result.load(tmp_path / "out") == result


def test_no_candidate_is_compiled_twice_and_the_last_check_is_cold(model, standin):
    oracle = standin(has_cosine)
    result = reducer.reduce(model, oracle, options=ONE_JOB)
    assert len(set(oracle.texts)) == len(oracle.texts)
    assert [
        text for text, limits in zip(oracle.texts, oracle.limits, strict=True) if limits.cold
    ] == [result.text]


def test_a_lowered_function_and_a_plain_function():
    lowered = jax.jit(lambda x: jnp.cos(x @ x.T).sum()).lower(zoo.f32(64, 32))
    result = reducer.reduce(lowered, lambda file: "dot_general" in file.read_text())
    assert (result.ops_after, result.elements_after, result.folder) == (1, 1, None)


def test_it_does_not_slide_to_another_bug_but_saves_it(model, standin, tmp_path):
    other = Signature("signal", code="SIGABRT", frames=("elsewhere",))
    oracle = standin(
        lambda text, *_: (
            ("cosine" in text and "dot_general" in text) or ("stablehlo." in text and other)
        )
    )
    result = reducer.reduce(model, oracle, out=tmp_path / "out")
    assert result.ops_after == 2
    assert "cosine" in result.text
    (saved,) = result.other_failures
    assert (saved["signature"]["exact"], saved["ops"]) == (other.exact, 1)
    assert "stablehlo." in (tmp_path / "out" / saved["file"]).read_text()


def test_match_replaces_the_signature(model, standin):
    def compiler(text, *_):
        output = f"error {len(text)}: " + "the telling words" * ("cosine" in text)
        return Outcome("failed", Signature("diagnostic", str(len(text))), output=output)

    assert (
        reducer.reduce(model, standin(compiler), options=Options(match="telling w.rds")).ops_after
        == 1
    )


def test_a_test_that_needs_custom_syntax_gets_it(model, standin):
    assert (
        reducer.reduce(model, standin(lambda text, *_: "stablehlo.cosine %" in text)).ops_after == 1
    )


def test_a_location_that_the_bug_needs_stays_and_is_reported(model, standin):
    source = re.sub(r"(stablehlo.cosine .*)", r'\1 loc("needed")', model)
    result = reducer.reduce(source, standin(lambda text, *_: "needed" in text))
    assert (result.ops_after, result.private) == (1, ["the location of stablehlo.cosine"])


def test_an_error_that_names_the_op_saves_calls(model, standin):
    def compiler(text, *_):
        line = next((line for line in text.splitlines() if "cosine" in line), None)
        return line and Outcome("failed", Signature("diagnostic", "bad"), output=f"error: {line}")

    first = reducer.reduce(model, standin(compiler), options=ONE_JOB).history[0]
    assert first["call"] == 4
    assert first["ops"] <= 5


def test_flags_are_reduced_in_pairs(model, standin, tmp_path):
    def compiler(text, oracle, limits):
        return (
            "cosine" in text and "--target x" in " ".join(oracle.flags) and "--O3" in oracle.flags
        )

    flags = ["--a=1", "--target", "x", "--b", "2", "--O3", "--c", "--d"]
    result = reducer.reduce(model, standin(compiler, flags), out=tmp_path / "out")
    assert result.flags == {
        "needed": ["--target", "x", "--O3"],
        "unnecessary": ["--a=1", "--b", "2", "--c", "--d"],
    }
    assert (tmp_path / "out" / "needed-flags.txt").read_text() == "--target x --O3\n"


def test_passing_candidates_are_stopped_early_but_not_in_the_last_round(model, standin):
    def compiler(text, oracle, limits):
        if "cosine" in text:
            return True
        return (
            Outcome("timeout", seconds=limits.seconds)
            if limits.seconds < 5
            else Outcome("passed", seconds=5)
        )

    result = reducer.reduce(model, standin(compiler), options=ONE_JOB)
    assert result.ops_after == 1
    assert result.early_stops > 0
    assert "without stablehlo.cosine" in result.matters


def test_no_deadline_is_learned_where_smaller_can_be_slower(model, standin):
    oracle = standin(has_cosine)
    oracle.smaller_is_faster = False
    reducer.reduce(model, oracle)
    assert min(limits.seconds for limits in oracle.limits) >= 1800


def test_weights_are_not_written_again_once_they_do_not_matter(model, standin):
    weights = '"0x' + "0000803F" * 4095 + '00000040"'
    source = model.replace(
        "\n",
        f"\n%w = stablehlo.constant dense<{weights}> : tensor<4096xf32>\n%u = stablehlo.abs %w : tensor<4096xf32>\n",
        1,
    )
    oracle = standin(has_cosine)
    reducer.reduce(source, oracle, options=ONE_JOB)
    heavy = [text for text in oracle.texts if "0x0000803F" in text]
    # The input, our rewriting of it, and the model without the result's ops.
    assert ["stablehlo.cosine" in text for text in heavy] == [True, True, False]


def test_the_result_falls_back_when_the_real_command_disagrees(model, standin):
    def compiler(text, oracle, limits):
        return "cosine" in text and (not limits.cold or "4x" in text)

    result = reducer.reduce(model, standin(compiler), options=ONE_JOB)
    assert result.confirmed
    assert "4x" in result.text
    assert any("earlier one" in note for note in result.notes)


def test_ir_that_does_not_verify_is_still_reduced(standin):
    source = """
"func.func"() <{function_type = (tensor<4xf32>) -> tensor<5xf32>, sym_name = "main"}> ({
^bb0(%x: tensor<4xf32>):
  %0 = "stablehlo.negate"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "stablehlo.cosine"(%0) : (tensor<4xf32>) -> tensor<5xf32>
  %2 = "stablehlo.abs"(%1) : (tensor<5xf32>) -> tensor<5xf32>
  "func.return"(%2) : (tensor<5xf32>) -> ()
}) : () -> ()"""
    result = reducer.reduce(source, standin(has_cosine))
    assert result.ops_after == 1
    assert any("does not verify" in note for note in result.notes)


@pytest.mark.slow
def test_optimised_hlo_reduces_under_a_script(tmp_path):
    """The script asks for a fusion that holds a tanh."""
    (tmp_path / "in.hlo").write_text(optimised_model())
    script = "import re, sys; text = open(sys.argv[1]).read(); sys.exit(not any(' tanh(' in text.partition(name + ' (')[2].partition('\\n}')[0] for name in re.findall('calls=([^,\\n]+)', text)))"
    result = reducer.reduce(
        tmp_path / "in.hlo",
        "script",
        options=Options(flags=[sys.executable, "-S", "-c", script, "{}"]),
    )
    assert result.ops_before > 100
    assert (result.reduced, result.ops_after) == ("reduced.hlo", 2)
    assert "kind=kLoop" in result.text


@pytest.mark.parametrize(
    ("behaviour", "error", "message"),
    [
        (lambda *_: False, DoesNotFail, "does not fail"),
        (lambda *_: Signature("accepted"), ReduceError, "accepts even an empty program"),
        (lambda *_: True, ReduceError, "flags or the set-up"),
        (lambda text, *_: "%v1" in text, ReduceError, "but not once .* has read and printed it"),
        (lambda *_: Outcome("setup", advice="It rejects --foo."), ReduceError, "It rejects --foo"),
        (lambda *_: Outcome("resources", advice="Out of memory."), ReduceError, "--insist"),
        (lambda *_: Outcome("timeout"), DoesNotFail, "--hang SECONDS"),
    ],
)
def test_a_baseline_that_does_not_hold_is_explained(
    model, standin, tmp_path, behaviour, error, message
):
    with pytest.raises(error, match=message):
        reducer.reduce(model, standin(behaviour), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_insisting_reduces_a_resource_failure(model, standin):
    short = Outcome("resources", others=(Signature("diagnostic", "too many instructions"),))
    assert (
        reducer.reduce(
            model,
            standin(lambda text, *_: "cosine" in text and short),
            options=Options(insist=True),
        ).ops_after
        == 1
    )


def test_an_unreadable_program_is_located(model, standin):
    with pytest.raises(InputError, match=r":\d+:\d+: error"):
        reducer.reduce(model[: len(model) // 2], standin(has_cosine))


def test_overwrite_spares_the_earlier_result_until_the_new_run_is_sound(model, standin, tmp_path):
    earlier = reducer.reduce(model, standin(has_cosine), out=tmp_path / "out")
    for broken in (lambda *_: False, lambda *_: True):
        with pytest.raises(ReduceError):
            reducer.reduce(
                model, standin(broken), out=tmp_path / "out", options=Options(overwrite=True)
            )
        assert reducer.Result.load(tmp_path / "out") == earlier
    oracle = standin(lambda text, *_: "dot_general" in text)
    reducer.reduce(model, oracle, out=tmp_path / "out", options=Options(overwrite=True, jobs=1))
    calls = len(oracle.texts)
    assert (
        "dot_general"
        in reducer.reduce(
            model, oracle, out=tmp_path / "out", options=Options(resume=True, jobs=1)
        ).text
    )
    assert len(oracle.texts) == calls


def test_what_matters_speaks_of_the_result_as_it_ends(standin):
    source = zoo.stablehlo("transpose")
    result = reducer.reduce(
        source,
        standin(lambda text, *_: bool(re.search(r"reverse.*tensor<(\d+x)*([3-9]|\d\d)x", text))),
    )
    assert "tensor<3xf32>" in result.text
    sizes = [line for line in result.matters if "tensor<" in line]
    assert len(sizes) == 1 and "tensor<2xf32> instead of tensor<3xf32>" in sizes[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("subject", b"HloModule m"),
        ("subject", None),
        ("subject", ["python", "train.py"]),
        ("oracle", 7),
        ("oracle", Oracle),
        ("out", 7),
        ("options", {"budget": 60}),
        ("on_event", []),
        ("stop", True),
    ],
)
def test_a_wrong_type_is_named(name, value):
    with pytest.raises(ReduceError, match=f"`{name}` must be .*, not {type(value).__name__} "):
        reducer.reduce(**{"subject": "a.hlo", name: value})


def test_a_command_in_one_string_is_refused():
    with pytest.raises(ReduceError, match="`command` must be a list of strings"):
        reducer.Script("python train.py")


def test_a_fall_back_is_scrubbed_and_tied_to_the_model_itself(model, standin):
    def compiler(text, oracle, limits):
        return "cosine" in text and (not limits.cold or "dot_general" in text)

    result = reducer.reduce(model.replace("@main", "@secret"), standin(compiler), options=ONE_JOB)
    assert (result.ops_after, result.private, result.diagnosis["cause"]) == (2, [], "confirmed")
    assert "secret" not in result.text


def test_an_input_that_cannot_be_read_costs_no_compile(model, standin):
    oracle = standin(has_cosine)
    with pytest.raises(InputError):
        reducer.reduce(model[:200], oracle)
    assert oracle.texts == []


def test_an_error_carries_the_runs_behind_it(model, standin):
    with pytest.raises(DoesNotFail) as caught:
        reducer.check(model, standin(lambda *_: False))
    assert [each.status for each in caught.value.outcomes] == ["passed"] * caught.value.calls != []


def test_a_python_repro_gets_a_private_flag_only_if_it_needs_it(model, standin, monkeypatch):
    spared = []

    def python_repro(reduced, checks):
        spared.append(list(reduced.unnecessary_flags))
        return PythonRepro(JAX_REPRO, "" if reduced.unnecessary_flags else "print('it fails')")

    monkeypatch.setattr("reducer.frameworks.python_repro", python_repro)
    oracle = standin(has_cosine, ["--profile=acme_fusion"])
    result = reducer.reduce(model, oracle, options=Options(jobs=1, diagnose=False))
    assert spared == [["--profile=acme_fusion"], []]
    assert JAX_REPRO in result.bundle


def test_a_collective_keeps_its_sum(standin):
    model = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = stablehlo.cosine %x : tensor<4xf32>
      %1 = "stablehlo.all_reduce"(%0) <{replica_groups = dense<[[0]]> : tensor<1x1xi64>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %2 = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %2 : tensor<f32>
      }) : (tensor<4xf32>) -> tensor<4xf32>
      return %1 : tensor<4xf32>
    }"""
    result = reducer.reduce(model, standin(lambda text, *_: "all_reduce" in text), options=ONE_JOB)
    assert result.ops_after == 2 and "stablehlo.add" in result.text


def test_the_refusal_of_an_empty_program_is_no_other_failure(model, standin):
    def compiler(text, *_):
        return "cosine" in text if "stablehlo." in text else Signature("diagnostic", "no main")

    oracle = standin(compiler)
    result = reducer.reduce(model, oracle, options=ONE_JOB)
    assert any("stablehlo." not in text for text in oracle.texts)
    assert not result.other_failures
