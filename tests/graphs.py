"""Exported PyTorch graphs, as torch 2.13.0 gave them."""

import json

from oracles.standalone import torch_text
from reducer.formats.fx.codec import FxCodec
from reducer.formats.fx.conversion import to_program

LIBRARY = "/env/lib/python3.11/site-packages"
STACK = [
    [f"{LIBRARY}/torch/nn/modules/rnn.py", 1400],
    [f"{LIBRARY}/transformers/models/tagger/modeling_tagger.py", 116],
    [f"{LIBRARY}/transformers/utils/generic.py", 900],
    ["/home/me/train.py", 18],
]
ORIGIN = json.dumps({"stack": STACK, "module": ["encoder.rnn", "GRU"]})

TAGGER = f"""\
# torch graph 1
def f0(x0: f32[1, 6, 16], x1: f32[2]):
    v2: (f32[1, 16], i64[1, 16]) = aten.max.dim(x0, 1)
    v3: f32[()] = aten.select.int(x1, 0, 0)
    v4: f32[1, 16] = aten.mul.Tensor(v2[0], v3)
    return (v4,)
def main(x5: i64[1, 6](dynamic=[1])):
    w6: f32[100, 16] = parameter(stored=0)
    w7: f32[48, 16] = parameter(stored=1)
    w8: f32[48] = parameter(stored=2)
    w9: f32[2] = buffer(values=[1.0, 2.0])
    v10: f32[1, 6, 16](dynamic=[1]) = aten.embedding(w6, x5)
    v11: f32[1, 1, 16] = aten.zeros([1, 1, 16], dtype=torch.float32, device=torch.device('cpu'))
    v12: (f32[1, 6, 16], f32[1, 1, 16]) = aten.gru.input(v10, v11, [w7, w7, w8, w8], True, 1, \
0.0, True, False, True)  # {ORIGIN}
    v13: (f32[1, 16],) = higher_order.wrap_with_set_grad_enabled(False, f0, v12[0], w9)
    aten._assert_tensor_metadata(v13[0], dtype=torch.float32)
    v14: b8[1, 16] = aten.gt.Scalar(v13[0], 0)
    v15: f32[1, 16] = aten.masked_fill.Scalar(v13[0], v14, -inf)
    v16: f32[16, 1](order=[1, 0]) = aten.einsum('a_ -> _ a # 16', [v15])
    return (v16, v12[1])
"""
POOL = """\
# torch graph 1
def main(x0: f32[1, 1, 2, 2]):
    v1: f32[1, 1, 2, 2] = aten.avg_pool2d(x0, [3, 3], [2, 2], [1, 1], True)
    return (v1,)
"""


def program_of(text, toolchain=None):
    return to_program(torch_text.parse(text), FxCodec(toolchain))


def op_named(program, name):
    return next(op for op in program.graph.ops if op.name == name)
