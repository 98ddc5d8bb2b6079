"""Keyword arguments, a dynamic batch, a helper function, and iree-compile as a subprocess."""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from iree.turbine import aot
from torch import nn


def deltas(frames):
    return torch.diff(frames, dim=1)


class Features(nn.Module):
    def forward(self, frames):
        return torch.cat([frames[:, 1:], deltas(frames)], dim=-1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.features, self.head = nn.Linear(6, 8), Features(), nn.Linear(16, 3)

    def forward(self, frames, scale):
        with torch.no_grad():
            scale = scale.abs()
        return {"logits": self.head(self.features(self.first(frames))) * scale}


shapes = {"frames": {0: torch.export.Dim("batch")}, "scale": None}
args, kwargs = (torch.randn(4, 10, 6),), {"scale": torch.randn(3)}
output = aot.export(Net(), args=args, kwargs=kwargs, dynamic_shapes=shapes, strict_export=False)
with tempfile.TemporaryDirectory() as folder:
    output.save_mlir(f"{folder}/net.mlir")
    compiler = Path(sys.executable).with_name("iree-compile")
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    subprocess.run([compiler, "net.mlir", *flags, "-o", "net.vmfb"], cwd=folder, check=True)
