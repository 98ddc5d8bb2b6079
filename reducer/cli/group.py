"""How the command line is taken apart, and how errors end."""

from __future__ import annotations

import copy
import traceback
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from reducer.cli.help import write_help
from reducer.cli.options import PASSED_ON
from reducer.errors import ReduceError

DEFAULT = "reduce"
VERBOSE = "reduce.verbose"


# Contexts are `Any`: their class is click's or typer's own, depending on typer's release.
class Subcommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each.metavar for each in self.params if each.param_type_name == "argument")
        return [*filter(None, arguments), self.options_metavar or ""]


class Default(Subcommand):
    """Takes its parent's place, or usage lines would read `reduce reduce INPUT`."""

    def make_context(self, info_name: Any, args: Any, parent: Any = None, **extra: Any) -> Any:
        extra["help_option_names"] = parent.help_option_names
        context = super().make_context(parent.info_name, args, **extra)
        context.meta.update(parent.meta)
        return context

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter, with_compilers=True)


class Commands(TyperGroup):
    """A line that names no command is for `DEFAULT`, and no parser sees what follows `--`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_empty = not args
        if "--" in args:
            cut = args.index("--")
            args, ctx.meta[PASSED_ON] = args[:cut], args[cut + 1 :]
        ctx.meta[VERBOSE] = "--verbose" in args or "-v" in args
        own = [name for parameter in self.get_params(ctx) for name in parameter.opts]
        if not is_empty and not (args and args[0] in (*self.commands, *own)):
            args = [DEFAULT, *args]
        return super().parse_args(ctx, args)

    def _with_default_options(self) -> TyperGroup:
        shown = copy.copy(self)
        shown.params = [*self.commands[DEFAULT].params, *self.params]
        return shown

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[COMMAND]", "INPUT", "[OPTIONS]", "[-- FLAGS...]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self._with_default_options(), ctx, formatter, with_compilers=True)

    def shell_complete(self, ctx: Any, incomplete: str) -> Any:
        return TyperGroup.shell_complete(self._with_default_options(), ctx, incomplete)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except ReduceError as error:
            message, status = str(error), error.exit_status
        except Exception as error:
            is_typers = type(error).__module__.startswith(("typer", "click"))
            if is_typers or isinstance(error, BrokenPipeError):
                raise
            if ctx.meta[VERBOSE]:
                message = traceback.format_exc()
            else:
                place = traceback.extract_tb(error.__traceback__)[-1]
                message = (
                    f"Internal error at {Path(place.filename).name}:{place.lineno}: "
                    f"{error!r:.300}. This is a bug in reduce. "
                    "Run it with --verbose, and report what it prints."
                )
            status = ReduceError.exit_status
        from reducer.cli.terminal import print_error

        print_error(message)
        raise typer.Exit(status)
