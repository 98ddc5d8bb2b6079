"""What a framework hands to the report."""

from __future__ import annotations

from dataclasses import dataclass

JAX_REPRO, TORCH_REPRO = "jax_repro.py", "torch_repro.py"
PYTHON_REPROS = (JAX_REPRO, TORCH_REPRO)


@dataclass(frozen=True)
class PythonRepro:
    """The result as a script in the user's framework."""

    name: str
    """Of its file: one of `PYTHON_REPROS`."""
    text: str | None = None
    """None if no script was seen to show the bug."""
    note: str = ""
    """Why there is no script, or what was not checked."""
    needs_inputs: bool = False
    """It reads the result's inputs.npz."""
