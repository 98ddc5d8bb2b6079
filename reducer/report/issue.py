"""report.md: the text of an issue, as short as a maintainer would write it."""

from __future__ import annotations

import os
import platform
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from oracles.results import INPUTS_FILE
from oracles.standalone.torch_text import SUFFIX as GRAPH_SUFFIX
from reducer.dialects.names import known_as
from reducer.output.python_repro import PythonRepro
from reducer.output.result import Result
from reducer.report import findings, script
from reducer.report.arguments import argument_lines
from reducer.report.evidence import Evidence
from reducer.report.failure import telling_lines, without_the_bug
from reducer.report.markdown import BODY_LIMIT, clipped, code, fence, folded, prose
from reducer.report.names import OUTPUT, SCRIPT
from reducer.report.shared_command import SharedCommand

ROOM_FOR_THE_USER = 2_000
FEW_OPS, MOST_LINES = 10, 100
"""A report of so few ops fits two screens."""
LEAST_PROGRAM_LINES = 8
MOST_ITEMS, MOST_CHANGES = 6, 4
LANGUAGES = {".mlir": "mlir", ".ttir": "mlir", ".ttgir": "mlir", ".py": "python"}
SETTINGS = ("platform", "devices", "gpu", "gpu_target", "target")
PASS_FILES: dict[Literal["pass_input", "pass_change"], str] = {
    "pass_input": "the IR just before the pass",
    "pass_change": "what the pass changed",
}
"""By their keys in `Result.diagnosis`."""
PARTS = {
    "lowered": "the IR that the compiler gets, reduced again",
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
    """2: all. 1: no IR beside a Python repro. 0: nor the near misses."""


ROOMS = (
    Room(50_000, 8_000, 2),
    Room(45_000, 4_000, 1),
    Room(45_000, 2_000, 0),
    Room(20_000, 500, 0),
    Room(4_000, 100, 0),
)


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
    shared: SharedCommand
    changes: Sequence[str]
    remarks: Sequence[str]

    @property
    def _python(self) -> PythonRepro | None:
        """The repro in the user's framework, if the zip has one. It leads the report."""
        python = self.evidence.python
        return python if python and python.name in self.files else None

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
        yield from self._arguments(room)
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
            stopped = f"It had not ended after {hang:g} seconds."
            said += f" {result.diagnosis.get('duration_note', stopped)}"
        if findings.is_disputed(result):
            said += " Which of the two is right is not known."
        said = self._prose(said, room)
        page = self.evidence.oracle.diagnoser().error_page(result.signature)
        warnings = [f"- {self._prose(each, room)}" for each in findings.doubts(result)]
        if findings.is_tied(result):
            yield f"{said} {self._prose(findings.explanation(result), room)}".rstrip()
        else:
            yield said
            reason = self._prose(findings.why_untied(result), room)
            warnings.insert(0, f"**This may not be the bug of the original model.** {reason}")
        yield from (prose(self.public(each), links=[page]) for each in self.remarks)
        if warnings:
            yield "\n".join(f"> {line}" for line in ("[!WARNING]", *warnings))

    def _steps(self, room: Room, program_lines: int | None) -> Iterator[str]:
        result = self.result
        if python := self._python:
            if python.needs_inputs:
                yield f"Run this beside `{INPUTS_FILE}` from `repro.zip`:"
            yield self._file(python.name, room)
            yield self._prose(python.note, room)
            if room.extras > 1 and (ir := self._ir_file()):
                yield folded("The same as IR", self._file(ir, room))
            return
        is_text = result.readable == result.reduced
        yield f"{'Save this as' if is_text else 'This is the text of'} {code(result.reduced)}:"
        yield self._file(result.readable, room, program_lines)
        if not self.shared.command:
            return
        command, said = self.shared.command.repro, "Run"
        if command.fails_on_zero:
            said += " this test, which exits with 0 while the bug is there"
        if names := list(command.files):
            needs = f"{code(names[0])} from" if len(names) == 1 else "the other files of"
            said += f", with {needs} `repro.zip`"
        yield f"{said}:"
        yield fence(clipped(script.command_line(command), room.line), "sh")

    def _ir_file(self) -> str:
        """An exported graph reads just like its script, so only what it lowers to adds anything."""
        if not self.result.readable.endswith(GRAPH_SUFFIX):
            return self.result.readable
        lowered = (part["file"] for part in self.result.parts if part["kind"] == "lowered")
        return next((name for name in lowered if name in self.files), "")

    def _arguments(self, room: Room) -> Iterator[str]:
        has_them_written = self._python and not self._python.needs_inputs
        if self.evidence.arguments and INPUTS_FILE in self.files and not has_them_written:
            yield f"The arguments, which are in `{INPUTS_FILE}`:"
            yield fence(clipped("\n".join(argument_lines(self.evidence.arguments)), room.line))

    def _symptom(self, room: Room) -> Iterator[str]:
        outcome = self.evidence.outcome
        if comparison := self.result.comparison:
            yield "The results:"
            yield fence(clipped(self.public(comparison), room.line))
        elif outcome.signature and outcome.signature.kind != "hang":
            lines = telling_lines(outcome.signature, self.output, self.evidence.match)
            code_name = outcome.signature.code if outcome.signature.kind == "signal" else ""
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
            yield f"**Workaround:** {self._code(self._change(first), room)}. {proof}"
        # Only the first is for this bug. Any others would tell of the rest of the model.
        for entry in diagnosis.get("rewrites", ())[:1]:
            if self._names_only_shipped_ops(entry["ops"]):
                words = self._prose(entry["change"], room)
                yield f"**Rewrite:** The whole input gets past this bug with {words}."
        if lack := findings.lack_of_workaround(result):
            yield self._prose(lack, room)
        if note := diagnosis.get("releases_note"):
            yield f"**Releases:** {self._prose(note, room)}"
        for pipeline in result.pipelines[:MOST_ITEMS]:
            yield f"**Passes that it needs:** {self._code(pipeline['needed'], room)}"
        if self.changes and room.extras:
            words = without_the_bug(result.signature)
            listed = (f"  - {self._prose(each, room)}" for each in self.changes[:MOST_CHANGES])
            yield "\n".join((f"**{words}:**", *listed))

    def _names_only_shipped_ops(self, kinds: Sequence[str]) -> bool:
        """The name of a custom call may be the user's own, and have been scrubbed."""
        return set(kinds) <= set(map(known_as, self.evidence.program.graph.ops))

    def _change(self, workaround: findings.OfferedWorkaround) -> str:
        """The user's own line for it may repeat all their flags."""
        spelt, added = self.evidence.oracle.diagnoser().spelt, workaround.added
        return (spelt(added) or shlex.join(added)) if added else workaround.line

    def _clipped(self, name: str, room: Room) -> str:
        return clipped(self.files[name].decode(errors="replace").strip("\n"), room.program)

    def _file(self, name: str, room: Room, most_lines: int | None = None) -> str:
        lines = self._clipped(name, room).split("\n")
        is_cut = len(self.files[name]) > room.program or len(lines[:most_lines]) < len(lines)
        block = fence("\n".join(lines[:most_lines]), LANGUAGES.get(PurePath(name).suffix, ""))
        return f"{block}\n\nThe whole file is in `repro.zip`." if is_cut else block

    def _versions(self) -> Iterator[str]:
        # A command's own files have a stamp among the versions, which tells a maintainer nothing.
        flags = (word for flag in self.shared.flags_left_out for word in flag)
        scripts = {*self.files, *self.shared.files_left_out, *map(os.path.basename, flags)}
        asked = self.evidence.oracle.diagnoser().environment()
        for name, version in {**asked, **self.result.versions}.items():
            if scripts.isdisjoint((name, self.public(name))):
                yield f"{name} {version}"
        for name in SETTINGS:
            if name in self.result.settings:
                yield f"{name.replace('_', ' ')}: {self.result.settings[name]}"
        yield f"{platform.system()} {platform.machine()}"

    def _context(self, room: Room) -> Iterator[str]:
        result, python = self.result, self.evidence.python
        said = []
        if result.ops_after < result.ops_before:
            said += [
                f"Reduced automatically from {result.ops_before:,} ops to {result.ops_after:,}."
            ]
        if python and not python.text:
            said.append(self._prose(python.note, room))
        said += self._lacking(room)
        if contents := [f"- {each}" for each in self._contents(room)]:
            said.append("`repro.zip` has the program, and:")
        yield "\n".join((" ".join(filter(None, said)), *contents))

    def _lacking(self, room: Room) -> Iterator[str]:
        if not (command := self.shared.command):
            return
        words = " ".join(command.repro.argv)
        left_out = "`repro.zip` lacks {}." if self.shared.trouble else "The bug shows without {}."
        for sentence, names in (
            ("The command also needs {}.", list(command.missing)),
            ("The program refers to {}, which `repro.zip` lacks.", command.repro.lacks),
            (left_out, [name for name in self.shared.files_left_out if name in words]),
        ):
            if names:
                yield sentence.format(", ".join(self._code(n, room) for n in names[:MOST_ITEMS]))

    def _contents(self, room: Room) -> Iterator[str]:
        result = self.result
        if SCRIPT in self.files:
            yield (
                f"`{SCRIPT}`, which has not been seen to fail"
                if self.shared.trouble
                else f"`{SCRIPT}`, which exits with 1 on this bug and suits `git bisect run`"
            )
        if OUTPUT in self.files:
            yield f"`{OUTPUT}`, all that the compiler printed"
        if (test := result.diagnosis.get("test")) and test["file"] in self.files:
            what = "a regression test" if test["ran"] else "a draft of a regression test"
            yield f"{code(test['file'])}, {what}"
        for key, what in PASS_FILES.items():
            if (name := result.diagnosis.get(key, "")) in self.files:
                yield f"{code(name)}, {what}"
        for part in (part for part in result.parts if part["file"] in self.files):
            words = shlex.join(part.get("command") or part["flags"])
            what = PARTS.get(part["kind"], "a part that fails alone")
            how = f": {self._code(words, room)}" if words else ""
            yield f"{code(part['file'])}, {what}{how}"
        if (passing := self.evidence.passing) and passing in self.files:
            yield f"{code(passing)}, the same ops in a form that does not have the bug"


def _heading(words: str) -> str:
    return words and f"### {words}"
