"""What reads MLIR for a `Toolchain`, and the reader that runs an opt tool."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from oracles import process
from oracles.errors import DiskFull, Unreadable
from oracles.process import Finished, Limits
from oracles.scratch import scratch_folder
from oracles.signatures.setup_errors import DISK_FULL

BASE_SECONDS = 60
BYTES_PER_SECOND = 1e6
MAX_ERROR_LENGTH = 400

BINDINGS_ERROR = re.compile(r'^error: "-":(\d+:\d+): (.*)', re.M)
TOOL_ERROR = re.compile(r"^\S.*\berror: .*|^error: .*|^F\d{4} .*", re.M)
STATUS_PREFIX = re.compile(r"^\w+Error: [A-Z_]+: (?:<unknown>:0: )?")
EXCEPTION = re.compile(r"^\w*(?:Error|Exception): (?:[A-Z_]+: )?(.*(?:\n.+)?)", re.M)


class Reader(Protocol):
    """`lenient` admits ops of unregistered dialects, in generic form."""

    @property
    def description(self) -> str: ...

    def verify(self, file: Path, *, lenient: bool) -> None: ...

    def print(
        self, source: Path, target: Path, *, generic: bool, locations: bool, lenient: bool
    ) -> None: ...


def limits_for(file: Path) -> Limits:
    try:
        return Limits(seconds=BASE_SECONDS + file.stat().st_size / BYTES_PER_SECOND)
    except OSError as error:
        raise Unreadable(f"{file}: {error.strerror}") from error


def require_success(finished: Finished, file: Path) -> None:
    if finished.status == 0:
        return
    if DISK_FULL.search(finished.output):
        raise DiskFull
    raise Unreadable(short_error(finished, file)[:MAX_ERROR_LENGTH])


def short_error(finished: Finished, file: Path) -> str:
    output = finished.output.replace(str(file.absolute()), file.name)
    if finished.stopped:
        return f"{file.name}: reading it did not finish in {finished.seconds:.0f} s"
    if located := BINDINGS_ERROR.search(output):
        return f"{file.name}:{located[1]}: error: {located[2]}"
    if error := TOOL_ERROR.search(output):
        line = STATUS_PREFIX.sub("", error[0])
        return line if line.startswith(file.name) else f"{file.name}: {line}"
    if exception := EXCEPTION.search(output):
        return f"{file.name}: {' '.join(exception[1].split())}"
    if finished.signal:
        return f"{file.name}: the reader crashed with signal {finished.signal}"
    first_line = output.strip().partition("\n")[0]
    return f"{file.name}: {first_line or f'exit status {finished.status}'}"


@dataclass(frozen=True)
class OptReader:
    program: Path
    flags: tuple[str, ...] = ()
    """What the tool needs to know the dialects, such as plugins."""

    @property
    def description(self) -> str:
        return str(self.program)

    def verify(self, file: Path, *, lenient: bool) -> None:
        quick = ["--mlir-print-op-generic", "--mlir-elide-elementsattrs-if-larger=8"]
        self.run(file, Path(os.devnull), quick, lenient=lenient)

    def print(
        self, source: Path, target: Path, *, generic: bool, locations: bool, lenient: bool
    ) -> None:
        flags = ["--mlir-print-op-generic"] if generic else []
        if locations:
            flags.append("--mlir-print-debuginfo")
        try:
            self.run(source, target, flags, lenient=lenient)
        except Unreadable as error:
            if not generic:
                raise
            unverified = ["--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=false"]
            try:
                self.run(source, target, flags + unverified, lenient=lenient)
            except Unreadable:
                raise error from None

    def run(self, source: Path, target: Path, flags: Sequence[str], *, lenient: bool) -> None:
        argv = [str(self.program), str(source.absolute()), "-o", str(target.absolute())]
        argv += [*self.flags, *flags, "--mlir-disable-threading"]
        if lenient:
            argv.append("--allow-unregistered-dialect")
        env = {"LLVM_DISABLE_SYMBOLIZATION": "1"}
        with scratch_folder() as folder:
            finished = process.run(argv, cwd=folder, limits=limits_for(source), env=env)
        require_success(finished, source)
