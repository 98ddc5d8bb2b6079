"""`reduce attach`: posts the report as a comment, through the `gh` program."""

from __future__ import annotations

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from reducer.errors import ReduceError
from reducer.report.markdown import BODY_LIMIT

REPOSITORY = r"(?P<repository>\w[\w.-]*/[\w.-]+)"
SHORT_FORM = re.compile(rf"{REPOSITORY}#(?P<number>[1-9]\d*)", re.A)
URL = re.compile(
    rf"https?://(?:www\.)?(?P<host>\w[\w.-]*)/{REPOSITORY}/(?:issues|pull)/(?P<number>[1-9]\d*)"
    r"(?:[/?#]\S*)?",
    re.A,
)
GITHUB = "github.com"
REPORT, ZIP = "report.md", "repro.zip"
GH_SECONDS = 120
DECLINED = 1


@dataclass(frozen=True)
class Destination:
    repository: str
    number: str
    host: str = GITHUB

    @classmethod
    def parse(cls, text: str) -> Destination:
        if match := SHORT_FORM.fullmatch(text) or URL.fullmatch(text):
            return cls(**match.groupdict())
        raise ReduceError(f"{text!r} names no issue. Write OWNER/REPO#N, or the issue's URL.")

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.repository}/issues/{self.number}"


def attach(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The output folder of a reduction.")
    ],
    issue: Annotated[str, typer.Argument(metavar="ISSUE", help="OWNER/REPO#N, or its URL.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Post without asking.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be posted, and stop.")
    ] = False,
) -> None:
    """Post the report to a GitHub issue, through the gh program."""
    from reducer.cli.terminal import console, text
    from reducer.report.result import Result

    destination, result = Destination.parse(issue), Result.load(folder)
    if REPORT not in result.bundle:
        raise ReduceError(
            f"{folder} holds no report, since its result was never confirmed. "
            "Finish the reduction: run the same command with --resume."
        )
    body, messages = _read_report(folder), console(stderr=True)
    console().print(text(body))
    for each in result.private:
        messages.print(text((f"Still private: {each}", "yellow")))
    upload = f"GitHub's API takes no files, so drag {folder / ZIP} into the comment."
    if dry_run:
        messages.print(text(f"Nothing was posted. It would go to {destination.url}. {upload}"))
        return
    if not (gh := shutil.which("gh")):
        raise ReduceError(
            f"GitHub's program gh is not on PATH, so nothing was posted. Paste {folder / REPORT} "
            f"into a comment at {destination.url}, and drag {folder / ZIP} into it."
        )
    if not (yes or _is_confirmed(destination)):
        messages.print("Nothing was posted.")
        raise typer.Exit(DECLINED)
    messages.print(text(f"Posted: {_post(gh, destination, body) or destination.url}\n{upload}"))


def _read_report(folder: Path) -> str:
    """From the file, which the user may have edited."""
    file = folder / REPORT
    try:
        body = file.read_text(encoding="utf-8", errors="replace")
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
        return typer.confirm(f"Post this to {destination.url}?", err=True)
    except typer.Abort:
        raise ReduceError("No answer, so nothing was posted. Give --yes to post.") from None


def _post(gh: str, destination: Destination, body: str) -> str:
    """Returns the comment's address."""
    repository = f"{destination.host}/{destination.repository}"
    argv = [gh, "issue", "comment", destination.number, "--repo", repository, "--body-file", "-"]
    try:
        done = subprocess.run(
            argv,
            input=body,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=GH_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ReduceError(
            f"gh gave no answer in {GH_SECONDS} s. Look at {destination.url} before you try again."
        ) from None
    except OSError as error:
        raise ReduceError(f"Cannot run {gh}: {error.strerror}. Install it again.") from None
    if done.returncode:
        raise ReduceError(
            f"gh could not post to {destination.url}: {done.stderr.strip()[-500:]}\n"
            "Check the issue's number, and your login with `gh auth status`."
        )
    return done.stdout.strip()
