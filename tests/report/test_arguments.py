from types import SimpleNamespace

import numpy as np
import pytest

from reducer.passes.probes import entry_block
from reducer.report.arguments import argument_lines, indices_out_of_range
from tests.programs import load


def test_values_are_shown_as_briefly_as_they_allow():
    sparse = np.zeros((8, 8), "f")
    sparse[2, 3] = 1.5
    arrays = [np.int32(5), np.ones((9, 9), "f"), np.int32([[5], [0]]), sparse, np.arange(99)]
    assert argument_lines(dict(enumerate(arrays))) == [
        "argument 0: 5",
        "argument 1: all 1.0",
        "argument 2: [[5], [0]]",
        "argument 3: all 0, but 1.5 at [2, 3]",
        "argument 4: [0, 1, 2, ..., 96, 97, 98] (flattened)",
    ]


def test_of_many_arguments_the_telling_ones_are_shown():
    lines = argument_lines({**dict.fromkeys(range(20), np.ones(2)), 20: np.int32([0, 7])})
    assert lines[-2:] == ["argument 20: [0, 7]", "and 13 more"]


GATHER = """HloModule m
ENTRY main {
  x = f32[4,6] parameter(0)
  i = s32[3,2] parameter(1)
  ROOT y = f32[3,2] gather(x, i), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0,1}, index_vector_dim=1, slice_sizes={1,2}
}"""
SCATTER = """
func.func @main(%x: tensor<4xf32>, %i: tensor<2x1xi32>, %u: tensor<2xf32>) -> tensor<4xf32> {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<4xf32>, tensor<2x1xi32>, tensor<2xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"""
SLICE = """
func.func @main(%x: tensor<3xf32>, %j: tensor<i32>) -> tensor<2xf32> {
  %i = stablehlo.constant dense<2> : tensor<i32>
  %0 = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<3xf32>, tensor<i32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}"""


@pytest.mark.parametrize(
    ("source", "indices", "words"),
    [
        (GATHER, [[3, 4], [0, 0], [1, 1]], None),
        (GATHER, [[3, 5], [0, 0], [1, 1]], "the index 5, which is out of range: 0 to 4 fit"),
        (GATHER, [[4, 4], [0, 0], [1, 1]], "the index 4, which is out of range: 0 to 3 fit"),
        (SCATTER, [[3], [0]], None),
        (SCATTER, [[3], [-1]], "scatter is given the index -1"),
        (SLICE, 0, "the index 2, which is out of range: 0 to 1 fit"),
    ],
)
def test_an_index_out_of_range_is_told(source, indices, words):
    program = load(source)
    known = {entry_block(program).arguments[1]: np.int32(indices)}
    remarks = indices_out_of_range(SimpleNamespace(program=program, values_of=lambda _: known))
    assert [words in each for each in remarks] == ([True] if words else [])
