"""An oracle's command and files, made fit for another machine."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from oracles import Repro, standalone
from oracles.flags import anchor_paths, group_flags, is_output
from oracles.results import EXPECTED_FILE, INPUTS_FILE
from reducer.report.redaction import Redaction

SCRIPTS = (".py", ".sh")


@dataclass(frozen=True)
class PortableRepro:
    repro: Repro
    missing: Mapping[str, Path]
    """What the command names and the zip lacks, such as a plugin, with where it is here."""
    own: tuple[str, ...] = ()
    """Those of its files that are the user's: any that is not known to be ours."""

    @property
    def dispensable(self) -> tuple[str, ...]:
        """The user's files that the command may do without: all but the scripts that it runs.

        Nor those that the program refers to: here the compiler finds them at their own paths.
        """
        scripts = [
            name
            for name, content in self.repro.files.items()
            if name in self.repro.argv and (content.startswith(b"#!") or name.endswith(SCRIPTS))
        ]
        return tuple(name for name in self.own if name not in (*scripts, *self.repro.private))

    def without(self, names: Collection[str]) -> PortableRepro:
        files = {name: content for name, content in self.repro.files.items() if name not in names}
        own = tuple(name for name in self.own if name in files)
        return replace(self, repro=replace(self.repro, files=files), own=own)


def portable_repro(
    repro: Repro, redaction: Redaction, program: str, taken: Collection[str]
) -> PortableRepro:
    """`program` is the file that it compiles, and `taken` are names that no other file may have."""
    clashes = {name: f"test-{name}" for name in repro.files if name in taken and name != program}
    redaction = replace(redaction, renames={**redaction.renames, **clashes})
    ours = {program, *repro.files}
    # An output such as `-o a.vmfb` may exist here too, so only words with a folder are anchored.
    words = [
        anchor_paths([word], os.getcwd())[0] if "/" in word and word not in ours else word
        for word in with_plain_output(repro.argv)
    ]
    files, own, texts = {}, [], []
    for name, content in repro.files.items():
        is_own = name in repro.private or not _is_ours(name, content, repro)
        if is_own and name not in repro.private:
            name = redaction.code(name)
            if b"\0" not in content:
                texts.append(os.fsdecode(content))
                content = os.fsencode(redaction.code(texts[-1]))
        if name != program:
            files[name] = content
            if is_own:
                own.append(name)
    paths = (
        path for text in (*words, *repro.env.values(), *texts) for path in redaction.paths_in(text)
    )
    missing = {redaction.code(str(path)): path for path in paths if path.exists()}
    return PortableRepro(
        replace(
            repro,
            argv=tuple(map(redaction.code, words)),
            env={name: redaction.code(value) for name, value in repro.env.items()},
            files=files,
        ),
        {name: path for name, path in missing.items() if name not in (".", program, *files)},
        tuple(own),
    )


def with_plain_output(words: Collection[str]) -> Iterator[str]:
    """The name of a compiler's output is often the model's, and only its suffix can matter."""
    for first, *rest in group_flags(list(words)):
        if is_output([first]):
            option, equals, value = first.partition("=")
            if equals:
                first = f"{option}={_plain_name(value)}"
            elif rest:
                rest[0] = _plain_name(rest[0])
        yield from (first, *rest)


def _plain_name(output: str) -> str:
    """A bare word may be no file at all, as in `--output json`."""
    is_file = ("." in output or "/" in output) and not output.startswith("/dev/")
    return f"out{PurePath(output).suffix}" if is_file else output


def _is_ours(name: str, content: bytes, repro: Repro) -> bool:
    """The arrays are judged by their values, elsewhere."""
    return name in (INPUTS_FILE, EXPECTED_FILE, *repro.public) or content in our_scripts()


@functools.cache
def our_scripts() -> frozenset[bytes]:
    return frozenset(file.read_bytes() for file in standalone.FOLDER.glob("*.py"))
