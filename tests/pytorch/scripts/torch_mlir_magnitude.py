"""torch-mlir fails to lower the magnitude of a complex number."""

import torch
from torch import nn
from torch_mlir import fx


class Magnitude(nn.Module):
    def forward(self, pairs):
        return torch.view_as_complex(pairs).abs()


model = nn.Sequential(nn.Linear(4, 2), nn.Tanh(), Magnitude(), nn.Linear(5, 3))
fx.export_and_import(model, torch.randn(3, 5, 4), output_type="linalg-on-tensors")
