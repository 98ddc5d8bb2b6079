"""posted.json: where `reduce attach` has posted a folder's report."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Literal

from reducer.output.folder import STATE, OutputFolder

NAME, VERSION = "posted.json", 1


def posted_urls(folder: Path) -> list[str]:
    """Oldest first."""
    return [post["url"] for post in _posts(folder)]


def record_post(folder: Path, url: str, kind: Literal["issue", "comment"]) -> None:
    posts = [*_posts(folder), {"url": url, "kind": kind}]
    (folder / STATE).mkdir(exist_ok=True)
    OutputFolder(folder).write(NAME, json.dumps({"version": VERSION, "posts": posts}) + "\n")


def _posts(folder: Path) -> list[dict[str, str]]:
    """A damaged record must not stop a post or a nightly run, so it counts as none."""
    try:
        posts = json.loads((folder / NAME).read_bytes())["posts"]
        return [{"url": str(post["url"]), "kind": str(post["kind"])} for post in posts]
    except (OSError, ValueError, KeyError, TypeError):
        return []
