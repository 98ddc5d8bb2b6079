"""Everything that the user can set."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles import Settings
from reducer.engine.trials import Rules
from reducer.errors import ReduceError


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options, under the same names. Times are seconds, and memory is bytes."""

    flags: Sequence[str] = ()
    """What follows `--`."""
    toolchain: Path | str | None = None
    compiler: Path | str | None = None
    opt_tool: Path | str | None = None
    platform: str = "cpu"
    devices: int | None = None
    gpu_target: str | None = None
    compare: str | None = None
    tolerances: Sequence[str] = ()
    match: str | None = None
    hang: float | None = None
    timeout: float | None = None
    memory: int | None = None
    insist: bool = False
    jobs: int | None = None
    budget: float | None = None
    resume: bool = False
    overwrite: bool = False
    scrub: bool = True

    def __post_init__(self) -> None:
        for name in ("devices", "hang", "timeout", "memory", "jobs", "budget"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ReduceError(f"--{name} must be above zero, not {value}.")
        for first, second in (("resume", "overwrite"), ("hang", "match"), ("hang", "timeout")):
            if getattr(self, first) and getattr(self, second):
                raise ReduceError(f"--{first} and --{second} do not go together. Leave one out.")
        if isinstance(self.flags, str):
            raise ReduceError("`flags` is a list of words, not one string.")
        try:
            re.compile(self.match or "")
        except re.error as error:
            raise ReduceError(f"--match is no regular expression: {error}.") from None


def settings(options: Options, recovered: Sequence[str] = ()) -> Settings:
    """`recovered` are flags that came with the input; the user's go last, so that they win."""
    toolchain, compiler, opt_tool = (
        Path(path) if path else None
        for path in (options.toolchain, options.compiler, options.opt_tool)
    )
    return Settings(
        flags=(*recovered, *options.flags),
        toolchain=toolchain,
        compiler=compiler,
        opt_tool=opt_tool,
        platform=options.platform,
        devices=options.devices,
        gpu_target=options.gpu_target,
        compare=options.compare,
        tolerances=tuple(options.tolerances),
    )


def rules(options: Options) -> Rules:
    match = re.compile(options.match, re.MULTILINE) if options.match else None
    return Rules(match, options.hang, options.timeout, options.memory, options.insist)
