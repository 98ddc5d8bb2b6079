"""`reduce attach`: posts the report as a new issue, or as a comment."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reducer.cli.github import Destination, Gh, form_link, search_link
from reducer.errors import ReduceError
from reducer.report.markdown import BODY_LIMIT, title_and_body

if TYPE_CHECKING:
    from reducer.output.result import Result

REPORT, ZIP = "report.md", "repro.zip"
DECLINED = 1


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
        bool, typer.Option("--dry-run", help="Show what would be posted, and stop.")
    ] = False,
) -> None:
    """Post the report on GitHub, through the gh program."""
    from reducer.cli.terminal import console, text
    from reducer.output.posted import record_post
    from reducer.output.result import Result

    destination, result = Destination.parse(issue), Result.load(folder)
    if REPORT not in result.bundle:
        raise ReduceError(
            f"{folder} holds no report, since its run ended early. "
            f"Write one with `reduce diagnose {folder}`, or go on with --resume."
        )
    report, gh = _read_report(folder), Gh.find()
    title, body = title_and_body(report)
    if not (title or destination.number):
        raise ReduceError(f"{folder / REPORT} has no title. Begin it with a line `# TITLE`.")
    console().print(text(report))
    # The user may have taken a word out of the report, and then it must not be sent in a search.
    searches = [each for each in result.sharing.get("searches", ()) if _holds(report, each)]
    searches = searches or [[title]]
    if gh and not destination.number:
        _list_duplicates(gh, destination, searches)
    _warn(result, folder)
    upload = f"GitHub's API takes no files, so drag {folder / ZIP} into it."
    if dry_run:
        _say(f"Nothing was posted. It would go to {destination.url}. {upload}")
    if not gh and not (dry_run and destination.number):
        if destination.number:
            raise ReduceError(
                f"GitHub's program gh is not on PATH, so nothing was posted. "
                f"Paste {folder / REPORT} into a comment at {destination.url}, "
                f"and drag {folder / ZIP} into it."
            )
        link, is_filled = form_link(destination, title, body, result.sharing.get("tracker", {}))
        paste = "" if is_filled else f"paste {folder / REPORT}, which is too long for a link, "
        _say("GitHub's program gh is not on PATH, so nothing was posted.")
        _say(f"Look for a duplicate:\n  {search_link(destination, searches[0])}")
        _say(f"Then open the form, {paste}and drag {folder / ZIP} into it:\n  {link}")
    if dry_run or not gh:
        return
    if not (yes or _is_confirmed(destination)):
        _say("Nothing was posted.")
        raise typer.Exit(DECLINED)
    url = (
        gh.comment(destination, report)
        if destination.number
        else gh.create(destination, title, body)
    )
    _say(f"Posted: {url}\n{upload}")
    record_post(folder, url, "comment" if destination.number else "issue")


def _say(words: str, style: str = "") -> None:
    from reducer.cli.terminal import console, text

    console(stderr=True).print(text((words, style)))


def _holds(report: str, phrases: list[str]) -> bool:
    return all(each in report for each in phrases)


def _list_duplicates(gh: Gh, destination: Destination, searches: list[list[str]]) -> None:
    try:
        found = gh.similar(destination, searches)
    except ReduceError as error:
        link = search_link(destination, searches[0])
        _say(f"{error}\nSo look for a duplicate yourself: {link}", "yellow")
        return
    if not found:
        _say(f"No likely duplicate was found in {destination.repository}.")
        return
    _say(f"Likely duplicates. To add to one, attach to {destination.repository}#N:", "bold")
    for each in found:
        _say(f"  #{each.number} ({each.state.lower()}) {each.title}\n    {each.url}")


def _warn(result: Result, folder: Path) -> None:
    from reducer.cli.summary import print_warnings
    from reducer.cli.terminal import console
    from reducer.output.posted import posted_urls

    for each in result.private:
        _say(f"Still private: {each}", "yellow")
    for each in posted_urls(folder):
        _say(f"Already posted: {each}", "yellow")
    print_warnings(console(stderr=True), result)


def _read_report(folder: Path) -> str:
    """From the file, which the user may have edited."""
    file = folder / REPORT
    try:
        body = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ReduceError(
            f"{file}: {error.strerror}. Write it again: run the reduction with --resume."
        ) from None
    if len(body) > BODY_LIMIT:
        raise ReduceError(
            f"{file} has {len(body):,} characters, and GitHub takes {BODY_LIMIT:,}. Shorten it."
        )
    return body


def _is_confirmed(destination: Destination) -> bool:
    try:
        what = "a comment" if destination.number else "a new issue"
        return typer.confirm(f"Post this as {what} at {destination.url}?", err=True)
    except typer.Abort:
        raise ReduceError("No answer, so nothing was posted. Give --yes to post.") from None
