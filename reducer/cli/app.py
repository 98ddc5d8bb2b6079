"""The commands, with their examples."""

from __future__ import annotations

from typing import Annotated

import typer

from reducer.cli.attach import attach
from reducer.cli.check import check
from reducer.cli.corpus import corpus
from reducer.cli.diagnose import diagnose
from reducer.cli.group import DEFAULT, Commands, Default, Subcommand
from reducer.cli.reduction import capture, reduce


def _examples(*lines: str) -> str:
    return "\n".join(lines)


EXAMPLES = _examples("reduce crash.mlir --oracle command -- mlir-opt --canonicalize {}")
"""The compilers add theirs."""

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    epilog=EXAMPLES,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import PackageNotFoundError, version

        try:
            typer.echo(f"reduce {version('reduce')}")
        except PackageNotFoundError:
            typer.echo("reduce, from a checkout that is not installed")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Reduce a program that fails an ML compiler to a few ops that fail the same way.

    Without a command, INPUT is reduced. The compiler's flags go after --.
    """


app.command(DEFAULT, cls=Default, hidden=True, epilog=EXAMPLES)(reduce)
app.command(
    cls=Subcommand,
    options_metavar="[OPTIONS] -- COMMAND...",
    epilog=_examples("reduce capture -- python train.py --steps 1"),
)(capture)
app.command(
    cls=Subcommand,
    epilog=_examples(
        "reduce check dump/",
        "reduce check model.reduced/reduced.mlir --oracle NAME --toolchain ~/nightly",
    ),
)(check)
app.command(
    cls=Subcommand,
    epilog=_examples(
        "reduce diagnose model.reduced",
        "reduce diagnose model.reduced --releases all",
        "reduce diagnose model.reduced --toolchain ~/nightly --toolchain ~/stable",
    ),
)(diagnose)
app.command(
    cls=Subcommand,
    epilog=_examples(
        "reduce attach model.reduced OWNER/REPO",
        "reduce attach model.reduced OWNER/REPO#123 --dry-run",
    ),
)(attach)
app.command(
    cls=Subcommand,
    epilog=_examples(
        "reduce corpus crashes/ -o out/nightly --budget 2h --fail-on new",
        "reduce corpus crashes/ -o out/nightly --scheduler tcp://head-node:8786",
    ),
)(corpus)
