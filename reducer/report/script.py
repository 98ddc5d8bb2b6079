"""The text of repro.sh. Its exit statuses suit `git bisect run`."""

from __future__ import annotations

import re
import shlex

from oracles import Repro

NAME = "repro.sh"
GONE, THERE, UNKNOWN = 0, 1, 125
STATUS_LINE = re.compile(rf"^{re.escape(NAME)}: exit status (\d+)$", re.M)
# What means the same to Python and to `grep -E`, and cannot span lines.
PLAIN_PATTERN = re.compile(r"(?:(?:[\w :;,'\"<>=@%#!&/~.-]|\\[.()\[*+?|^$\\{])[*+?]?|[|^$])+", re.A)
SEARCH = (
    'import re, sys; text = sys.stdin.buffer.read().decode(errors="replace"); '
    "sys.exit(not re.search(sys.argv[1], text, re.M))"
)

HEAD = f"""\
#!/bin/sh
# Exit status: {THERE} while the bug is there, {GONE} once it is gone, {UNKNOWN} if it cannot tell.
cd "$(dirname "$0")" || exit {UNKNOWN}
say() {{ echo "{NAME}: $1" >&2; }}
need() {{ command -v "$1" >/dev/null || {{ say "$1 is not on PATH"; exit {UNKNOWN}; }}; }}"""
IN_A_COPY = f"""\
# The test may change its files.
copy=$(mktemp -d) && cp -R . "$copy" && cd "$copy" || exit {UNKNOWN}
trap 'rm -rf "$copy"' EXIT"""
VERDICT = f"""\
say "exit status $status"
if [ "$status" -eq 126 ] || [ "$status" -eq 127 ]; then exit {UNKNOWN}; fi
if {{shows}}; then
  say "the bug is there"
  exit {THERE}
fi"""


def command_line(repro: Repro, wrapper: str = "") -> str:
    settings = [f"{name}={shlex.quote(value)}" for name, value in repro.env.items()]
    return " ".join(filter(None, (*settings, wrapper, shlex.join(repro.argv))))


def script_text(repro: Repro, *, hang: float | None, match: str | None, tries: int) -> str:
    programs = [repro.argv[0]]
    run, after = command_line(repro), "status=$?"
    if hang:
        programs.append("timeout")
        run = command_line(repro, f"timeout -k 5 {hang:g}")
        # A compiler that ignores SIGTERM is ended by SIGKILL.
        shows = '[ "$status" -eq 124 ] || [ "$status" -eq 137 ]'
    elif match:
        search = (
            ["grep", "-aqE", "-e"] if PLAIN_PATTERN.fullmatch(match) else ["python3", "-c", SEARCH]
        )
        programs.append(search[0])
        run, after = f"output=$({run} 2>&1)", f"{after}\nprintf '%s\\n' \"$output\""
        shows = f"printf '%s\\n' \"$output\" | {shlex.join([*search, match])}"
    else:
        shows = f'[ "$status" {"-eq" if repro.fails_on_zero else "-ne"} 0 ]'
    # What holds the user's words is never indented: a word may span lines.
    body = [run, after, VERDICT.replace("{shows}", shows)]
    if tries > 1:
        runs = " ".join(map(str, range(1, tries + 1)))
        body = ["# The bug shows only in some runs.", f"for _ in {runs}; do", *body, "done"]
    needs = [f"need {shlex.quote(program)}" for program in dict.fromkeys(programs)]
    copy = [IN_A_COPY] if repro.fails_on_zero else []
    return "\n".join([HEAD, *needs, *copy, "", *body, 'say "the bug does not show"', ""])
