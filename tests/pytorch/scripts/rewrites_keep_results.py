"""python rewrites_keep_results.py WORKAROUND: each rewrite gives eager's results for any shape."""

import random
import runpy
import sys

import torch
from torch.nn import functional

apply = runpy.run_path(sys.argv[1])["apply"]
CASES = (
    ("decompose", "aten.diff.default", lambda x: torch.diff(x, dim=-1)),
    ("decompose", "aten.div_.Tensor", lambda x: x.clone().div_(x.abs() + 1)),
    ("decompose", "aten._weight_norm.default", lambda x: torch._weight_norm(x, x[:, :1, :1, :1])),
    (
        "decompose",
        "aten.upsample_bicubic2d.vec",
        lambda x: functional.interpolate(x, scale_factor=2, mode="bicubic"),
    ),
    ("reshape", "aten.squeeze.dims", lambda x: x.transpose(2, 3)[:1, :1].squeeze((0, 1))),
    ("reshape", "aten.unsqueeze.default", lambda x: x.transpose(0, 3).unsqueeze(2)),
)


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def kinds(program):
    return {str(node.target) for node in program.graph.nodes}


random.seed(0)
torch.manual_seed(0)
for rewrite, op, function in CASES * 3:
    x = torch.randn([random.randint(2, 5) for _ in range(4)])
    program = torch.export.export(Wrapped(function), (x,))
    rewritten = apply(program, **{rewrite: [op]})
    assert op in kinds(program) - kinds(rewritten), op
    torch.testing.assert_close(rewritten.module()(x), function(x), atol=1e-5, rtol=1e-4)
