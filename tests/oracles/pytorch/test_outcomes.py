import json

import numpy as np

from oracles.process import Finished
from oracles.pytorch.comparison import compared
from oracles.pytorch.hints import with_labels
from oracles.standalone import torch_text
from tests.graphs import POOL

WANT = np.array([0.5, 0.25, 2.0], np.float32)


def outcome(folder, got, **variations):
    for name, values in {"eager": WANT, "compiled": got, **variations}.items():
        np.savez(folder / f"{name}.npz", values)
    return compared(folder, Finished(0), {})


def test_a_wrong_result_is_held_against_eager(tmp_path):
    found = outcome(tmp_path, WANT * [1, 1.5, 1])
    assert found.outcome.signature.exact == "mismatch | results differ from eager PyTorch"
    assert 1e-5 <= found.tolerance < 0.125
    assert found.is_right([WANT])
    assert not found.is_right([WANT * np.nan])


def test_another_width_is_no_wrong_result(tmp_path):
    found = outcome(tmp_path, WANT.astype(np.float64)).outcome
    assert (found.status, found.compared) == ("passed", 3)


def test_what_eager_itself_varies_in_is_no_wrong_result(tmp_path):
    assert outcome(tmp_path, WANT + 0.5, nudged0=WANT - 1).outcome.status == "passed"


def test_an_error_gets_the_label_of_the_op_that_it_names_by_line_or_by_kind(tmp_path):
    labelled = torch_text.parse(POOL.replace("True)", "True)  # reduce_op_2"))
    (tmp_path / "comments.json").write_text(json.dumps({4: "reduce_op_2"}))
    for error in ('loc("model.py":4:0): error: bad', "RuntimeError: aten::avg_pool2d is bad"):
        assert "reduce_op_2" in with_labels(error, labelled, tmp_path)
        assert with_labels(error, torch_text.parse(POOL), tmp_path) == error
