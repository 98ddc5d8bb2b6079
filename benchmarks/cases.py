"""The example corpus, with the compiler release and the error of each case."""

from __future__ import annotations

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import tomllib

CORPUS = Path(__file__).parents[1] / "examples" / "corpus"
TOOLCHAINS = Path(os.environ.get("REDUCE_TOOLCHAINS", Path.home() / ".cache/reduce-toolchains"))
PACKAGES = {
    "jax-0.10.2": "jax==0.10.2 jaxlib==0.10.2",
    "jax-0.4.38-cuda": "jax==0.4.38 jaxlib==0.4.38 jax-cuda12-pjrt==0.4.38 numpy==2.1.3 "
    "jax-cuda12-plugin==0.4.38 scipy==1.14.1 nvidia-cuda-nvcc-cu12==12.6.85",
    "iree-3.0.0": "iree-base-compiler==3.0.0",
    "iree-3.14.0": "iree-base-compiler==3.14.0",
}


@dataclass(frozen=True)
class Case:
    name: str
    release: str | None
    """None for a compiler on PATH."""
    error: str
    """Words that the output holds while the bug is there."""

    @property
    def input(self) -> Path:
        return next((CORPUS / self.name).glob("input.*"))

    @property
    def settings(self) -> dict:
        return tomllib.loads((CORPUS / self.name / "reduce.toml").read_text())

    def toolchain(self) -> Path | None:
        """Installs the release the first time."""
        if not self.release:
            return None
        folder = TOOLCHAINS / self.release
        if not (folder / ".ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            packages = PACKAGES[self.release].split()
            subprocess.run([folder / "bin/pip", "install", "-q", *packages], check=True)
            (folder / ".ready").touch()
        return folder


CASES = [
    Case("xla-moe-bf16-allreduce", "jax-0.10.2", "Invalid binary instruction opcode copy"),
    Case("xla-gpu-scatter-layout", "jax-0.4.38-cuda", "Binary op with incompatible shapes"),
    Case("xla-crop-window-abort", "jax-0.10.2", "Check failed: computation->Accept(this)"),
    Case("xla-spmd-ring-shift", "jax-0.10.2", "Failed after spmd-partitioning"),
    Case("iree-moe-sigfpe", "iree-3.14.0", "summarizeDispatchRegion"),
    Case("iree-unet-torch-upsample", "iree-3.14.0", "op expected reassociation map"),
    Case("iree-vit-train-reduction", "iree-3.14.0", "failed to get neutral element"),
    Case("iree-llama-tp8-affinity", "iree-3.0.0", "affinity analysis failed to converge"),
    Case("mlir-int-range-reproducer", None, "visitNonControlFlowArguments"),
]
"""Those that fail quickly and, at full size, in every run."""
