"""From what the user holds to clean program files."""

from reducer.inputs.corpus_cases import discover
from reducer.inputs.parsing import as_read_by
from reducer.inputs.source import Source
from reducer.inputs.sources import find_sources

__all__ = ["Source", "as_read_by", "discover", "find_sources"]
