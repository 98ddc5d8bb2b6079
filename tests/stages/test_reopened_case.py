import json

from oracles import Signature
from reducer import Result
from reducer.stages.remembered import Start
from reducer.stages.reopened_case import _reduced_source
from tests.cli.workbench import program


def test_a_folder_is_reopened_with_the_flags_that_were_not_shared_too(tmp_path):
    flags = ["--iree-a", "--iree-spec=specs/own.txt"]
    stored = Result("reduced", "reduced.mlir", Signature("hang"), 9, 1, settings={"flags": flags})
    stored.oracle = "iree"
    shared = {"oracle": "iree", "reduced": "reduced.mlir", "settings": {"flags": []}}
    (tmp_path / "repro.json").write_text(json.dumps(shared))
    (tmp_path / "reduced.mlir").write_text(program())
    start = Start("input.mlir", {"flags": ["--iree-spec=/work/specs/own.txt"]})
    source = _reduced_source(tmp_path, stored, start, tmp_path)
    assert source.flags == ("--iree-a", "--iree-spec=/work/specs/own.txt")
    assert "--iree-spec" in source.needs_consent
