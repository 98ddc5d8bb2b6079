import pytest

from oracles import standalone
from reducer.formats import hlo, mlir
from reducer.formats.mlir.format import source_lines as mlir_lines
from reducer.formats.source_lines import source_lines

LIBRARY = "/env/lib/python3.11/site-packages/flax/linear.py"
MLIR = f"""
#library = loc("dense"("{LIBRARY}":90:2 to :31))
#user = loc("net"("USER":2:11 to :19))
#outer = loc("<module>"("USER":9:0))
#stack = loc(callsite(#library at callsite(#user at #outer)))
"builtin.module"() ({{
  "func.func"() <{{function_type = (f32) -> f32, sym_name = "main"}}> ({{
  ^bb0(%x: f32):
    %0 = "a.dot"(%x) : (f32) -> f32 loc("jit(net)/dot"(#stack))
    %1 = "a.bare"(%0) : (f32) -> f32 loc("input.mlir":3:1)
    %2 = "func.call"(%1) <{{callee = @where}}> : (f32) -> f32 loc(#outer)
    "func.return"(%2) : (f32) -> ()
  }}) : () -> ()
  "func.func"() <{{function_type = (f32) -> f32, sym_name = "where"}}> ({{
  ^bb0(%y: f32):
    %3 = "a.select"(%y) : (f32) -> f32 loc("select_n")
    "func.return"(%3) : (f32) -> ()
  }}) : () -> ()
}}) : () -> ()
"""
HLO = """HloModule m

FileNames
1 "train.py"
2 "{library}"

FunctionNames
1 "<module>"
2 "net"

FileLocations
1 {{file_name_id=1 function_name_id=1 line=6 end_line=66 column=2 end_column=31}}
2 {{file_name_id=1 function_name_id=2 line=5 end_line=55 column=11 end_column=21}}
3 {{file_name_id=2 function_name_id=2 line=3 end_line=33 column=21 end_column=24}}

StackFrames
1 {{file_location_id=1 parent_frame_id={0}}}
2 {{file_location_id=2 parent_frame_id={1}}}
3 {{file_location_id=3 parent_frame_id={2}}}

ENTRY main {{
  x = f32[3] parameter(0)
  t = f32[3] tanh(x), metadata={{op_name="jit(f)/tanh" stack_frame_id=3}}
  ROOT n = f32[3] negate(t), metadata={{op_name="neg" source_file="old.py" source_line=12}}
}}"""


def test_mlir_names_the_innermost_line_outside_libraries_and_its_callers(tmp_path):
    file = tmp_path / "net.py"
    file.write_text("def net(x):\n    return dense(x)\n")
    program = mlir.parse(MLIR.replace("USER", str(file)))
    first, second = source_lines(program, program)
    assert first == f"{file}:2: return dense(x) (a.dot)\n  called from {file}:9"
    assert second.startswith(f"{file}:9 (") and "a.select" in second


@pytest.mark.parametrize("parents", [(0, 1, 2), (1, 2, 3)])
def test_hlo_tables_and_metadata(parents):
    program = hlo.parse(HLO.format(*parents, library=LIBRARY))
    assert source_lines(program, program) == [
        "train.py:5 (tanh)\n  called from train.py:6",
        "old.py:12 (negate)",
    ]


def test_a_line_of_our_own_hooks_is_not_the_users():
    program = mlir.parse(MLIR.replace("USER", str(standalone.FOLDER / "torch_tracing.py")))
    assert source_lines(program, program) == []


def test_an_alias_is_followed_once():
    aliases = {f"#l{n}": f"loc(fused[#l{n + 1}, #l{n + 1}])" for n in range(5000)}
    assert list(mlir_lines("loc(#l0)", {**aliases, "#l5000": 'loc("a.py":1:2)'})) == [("a.py", 1)]


def test_without_a_line_the_pytorch_op_is_named():
    program = hlo.reader.parse(
        """HloModule m
ENTRY main {
  x = f32[3] parameter(0)
  a = f32[3] tanh(x), metadata={op_type="aten__gelu" op_name="aten__gelu"}
  b = f32[3] multiply(a, x), metadata={op_type="aten__gelu" source_file="/v/site-packages/t.py" source_line=3}
  ROOT c = f32[3] sine(b), metadata={op_type="aten__sin" source_file="net.py" source_line=7}
}"""
    )
    assert source_lines(program, program) == ["net.py:7 (sine)", "aten::gelu (tanh, multiply)"]


def test_the_pytorch_op_is_found_behind_an_alias():
    text = MLIR.replace('"net"("USER":2:11 to :19)', '"aten__mm"').replace("USER", "a.txt")
    program = mlir.reader.parse(text)
    assert source_lines(program, program) == ["aten::mm (a.dot)"]


def test_a_loop_around_an_op_is_not_its_caller():
    program = mlir.parse("""
    "builtin.module"() ({
      "a.loop"() ({
        "a.load"() : () -> () loc(callsite("kernel.py":22:0 at "main.py":57:0))
        "a.bare"() : () -> ()
      }) : () -> () loc(callsite("kernel.py":19:0 at "main.py":57:0))
    }) : () -> ()
    """)
    assert sorted(source_lines(program, program)) == [
        "kernel.py:19 (a.loop, a.bare)\n  called from main.py:57",
        "kernel.py:22 (a.load)\n  called from main.py:57",
    ]
