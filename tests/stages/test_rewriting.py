"""Stand-in compilers that refuse some pairs of ops, as real ones do."""

import re

import numpy as np
import pytest

import reducer
from oracles import Oracle, Outcome, Signature
from oracles.toolchain import default_toolchain
from reducer import Options
from reducer.formats import hlo, mlir
from reducer.rewrites import decompositions
from tests.chains import COMMON, chain
from tests.programs import exported, kinds, load

MODEL = chain(*COMMON, "sine", "cosine", *COMMON, "logistic", *COMMON, "sine", "cosine", "floor")


def pairs(text):
    graph = (hlo.parse(text) if "ENTRY" in text else mlir.parse(text)).graph
    fed = ((graph.producer.get(value), op) for op in graph.ops for value in op.operands)
    return {f"{a.name.split('.')[1] if a else ''} {b.name.split('.')[1]}" for a, b in fed}


class Standin(Oracle):
    """`bugs` are patterns for "producer user", the earlier failing first."""

    name = "stand-in"
    can_run = True  # so that no real reference is started

    def __init__(self, *bugs, results=None):
        self.bugs, self.results, self.whole = bugs, results, []

    def run(self, file, limits):
        text = file.read_text(errors="replace")
        if file.suffix == ".pb":
            self.toolchain.proto_to_text(file, file.with_suffix(".txt"))
            text = file.with_suffix(".txt").read_text()
        elif file.suffix == ".mlir" and '"func.func"' not in text:
            self.toolchain.to_generic(file, file.with_suffix(".txt"))
            text = file.with_suffix(".txt").read_text()
        found = pairs(text)
        bug = next((b for b in self.bugs if any(re.fullmatch(b, pair) for pair in found)), None)
        if text.count("\n") > len(MODEL.splitlines()) - 2:
            self.whole.append(bug)
        if not bug:
            return Outcome("passed")
        return Outcome("failed", Signature("diagnostic", f"cannot lower {bug.split()[-1]}"))

    def evaluate(self, file, limits):
        return self.results and self.results(file.read_text()), 0


def reduced(oracle, out, model=MODEL, **options):
    return reducer.reduce(model, oracle, out=out, options=Options(jobs=1, **options))


def test_a_rewrite_that_cures_the_model_is_also_the_proof_of_the_cause(tmp_path):
    oracle = Standin("sine cosine")
    result = reduced(oracle, tmp_path)
    (entry,) = result.diagnosis["rewrites"]
    assert (entry["name"], entry["places"]) == ("barrier", 2)
    assert result.diagnosis["cause"] == "confirmed" and oracle.whole.count(None) == 1
    assert result.diagnosis["fixed"]["cures_input"] and "fixed.mlir" not in result.bundle
    assert "No reference could" in result.diagnosis["rewrite_note"]
    left = kinds(load((tmp_path / "fixed.mlir").read_text()))
    assert [kind for kind in left if kind != "optimization_barrier"] == kinds(load(MODEL))
    assert "optimization barrier" in (tmp_path / "report.md").read_text()


def test_one_failure_after_another_is_rewritten(tmp_path):
    result = reduced(Standin("sine cosine", ".* logistic"), tmp_path)
    assert [each["name"] for each in result.diagnosis["rewrites"]] == ["barrier", "formula"]
    assert result.diagnosis["fixed"]["cures_input"]
    assert "round differently" in result.diagnosis["rewrite_note"]


def test_a_model_that_still_fails_is_not_called_fixed(tmp_path):
    result = reduced(Standin("sine cosine", ".* floor"), tmp_path)
    fixed = result.diagnosis["fixed"]
    assert (fixed["file"], fixed["cures_input"]) == ("partly-fixed.mlir", False)
    assert "cannot lower floor" in result.diagnosis["rewrite_note"]
    assert not (tmp_path / "fixed.mlir").exists()


def test_without_a_rewrite_there_is_no_file(tmp_path):
    result = reduced(Standin(".* floor"), tmp_path)
    assert result.diagnosis["rewrites"] == [] and not list(tmp_path.glob("*fixed*"))
    assert result.diagnosis["cause"] == "confirmed"


def test_a_rewrite_that_changes_the_results_is_not_offered(tmp_path, monkeypatch):
    """With the real references."""
    oracle = Standin(".* logistic")
    oracle.can_run, model = False, chain("sine", "logistic", "cosine")
    assert reduced(oracle, tmp_path / "a", model).diagnosis["fixed"]["results_checked"]
    monkeypatch.setitem(decompositions.FORMULAS, "logistic", lambda emit, x: emit.each("tanh", x))
    assert reduced(oracle, tmp_path / "b", model).diagnosis["rewrites"] == []


def test_a_proto_comes_back_as_a_proto(tmp_path):
    (text := tmp_path / "model.hlo").write_text(exported(load(MODEL)))
    default_toolchain().text_to_proto(text, tmp_path / "model.pb")
    reduced(Standin("sine cosine"), tmp_path / "out", tmp_path / "model.pb")
    default_toolchain().proto_to_text(tmp_path / "out/fixed.pb", tmp_path / "fixed.hlo")
    names = [
        set(re.findall(r"(\w[\w.]*) = ", f.read_text())) for f in (text, tmp_path / "fixed.hlo")
    ]
    assert names[0] < names[1] and len(names[1] - names[0]) == 2


def test_a_later_diagnosis_rewrites_the_model(tmp_path):
    (model := tmp_path / "model.mlir").write_text(MODEL)
    assert (
        "rewrites"
        not in reduced(Standin("sine cosine"), tmp_path / "out", model, diagnose=False).diagnosis
    )
    result = reducer.diagnose(tmp_path / "out", Standin("sine cosine"))
    assert result.diagnosis["rewrites"][0]["places"] == 2 and (tmp_path / "out/fixed.mlir").exists()


class OnnxStandin(Oracle):
    name = "stand-in"

    def run(self, file, limits):
        text = file.read_text()
        bugs = {
            "no such Unsqueeze": "onnx.Unsqueeze" in text and "opset_version = 11" in text,
            "bad cast": "ceil_mode = 1" in text,
        }
        message = next((message for message, is_there in bugs.items() if is_there), None)
        return Outcome("failed", Signature("diagnostic", message)) if message else Outcome("passed")


@pytest.mark.slow
def test_an_onnx_model_comes_back_as_onnx(tmp_path):
    """With IREE's real importer."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("iree.compiler")
    model = onnx.parser.parse_model("""<ir_version: 6, opset_import: ["" : 11]>
      net (float[1, 5] x) => (float[1, 1, 3] y) {
        scaled = Mul(x, w)
        row = Unsqueeze<axes = [0]>(scaled)
        y = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(row)
      }""")
    weights = np.arange(5, dtype="float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    result = reduced(OnnxStandin(), tmp_path / "out", tmp_path / "m.onnx")
    assert [each["name"] for each in result.diagnosis["rewrites"]] == ["upgrade", "explicit-pads"]
    fixed = onnx.load(tmp_path / "out/fixed.onnx")
    onnx.checker.check_model(fixed, full_check=True)
    assert fixed.opset_import[0].version == 17 and fixed.graph.input == model.graph.input
    assert (onnx.numpy_helper.to_array(fixed.graph.initializer[0]) == weights).all()
