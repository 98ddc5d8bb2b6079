import re

import ml_dtypes
import numpy as np
import pytest

from oracles.standalone import arrays

TYPES = [
    "tensor<2x?xbf16>",
    "tensor<i1>",
    "tensor<3xcomplex<f32>>",
    "tensor<0xui8>",
    "tensor<2xi4>",
]
TENSORS = [arrays.parse_type(each) for each in ("tensor<2xf32>", "tensor<i32>", "tensor<1xbf16>")]


def test_saved_arrays_come_back_the_same(tmp_path):
    made = arrays.arguments(list(map(arrays.parse_type, TYPES)), None, 1)
    arrays.save(tmp_path / "a.npz", dict(enumerate(made)))
    saved = arrays.load(tmp_path / "a.npz").values()
    assert [each.dtype.name for each in saved] == ["bfloat16", "bool", "complex64", "uint8", "int4"]
    assert [each.tobytes() for each in saved] == [each.tobytes() for each in made]


def test_a_file_as_users_save_it(tmp_path):
    np.savez(tmp_path / "a.npz", np.array([0.1, 2]), 7, np.array([1.5], ml_dtypes.bfloat16))
    given = arrays.arguments(TENSORS, tmp_path / "a.npz")
    assert [each.dtype for each in given] == [dtype for _, dtype in TENSORS]
    assert [each.tolist() for each in given] == [[np.float32(0.1), 2], 7, [1.5]]


def test_arrays_may_be_left_out(tmp_path):
    np.savez(tmp_path / "a.npz", offset1=7, seed1_arg1=8)
    given, seeded = (arrays.arguments(TENSORS, each) for each in (tmp_path / "a.npz", None))
    assert (given[1], given[0].tolist()) == (7, seeded[0].tolist())


@pytest.mark.parametrize(
    ("held", "error"),
    [
        (
            {"arr_0": np.zeros(3, "f4")},
            "'arr_0' is float32[3], which does not fit argument 0, a float32[2]",
        ),
        ({"arr_1": 0.5}, "'arr_1' is float64[], which does not fit argument 1"),
        ({"arr_1": 2**40}, "'arr_1' is int64[], which does not fit argument 1"),
        ({"arr_1": "text"}, "does not fit argument 1"),
        ({"arr_3": 1}, "'arr_3' is for argument 3, but the program takes only 3"),
        ({"weights": 1}, "'weights' must end in the number"),
        ({"a1": 1, "b1": 1}, "Both 'a1' and 'b1'"),
        ({"arr_0": np.array([None])}, "no .npz file of plain arrays"),
    ],
)
def test_a_file_that_does_not_fit(held, error, tmp_path):
    np.savez(tmp_path / "a.npz", **held)
    with pytest.raises(arrays.CannotRun, match=re.escape(error)):
        arrays.given(tmp_path / "a.npz", TENSORS)


def test_a_file_of_another_kind(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(2))
    for name, content in {"empty": b"", "cut": b"PK\x03\x04", "text": b"1, 2"}.items():
        (tmp_path / name).write_bytes(content)
    for file in tmp_path.iterdir():
        with pytest.raises(arrays.CannotRun, match=re.escape("numpy.savez")):
            arrays.load(file)


def test_a_type_without_values():
    with pytest.raises(arrays.CannotRun, match=re.escape("!stablehlo.token")):
        arrays.parse_type("!stablehlo.token")
