from oracles import Outcome
from reducer.engine.search.edits import move_of
from reducer.engine.search.explore import Verdict
from reducer.engine.search.known import KnownMoves, Retry
from reducer.passes.delete import deletion
from tests.programs import first, load

CHAIN = """
func.func @main(%0: tensor<4xf32>) -> tensor<4xf32> {
  %1 = stablehlo.sine %0 : tensor<4xf32>
  %2 = stablehlo.tanh %1 : tensor<4xf32>
  %3 = stablehlo.abs %2 : tensor<4xf32>
  return %3 : tensor<4xf32>
}"""


def after_deleting(kind, verdict):
    """What is still known of deleting the sine, once `kind` has gone."""
    program, known = load(CHAIN), KnownMoves()
    needed, other = (move_of("", deletion(first(program, each))) for each in ("sine", kind))
    known.rejected(needed, verdict, program)
    known.kept(other, other.redo(program), has_other_ops=True)
    return known, needed.key


def test_a_rejection_outlasts_a_change_elsewhere_until_the_last_round():
    known, key = after_deleting("abs", Verdict(False, Outcome("passed")))
    assert (known.keys(Retry.LIKELY), known.keys(Retry.ALL)) == ({key}, set())
    assert known.near_misses[key].stale


def test_a_rejection_is_retried_sooner_when_a_neighbour_goes_and_is_no_near_miss_any_more():
    known, key = after_deleting("tanh", Verdict(False, Outcome("passed")))
    assert (known.keys(Retry.NONE), known.keys(Retry.LIKELY)) == ({key}, set())
    assert known.near_misses == {}


def test_a_guess_is_left_for_a_later_round():
    known, key = after_deleting("abs", Verdict(False, Outcome("timeout"), guess=True))
    assert (known.keys(Retry.NONE), known.keys(Retry.LIKELY)) == ({key}, set())
