import re

from reducer.formats import hlo, mlir
from reducer.report.picture import MOST_OPS, mermaid
from tests.cli.workbench import program

HLO = """HloModule m
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT add = f32[] add(a, b)
}
ENTRY main {
  x = f32[6,6]{1,0} parameter(0)
  y = f32[] parameter(1)
  ROOT r = f32[6,6]{1,0} reduce-window(x, y), window={size=1x1}, to_apply=sum
}"""


def named(parsed, name):
    return next(op for op in parsed.graph.ops if op.name == name)


def test_ops_shapes_edges_and_blame():
    parsed = mlir.parse(program(length=2, bad=1))
    lines = [line.strip() for line in mermaid(parsed, named(parsed, "standin.bad")).split("\n")]
    assert 'n2["standin.bad<br>tensor#60;4xf32#62;"]' in lines
    assert [line for line in lines if "-->" in line] == ["n0 --> n1", "n1 --> n2", "n2 --> n3"]
    assert lines[-1] == "class n2 blamed"


def test_hlo_is_spelled_as_hlo_and_linked_to_what_it_calls():
    picture = mermaid(hlo.parse(HLO), None)
    (window,) = re.findall(r'(n\d+)\["reduce-window<br>f32#91;6,6#93;"\]', picture)
    (body,) = re.findall(r'subgraph (n\d+)\["sum"\]', picture)
    assert f"{window} -.- {body}" in picture and "blamed" not in picture


def test_a_big_program_is_shown_around_the_blamed_op():
    parsed = mlir.parse(program(length=500, bad=200))
    picture = mermaid(parsed, named(parsed, "standin.bad"))
    assert picture.count("standin.") == MOST_OPS
    assert "standin.good199" in picture and f"and {500 - MOST_OPS} more ops" in picture


def test_a_label_cannot_end_early():
    parsed = mlir.parse(program(1, 0).replace("tensor<4xf32>", '!a.b<"]; click `x`">'))
    labels = re.findall(r'\["(.*)"\]', mermaid(parsed, None))
    assert len(labels) == 3 and not set('"]`') & set("".join(labels))
