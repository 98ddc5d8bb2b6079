"""What is printed when a reduction ends."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from oracles import Signature
from oracles.results import INPUTS_FILE
from reducer.api import Result
from reducer.cli.highlighting import highlighted
from reducer.cli.quantities import count, duration
from reducer.cli.terminal import print_wrapped, text
from reducer.formats.source_lines import CALLED_FROM
from reducer.output.python_repro import PYTHON_REPROS
from reducer.report import findings
from reducer.report.failure import in_brief, without_the_bug
from reducer.report.names import REPORT, SCRIPT, ZIP
from reducer.report.plain import plain
from reducer.report.script import argument

SHOWN_LINES, SHOWN_COLUMNS, SHOWN_ITEMS = 60, 600, 8
SHOWN_WORKAROUNDS, SHOWN_REWRITE_LINES = 3, 3
ENDINGS = {"reduced": "Reduced to", "budget": "The budget ended at"}
FLAG_TITLES = {"needed": "The bug needs the flags", "unnecessary": "The bug also shows without"}
NOT_SCRUBBED = "any names and weights, since the run ended before its last check"
FILE_AND_LINE = re.compile(r"\S:\d+\b")
WARNING = "bold red"
NOT_CONFIRMED = "NOT CONFIRMED"


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[str]
    is_for_copying: bool = False
    """Its lines are never wrapped."""
    style: str = "bold"
    is_whole: bool = False
    """No item is left out, however many there are."""


def print_summary(console: Console, result: Result, folder: Path, *, verbose: bool) -> None:
    if console.is_terminal and result.text:
        console.print()
        console.print(_program(result.text))
    console.print()
    print_wrapped(console, _headline(result))
    sections = (
        *_the_bug(result, verbose),
        *_cures(result, folder),
        *_whereabouts(result),
        *_blockers(result, folder, verbose),
        *_the_run(result, folder, verbose),
        Section("Next", list(_next_steps(result, folder)), is_for_copying=True),
    )
    for section in sections:
        _print_section(console, section, verbose)


def _warnings(result: Result) -> Iterator[Section]:
    """Why the result may not be the user's bug."""
    if not findings.is_tied(result):
        title = f"{NOT_CONFIRMED}: this may not be your model's bug"
        yield Section(title, [findings.why_untied(result)], style=WARNING)
    yield Section("Doubts", findings.doubts(result), style="bold yellow", is_whole=True)


def print_warnings(console: Console, result: Result) -> None:
    for section in _warnings(result):
        _print_section(console, section, verbose=True)


def _print_section(console: Console, section: Section, verbose: bool) -> None:
    items = [each for each in section.items if each]
    shown = items if verbose or section.is_whole else items[:SHOWN_ITEMS]
    if items:
        print_wrapped(console, text((f"{section.title}:", section.style)))
    for item in shown:
        if section.is_for_copying:
            console.print(text(textwrap.indent(item, "  ")))
        else:
            print_wrapped(console, text(item), indent=2)
    if len(shown) < len(items):
        console.print(text((f"  and {len(items) - len(shown)} more in result.json", "dim")))


def _program(program: str) -> Text:
    lines = plain(program).strip("\n").split("\n")
    shown = [
        f"{each[:SHOWN_COLUMNS]} ..." if len(each) > SHOWN_COLUMNS else each
        for each in lines[:SHOWN_LINES]
    ]
    code = highlighted("\n".join(shown))
    if len(lines) > len(shown):
        code.append(f"\n... and {count(len(lines) - len(shown), 'more line')}", "dim")
    return code


def _headline(result: Result) -> Text:
    sizes = f"{count(result.ops_after, 'op')} of {result.ops_before:,}"
    largest = f"{count(result.elements_after, 'element')}, from {result.elements_before:,}"
    return text(
        (
            f"{ENDINGS.get(result.status, 'Interrupted at')} {sizes}",
            "bold green" if result.confirmed and findings.is_tied(result) else "bold yellow",
        ),
        f" in {duration(result.seconds)} and {count(result.oracle_calls, 'call')}.",
        f" The largest tensor has {largest}." if result.elements_before > 1 else "",
    )


def _the_bug(result: Result, verbose: bool) -> Iterator[Section]:
    said = result.title or f"The program {findings.what_happens(result)}"
    lines = [said + findings.how_often(result)]
    if verbose or not (result.title or result.signature.kind in ("mismatch", "hang")):
        lines.append(_failure(result.signature, verbose))
    lines += (result.diagnosis.get("duration_note", ""), *result.sharing.get("remarks", ()))
    if findings.is_tied(result):
        lines.append(findings.explanation(result))
    yield Section("The bug", lines)
    yield from _warnings(result)
    yield Section("The results", [result.comparison], is_for_copying=True)


def _failure(signature: Signature, verbose: bool) -> str:
    return signature.exact if verbose else in_brief(signature)


def _cures(result: Result, folder: Path) -> Iterator[Section]:
    """How to get the model through, the narrowest way first."""
    rewrite, flags = list(_rewrite(result, folder)), list(_workarounds(result))
    yield from (*rewrite, *flags) if findings.rewrite_leads(result) else (*flags, *rewrite)
    lacking = [findings.lack_of_workaround(result)]
    if not (rewrite or flags):
        lacking.append(result.diagnosis.get("rewrite_note", ""))
    yield Section("Workaround", lacking)
    yield Section("Releases", [result.diagnosis.get("releases_note", "")])


def _rewrite(result: Result, folder: Path) -> Iterator[Section]:
    if not (offered := findings.rewrite(result)):
        return
    lines = []
    for each in result.diagnosis["rewrites"]:
        lines.append(f"With {each['change']}")
        places = list(dict.fromkeys(stack.splitlines()[0] for stack in each["at"]))
        lines += [f"  at {_from_here(place)}" for place in places[:SHOWN_REWRITE_LINES]]
        if others := places[SHOWN_REWRITE_LINES:]:
            lines.append(f"  and {count(len(others), 'more line')} in result.json")
        if each["jax"]:
            lines.append(f"  In JAX (not tried on your script): {each['jax']}")
    lines += [offered.proof, argument(folder / offered.file), offered.line]
    title = "Rewrite that gets the model through" if offered.cures else "Rewrite, part of the way"
    style = "bold green" if offered.cures else "bold yellow"
    yield Section(title, lines, is_for_copying=True, style=style, is_whole=True)


def _from_here(lines: str) -> str:
    return re.sub(rf"(?<!\S){re.escape(os.getcwd())}/", "", lines)


def _workarounds(result: Result) -> Iterator[Section]:
    workarounds = findings.workarounds(result)[:SHOWN_WORKAROUNDS]
    for proof, group in itertools.groupby(workarounds, lambda each: each.proof):
        lines = [each.line for each in group]
        title = "Workaround" if len(lines) == 1 else "Any one of these workarounds"
        yield Section(title, [*lines, proof], is_for_copying=True, style="bold green")


def _whereabouts(result: Result) -> Iterator[Section]:
    """Where the bug lies, in the compiler and in the model."""
    diagnosis = result.diagnosis
    if name := diagnosis.get("pass"):
        yield Section("Guilty pass", [f"{name}. {diagnosis.get('pass_note', '')}".rstrip()])
    lines = list(map(_from_here, _with_callers_once(result.source_lines)))
    if not any(map(FILE_AND_LINE.search, lines)):
        lines.append(result.sharing.get("source_line_advice", ""))
    yield Section("Your lines that made these ops (not in the report)", lines)
    changes = findings.changes(result) if "changes" in diagnosis else result.matters
    yield Section(without_the_bug(result.signature), changes)


def _with_callers_once(stacks: Sequence[str]) -> Iterator[str]:
    """Neighbouring lines of one function have the same callers."""
    last = ""
    for stack in stacks:
        own, marker, callers = stack.partition(f"\n  {CALLED_FROM} ")
        is_repeated = callers == last and "\n" in callers
        yield f"{own}{marker}the same lines" if is_repeated else stack
        last = callers


def _blockers(result: Result, folder: Path, verbose: bool) -> Iterator[Section]:
    titles = {
        True: "Behind this bug, the model fails again",
        False: f"{NOT_CONFIRMED}: a failure behind this bug, which may not be the model's",
    }
    if (rewrite := findings.rewrite(result)) and rewrite.cures:
        del titles[False]  # The rewritten model passes, so nothing is left to suspect.
    for is_confirmed, title in titles.items():
        lines = [
            f"{_failure(Signature.from_json(each['signature']), verbose)}\n"
            f"  {_blocker_step(each, result, folder)}"
            for each in result.blockers
            if each.get("confirmed", False) is is_confirmed
        ]
        yield Section(title, lines, is_for_copying=True, style="bold yellow", is_whole=True)


def _blocker_step(blocker: Mapping[str, Any], result: Result, folder: Path) -> str:
    if reduced := blocker.get("folder"):
        return f"Reduced in {folder / reduced}"
    if command := _command(result, folder, blocker["file"], blocker.get("inputs")):
        return f"Reduce it: {command}"
    return f"Saved as {folder / blocker['file']}"


def _command(result: Result, folder: Path, file: str, inputs: str | None, *verb: str) -> str:
    """Gives a file in the folder to the same compiler. Empty if the oracle was a Python object."""
    options = result.sharing.get("options")
    data = [f"--inputs={folder / inputs}"] if inputs else []
    words = ["reduce", *verb, argument(folder / file), *data]
    return shlex.join([*words, *options]) if options else ""


def _the_run(result: Result, folder: Path, verbose: bool) -> Iterator[Section]:
    flags = result.flags or {}
    for kind, title in FLAG_TITLES.items():
        yield Section(title, [shlex.join(flags.get(kind, ()))], is_for_copying=True)
    needed, pipelines = " ".join(flags.get("needed", ())), (p["needed"] for p in result.pipelines)
    passes = [each for each in pipelines if each not in needed]
    yield Section("The bug needs the passes", passes, is_for_copying=True)
    yield Section(
        "Parts that fail alone",
        [f"{folder / part['file']} ({count(part['ops'], 'op')})" for part in result.parts],
    )
    yield Section(
        "Other failures met on the way",
        [
            f"{folder / other['file']}: "
            + _failure(Signature.from_json(other["signature"]), verbose)
            for other in result.other_failures
        ]
        if verbose or len(result.other_failures) < 2
        else [
            f"{len(result.other_failures)} in {(folder / result.other_failures[0]['file']).parent}"
        ],
    )
    yield Section(
        "Still private, so look before you share",
        result.private or ([] if result.confirmed else [NOT_SCRUBBED]),
    )
    yield Section(
        "Faults in reduce, which may have left the result larger",
        [
            f"{each['where']}: {each['error']}, {count(each['count'], 'time')}"
            + (f"\n{each['traceback']}" if verbose else "")
            for each in result.faults
        ],
    )
    yield Section(
        "Cost by pass",
        [
            f"{name}: {count(cost['calls'], 'call')}, {duration(cost['seconds'])}"
            for name, cost in result.passes.items()
            if verbose
        ],
    )
    wanted = (
        *PYTHON_REPROS,
        result.diagnosis.get("test", {}).get("file"),
        REPORT,
        ZIP,
    )
    names = (result.reduced, result.readable, *(each for each in wanted if each in result.bundle))
    files = [argument(folder / name) for name in dict.fromkeys(names) if name]
    yield Section("Files", files, is_for_copying=True)


def _next_steps(result: Result, folder: Path) -> Iterator[str]:
    here = shlex.quote(argument(folder))
    if result.status != "reduced":
        yield "Go on: the same command with --resume"
        if not result.bundle:
            yield f"Or write the report for the program as it is: reduce diagnose {here}"
    elif not result.confirmed:
        yield "Run your compiler on the result: it did not fail in the last check"
    if result.diagnosis.get("unfinished"):
        yield f"Finish the diagnosis, which ran out of time: reduce diagnose {here}"
    inputs = INPUTS_FILE if INPUTS_FILE in result.bundle else None
    if (path := result.sharing.get("path")) is not None:
        setting = f'PATH={shlex.quote(os.pathsep.join(path))}:"$PATH" ' if path else ""
        yield f"See it fail: {setting}sh {shlex.quote(argument(folder / SCRIPT))}"
    elif command := _command(result, folder, result.reduced, inputs, "check"):
        yield f"See it fail: {command}"
    if REPORT in result.bundle and findings.is_tied(result):
        repository = result.sharing.get("tracker", {}).get("repository") or "OWNER/REPO"
        yield f"Post it: reduce attach {here} {repository}"
    elif REPORT in result.bundle:
        yield f"{NOT_CONFIRMED}: make sure that this is your model's bug before you report it"
