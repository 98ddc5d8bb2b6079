"""One reduction from start to end: read, check, reduce, report."""

from reducer.api.entry import Check, Script, check, reduce
from reducer.api.reopen import diagnose
from reducer.events import Event, Note, Progress
from reducer.options import Options
from reducer.output.result import Result

__all__ = [
    "Check",
    "Event",
    "Note",
    "Options",
    "Progress",
    "Result",
    "Script",
    "check",
    "diagnose",
    "reduce",
]
