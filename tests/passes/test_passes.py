"""Each pass on a small program. What it proposes must verify and be smaller."""

import pytest

from reducer.engine.search.order import is_smaller
from reducer.formats import mlir
from reducer.passes import (
    attributes,
    bodies,
    branches,
    concatenations,
    constants,
    element_types,
    forward,
    hoist,
    interface,
    mapped_inputs,
    merge,
    shapes,
    slots,
)
from tests import zoo
from tests.programs import exported, first, kinds, load, printed, render, results, verified

T = "tensor<4xf32>"


def function(body, arguments=f"%x: {T}", result=T):
    return f"func.func @main({arguments}) -> ({result}) {{\n{body}\nreturn %r : {result}\n}}"


def proposed(propose, program, iree=False):
    found = results(propose, program)
    assert found
    for candidate in found:
        verified(candidate, iree)
        assert is_smaller(candidate, program)
    return found


@pytest.fixture(params=["mlir", "hlo"])
def either(request):
    return lambda source: load(source) if request.param == "mlir" else load(exported(load(source)))


def test_inlining_drops_a_callee_with_its_last_call(either):
    program = either(zoo.stablehlo("call"))
    once = proposed(hoist.inline_calls, program)[0]
    (twice,) = proposed(hoist.inline_calls, once)
    assert [len(each.graph.functions) for each in (program, once, twice)] == [2, 2, 1]


def test_a_loop_gives_way_to_its_body_or_its_condition(either):
    body, condition = proposed(hoist.lift_control_flow, either(zoo.stablehlo("while")))
    assert "while" not in kinds(body) + kinds(condition)
    assert "add" in kinds(body)
    assert "compare" in kinds(condition)


def test_a_reducer_can_become_the_program(either):
    (lifted,) = proposed(hoist.lift_bodies, either(zoo.stablehlo("reduce_window")))
    assert set(kinds(lifted)) - {"constant", "broadcast_in_dim"} == {"maximum"}


def test_a_carried_value_can_go(either):
    def carried(program):
        return sum(1 for value in first(program, "while").operands for _ in value.type.leaves())

    program = either(zoo.stablehlo("while"))
    found = results(slots.drop_carried_values, program)
    assert (carried(program), min(map(carried, found))) == (4, 3)
    for candidate in found:
        verified(candidate)


@pytest.mark.parametrize(
    ("name", "kind", "operands"), [("sort", "sort", 1), ("reduce", "reduce", 2)]
)
def test_a_variadic_op_loses_one_input(either, name, kind, operands):
    for candidate in results(slots.drop_lanes, either(zoo.stablehlo(name))):
        verified(candidate)
        assert {len(op.operands) for op in candidate.graph.ops if op.name.endswith(f".{kind}")} == {
            operands
        }
    assert candidate


def test_a_case_loses_each_branch(either):
    found = proposed(branches.drop_branches, either(zoo.stablehlo("case")))
    assert [{"sine", "negate", "reverse"} - set(kinds(each)) for each in found] == [
        {"reverse"},
        {"negate"},
        {"sine"},
    ]


def test_a_concatenation_gets_shorter_and_its_users_follow(either):
    source = function(
        f"%0 = stablehlo.concatenate %x, %y, %x, dim = 0 : ({T}, tensor<3xf32>, {T}) -> tensor<11xf32>\n%r = stablehlo.negate %0 : tensor<11xf32>",
        f"%x: {T}, %y: tensor<3xf32>",
        "tensor<11xf32>",
    )
    found = proposed(concatenations.shorten_concatenations, either(source))
    assert [first(each, "negate").results[0].type.dims for each in found] == [(7,), (8,), (7,)]


def test_a_chain_that_ends_in_the_type_that_it_started_with_is_bypassed(either):
    source = function(
        f"%0 = stablehlo.reshape %x : ({T}) -> tensor<2x2xf32>\n%1 = stablehlo.abs %0 : tensor<2x2xf32>\n"
        f"%2 = stablehlo.reshape %1 : (tensor<2x2xf32>) -> {T}\n%r = stablehlo.negate %2 : {T}"
    )
    assert [kinds(each) for each in proposed(forward.forward_operands, either(source))] == [
        ["negate"],
        ["reshape", "reshape", "negate"],
    ]


def test_a_bypass_that_only_deletes_the_op_is_left_to_deletion():
    def bypassed(last):
        source = function(f"%0 = stablehlo.abs %x : {T}\n%r = stablehlo.add %0, {last} : {T}")
        return [kinds(each) for each in results(forward.forward_operands, load(source))]

    assert (bypassed("%0"), bypassed("%x")) == ([], [["add"]])


TWINS = function(
    f"%a = stablehlo.constant dense<[1.0, 2.0, 3.0, 4.0]> : {T}\n%b = stablehlo.constant dense<[1.0, 2.0, 3.0, 4.0]> : {T}\n"
    f"%0 = stablehlo.add %x, %a : {T}\n%1 = stablehlo.multiply %y, %b : {T}\n%r = stablehlo.subtract %0, %1 : {T}",
    f"%x: {T}, %y: {T}, %unused: tensor<i1>",
)


def test_equal_constants_and_arguments_merge():
    assert [
        kinds(each).count("constant") for each in proposed(merge.merge_equal_ops, load(TWINS))
    ] == [1]
    (merged,) = proposed(merge.merge_arguments, load(TWINS))
    assert first(merged, "add").operands[0] is first(merged, "multiply").operands[0]


def test_ops_on_arguments_of_one_type_merge_before_constants_do():
    body = (
        f"%a = stablehlo.sine %x : {T}\n%b = stablehlo.sine %y : {T}\n"
        f"%r = stablehlo.add %a, %b : {T}"
    )
    (merged,) = proposed(merge.merge_equal_tensors, load(function(body, f"%x: {T}, %y: {T}")))
    assert kinds(merged) == ["sine", "add"]
    assert results(merge.merge_equal_tensors, load(TWINS)) == []


def test_dropping_all_results_together_leaves_one_of_each_op():
    program = load(
        f"func.func @main(%x: {T}) -> ({T}, {T}, {T}) {{\n%r = stablehlo.sine %x : {T}\n"
        f"return %r, %r, %r : {T}, {T}, {T}\n}}"
    )
    for edit in list(interface.drop_results(program)):
        program = edit.apply(program) or program
    assert program.graph.entries[0].blocks[0].yielded == first(program, "sine").results


def test_a_regrouping_goes_with_the_last_axis_that_it_removes():
    wide, flat = "tensor<1x?xf32>", "tensor<?xf32>"
    source = function(
        f"%0 = tensor.collapse_shape %x [[0, 1]] : {wide} into {flat}\n%r = math.exp %0 : {flat}",
        f"%x: {wide}",
        flat,
    )
    (found,) = proposed(shapes.drop_unit_dimensions, load(source, iree=True), iree=True)
    assert kinds(found) == ["exp"]


def test_values_are_not_merged_once_their_types_differ():
    unit = "tensor<1xf32>"
    program = load(
        f"func.func @main(%x: {unit}, %y: {unit}) -> ({unit}, tensor<f32>) {{\n"
        f"%a = stablehlo.sine %x : {unit}\n%b = stablehlo.reshape %y : ({unit}) -> tensor<f32>\n"
        f"return %a, %b : {unit}, tensor<f32>\n}}"
    )
    (edit,) = merge.merge_arguments(program)
    flatter = proposed(shapes.drop_unit_dimensions, program)
    assert edit.apply(program)
    assert [edit.apply(each) for each in flatter] == flatter


def test_constants_become_arguments_or_splats(either):
    program = either(TWINS)
    assert (
        len(
            proposed(constants.constants_to_arguments, program)[0]
            .graph.entries[0]
            .blocks[0]
            .arguments
        )
        == 4
    )
    splat = proposed(constants.splat_constants, program)[0]
    assert splat.codec.literal(first(splat, "constant")).number == 1


def test_a_computed_constant_is_folded():
    source = function(
        f"%0 = stablehlo.iota dim = 0 : {T}\n%1 = stablehlo.sine %0 : {T}\n%r = stablehlo.add %x, %1 : {T}"
    )
    assert [kinds(each) for each in proposed(constants.fold_to_constants, load(source))] == [
        ["constant", "add"],
        ["constant", "sine", "add"],
    ]


def test_weights_go_all_at_once():
    source = function(f"%w = util.global.load @w : {T}\n%r = arith.addf %x, %w : {T}")
    source += f'util.global private @w = dense_resource<w> : {T}\n{{-# dialect_resources: {{builtin: {{w: "0x04000000{"0000803F" * 4}"}}}} #-}}'
    as_arguments, as_splats = proposed(constants.strip_weights, load(source, iree=True), iree=True)
    assert kinds(as_arguments) == ["addf"]
    assert "0x04" not in render(as_splats)


def test_unused_arguments_and_spare_results_go():
    assert "i1" not in verified(proposed(interface.drop_arguments, load(TWINS))[0])
    program = load(zoo.stablehlo("top_k"))
    assert [
        len(each.graph.entries[0].blocks[0].yielded)
        for each in proposed(interface.drop_results, program)
    ] == [1, 1]


def test_a_body_is_emptied():
    program = load(zoo.stablehlo("reduce"))
    assert "select" not in kinds(
        min(
            proposed(bodies.simplify_bodies, program),
            key=lambda each: kinds(each).count("select") + len(first(each, "reduce").operands),
        )
    )


def test_odd_element_types_become_plain(either):
    narrow = "tensor<4xbf16>"
    source = function(
        f"%c = stablehlo.constant dense<0xFF80> : {narrow}\n%r = stablehlo.add %x, %c : {narrow}",
        f"%x: {narrow}",
        narrow,
    )
    (found,) = proposed(element_types.plain_types, either(source))
    assert "bf16" not in render(found)


def test_a_torch_dtype_operand_follows_its_type():
    half, single = "!torch.vtensor<[4],f16>", "!torch.vtensor<[4],f32>"
    source = function(
        f"%d = torch.constant.int 5\n%r = torch.prims.convert_element_type %x, %d : {single}, !torch.int -> {half}",
        f"%x: {single}",
        half,
    )
    (found,) = proposed(element_types.plain_types, load(source, iree=True), iree=True)
    assert "torch.constant.int 6" in verified(found, iree=True)


def test_a_mesh_goes_with_the_last_sharding():
    source = 'sdy.mesh @mesh = <["a"=2]>\n' + function(
        f"%r = stablehlo.abs %x : {T}",
        f'%x: {T} {{sdy.sharding = #sdy.sharding<@mesh, [{{"a"}}]>}}',
    )
    assert [kinds(each) for each in proposed(attributes.drop_attributes, load(source))] == [["abs"]]


def test_locations_go():
    program = mlir.parse(
        printed(function(f'%r = stablehlo.abs %x : {T} loc("secret")'), locations=True)
    )
    assert [
        "secret" in render(each) for each in proposed(attributes.drop_locations, program)
    ].count(False) == 1
    assert "loc(" not in render(attributes.without_locations(program))


def test_a_dimension_of_size_one_goes(either):
    (found,) = proposed(shapes.drop_unit_dimensions, either(zoo.stablehlo("transpose")))
    assert found.codec.fields(first(found, "transpose"))["permutation"] == (1, 0, 2)


def test_an_input_that_a_linalg_body_does_not_read_goes():
    maps = ", ".join(["affine_map<(d0) -> (d0)>"] * 3)
    source = function(
        f'%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}} ins(%x, %x : {T}, {T}) outs(%x : {T}) {{\n'
        f"^bb0(%a: f32, %b: f32, %c: f32):\nlinalg.yield %b : f32\n}} -> {T}"
    )
    (found,) = proposed(mapped_inputs.drop_unread_inputs, load(source, iree=True), iree=True)
    assert len(first(found, "generic").operands) == 2


def test_a_fold_keeps_a_factor_and_takes_the_last_operand_that_varies():
    program = load("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = stablehlo.abs %x : tensor<2xf32>
      %1 = stablehlo.sine %0 : tensor<2xf32>
      %2 = stablehlo.negate %1 : tensor<2xf32>
      %half = stablehlo.constant dense<0.5> : tensor<f32>
      %3 = stablehlo.broadcast_in_dim %half, dims = [] : (tensor<f32>) -> tensor<2xf32>
      %4 = stablehlo.multiply %2, %3 : tensor<2xf32>
      return %4 : tensor<2xf32>
    }""")
    assert [edit.description for edit in constants.fold_to_constants(program)] == [
        "with a constant 1 in place of stablehlo.broadcast_in_dim",
        "with a constant 0.5 in place of stablehlo.broadcast_in_dim",
        "with a constant 1 in place of stablehlo.negate",
    ]
