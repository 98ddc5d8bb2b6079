"""The cases of a corpus, each with its compiler and the key under which it is remembered."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import oracles
from oracles import Settings, SetupError
from oracles.options import declared
from oracles.registry import recognizers
from oracles.scratch import scratch_folder
from reducer import inputs
from reducer.api import Options
from reducer.corpus.records import Member, Triage
from reducer.corpus.settings import FILE_NAME, CorpusSettings
from reducer.digests import digest, file_digest
from reducer.errors import ReduceError
from reducer.inputs import exported, trust
from reducer.report.plain import plain

ALWAYS_IN_KEY = ("devices", "match", "hang", "timeout", "memory", "insist", "scrub")
DESCRIBED = (
    "flags",
    "toolchain",
    "compiler",
    "opt_tool",
    "platform",
    "gpu_target",
    "compare",
    "tolerances",
)
"""These reach the key through the oracle's description and versions.

Histories hold keys, so both lists are closed. Any other option of a case joins the key when set.
"""


@dataclass(frozen=True)
class Compiler:
    """An oracle as it is on the coordinator. A worker must have the same."""

    oracle: str
    settings: Settings
    versions: dict[str, str]
    flags: tuple[str, ...]
    """With those that the oracle takes from the environment."""
    description: str
    max_jobs: int | None

    @property
    def key(self) -> str:
        return digest(repr((self.oracle, self.settings, self.versions, self.flags)))


@dataclass(frozen=True)
class Variant:
    """One way to compile a case. A folder whose programs differ in their flags has several."""

    origin: inputs.Source | None = None
    """For the options that it recovers. Its file may be gone."""
    source: int | None = None
    """Its place among the case's programs; None for all of them."""
    names_files: bool = False
    """Those options name the case's own files, so each worker must recover them anew."""

    @property
    def flags(self) -> tuple[str, ...]:
        return self.origin.flags if self.origin else ()

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.origin.settings) if self.origin else {}


@dataclass(frozen=True)
class Recipe:
    compiler: Compiler
    options: Options
    variants: tuple[Variant, ...]
    inputs: Path | None = None
    """What the case is run on. It is not in `options`, since it travels to the worker."""


@dataclass(frozen=True)
class CorpusCase:
    name: str
    path: Path
    content: str = ""
    """A digest of its files."""
    size: int = 0
    recipe: Recipe | None = None
    lineage: str = ""
    """A digest of the content and the settings."""
    key: str = ""
    """A digest of the lineage and the compiler's versions."""
    obstacle: Triage | None = None
    """Why it cannot be run. Set if and only if there is no recipe."""

    @property
    def member(self) -> Member:
        return Member(self.name, self.content)

    @property
    def paths(self) -> list[Path]:
        arrays = self.recipe.inputs if self.recipe else None
        return [self.path, arrays] if arrays else [self.path]

    @property
    def oracle(self) -> str:
        return self.recipe.compiler.oracle if self.recipe else ""

    @property
    def versions(self) -> dict[str, str]:
        return self.recipe.compiler.versions if self.recipe else {}


def files_of(path: Path) -> list[Path]:
    """What a case consists of. A compiler's products and our own settings are no part of it."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and file.name != FILE_NAME and file.suffix not in (".neff", ".lock")
    )


def measured(name: str, path: Path) -> CorpusCase:
    files = files_of(path)
    content = digest(repr([(str(file.relative_to(path)), file_digest(file)) for file in files]))
    return CorpusCase(name, path, content, sum(file.stat().st_size for file in files))


def with_recipe(case: CorpusCase, recipe: Recipe) -> CorpusCase:
    compiler = recipe.compiler
    if recipe.inputs:
        case = replace(case, content=digest(case.content + file_digest(recipe.inputs)))
    judging = [getattr(recipe.options, name) for name in ALWAYS_IN_KEY]
    # A test for C-Vise opens the file by its name.
    name = case.path.name if compiler.oracle == "script" else ""
    variants = [(each.flags, each.source) for each in recipe.variants]
    parts: list[object] = [
        case.content,
        name,
        compiler.oracle,
        compiler.description,
        judging,
        variants,
    ]
    if further := _further_options(recipe.options):
        parts.append(further)
    if any(recovered := [each.settings for each in recipe.variants]):
        parts.append(recovered)
    lineage = digest(json.dumps(parts, default=str))
    key = digest(json.dumps([lineage, compiler.versions], sort_keys=True))
    return replace(case, recipe=recipe, lineage=lineage, key=key)


def _further_options(options: Options) -> dict[str, object]:
    return {
        name: value
        for name, each in declared(Options).items()
        if each.of_case and name not in (*ALWAYS_IN_KEY, *DESCRIBED)
        if (value := getattr(options, name)) != getattr(Options, name)
    }


def _inspect(oracle: str, settings: Settings) -> Compiler:
    with contextlib.closing(oracles.create(oracle, settings)) as made:
        description = json.dumps(made.describe(), sort_keys=True)
        versions = dict(made.versions())
        return Compiler(oracle, settings, versions, tuple(made.flags), description, made.max_jobs)


def compiler_settings(options: Options) -> Settings:
    """One oracle serves cases with different inputs."""
    return replace(Settings.of(options), run=options.runs, inputs=None)


def _names_file_in(source: inputs.Source, *folders: Path) -> bool:
    words = [*source.flags, *map(str, source.settings.values())]
    return any(f"{folder}{os.sep}" in word for folder in folders for word in words)


def _variants(
    sources: Sequence[inputs.Source], oracle: str, options: Options, folders: Sequence[Path]
) -> tuple[Variant, ...]:
    """`folders` hold the case's files here, and are elsewhere on a worker."""
    variants = []
    for source in sources:
        is_used = source.options_for(oracle, options) != options
        names_files = is_used and _names_file_in(source, *folders)
        variants.append(Variant(source if is_used and not names_files else None, None, names_files))
    distinct = {
        number if each.names_files else repr((each.flags, each.settings))
        for number, each in enumerate(variants)
    }
    if len(distinct) <= 1:
        return (variants[0] if variants else Variant(),)
    return tuple(replace(each, source=number) for number, each in enumerate(variants))


@dataclass
class CaseFinder:
    settings: CorpusSettings
    _compilers: dict[tuple[str, Settings], Compiler | SetupError] = field(default_factory=dict)

    def cases(self, without: Path) -> Iterator[CorpusCase]:
        """Every case but those under the folder `without`. This costs no compile."""
        root = self.settings.root
        paths = inputs.discover(root)
        self.settings.of_files(root)  # A mistake there is the user's, and not one case's.
        for path in paths:
            if not (without.is_relative_to(root) and path.is_relative_to(without)):
                yield self._case(path)

    def _case(self, path: Path) -> CorpusCase:
        root = self.settings.root
        case = CorpusCase(plain(str(path.relative_to(root)) if path != root else root.name), path)
        try:
            case = measured(case.name, path)
            with scratch_folder() as scratch:
                return with_recipe(case, self._recipe(path, scratch))
        except trust.NeedsConsent as error:
            obstacle = Triage("skipped", str(error))
        except OSError as error:
            obstacle = Triage(
                "error", f"{Path(error.filename or path).name} cannot be read: {error.strerror}."
            )
        except (ReduceError, SetupError) as error:
            obstacle = Triage("error", str(error).replace(str(path), case.name))
        except Exception as error:
            obstacle = Triage("error", f"Internal error, which is a bug in reduce: {error!r}")
        return replace(case, obstacle=obstacle)

    def _recipe(self, path: Path, scratch: Path) -> Recipe:
        named, sources = self.settings.named_oracle(path), []
        if named is None or (named in recognizers() and recognizers()[named].recovers_settings):
            sources = inputs.find_sources(path, scratch)
        if not (oracle := named or sources[0].oracle):
            raise ReduceError(
                f"{path} does not say which compiler it is for. "
                f"Give --oracle, or set `oracle` in a {FILE_NAME}."
            )
        options = self.settings.options_for(path, oracle)
        if path.is_file() and (program := exported.exported_program(path, path.name)):
            if program.binary and not self.settings.options.allow_commands:
                raise trust.NeedsConsent(
                    f"It is {exported.PICKLES}. If you trust the corpus, add --allow-commands."
                )
            options = program.options_for(oracle, options)
        if not (named or trust.takes_compiler_flags(oracle)):
            # The recorded command is the compiler, whose releases are asked for here.
            options = sources[0].options_for(oracle, options)
            if _names_file_in(sources[0], scratch):
                raise ReduceError(f"{path} holds the command that it needs. Unpack it.")
            sources = []
        return Recipe(
            self._compiler(oracle, options),
            replace(options, run=options.runs, inputs=None),
            _variants(sources, oracle, options, (scratch, path)),
            Path(options.inputs) if options.inputs else None,
        )

    def _compiler(self, oracle: str, options: Options) -> Compiler:
        key = oracle, compiler_settings(options)
        if key not in self._compilers:
            try:
                self._compilers[key] = _inspect(*key)
            except SetupError as error:
                self._compilers[key] = error
        if isinstance(found := self._compilers[key], SetupError):
            raise SetupError(str(found))
        return found
