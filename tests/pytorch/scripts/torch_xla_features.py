"""A healthy model on torch_xla. The script then fails, as it does when its compiler has."""

import torch
import torch_xla
from torch import nn


class Head(nn.Module):
    def forward(self, x):
        return torch.cumsum(x * torch.arange(x.shape[-1], device=x.device), dim=-1)


model = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), Head(), nn.Linear(8, 2)).to("xla")
result = model(torch.randn(3, 6).to("xla"))
torch_xla.sync(wait=True)
raise SystemExit(1)
