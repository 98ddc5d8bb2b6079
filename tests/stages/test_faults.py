import pytest

import reducer
from reducer.dialects.shapes import system
from reducer.faults import PassFault
from reducer.passes import interface


def needs_cosine(file):
    return "stablehlo.cosine" in file.read_text()


def test_a_fault_in_a_pass_is_counted_with_its_traceback(model, monkeypatch, tmp_path):
    def only_return(function):
        raise KeyError("planted")

    monkeypatch.setattr(interface, "only_return", only_return)
    with pytest.warns(PassFault):
        reducer.reduce(model, needs_cosine, out=tmp_path / "out")
    result = reducer.Result.load(tmp_path / "out")
    (fault,) = (each for each in result.faults if "in drop_results" in each["traceback"])
    assert (fault["error"], result.ops_after) == ("KeyError", 1)
    assert fault["count"] >= 1 and fault["where"] == "drop unused values"


def test_a_fault_in_a_shape_rule_is_counted(model, monkeypatch):
    def rule_for(op):
        return (lambda site: site.ins[9]) if op.name == "stablehlo.cosine" else known(op)

    known = system.rule_for
    monkeypatch.setattr(system, "rule_for", rule_for)
    result = reducer.reduce(model, needs_cosine)
    assert [(each["where"], each["error"]) for each in result.faults] == [
        ("the shape rule of stablehlo.cosine", "IndexError")
    ]
