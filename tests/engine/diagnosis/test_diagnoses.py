"""Whole reductions under a stand-in compiler that has passes, switches and levels."""

import time
from dataclasses import dataclass, replace

import pytest

import reducer
from oracles import Oracle, Outcome, SetupError, Signature
from oracles.diagnosis import Diagnoser, PassCommand, PassRun, Role, Switch, Trace
from reducer import Options
from reducer.stages import proving

BUG, OTHER = Signature("diagnostic", "the planted bug"), Signature("diagnostic", "another bug")
MODEL = """func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %0 = stablehlo.tanh %x : tensor<16xf32> loc("net.py":3:1)
  %1 = stablehlo.cosine %0 : tensor<16xf32> loc(callsite("layers.py":7:1 at "net.py":4:1))
  return %1 : tensor<16xf32>
}"""
ROLES = {"partition": Role.REQUIRED, "expand": Role.UNKNOWN}
PASSES = ("partition", "inline", "fold", "expand", "fuse", "hoist")
SWITCHES = [f"--feature{n}=off" for n in range(32)]


class StandinDiagnoser(Diagnoser):
    variable = "STANDIN_FLAGS"

    def trace(self, probe):
        changers = PASSES[:-1]
        runs = tuple(PassRun(name, f"before {name}\n", f"after {name}\n") for name in changers)
        return Trace("hlo", None, runs, PASSES, changers)

    def alone(self, run):
        return [PassCommand("standin-opt", (f"--passes={run.name}",))]

    def role(self, name):
        return ROLES.get(name, Role.OPTIONAL)

    def without(self, names, flags):
        return Switch((f"--off={','.join(names)}",))

    def switches(self, probe):
        return [Switch((each,)) for each in SWITCHES]

    def lower_levels(self, flags):
        return [Switch(("--level=1",)), Switch(("--level=0",))]


@dataclass
class Standin(Oracle):
    """Fails on a cosine unless `cure` is true of the flags and the passes that are off."""

    cure: object
    flags: tuple = ()
    told: type = StandinDiagnoser
    name = "stand-in"

    def run(self, file, limits):
        text = file.read_text()
        off = [n for f in self.flags if f.startswith("--off=") for n in f[6:].split(",")]
        verdict = "cosine" not in text or self.cure({*self.flags, *off}, text)
        signature = verdict if isinstance(verdict, Signature) else None if verdict else BUG
        return Outcome("failed" if signature else "passed", signature, seconds=0.01)

    def with_flags(self, flags):
        return replace(self, flags=tuple(flags))

    def diagnoser(self):
        return self.told()


def reduced(oracle, model=MODEL, out=None, **options):
    return reducer.reduce(model, oracle, out=out, options=Options(jobs=1, **options))


def cures(result):
    return [each["line"] for each in result.diagnosis["workarounds"] if each["cures_input"]]


def test_the_last_pass_that_cures_it_is_blamed_and_its_change_is_kept(tmp_path):
    result = reduced(Standin(lambda on, _: bool(on & {"inline", "fuse"})), out=tmp_path)
    assert result.diagnosis["pass"] == "fuse"
    assert cures(result) == ["STANDIN_FLAGS=--off=fuse"]
    assert (tmp_path / "before-pass.hlo").read_text() == "before fuse\n"
    assert "-before fuse\n+after fuse\n" in (tmp_path / "pass.diff").read_text()
    assert (tmp_path / "test.hlo").read_text().startswith("// RUN: standin-opt %s --passes=fuse\n// Not run")  # fmt: skip


class Verifying(StandinDiagnoser):
    def trace(self, probe):
        hlo = "HloModule m\nENTRY e {{\n x = f32[2] parameter(0)\n ROOT y = f32[{}] {}(x)\n}}"
        texts = [hlo.format(*each) for each in ((2, "abs"), (2, "sine"), (3, "sine"), (3, "abs"))]
        runs = tuple(map(PassRun, ("inline", "fold", "fuse"), texts, texts[1:]))
        return Trace("hlo", None, runs, is_invalid=True)


def test_the_pass_that_broke_the_ir_is_blamed_though_a_later_one_cures_it_too():
    found = reduced(Standin(lambda on, _: bool(on & {"fold", "fuse"}), told=Verifying)).diagnosis
    assert (found["pass"], found["pass_note"]) == ("fold", "It breaks the IR.")


def test_a_pair_is_found_even_if_one_of_it_changed_nothing():
    result = reduced(Standin(lambda on, _: {"fold", "hoist"} <= on))
    assert (result.diagnosis["pass"], cures(result)) == ("fold", ["STANDIN_FLAGS=--off=fold,hoist"])


def test_the_narrowest_comes_first_and_switches_are_tried_in_groups():
    result = reduced(Standin(lambda on, _: bool(on & {"fold", SWITCHES[21], "--level=1"})))
    assert [line.partition("=")[2] for line in cures(result)] == [SWITCHES[21], "--off=fold", "--level=1"]  # fmt: skip
    assert result.passes["workaround"]["calls"] < len(SWITCHES) / 2


@pytest.mark.parametrize("name", ROLES)
def test_a_pass_that_may_change_the_meaning_is_not_offered(name):
    result = reduced(Standin(lambda on, _: name in on))
    assert result.diagnosis["workarounds"] == []
    assert result.diagnosis["workaround_note"] == "No workaround was found."


def test_a_cure_of_the_result_is_not_taken_for_one_of_the_input():
    def cure(on, text):
        return ("fold" in on and (OTHER if "tanh" in text else True)) or "--level=0" in on

    found = reduced(Standin(cure)).diagnosis["workarounds"]
    assert [(each["add"], each["cures_input"]) for each in found] == [(["--off=fold"], False), (["--level=0"], True)]  # fmt: skip
    assert "another bug" in found[0]["note"]


def test_an_input_that_needs_more_passes_off_than_the_result_is_bisected():
    oracle = Standin(lambda on, text: "fold" in on and ("hoist" in on or "tanh" not in text))
    assert cures(reduced(oracle)) == ["STANDIN_FLAGS=--off=fold,hoist"]


def test_a_switch_replaces_the_users_flag_and_the_line_keeps_the_others():
    oracle = Standin(lambda on, _: "--level=1" in on, ("--level=3", "--keep=a b"))
    (found,) = reduced(oracle).diagnosis["workarounds"]
    assert (found["add"], found["remove"]) == (["--level=1"], ["--level=3"])
    assert found["line"] == "STANDIN_FLAGS=''\"'\"'--keep=a b'\"'\"' --level=1'"


def test_only_an_optimisation_flag_of_an_unknown_compiler_may_be_left_out():
    flags = ("--unroll-loops", "--target=gpu", "--wide-ints")
    result = reduced(Standin(lambda on, _: not on >= set(flags), flags, Diagnoser))
    assert (result.diagnosis["pass"], cures(result)) == (None, ["leave out --unroll-loops"])


def test_a_near_miss_names_the_types_and_the_users_lines():
    result = reduced(Standin(lambda _, text: not any(f"<{n}x" in text for n in range(5, 17))))
    assert result.diagnosis["changes"] == [
        {
            "change": "with tensor<4xf32> instead of tensor<5xf32> in stablehlo.cosine",
            "at": ["layers.py:7 (stablehlo.cosine)\n  called from net.py:4"],
        }
    ]
    assert "without stablehlo.cosine" in result.matters


def test_that_a_bug_needs_two_elements_is_no_change_to_make():
    result = reduced(Standin(lambda _, text: not any(f"<{n}x" in text for n in range(2, 17))))
    assert "tensor<2xf32>" in result.text and result.diagnosis["changes"] == []


def test_no_near_miss_hides_that_a_constant_lost_its_values():
    model = """func.func @main() -> tensor<8xf32> {
      %0 = stablehlo.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
      %1 = stablehlo.abs %0 : tensor<8xf32>
      return %1 : tensor<8xf32>
    }"""
    result = reducer.reduce(model, lambda file: all(w in file.read_text() for w in ("abs", "2.0")))
    assert not [words for words in result.matters if "instead of" in words]


def test_a_narrow_type_is_tried_one_step_wider():
    model = "func.func @main(%x: tensor<i4>) -> tensor<i4> {\n %0 = stablehlo.abs %x : tensor<i4>\n return %0 : tensor<i4>\n}"
    result = reducer.reduce(model, lambda file: all(w in file.read_text() for w in ("abs", "<i4>")))
    assert result.matters[0] == "in i8 instead of i4"


def test_a_near_miss_says_what_went_with_an_axis():
    model = """func.func @main(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2xf32> {
      %0 = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [1] x [1] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }"""
    result = reducer.reduce(model, lambda file: "batching_dim" in file.read_text())
    (change,) = result.diagnosis["changes"]
    assert "which leaves stablehlo.dot_general no lhs_batching_dimensions" in change["change"]


def test_no_diagnose_makes_no_run_for_a_diagnosis():
    result = reduced(Standin(lambda on, _: "fold" in on, ("--level=3",)), diagnose=False)
    assert set(result.diagnosis) == {"cause", "explanation"} and result.flags is None


class Broken(StandinDiagnoser):
    def trace(self, probe):
        raise SetupError("No dumps today.")


def test_a_diagnosis_that_fails_costs_only_itself():
    result = reduced(Standin(lambda on, _: "--level=1" in on, told=Broken))
    assert any("No dumps today." in note for note in result.notes)
    assert cures(result) == ["STANDIN_FLAGS=--level=1"]


class Endless(Standin):
    def run(self, file, limits):
        while any(flag.startswith("--off") for flag in self.flags):
            if limits.cancel.is_set():
                return Outcome("cancelled")
            time.sleep(0.01)
        return super().run(file, limits)


def test_a_diagnosis_that_runs_out_of_time_costs_only_itself(monkeypatch):
    monkeypatch.setattr(proving, "LEAST_SECONDS", 2)
    result = reduced(Endless(lambda *_: False, ("--level=3",)))
    assert (result.status, result.flags["unnecessary"]) == ("reduced", ["--level=3"])
    assert "guilty pass" in result.diagnosis["unfinished"] and "report.md" in result.bundle
