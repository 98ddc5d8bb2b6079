"""The options that commands share.

A command takes single ones by their types (`oracle: OracleName = None`). With `@takes_options()`
it takes every field of `Options`, and gets them in its parameter `options`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from reducer.cli.quantities import parse_duration, parse_size

T = TypeVar("T")

PASSED_ON = "reduce.passed_on"
COMPILER, FAILURE, SEARCH, OUTPUT = "The compiler", "The failure", "The search", "Output"


def passed_on(context: typer.Context) -> tuple[str, ...]:
    """The words after `--`, untouched."""
    return tuple(context.meta.get(PASSED_ON, ()))


def _oracle_names(incomplete: str) -> list[str]:
    import oracles

    return [name for name in oracles.names() if name.startswith(incomplete)]


def _option(panel: str, names: str, metavar: str | None, text: str, **more: Any) -> Any:
    return typer.Option(
        *names.split(),
        metavar=metavar,
        help=text,
        rich_help_panel=panel,
        show_default=False,
        **more,
    )


def _time(panel: str, name: str, text: str) -> Any:
    return _option(panel, name, "TIME", text, parser=parse_duration)


Input = Annotated[
    str,
    typer.Argument(
        metavar="INPUT",
        help="MLIR, HLO text or a proto, a dump folder, a log, or - for standard input.",
        show_default=False,
    ),
]
OracleName = Annotated[
    str | None,
    _option(
        COMPILER,
        "--oracle",
        "NAME",
        "xla, iree, neuronx-cc, command or script. By default the input decides.",
        autocompletion=_oracle_names,
    ),
]
Toolchain = Annotated[
    Path | None,
    _option(COMPILER, "--toolchain", "DIR", "The environment with the failing compiler."),
]
Compiler = Annotated[
    Path | None, _option(COMPILER, "--compiler", "PATH", "The compiler, if built from source.")
]
OptTool = Annotated[
    Path | None,
    _option(COMPILER, "--opt-tool", "PATH", "The *-opt tool that reads and prints its MLIR."),
]
Platform = Annotated[
    str,
    _option(
        COMPILER,
        "--platform",
        "NAME",
        "For xla: cpu (the default) or cuda.",
        autocompletion=lambda: ["cpu", "cuda"],
    ),
]
Devices = Annotated[
    int | None,
    _option(COMPILER, "--devices", "N", "For xla: how many. By default the program decides."),
]
GpuTarget = Annotated[
    str | None,
    _option(COMPILER, "--gpu-target", "NAME", "For xla: a GPU that is not here, or its file."),
]
Match = Annotated[
    str | None,
    _option(FAILURE, "--match", "REGEX", "The bug is there when the output matches this."),
]
Hang = Annotated[float | None, _time(FAILURE, "--hang", "The bug is a compile longer than this.")]
Compare = Annotated[
    str | None,
    _option(FAILURE, "--compare", "FLAG=VALUE", "The bug is a result that this flag changes."),
]
Tolerances = Annotated[
    list[str] | None,
    _option(FAILURE, "--tolerance", "TYPE=X", "For --compare, as in f32=1e-3. Repeatable."),
]
Insist = Annotated[
    bool, _option(FAILURE, "--insist", None, "Reduce even a failure for lack of resources.")
]
Budget = Annotated[
    float | None, _time(SEARCH, "--budget", "Stop with the best result by then, as in 20m.")
]
Jobs = Annotated[
    int | None,
    _option(SEARCH, "--jobs -j", "N", "Compiles at once. By default, what the machine holds."),
]
Timeout = Annotated[
    float | None, _time(SEARCH, "--timeout", "The limit for one compile. Learned by default.")
]
Memory = Annotated[
    int | None,
    _option(SEARCH, "--memory", "SIZE", "The limit for one compile, as in 8G.", parser=parse_size),
]
Resume = Annotated[
    bool, _option(SEARCH, "--resume", None, "Go on where the run in the output folder stopped.")
]
Out = Annotated[
    Path | None,
    _option(OUTPUT, "--output -o", "DIR", "The output folder. By default <stem>.reduced."),
]
Overwrite = Annotated[bool, _option(OUTPUT, "--overwrite", None, "Replace an earlier result.")]
Scrub = Annotated[
    bool, _option(OUTPUT, "--scrub/--no-scrub", None, "Remove names and weights (the default).")
]
Quiet = Annotated[bool, _option(OUTPUT, "--quiet -q", None, "Print only errors.")]
Verbose = Annotated[bool, _option(OUTPUT, "--verbose -v", None, "Print every step.")]
Json = Annotated[bool, _option(OUTPUT, "--json", None, "Print the result as JSON.")]

FIELDS: dict[str, tuple[Any, Any]] = {
    "toolchain": (Toolchain, None),
    "compiler": (Compiler, None),
    "opt_tool": (OptTool, None),
    "platform": (Platform, "cpu"),
    "devices": (Devices, None),
    "gpu_target": (GpuTarget, None),
    "match": (Match, None),
    "hang": (Hang, None),
    "compare": (Compare, None),
    "tolerances": (Tolerances, None),
    "insist": (Insist, False),
    "budget": (Budget, None),
    "jobs": (Jobs, None),
    "timeout": (Timeout, None),
    "memory": (Memory, None),
    "resume": (Resume, False),
    "overwrite": (Overwrite, False),
    "scrub": (Scrub, True),
}
"""The declaration and the default of each field of `Options` but `flags`."""


def takes_options(without: Collection[str] = ()) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Spreads a command's parameter `options` into one option for each field of `Options`.

    `options.flags` are the words after `--`.
    """
    fields = {name: field for name, field in FIELDS.items() if name not in without}
    keyword = inspect.Parameter.KEYWORD_ONLY

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        own = inspect.get_annotations(command)

        @functools.wraps(command)
        def spread(*, _context: typer.Context, **given: Any) -> T:
            from reducer.api import Options

            values = {name: value for name in fields if (value := given.pop(name)) is not None}
            return command(options=Options(flags=passed_on(_context), **values), **given)

        # `Options` need not be imported where the command is, which keeps `--help` quick.
        names = {"Options": None}
        parameters = [inspect.Parameter("_context", keyword, annotation=typer.Context)]
        signature = inspect.signature(command, eval_str=True, locals=names)
        parameters += [
            signature.parameters[name].replace(kind=keyword)
            for name in own
            if name not in ("options", "return")
        ]
        parameters += [
            inspect.Parameter(name, keyword, annotation=kind, default=default)
            for name, (kind, default) in fields.items()
        ]
        spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        spread.__annotations__ = {each.name: each.annotation for each in parameters}
        return spread

    return decorate
