"""`reduce diagnose`."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from reducer.cli.options import Json, Quiet, Verbose, takes_options
from reducer.errors import Interrupted, ReduceError
from reducer.options import Options

OWN_OPTIONS = (
    "budget",
    "jobs",
    "scheduler",
    "timeout",
    "memory",
    "scrub",
    "diagnose",
    "compiler",
    "opt_tool",
    "allow_commands",
)

Folder = Annotated[
    Path | None, typer.Argument(metavar="DIR", help="The output folder.", show_default=False)
]
Releases = Annotated[
    str,
    typer.Option(
        metavar="all|V,V,...",
        help="Download and try published releases. With `all`, find where the bug came and went.",
        show_default=False,
    ),
]
Toolchains = Annotated[
    list[Path] | None,
    typer.Option(
        "--toolchain",
        metavar="DIR",
        help="An environment to try it in. Repeatable.",
        show_default=False,
    ),
]
FreeCache = Annotated[bool, typer.Option("--free-cache", help="Remove the downloaded releases.")]


@takes_options(without=[name for name in Options.__dataclass_fields__ if name not in OWN_OPTIONS])
def diagnose(
    options: Options,
    folder: Folder = None,
    releases: Releases = "",
    toolchains: Toolchains = None,
    free_cache: FreeCache = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    json: Json = False,
) -> None:
    """Find the guilty pass, a workaround or a good release for an earlier result."""
    from oracles.diagnosis.releases import cache_folder, emptied_cache
    from reducer import api
    from reducer.cli import progress, summary, terminal
    from reducer.cli.signals import stop_on_signals

    if folder is None and not free_cache:
        raise ReduceError("Name the output folder of a reduction: reduce diagnose DIR.")
    if options.flags:
        raise ReduceError("`reduce diagnose` takes the flags of the run. Give none after `--`.")
    results, messages = terminal.console(), terminal.console(stderr=True)
    if folder:
        listener = progress.Lines(messages, quiet=quiet, verbose=verbose)
        with contextlib.ExitStack() as stack:
            stop = stack.enter_context(stop_on_signals(lambda: listener.has_begun))
            if results.is_interactive and messages.is_interactive and not quiet:
                listener = stack.enter_context(progress.Display(messages, stop, verbose=verbose))
            result = api.diagnose(
                folder,
                releases=releases,
                toolchains=toolchains or (),
                options=options,
                on_event=listener,
                stop=stop,
            )
        if json:
            terminal.print_json(result.to_json())
        elif not quiet:
            summary.print_summary(results, result, folder, verbose=verbose)
        if stop.is_set():
            raise typer.Exit(Interrupted.exit_status)
    if free_cache:
        freed = emptied_cache()
        if not quiet:
            messages.print(terminal.text(f"Freed {freed >> 20:,} MiB in {cache_folder()}."))
