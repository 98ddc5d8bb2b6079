"""The whole model, rewritten until it passes, in the form that its user can take."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.diagnosis.inquiry import Finding
from reducer.engine.rewriting.through import Rewriting, RewritingEnd
from reducer.engine.rewriting.versions import STEM
from reducer.formats.loading import format_of

PARTLY = f"partly-{STEM}"


@dataclass(frozen=True)
class Rewritten(Finding):
    rewriting: Rewriting
    copies: Mapping[str, Path] = field(default_factory=dict)
    """For the output folder, by name. The first is the one to take."""
    call: str = ""
    """The line that uses it, if it is code."""
    lacks_data: bool = False
    """The input lacked some constants."""


def handed_over(rewriting: Rewriting, files: CandidateFiles, lacks_data: bool) -> Rewritten:
    """`files` writes programs as the user's input was written."""
    if not rewriting.steps:
        return Rewritten(rewriting)
    version, is_cured = rewriting.version, rewriting.ending is RewritingEnd.CURED
    folder = Path(tempfile.mkdtemp(dir=version.folder))
    if code := format_of(version.program).hand_over(version.program):
        (folder / code.name).write_text(code.text, encoding="utf-8")
        return Rewritten(rewriting, {code.name: folder / code.name}, code.call)
    name = STEM if is_cured else PARTLY
    if version.model:
        # The model names its data's file, which so cannot be renamed.
        model, *data = version.model.files()
        copies = {f"{name}{model.suffix}": model} | {each.name: each for each in data}
        return Rewritten(rewriting, copies)
    target = folder / f"{name}{files.suffix}"
    if files.form == "pb":
        shutil.copyfile(files.file(version.program), target)
    else:
        files.readable(version.program, target)
    return Rewritten(rewriting, {target.name: target}, lacks_data=lacks_data)
