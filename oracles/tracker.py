"""Where a compiler's bugs are reported, and the fields of the form there."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tracker:
    """The headings of the report. An empty one is a field that the form lacks."""

    compiler: str = ""
    """What the title calls the compiler."""
    problem: str = "Description"
    steps: str = "Steps to reproduce"
    versions: str = "Versions"
    context: str = "Additional context"
    before_steps: tuple[tuple[str, str], ...] = ()
    """Further fields, with answers that hold for any reduced program."""
    component: str = ""
    repository: str = ""
    """OWNER/REPO on GitHub."""
    template: str = ""
    """The form's file in .github/ISSUE_TEMPLATE."""
    ids: tuple[tuple[str, str], ...] = ()
    """Each heading with the id of its field in `template`. A link fills in only such fields."""
    also_searched: tuple[str, ...] = ()
    """Other repositories in which this compiler's bugs are filed."""
