"""A branch on data, which torch.export refuses."""

import torch


class Gate(torch.nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


torch.export.export(Gate(), (torch.ones(3),))
