"""A function that is called twice is traced once, so its ops have the first call's frames."""

from reducer.formats import mlir
from reducer.formats.source_lines import advice_for, source_lines
from reducer.ir.rewrite import replace_ops
from reducer.passes import hoist
from reducer.passes.cutting.cut import cut

T = "tensor<4xf32>"
TWINS = f"""
"builtin.module"() ({{
  "func.func"() <{{function_type = ({T}, {T}) -> ({T}, {T}), sym_name = "main"}}> ({{
  ^bb0(%a: {T}, %b: {T}):
    %0 = "func.call"(%a) <{{callee = @helper}}> : ({T}) -> {T} loc("/m/twin.py":10:1)
    %1 = "stablehlo.abs"(%0) : ({T}) -> {T} loc("/m/twin.py":10:9)
    %2 = "func.call"(%b) <{{callee = @helper}}> : ({T}) -> {T} loc("/m/twin.py":11:1)
    %3 = "stablehlo.sine"(%2) : ({T}) -> {T} loc("/m/twin.py":12:1)
    "func.return"(%1, %3) : ({T}, {T}) -> ()
  }}) : () -> ()
  "func.func"() <{{function_type = ({T}) -> {T}, sym_name = "helper"}}> ({{
  ^bb0(%x: {T}):
    %0 = "stablehlo.negate"(%x) : ({T}) -> {T} loc(callsite("/m/twin.py":7:1 at "/m/twin.py":10:1))
    "func.return"(%0) : ({T}) -> ()
  }}) : () -> ()
}}) : () -> ()
"""


def read(tmp_path, text):
    (tmp_path / "program.mlir").write_text(text)
    return mlir.reader.read(tmp_path / "program.mlir")


def without_first_call(program):
    calls = [op for op in program.graph.ops if op.name == "func.call"]
    return cut(program, [calls[0], *program.graph.users[calls[0].results[0]]])


def lines_of_helper(program, original):
    return next(each for each in source_lines(program, original) if "negate" in each)


def test_the_call_that_remains_is_named(tmp_path):
    original = read(tmp_path, TWINS)
    expected = "/m/twin.py:7 (stablehlo.negate)\n  called from /m/twin.py:11"
    program = without_first_call(original)
    assert lines_of_helper(program, original) == expected
    inlined = next(hoist.inline_calls(program)).apply(program)
    assert not any(op.name == "func.call" for op in inlined.graph.ops)
    assert lines_of_helper(inlined, original) == expected


def test_both_calls_are_named_where_nothing_tells_them_apart(tmp_path):
    original = read(tmp_path, TWINS)
    alone = original.with_root(replace_ops(original.root, {original.graph.entries[0].uid: []}))
    assert lines_of_helper(alone, original).endswith(
        "called from /m/twin.py:10\n  or called from /m/twin.py:11"
    )


def test_mlir_from_pytorch_names_a_library_line_or_says_how_to_get_lines(tmp_path):
    frames = '"/e/site-packages/torch/nn/functional.py":5:0 at "/e/site-packages/timm/vit.py":9:0'
    text = TWINS.replace('"stablehlo.sine"', '"torch.aten.sin"')
    program = read(tmp_path, text.replace('"/m/twin.py":12:1', f"callsite({frames})"))
    assert "/e/site-packages/timm/vit.py:9 (torch.aten.sin)" in source_lines(program, program)
    assert "enable_debug_info=True" in advice_for(program)
    assert not advice_for(read(tmp_path, TWINS))
