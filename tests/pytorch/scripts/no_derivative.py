"""Autograd has no formula for this, whichever back end compiles it."""

import torch
from torch import nn


class Zeta(nn.Module):
    def forward(self, x):
        return torch.special.zeta(x.abs() + 2, 1.5)


model = nn.Sequential(nn.Linear(8, 8), Zeta(), nn.Linear(8, 2))
torch.compile(model)(torch.randn(4, 8)).sum().backward()
