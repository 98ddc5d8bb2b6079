import ml_dtypes
import numpy as np
import pytest

from oracles.standalone.mismatch import LOST_NAN, VALUES, Expectation


def kind(got, want, *moved, dtype="f4", **rules):
    got, want, *moved = ([np.array(each).astype(dtype)] for each in (got, want, *moved))
    pairs = [(want, each) for each in moved]
    difference = Expectation.of(want, "", pairs=pairs, **rules).worst(got)
    return difference and difference.kind


@pytest.mark.parametrize("modelled", [False, True])
@pytest.mark.parametrize(
    ("got", "want", "dtype"),
    [
        ([-30, -1e9], [20, -1e9], "f4"),
        ([-0.008], [0.008], "f2"),
        ([-1e-9], [1e-9], "f4"),
        ([0.9995, 2], [1.0005, 2], "f4"),
        ([1.25, -3e4], [1, -3e4], ml_dtypes.bfloat16),
        ([2**60 + 1], [2**60], "i8"),
    ],
)
def test_each_element_is_held_to_its_own_size(got, want, dtype, modelled):
    assert kind(got, want, dtype=dtype, modelled=modelled) == VALUES


def test_a_mask_that_rounding_moves_lends_nothing_to_its_neighbours():
    assert kind([-30, -1e9, -1e9], [20, -1e9, -1e9], [20, -1e9 + 128, -1e9 - 128]) == VALUES


def test_an_element_may_move_as_far_as_rounding_was_seen_to_move_it():
    assert kind([2e-4, 1], [1e-4, 1]) == VALUES
    assert kind([2e-4, 1], [1e-4, 1], [0, 1], [2e-4, 1]) is None
    assert kind([1e-4, 1.01], [1e-4, 1], [0, 1], [2e-4, 1]) == VALUES


def test_a_few_elements_may_jump_where_others_were_seen_to():
    want = np.ones(100)
    seen, few, many, far = (want.copy() for _ in range(4))
    seen[0], few[1:3], many[1:20], far[1] = -1, -1, -1, 1000
    assert [kind(got, want, seen, want) for got in (few, many, far)] == [None, VALUES, VALUES]
    assert kind(few, want, seen, want, strays=False) == VALUES


def test_garbage_is_one_kind_and_a_lost_nan_another():
    assert {kind([each], [1]) for each in (np.nan, np.inf, 1e30)} == {VALUES}
    assert kind([1], [np.nan]) == LOST_NAN
    assert kind([1], [np.nan], nans_count=False) is None


def test_an_infinity_counts_only_where_overflow_is_modelled():
    assert [kind([0], [-np.inf], modelled=each) for each in (False, True)] == [None, VALUES]


def test_what_a_choice_changes_is_not_compared():
    want, got = [np.int32([1, 2, 3])], [np.int32([7, 2, 3])]
    expectation = Expectation.of(want, "", choices=[[np.int32([0, 2, 3])]])
    assert (expectation.worst(got), expectation.compared(got)) == (None, 2)


def test_a_wider_tolerance_also_widens_what_cancellation_explains():
    case = ([1.001, 1e-3], [1, 0], [1, 1e-6], [1, -1e-6])
    assert [kind(*case, tolerances=each) for each in ({}, {"f32": 1e-2})] == [VALUES, None]


def test_integers_without_a_sign_of_their_own_are_compared_by_their_bits():
    assert not Expectation.of([np.uint32([2**32 - 1])], "").worst([np.int32([-1])])
