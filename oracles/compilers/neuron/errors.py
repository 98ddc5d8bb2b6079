"""Turns what neuronx-cc prints, and its log, into signatures.

An error code alone identifies nothing: TEN404 covers more than ten bugs, several in one pass.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from click import unstyle

from oracles.compilers.neuron.setup_errors import BROKEN_PIPE, KILLED, complaint_in, page_of
from oracles.outcome import Outcome, Signature
from oracles.process import Finished
from oracles.signatures import bare_outcome
from oracles.signatures.crashes import failed_check, signal_name
from oracles.signatures.details import is_banner, targets
from oracles.signatures.masking import NAME, closing_bracket, mask, shortened
from oracles.signatures.setup_errors import DISK_FULL, on_full_disk

PREFIX = re.compile(
    r"[\s.]*(?:\d[\d/-]{7,9}[T ][\d:.]+Z?(?: [AP]M)?:? +)?"
    r"(?:(?P<level>DEBUG|INFO|USER|WARNING|ERROR|CRITICAL|FATAL) +(?:\d+ +)?(?:\([^)]*\) +)?"
    r"\[(?P<logger>[^\]]*)\]: *)?"
)
"""Progress dots, the time, and the logger's level, subgraph and name."""
WARNING = re.compile(
    r"\[?warn(?:ing)?\b|[WI]\d* .{0,80}?\.\w+:\d+\]|.*?(?:\): warning|Warning): ", re.I
)
BOILERPLATE = re.compile(r"(?: - )?Please open a support ticket.*")
NOISE = re.compile(
    r"[\W\d]*$|Compiler status |Running \S+$|\S+ finished after |Traceback \(|File \"|\d+# "
    r"|An Internal Compiler Error has occurred|An exception was thrown:|Subcommand returned"
    r"|Assertion failure in |Current memory usage|HLO Ops used|Import of the HLO graph"
    r"|This may be caused by|More details can be found|raise |During handling of|The above exc"
)
CODED = re.compile(r"\[(?:NCC_)?(?P<code>[A-Z]{1,5}\d{3})\]:? *(?P<text>.*)")
IN_PASS = re.compile(
    r"(?:.*?Internal tensorizer error:? *(?:(?P<stage>\w+):)?"
    r"|(?!Internal)(?P<failing>[A-Z]\w+) (?:assertion )?error:) *(?P<text>.*)"
)
VERIFIER = re.compile(r"\bBIR (?:verification failed|error)\b")
VERIFIER_FIELD = re.compile(r"(?:.*=== *)?(Reason|Opcode): *(.*)")
DIAGNOSTIC = re.compile(r"(?:loc\(.*?\)|\S+:\d+): error: (?P<text>.*)")
FATAL = re.compile(r"F(?:\d{4} [\d:. ]+| )(?:\S*/)?(?P<place>[\w.-]+:\d+)\] *(?P<text>.*)")
EXCEPTION = re.compile(r"(?:[\w.]*(?:Error|Exception)\b(?::|$)|what\(\):|Error message:)")
REFUSAL = re.compile(r"\b(?:not support|unsupported\b|error[: ]|Too many instructions)", re.I)
KILL = re.compile(r"(?:exit(?:ed with)? ?code|return ?code)[ =:]+(?:-9|137)\b|\bKilled$|SIGKILL")
CHILD_DIED = re.compile(
    r"Fatal Python error: (?P<how>[A-Za-z -]+)|terminated abruptly|BrokenProcessPool"
    r"|Failed command|exited with code|Child process job"
)
"""These say only that one of its processes ended."""
PASS_EVENT = re.compile(
    r"\bRunning (?P<started>\w+)[ \t\r]*$|\b(?P<ended>\w+) finished after |\]: Finished \("
)
SUBGRAPH = re.compile(r"\b(?:nc\d+/)?sg\w*\d")
ITERATION = re.compile(r"_iteration_\d+$")
PYTHON_FRAME = re.compile(
    r'File "[^"\n]{0,300}?neuronxcc/(?!driver/|logging/'
    r'|starfish/penguin/(?:Penguin|Frontend|Compile|DotTransform)\.py")'
    r'[^"\n]*", line \d+,? in ([\w.]+)'
)
"""Not those that start passes, wait for workers or throw again, which every bug has."""
NEXT_TRACEBACK = re.compile(r"The above exception was|During handling of|Internal details:")
INNERMOST_FIRST = "(most recent call first)"
SOURCE_KERNEL = re.compile(r'\bSource Kernel "?([\w.]+)')
NO_WORDS = re.compile(r"(?:Unhandled exception with message: *)?Unspecified\W*$", re.I)

MEMORY_LOCATION = re.compile(r"\{[^{}]*\}@(\w+).*")
ACCESS_PATTERN = re.compile(r"\{[-\d{}\[\], ]{0,40}\+[-\d{}\[\],+ ]{0,400}\}(?:\[\d+\])?")
TENSOR_DUMP = re.compile(r"\b(?:b?float\d+\w*|u?int\d+|bool)(?:<\d| ?\(\d| [%$]).*")
INSTRUCTION_ID = re.compile(r"\b(?:\w*_)?I-\d[\w-]*")
OP_PATH = re.compile(r"(?<!\S)\S*(?:jit\(|reduce_op_\d|aten__|%')\S*")
INSTRUCTION = re.compile(r"%[\w.-]+ = (?:(?! = ).)*? ([a-z][a-z0-9-]*)\(.*")
NUMBERED_STEM = re.compile(r"\b\w*[a-z_]N(?![A-Za-z])\w*")
"""What masking leaves of `input1_set`. The stem is from whichever op made the tensor."""
DTYPE = re.compile(r"\b(bf16|[fsuc]\d+\w*|u?int\d+|b?float\d+\w*|complex\d+)\b(?![\[<])", re.I)

_ABNORMAL_ENDS = ("F134", "F137", "F139")
_FIELD_LINES = 20
_MAX_ERRORS, _MAX_ERROR_LINES = 8, 200
_MAX_LINE, _MAX_PREFIX = 4000, 400
_LOG_BYTES = 1 << 20


def failure_of(finished: Finished, log_file: Path) -> Outcome:
    """The outcome of a run that ended without a NEFF."""
    outcome, log = bare_outcome(finished), tail(log_file)
    if DISK_FULL.search(finished.output) or DISK_FULL.search(log):
        return on_full_disk(outcome)
    errors = _with_ending(read_errors(finished.output, log), finished)
    if complaint := complaint_in(errors):
        pages = [page for error in errors if complaint.covers(error) and (page := page_of(error))]
        advice = f"{complaint.advice} See {pages[0]}" if pages else complaint.advice
        return replace(outcome, status=complaint.status, others=(*errors,), advice=advice)
    return replace(outcome, status="failed", signature=errors[0], others=(*errors[1:],))


def read_errors(output: str, log: str) -> list[Signature]:
    """The errors of a failed run, the most telling first. The log counts only if they are weak.

    Where nothing is known but the pass that ran last, that is the one, weak, error.
    """
    errors = _errors_in(output)
    if not errors or errors[0].weak:
        errors = _with_log(errors, output, log)
    others = [error for error in errors if not BROKEN_PIPE.covers(error)]
    if any(error.code or error.place or error.kind == "signal" for error in others):
        errors = others  # The pipe broke because something else had ended.
    return errors[:_MAX_ERRORS]


def tail(log: Path) -> str:
    try:
        with log.open("rb") as stream:
            stream.seek(max(log.stat().st_size - _LOG_BYTES, 0))
            return stream.read().decode(errors="replace")
    except OSError:
        return ""


def _with_ending(errors: list[Signature], finished: Finished) -> list[Signature]:
    """How the driver itself ended, if that adds anything."""
    first = errors[0]
    ending = Signature("signal", code=signal_name(finished.signal), stage=first.stage, weak=True)
    if first.code or first.message or first.frames:
        return [*errors, ending] if finished.signal else errors
    if finished.signal:
        return [ending]
    last_line = list(_lines(finished.output))[-1:]
    said = "".join(_error(line).message for line, _ in last_line) or "no error was printed"
    return [replace(first, message=said if finished.status else "no NEFF was written")]


def _errors_in(text: str) -> list[Signature]:
    """Errors of a known shape, then other error lines, then errors that say next to nothing."""
    lines = list(_lines(text))
    shaped: list[Signature] = []
    loose: list[Signature] = []
    for index, (line, is_marked) in enumerate(lines):
        following = (text for text, _ in lines[index + 1 : index + _FIELD_LINES])
        if len(shaped) < _MAX_ERROR_LINES and (error := _shaped_error(line, following)):
            shaped.append(error)
        elif len(loose) < _MAX_ERROR_LINES and (
            is_marked or EXCEPTION.match(line) or REFUSAL.search(line)
        ):
            error = _error(line)
            is_bare = len(line.split()) < 3 and not EXCEPTION.sub("", line).strip()
            loose.append(replace(error, weak=error.weak or is_bare or BROKEN_PIPE.covers(error)))
    return sorted(dict.fromkeys(shaped + loose), key=lambda error: (error.weak, not error.code))


def _with_log(errors: list[Signature], output: str, log: str) -> list[Signature]:
    logged = _errors_in(log)
    if kills := list(filter(KILLED.covers, [*errors, *logged])):
        return [*kills, *errors]
    first, *others = errors or [Signature("diagnostic", weak=True)]
    cause = next((error for error in logged if not error.weak), first)
    is_outer = first.kind == "signal" or not first.code
    if cause is not first and is_outer and (cause.code or cause.place):
        return [cause, *errors[:1], *others]
    frames = _innermost_frame(log) or _innermost_frame(output)
    completed = replace(
        cause,
        code=cause.code if is_outer else first.code,
        stage=first.stage or cause.stage or _running_pass(log),
        frames=frames,
        weak=cause.weak and not frames,
    )
    return [completed, *others]


def _innermost_frame(text: str) -> tuple[str, ...]:
    """Of the first exception in a chain. The later ones only report it."""
    for traceback in NEXT_TRACEBACK.split(text):
        if functions := PYTHON_FRAME.findall(traceback):
            name = functions[0] if INNERMOST_FIRST in traceback else functions[-1]
            return (".".join(name.split(".")[-2:]),)
    return ()


def _running_pass(log: str) -> str:
    """The pass of the subgraph that logs an error, else the last to start and not finish."""
    running: dict[str, str] = {}
    last = ""
    for line in log.splitlines():
        prefix = _prefix(line)
        subgraph = "".join(SUBGRAPH.findall(prefix[0])[:1])
        if subgraph and prefix["level"] in ("ERROR", "FATAL") and subgraph in running:
            return running[subgraph]
        if event := PASS_EVENT.search(line[:_MAX_LINE]):
            name = running.pop(subgraph, "")
            if event["started"]:
                running[subgraph] = last = ITERATION.sub("", event["started"])
            elif name and event["ended"] not in (None, name):
                # An iteration has ended, or something inside the pass.
                running[subgraph] = name
    # A line without a subgraph is of the pass that runs the subgraphs.
    inner = [name for subgraph, name in running.items() if subgraph]
    return (inner or list(running.values()) or [last])[-1]


def _prefix(line: str) -> re.Match[str]:
    prefix = PREFIX.match(line, 0, _MAX_PREFIX)
    assert prefix
    return prefix


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line that might be an error, and whether its level or its ending marks it as one."""
    for line in filter(str.strip, text.splitlines()):
        line = unstyle(shortened(line)[:_MAX_LINE])
        prefix = _prefix(line)
        level, line = prefix["level"], line[prefix.end() :]
        if level in ("DEBUG", "INFO", "WARNING") or WARNING.match(line) or NOISE.match(line):
            continue
        line, tickets = BOILERPLATE.subn("", line)
        # The driver logs its whole report, versions and paths too, as errors.
        is_report = (prefix["logger"] or "").endswith("Driver")
        if line and (level != "USER" or CODED.search(line)):
            yield line.strip(), tickets > 0 or (level not in (None, "USER") and not is_report)


def _shaped_error(line: str, following: Iterator[str]) -> Signature | None:
    if KILL.search(line):
        return Signature("signal", code="SIGKILL", weak=True)
    coded = CODED.search(line)
    if coded or VERIFIER.search(line):
        rest = list(takewhile(lambda each: not CODED.search(each), following))
        return _coded_error(
            _code(coded["code"]) if coded else "", coded["text"] if coded else line, rest
        )
    if found := DIAGNOSTIC.match(line):
        return _error(found["text"])
    if found := FATAL.match(line):
        return replace(_error(found["text"]), kind="check", place=found["place"], weak=False)
    if found := CHILD_DIED.search(line):
        return Signature("signal", found["how"] or "one of its processes failed", weak=True)
    reason = (each for each in islice(following, 1) if each.startswith("what():"))
    return failed_check("\n ".join([line, *reason]))


def _coded_error(code: str, text: str, following: Sequence[str]) -> Signature:
    if code in _ABNORMAL_ENDS:
        return Signature("signal", code=code, weak=True)
    fields: dict[str, str] = {}
    for field in filter(None, map(VERIFIER_FIELD.match, [text, *following])):
        fields.setdefault(field[1], field[2])
    if verifier := VERIFIER.search(text):
        reason = fields.get("Reason") or text[verifier.end() :].strip(" =:")
        parts = (verifier[0], _error(reason).message, fields.get("Opcode", ""))
        return Signature("diagnostic", ": ".join(filter(None, parts)), code, weak=not reason)
    if text.startswith("(") and "Internal tensorizer error" not in text:
        text = text[closing_bracket(text, 0) + 1 :].strip()
    stage = ""
    if found := IN_PASS.match(text):
        stage, text = ITERATION.sub("", found["stage"] or found["failing"] or ""), found["text"]
    if text.endswith(":") and _error(text).weak:
        text = " ".join([text, *following[:1]])
    error = _error(" ".join(filter(None, (text, fields.get("Reason")))))
    kernel = SOURCE_KERNEL.search("\n".join([text, *following]))
    detail = " ".join(filter(None, (error.detail, fields.get("Opcode"), kernel and kernel[1])))
    weak = error.weak or bool(NO_WORDS.match(text) and not fields and not kernel)
    return replace(error, code=code, stage=stage, detail=detail, weak=weak)


def _code(code: str) -> str:
    """Newer releases write NCC_ITEN404 for TEN404."""
    return code[1:] if len(code) == 7 and code.startswith("I") else code


def _error(text: str) -> Signature:
    """As for any compiler, but a type that is not supported is the bug's identity."""
    plain = text
    for pattern, replacement in (
        (MEMORY_LOCATION, rf"{NAME} in \1"),
        (TENSOR_DUMP, "<type>"),
        (ACCESS_PATTERN, "<pattern>"),
        (INSTRUCTION_ID, NAME),
        (INSTRUCTION, r"\1"),
        (OP_PATH, NAME),
    ):
        plain = pattern.sub(replacement, plain)
    message = mask(NUMBERED_STEM.sub(NAME, mask(plain)))
    types = DTYPE.findall(plain)[:1] if "support" in plain.lower() else []
    detail = " ".join(filter(None, (targets(text, message), *types)))
    return Signature("diagnostic", message, detail=detail, weak=is_banner(message))
