"""The frameworks that users write models in: capturing a script, and a repro in their words."""

from reducer.frameworks.capturing import capture
from reducer.frameworks.protocol import Reduced, ReproChecks, ScriptRun
from reducer.frameworks.registry import is_library, python_repro

__all__ = ["Reduced", "ReproChecks", "ScriptRun", "capture", "is_library", "python_repro"]
