"""Many inputs: discovery, grouping, history, executors. See docs/corpus.md."""

from reducer.corpus.entry import reduce_corpus
from reducer.corpus.summary import Summary

__all__ = ["Summary", "reduce_corpus"]
