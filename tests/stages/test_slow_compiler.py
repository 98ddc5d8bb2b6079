"""A stand-in compiler that says that the whole model took half an hour, and does not wait."""

import threading
from dataclasses import replace

import pytest

import reducer
from oracles import Oracle, Outcome, Signature
from oracles.diagnosis import Diagnoser, Switch
from reducer import Note, Options, Progress, ReduceError
from reducer.engine.judging import baseline
from tests.chains import COMMON, chain

MODEL = chain(*COMMON * 8, "sine", *COMMON * 4)
PATIENCE = 60


class Levels(Diagnoser):
    def lower_levels(self, flags):
        return [Switch(("-O1",))]


class Standin(Oracle):
    name = "stand-in"
    smaller_is_faster = False

    def __init__(self, on_whole=lambda outcome, limits: outcome, bug="stablehlo.sine"):
        self.on_whole, self.bug, self.whole = on_whole, bug, []

    def run(self, file, limits):
        text = file.read_text()
        ops, fails = text.count("stablehlo."), self.bug in text and not self.flags
        signature = Signature("diagnostic", "cannot tile") if fails else None
        outcome = Outcome("failed" if fails else "passed", signature, seconds=10 + 30 * ops)
        if ops < 55:
            return outcome
        self.whole.append(outcome.status)
        return self.on_whole(outcome, limits)

    def with_flags(self, flags):
        other = Standin(self.on_whole, self.bug)
        other.flags, other.whole = tuple(flags), self.whole
        return other

    def diagnoser(self):
        return Levels()


def test_the_model_is_compiled_once_and_then_once_for_each_proof():
    oracle = Standin()
    result = reducer.reduce(MODEL, oracle, options=Options(jobs=1))
    assert oracle.whole == ["failed", "passed", "passed"]
    assert (result.ops_after, result.diagnosis["cause"]) == (1, "confirmed")


def test_a_bug_that_our_printing_loses_is_still_noticed():
    with pytest.raises(ReduceError, match=r"not once .* has read and printed it"):
        reducer.reduce(MODEL.replace("%41", "%odd"), Standin(bug="%odd"), options=Options(jobs=1))


def test_the_search_runs_beside_the_first_compile_and_the_proofs_beside_each_other(monkeypatch):
    monkeypatch.setattr(baseline, "SCOUT_AFTER_SECONDS", 0)
    has_failed_small, proofs = threading.Event(), threading.Barrier(2, timeout=PATIENCE)

    class Watched(Standin):
        def run(self, file, limits):
            outcome = super().run(file, limits)
            if outcome.signature and outcome.seconds < 100:
                has_failed_small.set()
            return outcome

    def on_whole(outcome, limits):
        assert has_failed_small.wait(PATIENCE)
        if outcome.status == "passed":
            proofs.wait()
        return outcome

    alone = reducer.reduce(MODEL, Standin(), options=Options(jobs=1))
    result = reducer.reduce(MODEL, Watched(on_whole), options=Options(jobs=8))
    assert result.text == alone.text
    assert all(result.diagnosis[key] == alone.diagnosis[key] for key in ("explanation", "workarounds"))  # fmt: skip


def test_ctrl_c_during_a_proof_loses_neither_the_report_nor_the_proof_before(tmp_path):
    stop, events = threading.Event(), []

    def on_whole(outcome, limits):
        if outcome.status == "passed":
            assert (tmp_path / "repro.zip").exists()
        if len(oracle.whole) < 3:
            return outcome
        stop.set()
        return replace(outcome, status="cancelled")

    oracle, options = Standin(on_whole), Options(jobs=1)
    result = reducer.reduce(MODEL, oracle, out=tmp_path, options=options, on_event=events.append, stop=stop)  # fmt: skip
    assert (result.status, result.diagnosis["cause"]) == ("interrupted", "confirmed")
    assert "the whole model compiles" in (tmp_path / "report.md").read_text()
    assert any(isinstance(each, Note) and "report are in" in each.text for each in events)
    waits = {w.purpose for each in events if isinstance(each, Progress) for w in each.waiting}
    assert waits >= {"cause", "workaround on the whole input"}

    again = Standin()
    resumed = reducer.reduce(MODEL, again, out=tmp_path, options=replace(options, resume=True))
    assert again.whole == ["passed"] and resumed.diagnosis["workarounds"][0]["cures_input"]
