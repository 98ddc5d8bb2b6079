import pytest

from reducer.engine.search.order import size_of
from reducer.passes.cutting.outline import Outline
from tests.layered import layered, looped
from tests.programs import exported, first, kinds, load, verified


def paths(program, length):
    """The kinds along each path through the data flow."""
    graph = program.graph
    found = {(op,) for op in graph.ops if op.results and not op.regions}
    for _ in range(length - 1):
        found = {
            (graph.producer[value], *path)
            for path in found
            for value in path[0].operands
            if value in graph.producer
        }
    return {tuple(op.name for op in path) for path in found}


def distinct(program, depth, exact=False):
    outline = Outline(program.graph)
    return outline.keeping(program, outline.with_sources(outline.firsts(depth, exact), depth))


@pytest.mark.parametrize("model", [layered, looped])
def test_the_distinct_ops_hold_every_short_path_in_a_fraction_of_the_model(model):
    program = model()
    sample = distinct(program, 3)
    verified(sample)
    assert paths(sample, 4) == paths(program, 4)
    assert size_of(sample).ops < size_of(program).ops / 8


def test_a_loop_is_opened_in_hlo_too_and_keeps_its_condition():
    sample = distinct(load(exported(looped())), 3)
    verified(sample)
    assert first(sample, "while") and first(sample, "compare")
    assert size_of(sample).ops < 80


def test_sizes_make_a_difference_only_if_asked():
    program = load(
        """
func.func @main(%a: tensor<2xf32>, %b: tensor<3xf32>, %c: tensor<2xf16>)
    -> (tensor<2xf32>, tensor<3xf32>, tensor<2xf16>) {
  %0 = stablehlo.abs %a : tensor<2xf32>
  %1 = stablehlo.abs %b : tensor<3xf32>
  %2 = stablehlo.abs %c : tensor<2xf16>
"""
        + "".join(f"%x{n} = stablehlo.abs %a : tensor<2xf32>\n" for n in range(20))
        + """
  return %0, %1, %2 : tensor<2xf32>, tensor<3xf32>, tensor<2xf16>
}"""
    )
    assert kinds(distinct(program, 1)) == ["abs"] * 2
    assert kinds(distinct(program, 1, exact=True)) == ["abs"] * 3


def test_stretches_with_their_sources_leave_no_short_path_out():
    program = looped(8)
    outline = Outline(program.graph)
    stretches = outline.stretches(8)
    assert [op for stretch in stretches for op in stretch] == outline.pieces
    windows = [outline.keeping(program, outline.with_sources(each, 3)) for each in stretches]
    assert set().union(*(paths(window, 4) for window in windows)) == paths(program, 4)
    assert max(size_of(window).ops for window in windows) < size_of(program).ops / 5
