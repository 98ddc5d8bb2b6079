"""Reads from the finished bundle what is still the user's own."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

from oracles.flags import FILE_MARK, group_flags, is_output
from oracles.results import INPUTS_FILE
from reducer.passes.private import leftovers
from reducer.report.evidence import Evidence
from reducer.report.flags import own_values
from reducer.report.names import SETTINGS
from reducer.report.portable_repro import our_scripts
from reducer.report.redaction import Redaction, quoted_in


@dataclass(frozen=True)
class Audit:
    evidence: Evidence
    redaction: Redaction
    removed: Set[str]
    """The texts that the program has lost. They may come back in an error, or in a side program."""

    def echoes(self, content: bytes) -> list[str]:
        """What a file holds of the texts that were left out of the program and of the command."""
        text = content.decode(errors="replace")
        texts = (*quoted_in(text, self.removed), *self.redaction.withheld_in(text))
        return [f'the text "{each}"' for each in texts]

    def still_private(self, files: Mapping[str, bytes], own: Set[str]) -> list[str]:
        """`files` are those of the zip, and `own` the names of any that are the user's."""
        found = leftovers(self.evidence.program)
        if INPUTS_FILE in files:
            found += map(data_words, self.evidence.own_arguments)
        found += (f"your file {name}" for name in files if name in own)
        found += _own_words(json.loads(files[SETTINGS])["settings"], files)
        for name, content in files.items():
            if content in our_scripts():  # Its words are ours, whichever the model has too.
                continue
            traces = (*self.redaction.traces(content), *self.echoes(content))
            found += (f"{each} in {name}" for each in traces)
        return list(dict.fromkeys(found))


def data_words(position: int) -> str:
    return f"values from your data, in argument {position} of {INPUTS_FILE}"


def _own_words(settings: Mapping[str, list[str]], files: Mapping[str, bytes]) -> Iterator[str]:
    """Those of the command. Files that it names are listed as files."""
    if "run_with" in settings:  # It may name a host, or a user.
        yield "the command of --run-with"
    words = settings["command"][1:] if "command" in settings else settings.get("flags", [])
    for flag in group_flags(words):
        values = (each for each in own_values(flag) if each != FILE_MARK and each not in files)
        if any(values) and not is_output(flag):
            yield f"{shlex.join(flag)} in the command"
