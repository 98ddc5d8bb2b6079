"""posted.json: where `reduce attach` has posted a folder's report."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec

from reducer.output.folder import STATE, OutputFolder

NAME, VERSION = "posted.json", 1


class Post(msgspec.Struct):
    url: str
    kind: str


class Posted(msgspec.Struct):
    version: int = VERSION
    posts: list[Post] = []


def posted_urls(folder: Path) -> list[str]:
    """Oldest first."""
    return [post.url for post in _posts(folder)]


def record_post(folder: Path, url: str, kind: Literal["issue", "comment"]) -> None:
    posted = Posted(posts=[*_posts(folder), Post(url, kind)])
    (folder / STATE).mkdir(exist_ok=True)
    OutputFolder(folder).write(NAME, msgspec.json.encode(posted) + b"\n")


def _posts(folder: Path) -> list[Post]:
    """A damaged record must not stop a post or a nightly run, so it counts as none."""
    try:
        return msgspec.json.decode((folder / NAME).read_bytes(), type=Posted).posts
    except (OSError, msgspec.DecodeError):
        return []
