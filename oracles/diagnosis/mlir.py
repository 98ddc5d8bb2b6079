"""Follows the passes of any tool that takes MLIR's `--mlir-print-ir-*` flags."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.diagnosis.diagnoser import (
    OPTIMISATION,
    Diagnoser,
    PassCommand,
    PassRun,
    Probe,
    Role,
    Trace,
)

NO_THREADS = "--mlir-disable-threading"
EVERY_PASS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all")
BRIEFLY = "--mlir-print-skip-regions"
LIST_PIPELINE = "--dump-pass-pipeline"
WHOLE_MODULE = (
    "--mlir-print-ir-after-failure",
    "--mlir-print-ir-module-scope",
    "--mlir-print-op-generic",
)

# `Before CSE (cse)` up to LLVM 22, and `Before CSEPass: cse{options}` since.
HEADING = re.compile(
    r"^// -----// IR Dump (?P<when>Before|After) .*?(?P<failed> Failed)?"
    r"(?:: | \()(?P<name>[\w.-]+)(?P<options>\{.*\})?\)?"
    r"(?: \('(?P<anchor>[\w.]+)' operation(?:: @(?P<symbol>.*))?\))? //----- //$",
    re.M,
)
LISTED_PIPELINE = re.compile(r"^Pass Manager with \d+ passes:\n(.*?)\n\n", re.M | re.S)
OPTIONS = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
"""A value may be a list in braces, or a pipeline whose passes have options of their own."""
GENERIC_MODULE = re.compile(
    r'\n(?:[#!].*\n)*"[\w.]+"\(.*\n(?:[ ^].*\n)*\}\).*\n(?:\n*(?:\{-#\n(?: .*\n)*#-\}|#.*)\n)*'
)
OP_WITH_REGION = re.compile(r'^( *)(?:%[^"=]+= )?"([\w.]+)"\(.*\(\{$', re.M)
LOWERING = re.compile(r"convert|lower|legaliz|bufferiz|-to-")


@dataclass(frozen=True)
class NestedPass(PassRun):
    pipelines: tuple[str, ...] = ()
    """The pass with its options, inside each nest of ops that it may have run on."""


def failing_heading(output: str) -> re.Match[str] | None:
    """The heading that opens the innermost pass that failed, or else that never ended."""
    running: list[re.Match[str]] = []
    for heading in HEADING.finditer(output):
        if heading["when"] == "Before":
            running.append(heading)
        elif heading["failed"]:
            return next((each for each in running[::-1] if each["name"] == heading["name"]), None)
        elif running and running[-1]["name"] == heading["name"]:
            running.pop()
    return running[-1] if running else None


def _nestings(module: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The first line of each op with a region, and the op names from the top down to it."""
    around: list[tuple[int, str]] = []
    for op in OP_WITH_REGION.finditer(module):
        around = [*(each for each in around if each[0] < len(op[1])), (len(op[1]), op[2])]
        yield op[0], tuple(name for _, name in around)


def _spellings(name: str, heading: re.Match[str], output: str) -> list[str]:
    """The pass with each set of options that it may have run under, the plainest first."""
    if heading["options"]:
        return [name + heading["options"]]
    listed = LISTED_PIPELINE.search(output)
    uses = re.findall(rf"(?<![\w-]){re.escape(name)}{OPTIONS}", listed[1]) if listed else ()
    return [name, *(re.sub(r"\{ +", "{", each, count=1) for each in uses)]


def entering(output: str, name: str) -> PassRun:
    """The failing run of a pass, from the output under `WHOLE_MODULE`."""
    last = None
    for heading in HEADING.finditer(output):
        if heading["name"] == name and heading["failed"]:
            break
        last = heading if heading["name"] == name else last
    if not last or not (module := GENERIC_MODULE.match(output, last.end())):
        return PassRun(name)
    text = module[0].lstrip("\n")
    anchors = [each for each in _nestings(text) if each[1][-1] == last["anchor"]]
    named = [each for each in anchors if f'sym_name = "{last["symbol"]}"' in each[0]]
    # A heading does not say which module it means, and a nested compile works on an inner one.
    pipelines = (
        "".join(f"{op}(" for op in path) + spelling + ")" * len(path)
        for spelling in _spellings(name, last, output)
        for _, path in named or anchors
    )
    return NestedPass(name, text, pipelines=tuple(dict.fromkeys(pipelines)))


class OptDiagnoser(Diagnoser):
    lists_pipeline = True
    """The failing tool is built on mlir-opt's own main, which can list its passes' options."""

    def __init__(self, opt_tool: Path | None, tool_name: str, flags: Sequence[str] = ()) -> None:
        """`flags` are those that `opt_tool` needs in order to read the IR."""
        self._opt_tool, self._tool_name, self._flags = opt_tool, tool_name, flags

    def trace(self, probe: Probe) -> Trace | None:
        serial = () if any(NO_THREADS[1:] in flag for flag in probe.flags) else (NO_THREADS,)
        output = probe.failing_output(*serial, *EVERY_PASS, BRIEFLY)
        output = output or probe.failing_output(*serial, *EVERY_PASS)  # Before LLVM 19.
        if not output:
            return None
        if not (heading := failing_heading(output)):
            ended = (each["name"] for each in HEADING.finditer(output) if each["when"] == "After")
            return Trace(suspects=tuple(map(PassRun, ended)))
        name = heading["name"]
        flags = (*serial, f"--mlir-print-ir-before={name}", *WHOLE_MODULE)
        printed = None
        if self.lists_pipeline and not heading["options"]:
            printed = probe.failing_output(*flags, LIST_PIPELINE)
        printed = printed or probe.failing_output(*flags)
        return Trace(failing=entering(printed or "", name))

    def alone(self, run: PassRun) -> Sequence[PassCommand]:
        return [
            PassCommand(self._tool_name, (*self._flags, f"--pass-pipeline={each}"), self._opt_tool)
            for each in (run.pipelines if isinstance(run, NestedPass) else ())
        ]

    def role(self, name: str) -> Role:
        if LOWERING.search(name):
            return Role.REQUIRED
        return Role.OPTIONAL if OPTIMISATION.search(name) else Role.UNKNOWN
