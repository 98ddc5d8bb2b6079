"""`reduce corpus`."""

from __future__ import annotations

import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reducer.cli.options import OUTPUT, Json, OracleName, Quiet, Verbose, takes_options
from reducer.cli.quantities import count, duration
from reducer.errors import Interrupted

if TYPE_CHECKING:
    from reducer.api import Note, Options
    from reducer.corpus import Summary
    from reducer.corpus.summary import GroupSummary

NIGHT = "The night"
MOST_LINES = 20
STYLES = {"new": "bold red", "back again": "bold magenta", "changed": "yellow", "fixed": "green"}


class Condition(str, enum.Enum):
    NEW = "new"
    BACK = "back"
    CHANGED = "changed"
    FAILING = "failing"
    ERROR = "error"


def _switch(name: str, text: str) -> object:
    return typer.Option(name, help=text, rich_help_panel=NIGHT)


Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A folder of failing programs.", show_default=False)
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="DIR",
        help="The history and the reports. By default <name>.reduced.",
        rich_help_panel=OUTPUT,
        show_default=False,
    ),
]
EveryCase = Annotated[bool, _switch("--all", "Reduce the duplicates too.")]
Retry = Annotated[bool, _switch("--retry", "Run again the cases that passed or gave an error.")]
FailOn = Annotated[
    list[Condition] | None,
    typer.Option(
        metavar="WHAT",
        help="Exit with 1 on a bug that is new, back, changed or failing, or on a case with an "
        "error. Repeatable.",
        rich_help_panel=NIGHT,
        show_default=False,
    ),
]


@takes_options(without=("resume", "overwrite"))
def corpus(
    folder: Folder,
    options: Options,
    oracle: OracleName = None,
    out: Out = None,
    every_case: EveryCase = False,
    retry: Retry = False,
    fail_on: FailOn = None,
    quiet: Quiet = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Group a folder of failing programs by bug, reduce each bug, and say what has changed."""
    from reducer.cli import terminal
    from reducer.cli.signals import stop_on_signals
    from reducer.corpus import reduce_corpus

    out = out or Path(f"{folder.resolve().name}.reduced")
    progress = terminal.console(stderr=True)

    def show(note: Note) -> None:
        progress.print(terminal.text(note.text))

    with stop_on_signals() as stop:
        summary = reduce_corpus(
            folder,
            oracle,
            out=out,
            options=options,
            every_case=every_case,
            retry=retry,
            on_event=None if quiet else show,
            stop=stop,
        )
    if json:
        terminal.print_json(summary.to_json())
    elif not quiet:
        _print(summary, out, None if verbose else MOST_LINES)
    if summary.status == "interrupted":
        raise typer.Exit(Interrupted.exit_status)
    if summary.has(
        ["back again" if each is Condition.BACK else each.value for each in fail_on or ()]
    ):
        raise typer.Exit(1)


def _facts(group: GroupSummary) -> list[tuple[str, str]]:
    facts = [(group.oracle, group.example)]
    if group.repro and group.repro.cause == "unconfirmed":
        facts.append(("unconfirmed", group.repro.explanation or "It may not be the case's bug."))
    if group.status == "fixed":
        facts.append(("releases", group.note))
    elif (repro := group.repro) and repro.finished:
        flag = [("workaround", repro.workaround or ""), ("", repro.workaround_proof or "")]
        rewrite = [("rewrite", repro.rewrite or ""), ("", repro.rewrite_proof or "")]
        facts.append(("pass", repro.guilty_pass or ""))
        facts += rewrite + flag if repro.rewrite_leads else flag + rewrite
        facts += [("behind it", blocker) for blocker in repro.blockers]
    facts += [("issue", address) for address in group.issues]
    return [(label, fact) for label, fact in facts if fact]


def _print(summary: Summary, out: Path, most: int | None) -> None:
    from reducer.cli.terminal import console, text
    from reducer.corpus.outputs.pages import headline

    results = console()
    groups = [each for each in summary.groups if each.failing or each.since == summary.night]
    for group in groups[:most]:
        size = count(group.repro.ops_after, "op") if group.repro else "no repro"
        details = f"{group.id}  {count(len(group.cases), 'case'):>9}  {size:>9}  "
        status = (f"{group.status:<14}", STYLES.get(group.status, ""))
        results.print(text(status, details, f"{headline(group):.70}"))
        for label, fact in _facts(group):
            results.print(text((f"{label:>25}  ", "dim"), fact))
    bugs = ", ".join(f"{number} {state}" for state, number in summary.counts.items() if number)
    results.print(text(("Bugs: ", "bold"), bugs or "none"))
    statuses = [case.status for case in summary.cases]
    others = [
        f", {statuses.count(status)} {words}"
        for status, words in (("error", "in error"), ("skipped", "skipped"), ("pending", "pending"))
        if status in statuses
    ]
    failing = sum(case.group is not None for case in summary.cases)
    results.print(text(("Cases: ", "bold"), f"{len(statuses)}, {failing} failing", *others))
    if ignored := summary.ignored:
        names = ", ".join(ignored[:most])
        if most and len(ignored) > most:
            names += ", ..."
        results.print(text(("Ignored, with no program found: ", "bold"), names))
    spent = f"{count(summary.oracle_calls, 'compile')} in {duration(summary.seconds)}"
    rest = "" if summary.status == "complete" else " Run it again to go on."
    results.print(text(f"{spent}. See {out / 'index.html'}.{rest}"))
