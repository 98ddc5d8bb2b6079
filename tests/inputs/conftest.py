from __future__ import annotations

from pathlib import Path

import pytest

from reducer.inputs import find_sources


@pytest.fixture
def write(tmp_path):
    """Writes a file among the user's."""

    def write(name: str, content: str | bytes = "") -> Path:
        path = tmp_path / "user" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def find(tmp_path):
    return lambda path: find_sources(path, tmp_path / "scratch")


@pytest.fixture
def texts(write, find):
    """The programs found in a file with the given content."""
    return lambda content: [
        s.file.read_text("utf-8").strip() for s in find(write("input", content))
    ]
