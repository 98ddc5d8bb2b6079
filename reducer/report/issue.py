"""report.md: the text of an issue, as short as a maintainer would write it."""

from __future__ import annotations

import platform
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from oracles import Repro
from oracles.results import INPUTS_FILE
from reducer.output.result import Result
from reducer.report import findings, script
from reducer.report.evidence import Evidence
from reducer.report.failure import telling_lines, without_the_bug
from reducer.report.markdown import BODY_LIMIT, clipped, code, fence, folded, prose
from reducer.report.picture import mermaid

NAME, OUTPUT = "report.md", "error.txt"
ROOM_FOR_THE_USER = 2_000
FEW_OPS, MOST_LINES = 10, 100
"""A report of so few ops fits two screens, and needs no picture."""
LEAST_PROGRAM_LINES = 8
MOST_ITEMS, MOST_CHANGES = 6, 4
LANGUAGES = {".mlir": "mlir", ".ttir": "mlir", ".ttgir": "mlir", ".py": "python"}
SETTINGS = ("platform", "devices", "gpu", "gpu_target", "target")
PASS_FILES = {"pass_input": "the IR just before the pass", "pass_change": "what the pass changed"}
"""By their keys in `Result.diagnosis`."""
PARTS = {
    "dispatch": "a dispatch that fails alone",
    "failing-pass": "the input of the failing pass, reduced again",
    "short-pipeline": "the program with only the passes that it needs",
}


@dataclass(frozen=True)
class Room:
    """How much the report may hold."""

    program: int
    line: int
    """Both in characters."""
    extras: int
    """2: all. 1: no picture, and no IR beside a Python repro. 0: nor the near misses."""


ROOMS = (
    Room(50_000, 8_000, 2),
    Room(45_000, 4_000, 1),
    Room(45_000, 2_000, 0),
    Room(20_000, 500, 0),
    Room(4_000, 100, 0),
)


@dataclass(frozen=True)
class Repros:
    """The ways to see the bug."""

    command: Repro | None = None
    """Without the flags that were shown to be unnecessary."""
    missing: Sequence[str] = ()
    """What the command names and the zip lacks."""
    is_script_checked: bool = False


@dataclass(frozen=True)
class Issue:
    evidence: Evidence
    result: Result
    title: str
    output: str
    """What the compiler printed, with nothing private."""
    public: Callable[[str], str]
    """Takes what is private out of a text."""
    files: Mapping[str, bytes]
    """What the zip holds."""
    repros: Repros
    changes: Sequence[str]

    def text(self) -> str:
        for room in ROOMS:
            text = self._text(room, None)
            # Bytes, so that it fits however characters are counted.
            fits = len(text.encode(errors="replace")) <= BODY_LIMIT - ROOM_FOR_THE_USER
            excess = text.count("\n") - MOST_LINES if self.result.ops_after <= FEW_OPS else 0
            if fits and (excess <= 0 or not room.extras):
                break
        if excess > 0:
            program = self._clipped(self.result.readable, room).count("\n") + 1
            text = self._text(room, max(program - excess - 2, LEAST_PROGRAM_LINES))
        return text

    def _text(self, room: Room, program_lines: int | None) -> str:
        return "\n\n".join(filter(None, self._blocks(room, program_lines))) + "\n"

    def _code(self, text: str, room: Room) -> str:
        return code(clipped(self.public(text), room.line))

    def _prose(self, text: str, room: Room) -> str:
        return prose(clipped(self.public(text), room.line))

    def _blocks(self, room: Room, program_lines: int | None) -> Iterator[str]:
        tracker = self.evidence.oracle.tracker
        yield f"# {code(self.title)}"
        yield _heading(tracker.problem)
        yield from self._problem(room)
        for heading, answer in tracker.before_steps:
            yield f"{_heading(heading)}\n{answer}"
        yield _heading(tracker.steps)
        yield from self._steps(room, program_lines)
        yield from self._symptom(room)
        yield "\n".join(f"- {each}" for each in self._diagnosis(room))
        if tracker.component:
            yield f"{_heading(tracker.component)}\nCompiler"
        versions = ", ".join(self._code(each, room) for each in self._versions())
        sections = [
            (_heading(tracker.versions), versions),
            (_heading(tracker.context), *self._context(room)),
        ]
        # Without a field of its own, the context must not stand among the versions.
        for section in sections if tracker.context else reversed(sections):
            yield from section

    def _problem(self, room: Room) -> Iterator[str]:
        result, hang = self.result, self.evidence.hang
        said = f"The program below {findings.what_happens(result)}{findings.how_often(result)}."
        if hang:
            said += f" It was stopped after {hang:g} seconds."
        if findings.is_disputed(result):
            said += " Which of the two is right is not known."
        explanation = self._prose(findings.explanation(result), room)
        warnings = [f"- {self._prose(each, room)}" for each in result.doubts]
        if findings.is_tied(result):
            yield f"{self._prose(said, room)} {explanation}".rstrip()
        else:
            yield self._prose(said, room)
            warnings.insert(0, f"**This may not be the bug of the original model.** {explanation}")
        if warnings:
            yield "\n".join(f"> {line}" for line in ("[!WARNING]", *warnings))

    def _steps(self, room: Room, program_lines: int | None) -> Iterator[str]:
        result, repros = self.result, self.repros
        python = self.evidence.python
        if python and python.text:
            if python.needs_inputs:
                yield f"Run this beside `{INPUTS_FILE}` from `repro.zip`:"
            yield self._file(python.name, room)
            yield self._prose(python.note, room)
            if room.extras > 1:
                yield folded("The same as IR", self._file(result.readable, room))
            return
        is_text = result.readable == result.reduced
        yield f"{'Save this as' if is_text else 'This is the text of'} {code(result.reduced)}:"
        yield self._file(result.readable, room, program_lines)
        if not (command := repros.command):
            return
        names = list(command.files)
        needs = f"{code(names[0])} from" if len(names) == 1 else "the other files of"
        yield "".join(
            (
                "Run",
                " this test, which exits with 0 while the bug is there" * command.fails_on_zero,
                f", with {needs} `repro.zip`" * bool(names),
                ":",
            )
        )
        yield fence(clipped(script.command_line(command), room.line), "sh")

    def _symptom(self, room: Room) -> Iterator[str]:
        outcome = self.evidence.outcome
        if comparison := self.result.comparison:
            yield fence(clipped(self.public(comparison), room.line))
        elif outcome.signature and outcome.signature.kind != "hang":
            lines = telling_lines(outcome.signature, self.output, self.evidence.match)
            code_name = outcome.signature.code * (outcome.signature.kind == "signal")
            if lines or code_name:
                said = f"It ends with {prose(code_name)}" if code_name else "The error"
                yield said + (":" if lines else ".")
            yield lines and fence(clipped(lines, room.line))

    def _diagnosis(self, room: Room) -> Iterator[str]:
        result = self.result
        diagnosis = result.diagnosis
        if name := diagnosis.get("pass"):
            how = self._prose(diagnosis.get("pass_note", ""), room)
            yield f"**Pass:** {self._code(name, room)}. {how}".rstrip()
        for first in findings.workarounds(result)[:1]:
            proof = self._prose(first.proof, room)
            yield f"**Workaround:** {self._code(first.line, room)}. {proof}"
        if note := diagnosis.get("workaround_note"):
            yield self._prose(note, room)
        if note := diagnosis.get("releases_note"):
            yield f"**Releases:** {self._prose(note, room)}"
        for pipeline in result.pipelines[:MOST_ITEMS]:
            yield f"**Passes that it needs:** {self._code(pipeline['needed'], room)}"
        if self.changes and room.extras:
            words = without_the_bug(result.signature)
            listed = (f"  - {self._prose(each, room)}" for each in self.changes[:MOST_CHANGES])
            yield "\n".join((f"**{words}:**", *listed))

    def _clipped(self, name: str, room: Room) -> str:
        return clipped(self.files[name].decode(errors="replace").strip("\n"), room.program)

    def _file(self, name: str, room: Room, most_lines: int | None = None) -> str:
        lines = self._clipped(name, room).split("\n")
        is_cut = len(self.files[name]) > room.program or len(lines[:most_lines]) < len(lines)
        block = fence("\n".join(lines[:most_lines]), LANGUAGES.get(PurePath(name).suffix, ""))
        return block + "\n\nThe whole file is in `repro.zip`." * is_cut

    def _versions(self) -> Iterator[str]:
        scripts = self.repros.command.files if self.repros.command else {}
        for name, version in self.result.versions.items():
            if self.public(name) not in scripts:
                yield f"{name} {version}"
        for name in SETTINGS:
            if name in self.result.settings:
                yield f"{name.replace('_', ' ')}: {self.result.settings[name]}"
        yield f"{platform.system()} {platform.machine()}"

    def _context(self, room: Room) -> Iterator[str]:
        result, evidence, repros = self.result, self.evidence, self.repros
        sizes = f"Reduced automatically from {result.ops_before:,} ops to {result.ops_after:,}."
        said = [sizes * (result.ops_after < result.ops_before)]
        if evidence.python and not evidence.python.text:
            said.append(self._prose(evidence.python.note, room))
        if missing := [self._code(name, room) for name in repros.missing[:MOST_ITEMS]]:
            said.append(f"The command also needs {', '.join(missing)}.")
        if contents := [f"- {each}" for each in self._contents(room)]:
            said.append("`repro.zip` has the program, and:")
        yield "\n".join((" ".join(filter(None, said)), *contents))
        if room.extras > 1 and result.ops_after > FEW_OPS:
            picture = fence(mermaid(evidence.program, evidence.blamed), "mermaid")
            yield folded("A picture of the program", picture)

    def _contents(self, room: Room) -> Iterator[str]:
        result = self.result
        if script.NAME in self.files:
            yield (
                f"`{script.NAME}`, which exits with 1 on this bug and suits `git bisect run`"
                if self.repros.is_script_checked
                else f"`{script.NAME}`, which has not been seen to fail"
            )
        if OUTPUT in self.files:
            yield f"`{OUTPUT}`, all that the compiler printed"
        if (test := result.diagnosis.get("test")) and test["file"] in self.files:
            yield f"{code(test['file'])}, a regression test" + " that was not run" * (
                not test["ran"]
            )
        for key, what in PASS_FILES.items():
            if (name := result.diagnosis.get(key, "")) in self.files:
                yield f"{code(name)}, {what}"
        for part in (part for part in result.parts if part["file"] in self.files):
            words = shlex.join(part.get("command") or part["flags"])
            what = PARTS.get(part["kind"], "a part that fails alone")
            yield f"{code(part['file'])}, {what}" + f": {self._code(words, room)}" * bool(words)
        if (passing := self.evidence.passing) and passing in self.files:
            yield f"{code(passing)}, the nearest program without the bug"


def _heading(words: str) -> str:
    return words and f"### {words}"
