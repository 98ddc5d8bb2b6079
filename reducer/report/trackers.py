"""The fields of each compiler's bug form."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tracker:
    compiler: str
    problem: str
    steps: str
    versions: str
    context: str
    before_steps: tuple[tuple[str, str], ...] = ()
    """Further fields, with answers that hold for any reduced program."""
    component: str = ""


GENERIC = Tracker("", "Description", "Steps to reproduce", "Versions", "Additional context")
JAX = Tracker("XLA", "Description", "Steps to reproduce", "System info", "Additional context")
IREE = Tracker(
    "iree-compile",
    "What happened?",
    "Steps to reproduce your issue",
    "Version information",
    "Additional context",
    component="What component(s) does this issue relate to?",
)
NEURON = Tracker(
    "neuronx-cc",
    "Describe the bug",
    "Reproduction Steps",
    "Release version",
    "Logs/Context/Additional Information",
    (
        ("Model Name", "None is needed: the program below stands alone."),
        ("Describe the workload type", "Compilation only."),
        ("Instance Type", "Any that runs the compiler. The command below names the target."),
    ),
)
BY_NAME = {"xla": JAX, "iree": IREE, "iree-compile": IREE, "iree-opt": IREE, "neuronx-cc": NEURON}
"""By oracle, or by the program that the `command` oracle runs."""
