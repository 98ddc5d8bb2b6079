"""Runs a compiler on a file and says how it failed."""

from oracles.outcome import Outcome, Signature
from oracles.protocol import Form, Limits, Oracle, Preparation, Repro, Settings, SetupError
from oracles.registry import create, names
from oracles.toolchain import Toolchain

__all__ = [
    "Form",
    "Limits",
    "Oracle",
    "Outcome",
    "Preparation",
    "Repro",
    "Settings",
    "SetupError",
    "Signature",
    "Toolchain",
    "create",
    "names",
]
