"""A small speech model that IREE 3.14.0 refuses. It needs torch and iree-turbine."""

import iree.compiler
import torch
from iree.turbine import aot
from torch import nn


class Deltas(nn.Module):
    def forward(self, frames):
        change = torch.diff(frames, dim=1)
        return torch.cat([frames[:, 1:], change], dim=-1)


class Recognizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = Deltas()
        self.encoder = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.LayerNorm(32))
        self.letters = nn.Linear(32, 28)

    def forward(self, frames):
        return self.letters(self.encoder(self.features(frames))).log_softmax(-1)


if __name__ == "__main__":
    module = aot.export(Recognizer().eval(), args=(torch.randn(1, 50, 8),)).mlir_module
    iree.compiler.compile_str(str(module), target_backends=["llvm-cpu"])
