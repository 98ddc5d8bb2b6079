"""Takes this machine and its user out of text that will be shared."""

from __future__ import annotations

import getpass
import os
import re
import socket
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from oracles.registry import recognizers
from reducer.dialects.private import PUBLIC_ADDRESS
from reducer.report.plain import plain

PATH_START = r"(?:(?<![\w.~/$})\]*<-])|(?<=-[IL])|(?<=file://))"
COMPONENT = r"[\w.+@~%-]+"
ABSOLUTE_PATH = re.compile(rf"{PATH_START}(?<!:(?=//))(?:/{COMPONENT}){{2,}}")
QUOTED_PATH = re.compile("|".join(rf"(?<={mark})/[^{mark}\n]+(?={mark})" for mark in "\"'"))
SPACED_FOLDER = rf"[\w+@~%-]+(?: [\w(&][\w.+@~%()&-]*){{1,3}}(?=/{COMPONENT})"
"""Up to four words. A first one with a dot is more likely a file, and the end of the path."""
PATH_IN_PROSE = re.compile(rf"{PATH_START}(?<!:(?=//))(?:/(?:{SPACED_FOLDER}|{COMPONENT})){{2,}}")
ADDRESS = re.compile(r"(?<![\w+.-])(?!file:)([A-Za-z][\w+.-]*://)(?!\.\.\.)[^\s\"'`<>]*[\w/=]")
QUOTE = re.compile("[\"'`]")
SYMBOL = re.compile(r"[@%]([\w$.-]+)")
SYSTEM_PATH = re.compile(r"/(?:dev/(?!shm)|proc/|sys/|(?:usr/)?(?:bin|lib|lib64)/)")
LIBRARY_FOLDER = re.compile(r".*/(?:site|dist)-packages/")
# Not every dotted word: an input called `reduce.mlir` must not rename `stablehlo.reduce`.
FILE_NAME = re.compile(
    r"(?<![\w.+-])[\w.+-]+\.(?:mlir|mlirbc|hlo|pb|txt|log|json|sh|py|vmfb|neff|out|o|ll|so)\b"
)

ORDINARY = frozenset(
    {
        *("root", "user", "admin", "ubuntu", "runner", "localhost", "host", "dev", "build"),
        *("input", "model", "module", "main", "program", "test", "crash", "repro", "reduced"),
        *("mismatch", "passes", "error", "mlir", "llvm", "cpu"),
    }
)
"""Names that tell nothing of anyone, and that compilers use in their own messages."""


@dataclass(frozen=True)
class Redaction:
    folders: tuple[str, ...] = ()
    """Private folders. Other paths are found by their look."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """Private file names, and what to call them."""
    stem: str = ""
    """The input's, which also turns up in the names of files made from it."""
    people: Mapping[str, str] = field(default_factory=dict)
    """User and host names, and what stands for each."""
    withheld: Set[str] = frozenset()
    """Texts that were left out of the command."""

    @classmethod
    def here(cls, source: Path | None, shared_name: str, folders: Iterable[Path] = ()) -> Redaction:
        """For this machine. `source` is the input, and `shared_name` what it has become."""
        places = [Path.cwd(), Path(os.path.expanduser("~")), *folders]
        places += [source.absolute().parent] if source else []
        names = {str(form) for each in places for form in (each.absolute(), each.resolve())}
        private = (name for name in names if ABSOLUTE_PATH.match(name) or " " in name)
        host = socket.gethostname()
        people = {host: "host", host.partition(".")[0]: "host", _user(): "user"}
        stem = source.name.partition(".")[0] if source else ""
        return cls(
            tuple(name for name in private if not SYSTEM_PATH.match(f"{name}/")),
            {source.name: shared_name} if source and source.suffix else {},
            stem if _tells(stem) else "",
            {name: stand_in for name, stand_in in people.items() if _tells(name)},
        )

    def prose(self, text: str) -> str:
        """For what is only read, such as an error."""
        text = plain(text)
        for each in sorted(self.withheld, key=len, reverse=True):
            text = _word(each).sub("...", text)
        text = ADDRESS.sub(_without_address, text)
        text = self._files(self._paths(text, only_local=False))
        for name, stand_in in self.people.items():
            text = _word(name).sub(stand_in, text)
        return text

    def code(self, text: str) -> str:
        """For what must still run: `/a/d` may be an argument of sed, and a user's name a flag."""
        return self._files(self._paths(text, only_local=True))

    def paths_in(self, code: str) -> list[Path]:
        """The paths that `code` loses."""
        found = (match[0] for match in self._path_pattern(ABSOLUTE_PATH).finditer(code))
        return [Path(path) for path in dict.fromkeys(found) if self._hides(path, only_local=True)]

    def traces(self, content: bytes) -> list[str]:
        """What is private and still in `content`."""
        text = content.decode(errors="replace")
        found = [folder for folder in self.folders if folder in text]
        addresses = (match[0] for match in ADDRESS.finditer(text))
        found += [each for each in dict.fromkeys(addresses) if not PUBLIC_ADDRESS.match(each)]
        return found + [name for name in self.people if _word(name).search(text)]

    def withheld_in(self, text: str) -> list[str]:
        return [each for each in sorted(self.withheld) if _word(each).search(text)]

    def _path_pattern(self, others: re.Pattern[str]) -> re.Pattern[str]:
        longest_first = sorted(self.folders, key=len, reverse=True)
        inner = COMPONENT if others is ABSOLUTE_PATH else f"{SPACED_FOLDER}|{COMPONENT}"
        known = [rf"{re.escape(folder)}(?![\w.-])(?:/(?:{inner}))*" for folder in longest_first]
        return re.compile("|".join([*known, others.pattern]))

    def _hides(self, path: str, only_local: bool) -> bool:
        is_local = os.path.isdir(os.path.join(*PurePath(path).parts[:2]))
        return not SYSTEM_PATH.match(path) and (is_local or not only_local)

    def _paths(self, text: str, only_local: bool) -> str:
        def shorten(match: re.Match[str]) -> str:
            path = match[0]
            if not self._hides(path, only_local):
                return path
            if path in self.folders:
                return "."
            library = None if only_local else LIBRARY_FOLDER.match(path)
            return path[library.end() :] if library else PurePath(path).name

        def shorten_quoted(match: re.Match[str]) -> str:
            folder = os.path.dirname(match[0])
            # In code, the quotes may hold a whole command.
            is_path = " " in folder and (not only_local or os.path.isdir(folder))
            return shorten(match) if is_path else match[0]

        paths = self._path_pattern(ABSOLUTE_PATH if only_local else PATH_IN_PROSE)
        return paths.sub(shorten, QUOTED_PATH.sub(shorten_quoted, text))

    def _files(self, text: str) -> str:
        for old, new in self.renames.items():
            text = re.sub(rf"(?<![\w.-]){re.escape(old)}(?![\w-])", new, text)
        if not self.stem or self.stem not in text:
            return text
        return FILE_NAME.sub(lambda name: _word(self.stem).sub("reduced", name[0]), text)


def quoted_in(text: str, private: Set[str]) -> list[str]:
    """Those of `private` that `text` has in quotes, or as the name of a symbol."""
    found = private & {*QUOTE.split(text), *SYMBOL.findall(text)}
    return sorted(filter(_tells, found))


def _without_address(match: re.Match[str]) -> str:
    return match[0] if PUBLIC_ADDRESS.match(match[0]) else f"{match[1]}..."


def _tells(name: str) -> bool:
    is_compiler = any(name.lower() in each.names for each in recognizers().values())
    return len(name) > 2 and name.lower() not in ORDINARY and not is_compiler


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z\d]){re.escape(name)}(?![A-Za-z\d])")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""
