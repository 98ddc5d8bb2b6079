"""A user's command, with a place for the file."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.environment import (
    IREE_DISTRIBUTIONS,
    JAX_DISTRIBUTIONS,
    build_stamp,
    environment_of,
    find_program,
    find_python,
    inspect,
    named_program,
    path_with,
    program_folders,
    reported_version,
)
from oracles.errors import SetupError
from oracles.flags import (
    FILE_MARK,
    OPTION,
    PROGRAM_SUFFIXES,
    RELATIVE_PATH,
    anchor_paths,
    bundle_paths,
    group_flags,
    is_output,
    small_text,
)
from oracles.options import Settings
from oracles.readers import OptReader, Reader
from oracles.toolchain import Toolchain, iree_readers, jax_readers

OPT_TOOL = re.compile(r"(?!hlo-)[\w.-]+-opt(?:-[\d.]+)?")
SIBLING_TOOL = re.compile(r"([\w.-]+)-(?:compile|translate|run-mlir|runner|lsp-server)(-[\d.]+)?")
INTERPRETER = re.compile(r"python[\d.]*|(?:ba|da|z)?sh|perl|env")
DIALECT_FLAG = re.compile(r"--?(?:load-dialect-plugin|load-pass-plugin|irdl-file|no-implicit-mod)")
MAX_COPIED_BYTES = 1 << 26


@dataclass(frozen=True)
class CommandLine:
    program: Path
    groups: tuple[tuple[str, ...], ...]
    """The arguments, each option with its values."""
    folder: str
    """What relative paths start from."""
    toolchain: Path | None = None
    neighbours: tuple[str, ...] = ()
    """Entries of `folder` that a script of the command mentions."""

    @classmethod
    def parse(cls, oracle: str, settings: Settings) -> CommandLine:
        if not settings.flags:
            raise SetupError(
                f"The {oracle} oracle needs a command after `--`, with {FILE_MARK} for the file."
            )
        name, *words = settings.flags
        if settings.compiler is not None:
            program = named_program(settings.compiler, "--compiler")
        else:
            program = _find(name, settings.toolchain)
        groups, folder = tuple(group_flags(words)), os.getcwd()
        return cls(program, groups, folder, settings.toolchain, _mentioned(program, words, folder))

    @property
    def words(self) -> list[str]:
        return [word for group in self.groups for word in group]

    @property
    def is_opt_tool(self) -> bool:
        return bool(OPT_TOOL.fullmatch(self.program.name))

    @property
    def env(self) -> dict[str, str]:
        return path_with(*program_folders(self.toolchain)[:1]) if self.toolchain else {}

    def marking(self, file: Path) -> CommandLine:
        """If no `{}` was given, put it where the input was pasted, else at the end."""
        # A link to the input would stand where a script expects the candidate.
        neighbours = tuple(name for name in self.neighbours if name != file.name)
        if any(FILE_MARK in word for word in self.words):
            return replace(self, neighbours=neighbours)
        pasted = [word for word in self.words if Path(word).name == file.name]
        words = [FILE_MARK if word in pasted[:1] else word for word in self.words]
        groups = tuple(group_flags(words if pasted else [*words, FILE_MARK]))
        return replace(self, groups=groups, neighbours=neighbours)

    def furnish(self, folder: Path) -> None:
        """Make the relative paths inside scripts hold in a run's `folder`."""
        for name in self.neighbours:
            original = Path(self.folder, name)
            # What a script might write to is copied, so that the user's file stays as it is.
            is_data = original.is_file() and not os.access(original, os.X_OK)
            if is_data and original.stat().st_size <= MAX_COPIED_BYTES:
                shutil.copyfile(original, folder / name)
            elif original.exists():
                (folder / name).symlink_to(original)

    def options(self) -> tuple[str, ...]:
        """What might be dropped."""
        return tuple(word for index in self._droppable() for word in self.groups[index])

    def with_options(self, options: Sequence[str]) -> CommandLine:
        """Each option takes the place of the one of its name, in order, and the rest stays."""
        slots, pending = self._droppable(), group_flags(options)
        placed: dict[int, list[tuple[str, ...]]] = {slot: [] for slot in slots}
        position = slots[0] if slots else len(self.groups)
        for group in pending:
            same = (s for s in slots if s >= position and _key(self.groups[s]) == _key(group))
            position = next((slot for slot in same if not placed[slot]), position)
            placed.setdefault(position, []).append(group)
        groups = [g for i, old in enumerate(self.groups) for g in placed.get(i, [old])]
        return replace(self, groups=(*groups, *placed.get(len(self.groups), ())))

    def argv(self, file: Path) -> list[str]:
        """With paths that hold in any folder. The output goes to the run's own."""
        words = [str(self.program)]
        for group in self.marking(file).groups:
            local = is_output(group)
            words += _local_output(group, file) if local else anchor_paths(group, self.folder)
        return [word.replace(FILE_MARK, str(file)) for word in words]

    def standalone(self, file: Path) -> tuple[tuple[str, ...], dict[str, bytes]]:
        """The command for another machine, and the scripts that must go with it."""
        files: dict[str, bytes] = {}
        on_path = find_program(self.program.name, self.toolchain) or shutil.which(self.program.name)
        words = [self.program.name]
        if not on_path and (script := small_text(self.program)) and script.startswith(b"#!"):
            files[self.program.name] = script
            # By its interpreter, since the copy is not executable.
            first, *rest = os.fsdecode(script[2:].partition(b"\n")[0]).split()
            words = [*(rest if first.endswith("/env") else [Path(first).name, *rest]), *words]
            words = [word for word in words if word != "-S"]
        for group in self.marking(file).groups:
            if is_output(group):
                words += _local_output(group, file)
            else:
                local, needed = bundle_paths(group, self.folder)
                words += local
                files |= needed
        return tuple(word.replace(FILE_MARK, file.name) for word in words), files

    def versions(self) -> dict[str, str]:
        scripts = [Path(self.folder, word) for g in self.groups if not is_output(g) for word in g]
        versions = {path.name: build_stamp(path) for path in scripts if small_text(path)}
        # An unknown program is not asked for its version: it might take that for a file.
        known = self.is_opt_tool or SIBLING_TOOL.fullmatch(self.program.name)
        release = reported_version(self.program) if known else None
        stamp = build_stamp(self.program)
        versions[self.program.name] = f"{release}, {stamp}" if release else stamp
        if environment := environment_of(self.program):
            versions |= environment.versions(*JAX_DISTRIBUTIONS, *IREE_DISTRIBUTIONS)
        return versions

    def reading_toolchain(self, opt_tool: Path | None) -> Toolchain:
        groups = [group for group in self.groups if DIALECT_FLAG.match(group[0])]
        flags = tuple(anchor_paths([word for group in groups for word in group], self.folder))
        lenient = any(word.lstrip("-") == "allow-unregistered-dialect" for word in self.words)
        if opt_tool is not None:
            tool = named_program(opt_tool, "--opt-tool")
            return Toolchain([OptReader(tool, flags)], lenient=lenient)
        environment = environment_of(self.program)
        if environment is None and self.toolchain and (python := find_python(self.toolchain)):
            environment = inspect(python)
        readers: list[Reader] = []
        if environment and self.program.name.startswith("iree-"):
            readers += iree_readers(environment)
        if not readers and (sibling := self._opt_tool()):
            readers.append(OptReader(sibling, flags))
        if environment and not readers:
            readers += [*jax_readers(environment), *iree_readers(environment)]
        return Toolchain(readers, lenient=lenient)

    def _opt_tool(self) -> Path | None:
        if self.is_opt_tool:
            return self.program
        for program in (self.program, self.program.resolve()):
            if match := SIBLING_TOOL.fullmatch(program.name):
                sibling = program.with_name(f"{match[1]}-opt{match[2] or ''}")
                if sibling.exists():
                    return sibling
        return None

    def _droppable(self) -> list[int]:
        # Up to the script, the options are the interpreter's: `python -m compiler`.
        first = 1 if INTERPRETER.fullmatch(self.program.name) else 0
        return [
            index
            for index, group in enumerate(self.groups)
            if index >= first
            and OPTION.match(group[0])
            and not is_output(group)
            and not any(FILE_MARK in word for word in group)
        ]


def _find(name: str, toolchain: Path | None) -> Path:
    found = None if "/" in name else find_program(name, toolchain) or find_program(name, None)
    path = found or Path(name).expanduser().absolute()
    if not path.is_file():
        raise SetupError(f"{name}: no such program. Install it, or give its path or --toolchain.")
    if not os.access(path, os.X_OK):
        raise SetupError(f"{name} is not executable. Run `chmod +x` on it.")
    return path


def _mentioned(program: Path, words: Sequence[str], folder: str) -> tuple[str, ...]:
    files = [
        program,
        *(Path(folder, word) for word in words if not word.endswith(PROGRAM_SUFFIXES)),
    ]
    texts = [os.fsdecode(script) for file in files if (script := small_text(file))]
    texts += [word for word in words if " " in word]
    mentions = {match for text in texts for match in RELATIVE_PATH.findall(text)}
    return tuple(
        sorted(
            {
                name
                for name, slash in mentions
                if slash or os.path.isfile(os.path.join(folder, name))
            }
            & set(os.listdir(folder))
        )
    )


def _key(group: tuple[str, ...]) -> str:
    return group[0].partition("=")[0]


def _local_output(group: tuple[str, ...], file: Path) -> list[str]:
    """Runs must not write over each other's output, or the user's."""
    option, equals, value = group[0].partition("=")
    target, *rest = [value, *group[1:]] if equals else group[1:] or [""]
    if not target or target.startswith("/dev/"):
        return list(group)
    name = Path(target).name.replace(FILE_MARK, file.name)
    return [f"{option}={name}", *rest] if equals else [option, name, *rest]
