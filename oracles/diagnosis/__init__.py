"""What can be asked of a compiler about a failure. See docs/oracles.md."""

from oracles.diagnosis.diagnoser import (
    Diagnoser,
    Packages,
    PassCommand,
    PassRun,
    Probe,
    Role,
    Switch,
    Trace,
)

__all__ = ["Diagnoser", "Packages", "PassCommand", "PassRun", "Probe", "Role", "Switch", "Trace"]
