"""repro.zip. It has no dates or owners."""

from __future__ import annotations

import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

from reducer.output.folder import OutputFolder
from reducer.report.names import ZIP


def mode_of(content: bytes) -> int:
    return 0o755 if content.startswith(b"#!") else 0o644


def write_zip(files: Mapping[str, bytes], folder: OutputFolder) -> None:
    with folder.replacing(ZIP) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | mode_of(content)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)


def read_zip(folder: Path) -> dict[str, bytes]:
    """Empty if the folder has none that can be read."""
    try:
        with zipfile.ZipFile(folder / ZIP) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except (OSError, zipfile.BadZipFile):
        return {}
