import ast
from dataclasses import replace

import pytest

from oracles.standalone import torch_python, torch_sizes, torch_text
from reducer.dialects.shapes import Guessing
from reducer.engine.search.order import is_smaller, size_of
from reducer.formats.fx.workaround import workaround_text
from reducer.formats.loading import FX, format_of
from reducer.formats.source_lines import source_lines
from reducer.passes import attributes, constants, delete, element_types, hoist, shapes
from reducer.passes.cutting.cut import cut
from reducer.passes.private import leftovers
from reducer.rewrites import exported
from reducer.rewrites.rewrite import RewriteSite, rewritten
from tests.graphs import POOL, TAGGER, op_named, program_of


def test_a_graph_is_written_as_it_was_read():
    program = program_of(TAGGER)
    assert format_of(program) is FX
    assert FX.render(program) == TAGGER
    assert size_of(program).ops == 15


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("v1: f32[1] = torch.load('x')", "expected an op"),
        ("v1: f32[1] = operator.attrgetter('x')", "expected an op"),
        ("v1: f32[1] = aten.neg.__class__(x0)", "expected an op"),
        ("v1: f32[1] = aten.neg(open('x'))", "expected a literal"),
        ("v1: f32[1] = aten.neg(torch.os.sep)", "expected a literal"),
        ("v1: f32[1] = aten.neg(**x0)", "written out"),
        ("v1: f32[1] = aten.neg(v7)", "defined above"),
        ("v1: f33[1] = aten.neg(x0)", "expected a type"),
        ("v1: f32[1](order=[3]) = aten.neg(x0)", "an order of all axes"),
        ("w1: f32[1] = parameter(values=x0)", "expected a literal"),
        ("import os", "expected an op"),
        ("v1: f32[1] = aten.neg(x0", "never closed"),
    ],
)
def test_anything_but_ops_on_literals_is_refused_by_its_line(line, said):
    with pytest.raises(torch_text.Malformed, match=rf"^3: .*{said}"):
        torch_text.parse(f"# torch graph 1\ndef main(x0: f32[1]):\n    {line}\n    return ()\n")


def test_a_later_version_is_refused():
    with pytest.raises(torch_text.Malformed, match="later release"):
        torch_text.parse(POOL.replace("graph 1", "graph 2"))


def test_windows_line_ends_change_nothing():
    assert torch_text.parse(TAGGER.replace("\n", "\r\n")) == torch_text.parse(TAGGER)


@pytest.mark.parametrize(
    "simplify",
    [
        delete.delete_ops,
        constants.strip_weights,
        constants.splat_constants,
        constants.fold_to_constants,
        hoist.inline_calls,
        attributes.drop_attributes,
    ],
)
def test_the_passes_give_smaller_graphs_that_are_python(simplify):
    program = program_of(TAGGER)
    candidates = [edit.apply(program) for edit in simplify(program)]
    assert any(each and is_smaller(each, program) for each in candidates)
    for candidate in filter(None, candidates):
        graph = torch_text.parse(FX.render(candidate))
        ast.parse("\n".join(torch_python.model_source(graph).lines))


def test_weights_become_arguments_and_are_listed_until_then():
    program = program_of(TAGGER)
    assert "the data of fx.parameter" in leftovers(program)
    stripped = next(constants.strip_weights(program)).apply(program)
    assert "stored" not in FX.render(stripped)
    assert "f32[100, 16]" in FX.render(stripped).partition("def main")[2].partition("\n")[0]


def test_a_cut_keeps_an_axis_dynamic_until_that_is_dropped():
    program = program_of(TAGGER)
    program = cut(program, [op_named(program, "aten.embedding")])
    assert "def main(x5: f32[1, 6, 16](dynamic=[1])):" in FX.render(program)
    (edit,) = (each for each in attributes.drop_attributes(program) if "dyn" in each.description)
    assert "dynamic" not in FX.render(edit.apply(program))


def test_another_element_type_reaches_the_arguments_of_ops():
    program = program_of(TAGGER.replace("f32", "bf16").replace("float32", "bfloat16"))
    plain = element_types.with_element(program, "bf16", "f32")
    assert "aten.zeros([1, 1, 16], dtype=torch.float32" in FX.render(plain)


class Elementwise:
    """A stand-in for torch, for which every op gives the shape of the first argument."""

    def resized(self, text, slot, limit):
        graph = torch_sizes.changed(torch_text.parse(text), {slot: limit})
        nodes = [replace(node, types=(graph.main.arguments[0][1],)) for node in graph.main.nodes]
        return torch_text.render(graph.with_main(replace(graph.main, nodes=tuple(nodes))))


def test_a_dial_takes_its_shapes_from_the_toolchain_and_keeps_identities():
    program = program_of(POOL, Elementwise())
    dial = shapes.dials(program, Guessing.RELATED)[0]
    assert dial.description == "axis 2 of operand 0 of aten.avg_pool2d"
    smaller = dial.turned(program, 1)
    assert FX.render(smaller) == POOL.replace("1, 1, 2, 2", "1, 1, 1, 2")
    assert smaller.graph.value_by_uid.keys() == program.graph.value_by_uid.keys()
    assert dial.size(smaller) == 1


def test_the_guesses_include_sizes_in_proportion():
    graph = torch_text.parse(TAGGER)
    slots = torch_sizes.slots(graph)
    width = next(index for index, slot in enumerate(slots) if slot.size == 16)
    texts = [
        torch_text.render(torch_sizes.changed(graph, change))
        for change in torch_sizes.together(slots, width, 2)
    ]
    assert any("f32[6, 2] = param" in text and "zeros([1, 1, 2]" in text for text in texts)
    assert all("a # 16" in text for text in texts)


def test_a_dynamic_axis_stays_above_one():
    slots = torch_sizes.slots(torch_text.parse(TAGGER))
    assert not list(torch_sizes.changes(slots, 1, 1))


def test_the_line_is_the_innermost_of_model_code_even_in_a_library():
    program = program_of(TAGGER)
    assert source_lines(program, program) == [
        "/env/lib/python3.11/site-packages/transformers/models/tagger/modeling_tagger.py:116"
        " (aten.gru.input)\n  in the module encoder.rnn (GRU)\n  called from /home/me/train.py:18"
    ]


def test_rewrites_mark_an_op_and_a_reshape_follows_only_a_decomposition():
    program = program_of(POOL)

    def marked(program, rewrite):
        return rewritten(program, rewrite, [RewriteSite(op_named(program, "aten.avg_pool2d"))])

    assert FX.digest(marked(program, exported.as_reshape)) == FX.digest(program)
    both = marked(marked(program, exported.decomposed), exported.as_reshape)
    assert next(torch_text.parse(FX.render(both)).nodes).rewrites == ("decompose", "reshape")


def test_the_workaround_has_its_lists_and_needs_only_torch():
    many = [f"aten.op{number}.default" for number in range(30)]
    text = workaround_text({"decompose": ["aten.gru.input"], "reshape": [], "by_the_route": many})
    module = ast.parse(text)
    lists = [each.value for each in module.body if isinstance(each, ast.AnnAssign)]
    assert list(map(ast.literal_eval, lists)) == [["aten.gru.input"], [], many]
    assert "oracles" not in text
    assert "reducer" not in text
