"""A stand-in compiler whose releases fail on chosen HLO ops, and programs for it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

NAME = "standin-cc"
SILENT_CRASH = "kill -TERM $$"
HANG = "exec sleep 600"

SCRIPT = """\
#!/bin/sh
if [ -f '{folder}/hold' ] && [ "$(wc -l < '{folder}/calls')" -ge "$(cat '{folder}/hold')" ]; then
  echo $PPID > '{folder}/holding' && mv '{folder}/holding' '{folder}/held'
  while [ -f '{folder}/hold' ]; do sleep 0.05; done
fi
cksum < "$1" >> '{folder}/calls'
{rules}
exit 0
"""


def error(message: str) -> str:
    return f"echo 'error: {message}' >&2; exit 1"


@dataclass(frozen=True)
class Standin:
    folder: Path
    name: str = NAME

    @property
    def program(self) -> Path:
        return self.folder / "bin" / self.name

    @property
    def command(self) -> tuple[str, ...]:
        return str(self.program), "{}"

    @property
    def calls(self) -> list[str]:
        """A checksum of the program of each run."""
        return (self.folder / "calls").read_text().splitlines()

    def release(self, **bugs: str) -> Standin:
        """Installs a release that runs a piece of shell on a program with the op of that name."""
        rules = [f'if grep -q " {op}(" "$1"; then {action}; fi' for op, action in bugs.items()]
        self.program.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / "calls").touch()
        # Releases within one second must still differ in size.
        padding = self.program.stat().st_size if self.program.exists() else 0
        text = SCRIPT.format(folder=self.folder, rules="\n".join(rules))
        self.program.write_text(text.ljust(padding + 1, "\n"))
        self.program.chmod(0o755)
        return self

    def hold_after(self, calls: int) -> None:
        (self.folder / "hold").write_text(str(calls))

    def wait_until_held(self) -> int:
        """Returns the pid of the process that is waiting for the compiler."""
        wait_until((self.folder / "held").exists)
        return int((self.folder / "held").read_text())

    def let_go(self) -> None:
        (self.folder / "hold").unlink(missing_ok=True)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def program(*ops: str, size: int = 8, prefix: str = "v") -> str:
    """A chain of unary ops."""
    lines = [f"  {prefix}0 = f32[{size}] parameter(0)"]
    for number, op in enumerate(ops, 1):
        root = "ROOT " * (number == len(ops))
        lines.append(f"  {root}{prefix}{number} = f32[{size}] {op}({prefix}{number - 1})")
    return f"HloModule {prefix}_module\n\nENTRY main {{\n" + "\n".join(lines) + "\n}\n"


def fill(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
