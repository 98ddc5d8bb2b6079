"""The summary, for programs, CI systems and people."""

from __future__ import annotations

import json

from reducer.corpus.folder import OUTPUTS, CorpusFolder
from reducer.corpus.outputs import junit, pages
from reducer.corpus.summary import Summary


def write(summary: Summary, folder: CorpusFolder) -> None:
    texts = (
        json.dumps(summary.to_json(), indent=1) + "\n",
        pages.markdown(summary),
        junit.render(summary),
        pages.html(summary),
    )
    for name, text in zip(OUTPUTS, texts, strict=True):
        folder.write(name, text)
