"""Reads what `recording` has logged, and makes of it the programs to try."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from oracles.flags import PROGRAM_SUFFIXES, anchor_paths, group_flags, is_output
from oracles.pytorch.routes import ROUTES
from oracles.recognition import Origin, PastRun
from oracles.signatures import signatures_of
from reducer.frameworks.protocol import Recorded, Recording
from reducer.frameworks.torch.recording import EVENTS
from reducer.inputs import Source

MOST_PROGRAMS = 16
OF_THE_WRAPPER = re.compile(
    r"--iree-input-type=auto|--iree-vm-bytecode-module-output-format=flatbuffer-binary"
    r"|--mlir-print-(?:debuginfo|op-on-diagnostic=\w+)|--iree-llvmcpu-embedded-linker-path=.*iree-lld"
    r"|--mlir-pass-pipeline-crash-reproducer=.*|-"
)
"""IREE's Python API adds these flags by itself."""
ORACLES = {route.name: route.oracles[0] for route in ROUTES}


class Event(msgspec.Struct):
    event: str
    python: str
    label: str = ""
    why: str = ""
    file: str = ""
    options: dict[str, str] = {}
    flags: list[str] = []
    oracle: str = ""
    words: list[str] = []
    """Those that iree-compile was given."""
    piped: str | None = None
    """A copy of its input."""
    cwd: str = ""


@dataclass
class Journey:
    """One model's way to a compiler."""

    graph: Event | None = None
    is_lowered: bool = False
    compiles: list[Event] = field(default_factory=list)


def read_events(file: Path) -> list[Event]:
    lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
    return [msgspec.json.decode(line, type=Event) for line in lines if line.endswith(b"\n")]


def recorded(recording: Recording) -> Recorded:
    events = read_events(recording.folder / EVENTS)
    journeys = [Journey()]
    for event in events:
        if event.event in ("graph", "no graph"):
            journeys.append(Journey(event))
        elif event.event == "lowered":
            journeys[-1].is_lowered = True
        elif event.event == "iree":
            journeys[-1].compiles.append(event)
        elif event.event == "not compiled" and journeys[-1].compiles:
            journeys[-1].compiles[-1].why = event.why
        elif event.event == "compiled" and journeys[-1].compiles and not recording.runs:
            del journeys[-1].compiles[-1]
    ends_in_export = bool(events) and events[-1].event == "not exported"
    # A script stops at its first failure, so the last of them is the likeliest.
    sources = [source for each in reversed(journeys) for source in _sources(each, recording.runs)]
    sources = sources[:MOST_PROGRAMS]
    if ends_in_export:
        sources = []
    trouble = _trouble(events[-1]) if events else ""
    return Recorded(
        suspected=() if recording.runs else sources,
        ran=sources if recording.runs else (),
        healthy=sum(event.event == "compiled" for event in events),
        notes=[trouble] if trouble else [],
    )


def sent_on(graph: Source, failed: Sequence[Source]) -> Source:
    """A route that exports nothing starts the compiler itself, and another hook has seen how."""
    options = graph.settings.get("oracle_options", ())
    route = next((each for each in ROUTES if f"route={each.name}" in options), None)
    compiled = next((each for each in failed if route and each.oracle in route.oracles), None)
    if not (route and route.device and compiled):
        return graph
    settings = {**compiled.settings, **graph.settings}
    settings["oracle_options"] = (*compiled.settings.get("oracle_options", ()), *options)
    settings.pop("inputs", None)  # They are those of the IR.
    return replace(
        graph, oracle=compiled.oracle, flags=compiled.flags, settings=settings, past=compiled.past
    )


def _trouble(last: Event) -> str:
    if last.event == "not exported":
        return (
            f"torch.export itself fails on {last.label}, so there is no graph to reduce and no "
            f"compiler is at fault ({last.why}). Its message above names the line. Change that "
            "line, or report it to pytorch/pytorch."
        )
    if last.event == "no graph":
        return f"No graph could be recorded of {last.label}, since {last.why}."
    return ""


def _sources(journey: Journey, runs: bool) -> Iterator[Source]:
    graph = journey.graph if journey.graph and journey.graph.file else None
    if graph and ORACLES[graph.options["route"]] != "iree":
        yield replace(_graph_source(graph, graph.flags, {}), was_lowered=journey.is_lowered)
        graph = None
    elif graph and not journey.is_lowered:
        yield _graph_source(graph, (), {} if runs else {"compile": "no"})
    for compile in reversed(journey.compiles):
        flags = iree_flags(compile.words, compile.cwd)
        if graph:
            errors = signatures_of(compile.why, 1, None) if compile.why else []
            past = PastRun("The script's output", errors[0]) if errors else None
            yield replace(_graph_source(graph, flags, {}), past=past, was_lowered=True)
        if compile.piped:
            yield _ir_source(compile, flags, journey.graph)


def iree_flags(words: Sequence[str], cwd: str) -> tuple[str, ...]:
    words = [word for word in words if word.startswith("-") or not word.endswith(PROGRAM_SUFFIXES)]
    groups = group_flags([word for word in words if not OF_THE_WRAPPER.fullmatch(word)])
    return tuple(anchor_paths([w for group in groups if not is_output(group) for w in group], cwd))


def _graph_source(graph: Event, flags: Sequence[str], more: dict[str, str]) -> Source:
    file, route = Path(graph.file), graph.options["route"]
    options = tuple(f"{name}={value}" for name, value in {**graph.options, **more}.items())
    settings = {"toolchain": Path(graph.python), "oracle_options": options}
    origin = Origin(f"the script goes through {route}", tuple(flags), settings=settings)
    example = file.with_suffix(".npz")
    source = Source(file, "fx", graph.label, example=example if example.exists() else None)
    return source.coming_from(graph.oracle or ORACLES[route], origin)


def _ir_source(compile: Event, flags: tuple[str, ...], graph: Event | None) -> Source:
    file = Path(compile.piped or "")
    notes: tuple[str, ...] = ()
    if graph:
        why = (
            f"no graph could be recorded: {graph.why}"
            if graph.why
            else "its graph does not show the failure"
        )
        notes = (f"This is the IR that the compiler got for {graph.label}, since {why}.",)
    settings = {"toolchain": Path(compile.python)}
    origin = Origin("the script gave it to iree-compile", flags, notes, settings)
    source = Source(file, "mlir", "the IR that iree-compile got", binary=file.suffix == ".mlirbc")
    return source.coming_from("iree", origin)
