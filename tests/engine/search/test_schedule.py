"""Each stage of the schedule alone, walked with a predicate and no gate."""

from functools import partial

import pytest

from reducer.dialects.structure import counts
from reducer.engine.search import schedule
from reducer.engine.search.order import is_smaller, size_of
from reducer.engine.search.steps import finish, sequence
from tests.generated import generate
from tests.programs import extents, first, kinds, load

PAIR = """
func.func @mine(%x: tensor<300x300xf16>) -> tensor<300x300xf16> {
  %0 = stablehlo.sine %x : tensor<300x300xf16>
  %1 = stablehlo.tanh %0 : tensor<300x300xf16>
  return %1 : tensor<300x300xf16>
}"""


def walk(search, program, bug):
    """What the search ends on, and the moves that would have cost a compile."""
    moves, step = [], search(program, finish)
    while step:
        move, candidate = step.proposal.move, step.proposal.build()
        is_tried = candidate and (move.renames or is_smaller(candidate, step.base))
        moves += [move] if is_tried else []
        if is_tried and bug(candidate):
            program, step = candidate, step.kept(candidate)
        else:
            step = step.rejected()
    return program, moves


def names(moves):
    return list(dict.fromkeys(move.pass_name for move in moves))


@pytest.fixture(scope="module")
def planted():
    program = load(generate(0, count=120, depth=0))
    op = [op for op in program.graph.entries[0].blocks[0].ops if op.operands][70]
    return program, op, lambda candidate: op.uid in candidate.graph.op_by_uid


def test_the_opening_tries_the_hint_before_halving(planted):
    program, op, bug = planted
    result, moves = walk(schedule.opening([op.uid]), program, bug)
    assert names(moves) == ["hint"]
    assert size_of(result).ops < 12
    assert names(walk(schedule.opening([]), program, bug)[1]) == ["halve"]


def test_the_coarse_stage_leaves_a_handful_of_ops(planted):
    program, _, bug = planted
    result, moves = walk(sequence([schedule.descending(), schedule.narrowing()]), program, bug)
    assert size_of(result).ops < 12
    assert len(moves) < 15


def test_a_fine_round_deletes_ops_and_leaves_the_rest_to_simplifying():
    rough, _ = walk(schedule.fine(()), load(PAIR), lambda p: first(p, "tanh"))
    assert (kinds(rough), extents(rough)) == (["tanh"], {300})
    result, moves = walk(schedule.simplifying(()), rough, lambda p: first(p, "tanh"))
    assert (names(moves)[:3], extents(result)) == (["shrink shapes", "tidy", "plain types"], set())


def test_a_round_repeats_no_known_move():
    program = load(PAIR)
    for stage in (schedule.fine, schedule.simplifying, partial(schedule.polishing, precision=64)):
        _, moves = walk(stage(()), program, lambda p: False)
        assert len(moves) > 1
        assert walk(stage({move.key for move in moves} - {None}), program, lambda p: False)[1] == []


def test_inlining_costs_one_call_however_many_calls_there_are():
    body = "\n".join(f"%{n + 1} = call @f(%{n}) : (tensor<f32>) -> tensor<f32>" for n in range(12))
    program = load(
        f"func.func @main(%0: tensor<f32>) -> tensor<f32> {{\n{body}\nreturn %12 : tensor<f32>\n}}\n"
        "func.func private @f(%0: tensor<f32>) -> tensor<f32> {\n"
        + "".join(f"%{n + 1} = stablehlo.abs %{n} : tensor<f32>\n" for n in range(20))
        + "return %20 : tensor<f32>\n}"
    )
    _, moves = walk(schedule.descending(), program, lambda p: kinds(p).count("call") == 12)
    assert sum("inline" in move.pass_name for move in moves) == 1


def test_scrubbing_changes_only_names():
    program = load(PAIR)
    result, moves = walk(schedule.scrubbing(), program, lambda p: True)
    assert all(move.renames for move in moves)
    assert "mine" not in result.graph.symbols
    assert sum(map(counts, result.graph.ops)) == 2
