"""report.md is the user's to edit. What they take out must stay out, of the zip too."""

from __future__ import annotations

import re
from pathlib import Path

from reducer.output.folder import STATE, OutputFolder
from reducer.report.archive import read_zip, write_zip
from reducer.report.names import REPORT

NEWER = "report.new.md"
"""Where a report goes that would have replaced an edited one."""
UNEDITED = f"{STATE}/{REPORT}"
WORD = re.compile(rb"\w{4,}")
MOST_WORDS = 8
"""More than this is a paragraph that was cut for brevity, and the first ones show that."""


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _unedited(folder: Path) -> bytes | None:
    """What report.md was written with. An earlier release kept that only in the zip."""
    return _read(folder / UNEDITED) or read_zip(folder).get(REPORT)


def write_report(text: bytes, folder: OutputFolder) -> bytes:
    """Returns what report.md holds afterwards: `text`, or else the user's edited report."""
    present, unedited = _read(folder.path / REPORT), _unedited(folder.path)
    if present is None or present in (unedited, text):
        folder.write(REPORT, text)
        folder.write(UNEDITED, text)
        (folder.path / NEWER).unlink(missing_ok=True)
        return text
    folder.write(UNEDITED, unedited or text)
    if text != unedited:
        folder.write(NEWER, text)
    return present


def carry_into_zip(folder: Path) -> bool:
    """Puts report.md as it is now into the zip. Returns whether that changed it."""
    files, present = read_zip(folder), _read(folder / REPORT)
    if present is None or files.get(REPORT, present) == present:
        return False
    output = OutputFolder(folder)
    (folder / STATE).mkdir(exist_ok=True)
    output.write(UNEDITED, _unedited(folder) or files[REPORT])
    write_zip({**files, REPORT: present}, output)
    return True


def taken_out_in_vain(folder: Path) -> list[str]:
    """The words that the user took out of the report, and that the zip still has."""
    before, after = _unedited(folder) or b"", _read(folder / REPORT) or b""
    gone = set(WORD.findall(before)) - set(WORD.findall(after))
    found = []
    for name, content in read_zip(folder).items() if gone else ():
        if words := sorted(gone.intersection(WORD.findall(content)))[:MOST_WORDS]:
            listed = b", ".join(words).decode()
            found.append(f"what you took out of the report, in {name}: {listed}")
    return found
