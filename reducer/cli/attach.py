"""`reduce attach`: posts the report as a new issue, or as a comment."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reducer.cli.github import Destination, Gh, form_link, search_link
from reducer.errors import ReduceError
from reducer.report.markdown import BODY_LIMIT, title_and_body
from reducer.report.names import REPORT, ZIP

if TYPE_CHECKING:
    from reducer.output.result import Result

DECLINED = 1
NO_GH = "GitHub's program gh is not on PATH, so nothing was posted."
TITLE_WORD = re.compile(r"\w{4,}")
SEARCHED_TITLE_WORDS = 2
"""An issue must hold every word of a search, so more would seldom find one."""


def attach(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The output folder of a reduction.")
    ],
    issue: Annotated[
        str,
        typer.Argument(
            metavar="WHERE",
            help="OWNER/REPO for a new issue, OWNER/REPO#N for a comment, or a URL.",
        ),
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Post without asking.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be posted, and send nothing.")
    ] = False,
) -> None:
    """Post the report on GitHub, through the gh program."""
    from reducer.cli.terminal import console, text
    from reducer.output.posted import record_post
    from reducer.output.result import Result

    destination, result = Destination.parse(issue), Result.load(folder)
    report, gh = _read_report(result, folder), Gh.find()
    title, body = title_and_body(report)
    if not (title or destination.number):
        raise ReduceError(f"{folder / REPORT} has no title. Begin it with a line `# TITLE`.")
    console().print(text(report))
    _warn(result, folder)
    tracker = result.sharing.get("tracker", {})
    places, searches = destination.with_siblings(tracker), _searches(result, report, title)
    upload = f"GitHub's API takes no files, so drag {folder / ZIP} into it."
    if dry_run:
        _say(f"Nothing was posted or sent. It would go to {destination.url}. {upload}")
    elif not gh and destination.number:
        raise ReduceError(
            f"{NO_GH} Paste {folder / REPORT} into a comment at {destination.url}, "
            f"and drag {folder / ZIP} into it."
        )
    elif not gh:
        _say(NO_GH)
    if dry_run or not gh:
        if not destination.number:
            _say_search_links("Look for a duplicate:", places, searches)
            link, is_filled = form_link(destination, title, body, tracker)
            paste = "" if is_filled else f"paste {folder / REPORT}, "
            _say(f"To post it by hand, open the form, {paste}and drag {folder / ZIP} into it:")
            _say(f"  {link}")
        return
    # A search sends words of the report too, so it waits for the answer.
    what = "a comment" if destination.number else "a new issue, unless it has a duplicate,"
    if not yes:
        _ask(f"Post this as {what} at {destination.url}?")
    if destination.number:
        url = gh.comment(destination, report)
    else:
        if _may_have_duplicates(gh, places, searches) and not yes:
            _ask("Post it all the same?")
        url = gh.create(destination, title, body)
    _say(f"Posted: {url}\n{upload}")
    record_post(folder, url, "comment" if destination.number else "issue")


def _say(words: str, style: str = "") -> None:
    from reducer.cli.terminal import console, text

    console(stderr=True).print(text((words, style)))


def _searches(result: Result, report: str, title: str) -> list[list[str]]:
    """Only words that the report has, since the user may have taken one out."""
    stored = result.sharing.get("searches", ())
    held = [each for each in stored if all(phrase in report for phrase in each)]
    longest = sorted(dict.fromkeys(TITLE_WORD.findall(title)), key=len, reverse=True)
    return held or [longest[:SEARCHED_TITLE_WORDS] or [title]]


def _say_search_links(words: str, places: list[Destination], searches: list[list[str]]) -> None:
    _say("\n  ".join([words, *(search_link(places, each) for each in searches)]))


def _may_have_duplicates(gh: Gh, places: list[Destination], searches: list[list[str]]) -> bool:
    """Lists them."""
    try:
        found = [each for place in places for each in gh.similar(place, searches)]
    except ReduceError as error:
        _say(str(error), "yellow")
        _say_search_links("So look for a duplicate yourself:", places, searches)
        return True
    if found:
        _say("Possible duplicates. To add to one, attach to its address:", "bold")
    else:
        _say(f"No duplicate was found in {' or '.join(each.repository for each in places)}.")
    for each in found:
        _say(f"  #{each.number} ({each.state.lower()}) {each.title}\n    {each.url}")
    return bool(found)


def _warn(result: Result, folder: Path) -> None:
    from reducer.cli.summary import print_warnings
    from reducer.cli.terminal import console
    from reducer.output.posted import posted_urls
    from reducer.report import edits

    if edits.carry_into_zip(folder):
        _say(f"{folder / ZIP} now holds the report as you have edited it.")
    for each in (*result.private, *edits.taken_out_in_vain(folder)):
        _say(f"Still private: {each}", "yellow")
    if (folder / edits.NEWER).is_file():
        _say(f"{folder / edits.NEWER} has findings that came after your edits.", "yellow")
    for each in posted_urls(folder):
        _say(f"Already posted: {each}", "yellow")
    print_warnings(console(stderr=True), result)


def _read_report(result: Result, folder: Path) -> str:
    """From the file, which the user may have edited."""
    from reducer.report.script import argument

    file, command = folder / REPORT, shlex.join(["reduce", "diagnose", argument(folder)])
    if REPORT not in result.bundle:
        raise ReduceError(
            f"{folder} holds no report, since its run ended early. "
            f"Write one with `{command}`, or go on with --resume."
        )
    try:
        body = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ReduceError(f"{file}: {error.strerror}. Write it again with `{command}`.") from None
    if len(body) > BODY_LIMIT:
        raise ReduceError(
            f"{file} has {len(body):,} characters, and GitHub takes {BODY_LIMIT:,}. Shorten it."
        )
    return body


def _ask(question: str) -> None:
    """Returns only on a yes."""
    try:
        is_confirmed = typer.confirm(question, err=True)
    except typer.Abort:
        raise ReduceError("No answer, so nothing was posted. Give --yes to post.") from None
    if not is_confirmed:
        _say("Nothing was posted.")
        raise typer.Exit(DECLINED)
