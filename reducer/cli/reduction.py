"""`reduce INPUT` and `reduce capture`."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reducer.cli.options import (
    COMPILER,
    Input,
    Json,
    OracleName,
    Out,
    Quiet,
    Verbose,
    takes_options,
)
from reducer.errors import Interrupted, ReduceError

if TYPE_CHECKING:
    from reducer.api import Options, Script

PACKED_SUFFIXES = (".gz", ".xz", ".bz2", ".zip", ".tar", ".tgz")
Flags = Annotated[
    list[str] | None,
    typer.Option(
        "--flag",
        metavar="FLAG",
        help="A flag for the compiler, as in --flag=--name=value. Repeatable.",
        rich_help_panel=COMPILER,
        show_default=False,
    ),
]


@takes_options()
def reduce(
    source: Input,
    options: Options,
    oracle: OracleName = None,
    out: Out = None,
    quiet: Quiet = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Reduce a failing program. The compiler's flags, or the command, go after --."""
    _run(Path(source), oracle, out or default_folder(source), options, quiet, verbose, json)


@takes_options()
def capture(
    options: Options,
    oracle: OracleName = None,
    flags: Flags = None,
    out: Out = None,
    quiet: Quiet = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Run the script after --, find the module that failed, and reduce it."""
    from reducer.api import Script

    if not (command := options.flags):
        raise ReduceError("No command to run. Give it after `--`, as in `-- python train.py`.")
    name = next((word for word in command if word.endswith((".py", ".sh"))), "capture")
    options = dataclasses.replace(options, flags=tuple(flags or ()))
    _run(Script(command), oracle, out or default_folder(name), options, quiet, verbose, json)


def default_folder(source: str) -> Path:
    path = Path("stdin" if source == "-" else source).absolute()
    while path.suffix in PACKED_SUFFIXES:
        path = path.with_suffix("")
    name = path.name if path.suffix == ".reduced" else path.stem  # Never the input itself.
    return Path(f"{name.strip('.') or 'input'}.reduced")


def _run(
    subject: Path | Script,
    oracle: str | None,
    out: Path,
    options: Options,
    quiet: bool,
    verbose: bool,
    json: bool,
) -> None:
    from reducer import api
    from reducer.cli import progress, summary, terminal
    from reducer.cli.signals import stop_on_signals
    from reducer.cli.stack_traces import folded_traces

    results, messages = terminal.console(), terminal.console(stderr=True)
    listener = progress.Lines(messages, quiet=quiet, verbose=verbose)
    with contextlib.ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals(lambda: listener.has_begun))
        if results.is_interactive and messages.is_interactive and not quiet:
            listener = display = stack.enter_context(
                progress.Display(messages, stop, verbose=verbose)
            )
            if isinstance(subject, Path):  # A script has the terminal to itself.
                display.show()
        if not (isinstance(subject, Path) or verbose) and sys.stderr.isatty():
            stack.enter_context(folded_traces())  # A log keeps all that the script printed.
        if json:  # What a captured script prints would spoil it.
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        result = api.reduce(subject, oracle, out=out, options=options, on_event=listener, stop=stop)
    if json:
        terminal.print_json(result.to_json())
    elif not quiet:
        summary.print_summary(results, result, out, verbose=verbose)
    if result.status == "interrupted" or (stop.is_set() and result.status != "reduced"):
        raise typer.Exit(Interrupted.exit_status)
