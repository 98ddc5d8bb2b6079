import argparse
import itertools
import re

import numpy as np
import pytest

from oracles.process import Finished
from oracles.signatures import outcome_of
from oracles.standalone import mismatch

VECTOR = ["tensor<64xf32>"]


@pytest.fixture
def compare(capsys):
    def run(actual, reference, types=VECTOR, program="", tolerance=(), inputs=None):
        options = argparse.Namespace(tolerance=tolerance, inputs=inputs)
        builds = [lambda args, f=f: [np.asarray(f(*args))] for f in (actual, reference)]
        status = mismatch.compare(*builds, types, program, "flag=1", options)
        return outcome_of(Finished(status, output=capsys.readouterr().err))

    return run


def test_a_wrong_result_and_its_severity(compare):
    outcome = compare(lambda x: x * 1.5, lambda x: x)
    assert outcome.signature.exact == "mismatch | results differ from the build with flag=1"
    assert outcome.severity == pytest.approx(50, rel=1e-3)


def test_tolerances_go_by_type_and_can_be_set(compare):
    slightly_off = (lambda x: x * np.float32(1.001), lambda x: x)
    assert compare(*slightly_off).status == "passed"
    assert compare(*slightly_off, tolerance=["f32=1e-4"]).status == "failed"
    assert compare(*slightly_off, tolerance=["f16=1e-4"]).status == "passed"
    assert compare(*slightly_off, types=["tensor<64xf64>"]).status == "failed"


def test_integers_must_be_equal(compare):
    large = np.int64(2**60)
    assert compare(lambda x: x + large + 1, lambda x: x + large, ["tensor<i64>"]).status == "failed"


def test_every_seed_must_show_it(compare):
    spared = mismatch.seeded_inputs(VECTOR, 2)[0]
    assert compare(lambda x: x if (x == spared).all() else -x, lambda x: x).status == "passed"


def test_nan_in_the_reference_is_ignored(compare):
    assert compare(lambda x: np.log(np.abs(x)), np.log).status == "passed"


def test_nan_in_the_result_is_another_bug(compare):
    nans, values = compare(np.log, lambda x: np.log(np.abs(x))), compare(np.negative, np.abs)
    assert nans.signature.kind == values.signature.kind == "mismatch"
    assert nans.signature != values.signature


def test_a_result_that_changes_between_runs_is_ignored(compare):
    garbage = itertools.count(5)
    assert compare(lambda x: x + next(garbage), lambda x: x).status == "passed"


def test_amplified_rounding_is_ignored(compare):
    def chaotic(x):
        return np.sin(x.astype("f8") * 1e9).astype("f4")

    assert compare(lambda x: chaotic(np.nextafter(x, 2)), chaotic).status == "passed"


def test_cancellation_is_ignored(compare):
    def fused(x):
        return (x.astype("f8") * x - x * x).astype("f4")

    assert compare(fused, lambda x: x * x - x * x).status == "passed"


def test_rounding_in_a_coarser_type_is_ignored(compare):
    builds = (lambda x: np.sin(x.astype("f2").astype("f4") * 300), lambda x: np.sin(x * 300))
    assert compare(*builds).status == "failed"
    assert compare(*builds, program="tensor<64xf16>").status == "passed"


def test_saved_inputs_are_the_seeded_ones(tmp_path):
    types = ["tensor<2x?xbf16>", "tensor<i1>", "tensor<3xcomplex<f32>>", "tensor<0xui8>"]
    file = str(tmp_path / "inputs.npz")
    mismatch.write_inputs(types, file)
    saved, seeded = mismatch.inputs_for(types, 1, file), mismatch.seeded_inputs(types, 1)
    assert [each.dtype.name for each in saved] == ["bfloat16", "bool", "complex64", "uint8"]
    assert [each.tobytes() for each in saved] == [each.tobytes() for each in seeded]


def test_a_type_without_inputs():
    with pytest.raises(mismatch.CannotRun, match=re.escape("!stablehlo.token")):
        mismatch.seeded_inputs(["!stablehlo.token"], 0)
