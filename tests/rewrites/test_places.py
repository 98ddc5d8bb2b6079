from reducer.rewrites.barriers import barrier
from reducer.rewrites.places import like_places, offers
from reducer.rewrites.rewrite import rewritten
from tests.programs import exported, kinds, load, reduced, render, verified

MODEL = """func.func @main(%x: tensor<4xf32> {jax.arg_info = "x"}, %z: tensor<f32>) -> (tensor<4xf32>, tensor<f32>) {
  %0 = stablehlo.negate %x : tensor<4xf32>
  %1 = stablehlo.add %0, %x : tensor<4xf32>
  %2 = stablehlo.tanh %1 : tensor<4xf32>
  %3 = stablehlo.negate %2 : tensor<4xf32>
  %4 = stablehlo.add %2, %3 : tensor<4xf32>
  %5 = stablehlo.add %4, %4 : tensor<4xf32>
  %6 = stablehlo.reduce(%5 init: %z) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return %5, %6 : tensor<4xf32>, tensor<f32>
}"""


def adds_a_negation(program):
    producer = program.graph.producer
    adds = (op for op in program.graph.ops if op.name.endswith(".add"))
    return any("negate" in producer[v].name for op in adds for v in op.operands if v in producer)


def test_the_pair_of_the_repro_is_found_in_every_layer_and_then_all_of_its_kind():
    for whole in (load(MODEL), load(exported(load(MODEL)))):
        repro = reduced(whole, adds_a_negation, check=None)
        offer = next(offers(repro, whole, [barrier]))
        near, wide = like_places(offer, repro, whole)
        assert [place.operands for place in near] == [(0,), (1,)]
        assert [place.operands for place in wide] == [(0, 1)] * 3, "not the reducer's add"
        assert not adds_a_negation(rewritten(whole, barrier, near))


def test_nothing_else_of_the_model_changes():
    whole = load(exported(load(MODEL)))
    offer = next(offers(whole, whole, [barrier]))
    before, after = (
        verified(each).splitlines() for each in (whole, rewritten(whole, barrier, offer.places))
    )
    assert len(set(before) - set(after)) == len(offer.places) == len(after) - len(before)


def test_a_loop_and_one_inside_it_are_both_rewritten():
    loop = """%{0} = stablehlo.while(%{0}_in = %{1}) : tensor<i1> cond {{ stablehlo.return %{0}_in : tensor<i1> }}
      do {{ {2} stablehlo.return %{3} : tensor<i1> }}"""
    nested = loop.format("a", "x", loop.format("b", "a_in", "", "b_in"), "b")
    whole = load(
        f"func.func @main(%x: tensor<i1>) -> tensor<i1> {{ {nested} return %a : tensor<i1> }}"
    )
    (offer,) = offers(whole, whole, [barrier])
    changed = rewritten(whole, barrier, offer.places)
    assert kinds(load(render(changed))) == ["optimization_barrier", "while"] * 2
