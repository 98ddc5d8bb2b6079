"""Small programs in each form."""

MLIR = """\
#loc1 = loc("model.py":1:2)
module @jit_f attributes {mhlo.num_partitions = 1 : i32} {
  func.func public @main(%arg0: tensor<4xf32> loc(#loc1)) -> (tensor<4xf32> {jax.result_info = "} // é"}) {
    %0 = stablehlo.sine %arg0 : tensor<4xf32> loc(#loc2)
    return %0 : tensor<4xf32>
  }
}
#loc2 = loc("model.py":3:4)
"""

FUNCTION = """\
func.func @f(%a: i32,
%b: i32)
-> i32 {
  return %a : i32
}
"""

HLO = """\
HloModule m, entry_computation_layout={(f32[4]{0})->f32[4]{0}}

FileNames
1 "model.py"

FunctionNames
1 "f"

FileLocations
1 {file_name_id=1 function_name_id=1 line=1 end_line=1 column=0 end_column=1}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%inner (a: f32[4]) -> f32[4] {
  %a = f32[4]{0} parameter(0)
  ROOT %b = f32[4]{0} sine(%a), metadata={op_name="}"}
}

ENTRY main {
  p = f32[4]{0} parameter(0)
  ROOT r = f32[4]{0} call(p), to_apply=%inner
}
"""


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2, len(content)]) + content


PROTO = (
    _field(1, b"m")
    + _field(2, b"main")
    + _field(3, _field(1, b"main") + _field(2, _field(1, b"p\r\n") + _field(2, b"parameter")))
)
"""Just enough of an HloModuleProto to be told as one."""
