"""From what the user holds to clean program files."""

from reducer.inputs.capturing import capture
from reducer.inputs.discovery import discover
from reducer.inputs.finding import find_sources
from reducer.inputs.source import Source

__all__ = ["Source", "capture", "discover", "find_sources"]
