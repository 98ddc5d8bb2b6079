"""Chooses the reader that knows a program, and converts files with it."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.environment import Environment, own_environment
from oracles.errors import SetupError, Unreadable
from oracles.readers import OptReader, Reader, limits_for, require_success
from oracles.scratch import scratch_folder
from oracles.standalone.convert import is_portable_artifact
from oracles.toolchain.trailer import restore_trailer
from oracles.toolchain.worker import Bindings, Worker

UNKNOWN_DIALECT = re.compile(r"unregistered dialect|[Dd]ialect .* (?:not found|is unknown)")


@dataclass(frozen=True)
class BindingsReader:
    worker: Worker
    description: str

    def verify(self, file: Path, *, lenient: bool) -> None:
        self.convert(file, "parse_mlir", self.worker.bindings, strictness(lenient), file)

    def print(
        self, source: Path, target: Path, *, generic: bool, locations: bool, lenient: bool
    ) -> None:
        style = ["generic" if generic else "custom", "locations" if locations else "bare"]
        bindings = self.worker.bindings
        self.convert(source, "print_mlir", bindings, strictness(lenient), source, target, *style)

    def convert(self, file: Path, *args: str | Path) -> None:
        """Run a task of `standalone/convert.py` that reads `file`."""
        words = [arg.absolute() if isinstance(arg, Path) else arg for arg in args]
        finished = self.worker.run("convert", words, cwd=Path("/"), limits=limits_for(file))
        require_success(finished, file)


def strictness(lenient: bool) -> str:
    return "lenient" if lenient else "strict"


def _bindings_reader(environment: Environment, bindings: Bindings) -> BindingsReader:
    versions = environment.versions("jaxlib", "iree*compiler")
    release = [f"{name} {number}" for name, number in versions.items() if bindings in name]
    description = f"{release[0] if release else bindings} in {environment.python.parent.parent}"
    return BindingsReader(Worker(environment.python, bindings), description)


def jax_readers(environment: Environment) -> list[BindingsReader]:
    return [_bindings_reader(environment, "jax")] if environment.has_jax else []


def iree_readers(environment: Environment) -> list[Reader]:
    if (programs := environment.iree_programs) is None:
        return []
    if (programs / "iree-opt").exists():
        return [OptReader(programs / "iree-opt")]
    return [_bindings_reader(environment, "iree")]


class Toolchain:
    """File-to-file conversions, each in another process and under a time limit.

    Every method may be called from any thread, and raises `Unreadable` for a rejected program.
    `readers` are the failing toolchain's; our own are tried after them.
    """

    def __init__(self, readers: Sequence[Reader] = (), *, lenient: bool = False) -> None:
        self._given = list(readers)
        self._lenient = lenient
        self._own: list[Reader] | None = None
        self._settled: tuple[Reader, bool] | None = None
        self._lock = threading.Lock()

    @property
    def description(self) -> str:
        """The tool that reads programs, for messages."""
        reader = self._settled[0] if self._settled else next(self._readers(), None)
        return reader.description if reader else "no toolchain"

    @property
    def lenient(self) -> bool:
        """Whether the tool that reads programs admits dialects that it does not know."""
        return bool(self._settled and self._settled[1])

    def start(self, *, hlo: bool = False) -> None:
        """Begin loading, in the background, what will read MLIR or HLO."""
        reader = self._jax() if hlo else next(self._readers(), None)
        if isinstance(reader, BindingsReader):
            reader.worker.start()

    def to_generic(self, source: Path, target: Path) -> None:
        """MLIR in any form to generic form, with locations, resources and the trailer.

        The first tool that can read `source` serves the other MLIR methods from then on.
        """
        if _is_portable(source):
            with scratch_folder() as folder:
                plain = folder / source.name
                self._jax().print(source, plain, generic=True, locations=True, lenient=False)
                self.to_generic(plain, target)
            return
        self._settle(
            lambda reader, lenient: reader.print(
                source, target, generic=True, locations=True, lenient=lenient
            )
        )
        restore_trailer(source, target)

    def to_custom(self, source: Path, target: Path, *, locations: bool = False) -> None:
        """Verify MLIR and print it in custom syntax, with the trailer."""
        self._with_reader(
            lambda reader, lenient: reader.print(
                source, target, generic=False, locations=locations, lenient=lenient
            )
        )
        restore_trailer(source, target)

    def verify(self, file: Path, *, strict: bool = True) -> None:
        """Check `file`, whose suffix is its form. HLO is only parsed unless `strict`."""
        if file.suffix in (".hlo", ".pb"):
            self._jax().convert(file, "verify_hlo", file, strictness(not strict))
        else:
            self._with_reader(lambda reader, lenient: reader.verify(file, lenient=lenient))

    def proto_to_text(self, source: Path, target: Path) -> None:
        self._jax().convert(source, "proto_to_text", source, target)

    def text_to_proto(self, source: Path, target: Path) -> None:
        self._jax().convert(source, "text_to_proto", source, target)

    def mlir_to_proto(self, source: Path, target: Path) -> None:
        self._jax().convert(source, "mlir_to_proto", source, target)

    def hlo_to_mlir(self, source: Path, target: Path) -> None:
        """HLO text or a proto to generic StableHLO, or to MHLO in old releases."""
        self._jax().convert(source, "hlo_to_mlir", source, target)

    def run_pipeline(self, source: Path, pipeline: str, target: Path) -> None:
        """Run a textual pass pipeline, and not the trailer's. The result is in generic form."""
        reader, lenient = self._settled or (None, self._lenient)
        candidates = [reader] if isinstance(reader, OptReader) else self._readers()
        tool = next((each for each in candidates if isinstance(each, OptReader)), None)
        if tool is None:
            raise Unreadable(f"{source.name}: no opt tool to run passes. Name one with --opt-tool.")
        flags = [f"--pass-pipeline={pipeline}", "--mlir-print-op-generic", "--mlir-print-debuginfo"]
        tool.run(source, target, flags, lenient=lenient)
        restore_trailer(source, target)

    def close(self) -> None:
        """Stop the workers. They start again if they are needed."""
        for reader in self._given + (self._own or []):
            if isinstance(reader, BindingsReader):
                reader.worker.close()

    def _readers(self) -> Iterator[Reader]:
        yield from self._given
        with self._lock:
            if self._own is None:
                own = own_environment()
                known = {reader.description for reader in self._given}
                readers = [*jax_readers(own), *iree_readers(own)]
                self._own = [reader for reader in readers if reader.description not in known]
        yield from self._own

    def _jax(self) -> BindingsReader:
        for reader in self._readers():
            if isinstance(reader, BindingsReader) and reader.worker.bindings == "jax":
                return reader
        raise SetupError("Reading HLO needs jaxlib. Install it with `pip install jax jaxlib`.")

    def _with_reader(self, action: Callable[[Reader, bool], None]) -> None:
        if self._settled:
            action(*self._settled)
        else:
            self._settle(action)

    def _settle(self, action: Callable[[Reader, bool], None]) -> None:
        errors: list[Unreadable] = []
        for lenient in (self._lenient, True):
            for reader in self._readers():
                try:
                    action(reader, lenient)
                except Unreadable as error:
                    errors.append(error)
                else:
                    self._settled = reader, lenient
                    return
            if lenient or not all(UNKNOWN_DIALECT.search(str(error)) for error in errors):
                break
        if not errors:
            raise SetupError("Nothing here reads MLIR. Install jaxlib, or give --opt-tool.")
        # A tool that knows the dialects has more to say than one that does not.
        raise min(errors, key=lambda error: bool(UNKNOWN_DIALECT.search(str(error))))


def _is_portable(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return is_portable_artifact(stream.read(64))
    except OSError as error:
        raise Unreadable(f"{file}: {error.strerror}") from error


@functools.cache
def default_toolchain() -> Toolchain:
    """Our own jaxlib, then our own IREE if that is installed."""
    return Toolchain()
