"""The frameworks that there are. A new one is a folder, and an entry here."""

from __future__ import annotations

from functools import partial

from reducer.faults import guarded
from reducer.frameworks.jax.framework import Jax
from reducer.frameworks.neuron.framework import Neuron
from reducer.frameworks.protocol import Framework, Reduced, ReproChecks
from reducer.frameworks.torch.framework import PyTorch
from reducer.frameworks.triton.framework import Triton
from reducer.output.python_repro import PythonRepro

FRAMEWORKS: tuple[Framework, ...] = (PyTorch(), Neuron(), Jax(), Triton())
"""Where several record one failure or can write a repro, the earlier is preferred."""


def is_library(file: str) -> bool:
    return any(framework.is_library(file) for framework in FRAMEWORKS)


def python_repro(reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
    """The first script that shows the bug, or else the first reason why there is none."""
    refusal = None
    for framework in FRAMEWORKS:
        repro = guarded(f"{framework.name} repro", partial(framework.repro, reduced, checks))
        if repro and repro.text:
            return repro
        refusal = refusal or repro
    return refusal
