"""The text of repro.sh. Its exit statuses suit `git bisect run`."""

from __future__ import annotations

import re
import shlex
import signal
from collections.abc import Iterator
from pathlib import Path

from oracles import Outcome, Repro
from oracles.signatures.errors import ERROR_WORDS
from reducer.report.names import SCRIPT
from reducer.report.script_clues import clues_of

GONE, THERE, UNKNOWN = 0, 1, 125
STATUS_LINE = re.compile(rf"^{re.escape(SCRIPT)}: exit status (\d+)$", re.M)
# What means the same to Python and to `grep -E`, and cannot span lines.
PLAIN_PATTERN = re.compile(r"(?:(?:[\w :;,'\"<>=@%#!&/~.-]|\\[.()\[*+?|^$\\{])[*+?]?|[|^$])+", re.A)
SEARCH = (
    'import re, sys; text = sys.stdin.buffer.read().decode(errors="replace"); '
    "sys.exit(not re.search(sys.argv[1], text, re.M))"
)

ERROR_HINT = re.compile("|".join([*ERROR_WORDS, "unknown", "no such", "no module"]), re.I)

HEAD = f"""\
#!/bin/sh
# Exit status: {THERE} on this bug, {GONE} on success, {UNKNOWN} on any other failure.
cd -- "$(dirname -- "$0")" || exit {UNKNOWN}
say() {{ printf '{SCRIPT}: %s\\n' "$1" >&2; }}
need() {{ command -v "$1" >/dev/null || {{ say "$1 is not on PATH"; exit {UNKNOWN}; }}; }}"""
IN_A_COPY = f"""\
# The test may change its files.
copy=$(mktemp -d) && cp -R . "$copy" && cd "$copy" || exit {UNKNOWN}
trap 'rm -rf "$copy"' EXIT"""
SHOWN = "printf '%s\\n' \"$output\""
FUNCTIONS = {
    "prints": f"""\
prints() {{ other="the output lacks: $1"; {SHOWN} | grep -aqF -e "$1"; }}""",
    "ends_with": """\
ends_with() {
  other="the exit status is not one of: $*"
  for each; do [ "$status" -ne "$each" ] || return 0; done
  return 1
}""",
    "names_no_error": f"""\
names_no_error() {{
  other="this bug prints no error"
  ! {SHOWN} | grep -aqiE '{ERROR_HINT.pattern}'
}}""",
    "passes_through": f"""\
passes_through() {{
  other="the stack trace lacks: $*"
  {SHOWN} | grep -aqE '^ *(#[0-9]+|@) +0x[0-9a-f]+ +[^(/]+::' ||
    {{ say "no stack trace with names, so it is not compared"; return 0; }}
  for each; do {SHOWN} | grep -aqF -e "$each" && return 0; done
  return 1
}}""",
}
VERDICT = f"""\
say "exit status $status"
if is_the_bug; then
  say "the bug is there"
  exit {THERE}
fi
if {{fails}}; then failure="exit status $status${{other:+; $other}}"; fi"""
END = f"""\
if [ -n "$failure" ]; then
  say "another failure, not this bug ($failure)"
  exit {UNKNOWN}
fi
say "the bug does not show"
"""
MEMORY_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGALRM")
"""A memory bug gives any of these. A driver's alarm ends a crash that holds a lock."""


def argument(path: Path) -> str:
    """As a word of a command, where a leading dash would make it an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def command_line(repro: Repro, wrapper: str = "") -> str:
    settings = [f"{name}={shlex.quote(value)}" for name, value in repro.env.items()]
    return " ".join(filter(None, (*settings, wrapper, shlex.join(repro.argv))))


def script_text(
    repro: Repro,
    *,
    hang: float | None,
    match: str | None,
    tries: int,
    failure: Outcome,
) -> str:
    """`failure` is a run of `repro` that showed the bug."""
    programs, fails = [repro.argv[0]], '[ "$status" -ne 0 ]'
    run = f"output=$({command_line(repro)} 2>&1)\nstatus=$?\n{SHOWN}"
    if hang:
        programs.append("timeout")
        run = f"{command_line(repro, f'timeout -k 5 {hang:g}')}\nstatus=$?"
        # A compiler that ignores SIGTERM is ended by SIGKILL.
        tests = ["ends_with 124 137"]
    elif match:
        search = (
            ["grep", "-aqE", "-e"] if PLAIN_PATTERN.fullmatch(match) else ["python3", "-c", SEARCH]
        )
        programs.append(search[0])
        tests = [f"{SHOWN} | {shlex.join([*search, match])}"]
    elif repro.fails_on_zero:
        tests = ['[ "$status" -eq 0 ]']
    else:
        tests = [fails, *_tests_for(failure)]
    if repro.fails_on_zero and not hang:
        # A test says no with any status, but for those of a program that cannot be run.
        fails = f'[ "$status" -ge {UNKNOWN} ] && [ "$status" -le 127 ]'
    # What holds the user's words is never indented: a word may span lines.
    body = [run, VERDICT.replace("{fails}", fails)]
    if tries > 1:
        runs = " ".join(map(str, range(1, tries + 1)))
        body = ["# The bug shows only in some runs.", f"for _ in {runs}; do", *body, "done"]
    functions = [text for name, text in FUNCTIONS.items() if any(t.startswith(name) for t in tests)]
    test = "is_the_bug() {\n  " + " &&\n  ".join(tests) + "\n}"
    needs = [f"need {shlex.quote(program)}" for program in dict.fromkeys(programs)]
    copy = [IN_A_COPY] if repro.fails_on_zero else []
    return "\n".join([HEAD, *functions, "", test, "", *needs, *copy, "failure= other=", *body, END])


def _tests_for(failure: Outcome) -> Iterator[str]:
    signature, clues = failure.signature, clues_of(failure)
    assert signature is not None
    if signature.kind == "signal" and signature.code in signal.Signals.__members__:
        names = MEMORY_SIGNALS if signature.code in MEMORY_SIGNALS[:2] else (signature.code,)
        numbers = [signal.Signals[name] for name in names]
        # As a shell reports a signal, and as a wrapper in Python does.
        yield "ends_with " + " ".join(f"{128 + each} {256 - each}" for each in numbers)
    elif not clues.phrases:
        if signature.code.startswith("exit "):
            yield f"ends_with {signature.code.removeprefix('exit ')}"
        if not ERROR_HINT.search(failure.output):
            yield "names_no_error"
    yield from (f"prints {shlex.quote(phrase)}" for phrase in clues.phrases)
    if clues.frames:
        yield f"passes_through {shlex.join(clues.frames)}"
