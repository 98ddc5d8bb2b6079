"""python inductor_relu.py [compile_error | accuracy]: PyTorch's own test switch breaks relu."""

import sys

import torch
import torch._inductor.config
from torch import nn

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = (sys.argv[1:] or ["compile_error"])[0]


class Block(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.norm, self.activation = nn.LayerNorm(32), activation
        self.up, self.down = nn.Linear(32, 64), nn.Linear(64, 32)

    def forward(self, x):
        hidden = self.activation(self.up(self.norm(x)))
        return x + self.down(hidden)


torch.manual_seed(0)
model = nn.Sequential(*(Block(nn.ReLU() if layer == 4 else nn.GELU()) for layer in range(6)))
x = torch.randn(4, 16, 32)
with torch.no_grad():
    torch.testing.assert_close(torch.compile(model)(x), model(x), atol=1e-3, rtol=1e-3)
