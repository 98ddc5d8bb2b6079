import pytest

from reducer import faults
from reducer.dialects.shapes import Guessing, ShapeSystem
from reducer.engine.search.order import is_smaller, size_of
from reducer.formats.hlo import reader as hlo_reader
from reducer.passes.attributes import drop_attributes
from reducer.passes.element_types import plain_types
from tests import zoo
from tests.programs import exported, extents, first, load, reduced, verified


def proposals(program):
    """All that the rules alone propose."""
    system = ShapeSystem(program, Guessing.NEVER)
    assert system.consistent
    assert system.unruled == []
    found = [system.capped(cap) for cap in (1, 2, 5)]
    for extent in system.shrinkable():
        found += [
            system.shrunk(extent, limit) for limit in {1, 2, extent.size - 1} if limit < extent.size
        ]
    for each in (system, ShapeSystem(found[0], Guessing.NEVER)):
        found += [each.without_axes({unit}) for unit in each.units()]
    return [each for each in found if each]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", zoo.NAMES)
def test_what_the_rules_propose_verifies(name, seed):
    program = load(zoo.stablehlo(name, seed))
    found = proposals(program)
    for candidate in found:
        verified(candidate)
    assert is_smaller(found[0], program)
    assert size_of(found[0]).elements <= 32


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in zoo.NAMES if name != "shardy"])
def test_the_same_rules_serve_hlo(name):
    program = load(exported(load(zoo.stablehlo(name))))
    found = proposals(program)
    for candidate in found[:3] + found[3 :: max(len(found) // 10, 1)]:
        verified(candidate)
    assert is_smaller(found[0], program)


def test_linalg_and_tensor_rules_verify():
    found = proposals(load(zoo.LINALG, iree=True))
    for candidate in found:
        verified(candidate, iree=True)
    assert extents(found[0]) <= {1, 2, 3, 4, None}
    assert "tensor<?x1xf32>" in verified(found[0], iree=True)


PACKS = {
    "full tiles": ("6x64x96", "linalg.pack %x", "", "6x3x8x8x32"),
    "padded": ("6x60x90", "linalg.pack %x padding_value(%zero : f32)", "", "6x3x8x8x32"),
    "permuted": ("6x64x96", "linalg.pack %x", "outer_dims_perm = [2, 0, 1]", "3x6x8x8x32"),
    "unpacked": ("6x3x8x8x32", "linalg.unpack %x", "", "6x60x90"),
}


@pytest.mark.parametrize("name", PACKS)
def test_packing_shrinks_with_its_tiles(name):
    source, op, order, result = PACKS[name]
    source, result = f"tensor<{source}xf32>", f"tensor<{result}xf32>"
    order = order or "outer_dims_perm = [0, 2, 1]"
    text = f"""func.func @main(%x: {source}, %into: {result}, %zero: f32) -> {result} {{
      %0 = {op} {order} inner_dims_pos = [1, 2] inner_tiles = [8, 32] into %into
        : {source} -> {result}
      return %0 : {result}
    }}"""
    found = proposals(load(text, iree=True))
    for candidate in found:
        verified(candidate, iree=True)
    assert extents(found[0]) <= {1, 2}


def test_a_linalg_op_without_maps_has_no_rule_and_is_no_fault():
    text = """func.func @main(%x: tensor<2x3x3x5xf32>, %into: tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32> {
      %0 = linalg.winograd_filter_transform fmr(F_4_3) ins(%x : tensor<2x3x3x5xf32>)
        outs(%into : tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32>
      return %0 : tensor<6x6x5x2xf32>
    }"""
    met = []
    with faults.reported_to(met.append):
        system = ShapeSystem(load(text, iree=True), Guessing.NEVER)
    assert ([op.name for op in system.unruled], met) == (["linalg.winograd_filter_transform"], [])


def test_slices_and_regroupings_lose_their_axes_of_size_one():
    program = load(
        """func.func @main(%x: tensor<4x1x1xf32>, %i: index) -> (f32, tensor<4xf32>) {
          %0 = tensor.extract_slice %x[2, 0, 0] [1, 1, 1] [1, 1, 1] : tensor<4x1x1xf32> to tensor<1x1x1xf32>
          %1 = tensor.extract %0[%i, %i, %i] : tensor<1x1x1xf32>
          %2 = tensor.collapse_shape %x [[0, 1, 2]] : tensor<4x1x1xf32> into tensor<4xf32>
          return %1, %2 : f32, tensor<4xf32>
        }""",
        iree=True,
    )
    system = ShapeSystem(program, Guessing.NEVER)
    for unit in system.units():
        verified(system.without_axes({unit}), iree=True)
    text = verified(system.without_axes(system.units()), iree=True)
    assert "[2] [1] [1] : tensor<4xf32> to tensor<f32>" in text
    assert "[] : tensor<f32>" in text


def test_a_loop_of_size_one_leaves_a_linalg_generic():
    program = reduced(
        load(zoo.LINALG, iree=True), lambda p: first(p, "generic"), lambda p: verified(p, iree=True)
    )
    assert "iterator_types = []" in verified(program, iree=True)


@pytest.mark.parametrize(("name", "shape"), [("shardy", "8x1x4"), ("gspmd", "2x1x4")])
def test_sharded_axes_stay_multiples_of_their_shards(name, shape):
    smallest = ShapeSystem(load(zoo.stablehlo(name)), Guessing.NEVER).capped(1)
    assert f"%arg0: tensor<{shape}xf32>" in verified(smallest)


@pytest.mark.parametrize(
    ("needs", "size"),
    [
        (lambda n: n >= 37, 37),
        (lambda n: n % 64 == 0, 64),
        (lambda n: n == 384, 384),
        (lambda n: n > 1, 2),
    ],
)
def test_a_size_that_the_bug_needs_stays_while_the_others_shrink(needs, size):
    program = load("""
func.func @main(%a: tensor<100x384xf32>, %b: tensor<384x50xf32>) -> tensor<100x50xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<100x384xf32>, tensor<384x50xf32>) -> tensor<100x50xf32>
  return %0 : tensor<100x50xf32>
}""")

    def bug(candidate):
        op = first(candidate, "dot_general")
        axes = candidate.codec.fields(op).get("lhs_contracting_dimensions") if op else None
        return bool(axes) and needs(op.operands[0].type.dims[axes[0]])

    assert extents(reduced(program, bug)) == {size}


def test_cropping_stays_cropping():
    program = ShapeSystem(load(zoo.stablehlo("pad")), Guessing.NEVER).capped(2)
    fields = program.codec.fields(first(program, "pad"))
    assert (fields["edge_padding_low"], fields["edge_padding_high"]) == ((1, 0, -1), (-1, 0, 1))


TORCH = """
func.func @main(%x: !torch.vtensor<[4,24,8,8],f32>, %w: !torch.vtensor<[24,1,4,4],f32>) -> !torch.vtensor<[96,256],f32> {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int24 = torch.constant.int 24
  %int96 = torch.constant.int 96
  %int256 = torch.constant.int 256
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %twos = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.conv_transpose2d.input %x, %w, %none, %twos, %ones, %zeros, %int24, %ones : !torch.vtensor<[4,24,8,8],f32>, !torch.vtensor<[24,1,4,4],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int, !torch.list<int> -> !torch.vtensor<[4,24,16,16],f32>
  %sizes = torch.prim.ListConstruct %int96, %int256 : (!torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.aten.view %0, %sizes : !torch.vtensor<[4,24,16,16],f32>, !torch.list<int> -> !torch.vtensor<[96,256],f32>
  return %1 : !torch.vtensor<[96,256],f32>
}"""


def test_torch_sizes_shrink_with_the_integers_that_spell_them():
    program = ShapeSystem(load(TORCH, iree=True), Guessing.RELATED).capped(2)
    verified(program, iree=True)
    view = first(program, "aten.view")
    items = program.graph.producer[view.operands[1]].operands
    spelled = tuple(program.codec.fields(program.graph.producer[item])["value"] for item in items)
    assert view.results[0].type.dims == spelled
    assert view.operands[0].type.elements == view.results[0].type.elements <= 16
    assert ShapeSystem(program, Guessing.RELATED).consistent


def test_an_op_without_a_rule_keeps_its_shapes_unless_we_guess():
    program = load("""
func.func @main(%x: tensor<100x30xf32>) -> tensor<30x100xf32> {
  %0 = stablehlo.custom_call @mine(%x) {width = 30 : i64} : (tensor<100x30xf32>) -> tensor<30x100xf32>
  return %0 : tensor<30x100xf32>
}""")
    assert ShapeSystem(program, Guessing.NEVER).shrinkable() == []
    system = ShapeSystem(program, Guessing.RELATED)
    narrow = system.shrunk(next(each for each in system.shrinkable() if each.size == 30), 3)
    assert "{width = 3 : i64} : (tensor<100x3xf32>) -> tensor<3x100xf32>" in verified(narrow)


@pytest.mark.parametrize(("config", "is_kept"), [(', backend_config="e30="', True), ("", False)])
def test_a_neuron_kernel_keeps_its_shapes_its_types_and_its_config(config, is_kept):
    program = hlo_reader.parse(
        "HloModule m\nENTRY main {\n  x = bf16[8] parameter(0)\n  ROOT k = bf16[8] custom-call(x), "
        f'custom_call_target="AwsNeuronCustomNativeKernel"{config}\n}}'
    )
    assert (not list(plain_types(program))) == is_kept
    assert not list(drop_attributes(program))
    extents = ShapeSystem(program, Guessing.EQUAL).unknowns.extents
    assert all(extent.root.pinned for extent in extents) == is_kept
