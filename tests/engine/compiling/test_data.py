"""Which arguments a candidate gets. StableHLO's interpreter computes the values."""

import numpy as np
import pytest

from oracles import Limits, Settings, create
from reducer.engine.compiling.data import Data, fitted
from reducer.engine.judging.nans import source_of_nan
from reducer.engine.judging.plain_data import Simplification, is_plain
from reducer.passes.cutting.cut import cut
from reducer.passes.hoist import inline_calls
from tests.programs import as_file, load

pytestmark = pytest.mark.slow

CALLS = """
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @f(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = call @f(%0) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = stablehlo.multiply %1, %y : tensor<2xf32>
  return %2 : tensor<2xf32>
}
func.func private @f(%a: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %a, %a : tensor<2xf32>
  %1 = stablehlo.negate %0 : tensor<2xf32>
  return %1 : tensor<2xf32>
}"""
LOOP = """
func.func @main(%x: tensor<2xf32>, %go: tensor<i1>) -> (tensor<2xf32>, tensor<2xi1>) {
  %root = stablehlo.sqrt %x : tensor<2xf32>
  %masked = stablehlo.is_finite %root : (tensor<2xf32>) -> tensor<2xi1>
  %0:2 = stablehlo.while(%a = %x, %more = %go) : tensor<2xf32>, tensor<i1> cond {
    stablehlo.return %more : tensor<i1>
  } do {
    %1 = stablehlo.add %a, %a : tensor<2xf32>
    %2 = stablehlo.log %1 : tensor<2xf32>
    %3 = stablehlo.not %more : tensor<i1>
    stablehlo.return %2, %3 : tensor<2xf32>, tensor<i1>
  }
  %4 = stablehlo.negate %0#0 : tensor<2xf32>
  return %4, %masked : tensor<2xf32>, tensor<2xi1>
}"""
HLO = """HloModule m
ENTRY main {
  t = (f32[2], f32[2]) parameter(0)
  x = f32[2] get-tuple-element(t), index=1
  a = f32[2] add(x, x)
  ROOT n = f32[2] negate(a)
}"""
BRANCHES = """HloModule m
yes {
  p = (f32[2], f32[2]) parameter(0)
  x = f32[2] get-tuple-element(p), index=0
  l = f32[2] log(x)
  ROOT t = (f32[2], f32[2]) tuple(l, x)
}
no {
  p = (f32[2], f32[2]) parameter(0)
  y = f32[2] get-tuple-element(p), index=1
  s = f32[2] sqrt(y)
  ROOT t = (f32[2], f32[2]) tuple(s, y)
}
ENTRY main {
  pair = (f32[2], f32[2]) parameter(0)
  go = pred[] parameter(1)
  x = f32[2] get-tuple-element(pair), index=0
  y = f32[2] get-tuple-element(pair), index=1
  t = (f32[2], f32[2]) tuple(x, y)
  first = (f32[2], f32[2]) conditional(go, t, t), true_computation=yes, false_computation=no
  unused = f32[2] rsqrt(x)
  nest = (f32[2], (f32[2], f32[2])) tuple(unused, first)
  inner = (f32[2], f32[2]) get-tuple-element(nest), index=1
  out = f32[2] get-tuple-element(inner), index=0
  ROOT n = f32[2] negate(out)
}"""


@pytest.fixture(scope="module")
def oracle():
    oracle = create("xla", Settings(run=True))
    yield oracle
    oracle.close()


@pytest.fixture
def begin(oracle, tmp_path):
    def start(source, *given):
        def evaluate(probe):
            with as_file(probe) as file:
                data.write(probe, file.with_name("inputs.npz"))
                return oracle.evaluate(file, Limits(seconds=60))[0]

        np.savez(tmp_path / "given.npz", *given)
        data, program = Data(evaluate, tmp_path / "given.npz"), load(source)
        data.begin(program)
        return data, program

    return start


def named(program, name):
    return [op for op in program.graph.ops if op.name.endswith(name)]


def lists(data, program):
    return [array.tolist() for array in data.arguments(program).values()]


def test_a_cut_carries_real_values_and_seeded_ones_keep_theirs(begin):
    data, program = begin(CALLS, [1.0, 3.0])
    seeded = lists(data, program)[1]
    assert lists(data, cut(program, named(program, "call"))) == [seeded, [4, 12]]


def test_each_inlined_copy_has_its_own_values(begin):
    data, program = begin(CALLS, [1.0, 3.0])
    for edit in list(inline_calls(program)):
        program = edit.apply(program)
    data.arguments(program)
    assert lists(data, cut(program, named(program, "add")))[1:] == [[2, 6], [-4, -12]]


def test_a_value_in_a_loop_is_that_of_the_first_trip(begin):
    data, program = begin(LOOP, [1.0, 3.0], True)
    assert lists(data, cut(program, named(program, "add")))[-1] == [2, 6]


def test_hlo_tuples_are_spread_out(begin):
    data, program = begin(HLO, [0.0, 0.0], [1.0, 3.0])
    assert lists(data, cut(program, named(program, "add")))[-1] == [2, 6]


def test_a_smaller_shape_gets_the_corner():
    array = np.arange(6).reshape(2, 1, 3)
    assert fitted(array, ((1, 1, 2), np.dtype("f4"))).tolist() == [[[0, 1]]]
    assert fitted(array, ((2, 3), array.dtype)).tolist() == array[:, 0].tolist()
    assert fitted(array, ((), array.dtype)).shape == ()
    assert fitted(array, ((4,), array.dtype)) is None


def test_the_first_nan_that_reaches_a_result(begin):
    data, program = begin(LOOP, [1.0, -3.0], True)
    assert source_of_nan(program, data).name == "stablehlo.log"
    data, program = begin(LOOP, [1.0, np.nan], True)
    assert source_of_nan(program, data) == 0


@pytest.mark.parametrize(
    ("x", "y", "go", "source"),
    [
        (-1.0, 1.0, True, "hlo.log"),
        (1.0, -1.0, False, "hlo.sqrt"),
        (-1.0, -1.0, True, "hlo.conditional"),
        (-1.0, -1.0, False, "hlo.conditional"),
        (1.0, np.nan, False, 1),
    ],
)
def test_a_nan_is_followed_through_tuples_and_not_into_an_idle_branch(begin, x, y, go, source):
    data, program = begin(BRANCHES, [1.0, x], [1.0, y], go)
    found = source_of_nan(program, data)
    assert getattr(found, "name", found) == source


def test_no_op_is_blamed_for_a_nan_if_the_values_before_it_are_unknown(begin, monkeypatch):
    data, program = begin(CALLS.replace("add %a, %a", "log %a"), [1.0, -3.0])
    trace, last = data.trace, named(program, "multiply")[0].results[0]
    monkeypatch.setattr(data, "trace", lambda each, _: trace(each, [last]))
    assert source_of_nan(program, data) is None


def test_data_shrinks_to_what_the_bug_needs(begin):
    large = np.random.default_rng(0).uniform(-1, 1, 500)
    large[[321, 322]] = 1.2345e30, -7.7
    data, program = begin(CALLS.replace("<2x", "<500x"), large)

    def shows_bug(candidate):
        x, _ = data.arguments(candidate).values()
        return bool(((x[:-1] > 1e20) & (x[1:] < -5)).any())

    x, y = data.arguments(Simplification(program, data, shows_bug).run()).values()
    assert (x[:2].tolist(), x[2:].any()) == ([np.float32(1e30), -8], False)
    assert (is_plain(x), y.any()) == (False, False)


@pytest.mark.parametrize(("is_crash", "left"), [(False, -1), (True, 2**30)])
def test_an_index_far_out_of_bounds_stays_far_out_in_a_crash(begin, is_crash, left):
    data, program = begin(CALLS.replace("f32", "i32"), np.int32([3, 10**9]), np.int32([10**9, 5]))

    def shows_bug(candidate):
        x, _ = data.arguments(candidate).values()
        return bool(((x < 0) | (x > 7)).any())

    x, y = data.arguments(Simplification(program, data, shows_bug, is_crash).run()).values()
    assert (x.tolist(), is_plain(x), y.any()) == ([left, left], True, False)
