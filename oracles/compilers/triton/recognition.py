"""What Triton leaves: its IR, its reproducers, and its cache and dump folders."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.compilers.triton.settings import DEFAULTS, SUFFIX_STAGES, Stated, target_name
from oracles.errors import SetupError
from oracles.reading import Data, files_in, head
from oracles.recognition import HeldProgram, Located, Origin, Recognizer
from oracles.standalone.triton_driver import KNOB

LATEST_STAGE_FIRST = (".ttgir", ".ttir", ".glir", ".source")
LEFT = "Triton left it"
STARTED = "started.json"
"""What `reduce capture` records of a compile, in the form of Triton's own metadata."""
BINARIES = (".cubin", ".hsaco")
KERNEL = re.compile(rb'^[ \t]*(?:module\b[^"\n]*\{ *)?"?tt\.func\b', re.M)
HASH = re.compile(r"[A-Z2-7]{52}")
REPRODUCER = re.compile(
    r".*\.(make_ttir|make_ttgir(?:_early)?|gluon_to_ttgir|make_llir)\.repro\.mlir"
)
PIPELINE_ORDER = ("make_ttir", "make_ttgir_early", "make_ttgir", "gluon_to_ttgir", "make_llir")
# What a log says of one compile: the attributes of the module, and then the pipeline.
LOGGED = re.compile(
    rb'\bmodule attributes \{[^{}\n]*"ttg\.[^{}\n]*|\bpipeline: "builtin\.module\([^"\n]*triton.*'
)


@dataclass(frozen=True)
class Entry:
    """The folder of one compile, in a cache or a dump. Each stage that ends adds a file."""

    programs: tuple[Path, ...]
    """The latest stage first."""
    finished: bool

    @classmethod
    def at(cls, folder: Path) -> Entry | None:
        files = files_in(folder)
        programs = [
            file for suffix in LATEST_STAGE_FIRST for file in files if file.suffix == suffix
        ]
        if len({file.stem for file in programs}) != 1:
            return None
        if len(programs) == 1 and not HASH.fullmatch(folder.name):
            return None
        return cls(tuple(programs), any(file.suffix in BINARIES for file in files))

    @property
    def program(self) -> Path:
        """The input of the stage that failed, or else the one that the most passes will see."""
        ttir = self.programs[0].with_suffix(".ttir")
        return (
            ttir
            if ttir in self.programs and ttir.with_suffix(".json").exists()
            else self.programs[0]
        )


class TritonRecognizer(Recognizer):
    suffixes = tuple(SUFFIX_STAGES)
    folders = "a Triton cache or dump folder"
    examples = ("reduce kernel.ttir --gpu-target gfx942 -- num_stages=4",)
    takes_compiler_flags = True
    recovers_settings = True

    def of_program(self, program: HeldProgram) -> Origin | None:
        if not KERNEL.search(program.sample):
            return None
        return _origin("it is Triton's IR", _metadata(program.original))

    def of_log(self, log: Data, label: str) -> Origin | None:
        """Only if its reproducers agree. Otherwise each speaks for itself."""
        found, pending = [], b""
        for match in LOGGED.finditer(log):
            if match[0].startswith(b"module"):
                pending = match[0]
            else:
                found.append(Stated.of((pending + b"\n" + match[0]).decode(errors="replace")))
                pending = b""
        if not found or any(each != found[0] for each in found):
            return None
        return _origin(f"{label} holds Triton's reproducer", found[0])

    def in_folders(self, folders: Sequence[Path]) -> Sequence[Located]:
        entries = [entry for folder in folders if (entry := Entry.at(folder))]
        entries.sort(key=lambda entry: entry.programs[0].stat().st_mtime_ns, reverse=True)
        # Only a compile that ends records its target, but a machine's kernels have one in common.
        recorded = (_metadata(entry.program) for entry in entries if entry.finished)
        targets = {each.target for each in recorded if each}
        shared = Origin(LEFT)
        if len(targets) == 1 and (target := targets.pop()):
            note = f"The kernels that did compile were for {target}."
            shared = Origin(LEFT, notes=(note,), settings={"gpu_target": target})
        programs = [each.program for each in entries if not each.finished]
        return [
            Located(program, _origin(LEFT, stated) if (stated := _metadata(program)) else shared)
            for program in programs or [each.program for each in entries]
        ] + [Located(file) for folder in folders for file in reproducers(folder)]

    def is_case(self, folder: Path, programs: Sequence[Path]) -> bool:
        entry = Entry.at(folder)
        return bool(programs) and set(programs) <= set(
            entry.programs if entry else reproducers(folder)
        )

    def capture_environment(self, dump: Path, environment: Mapping[str, str]) -> Mapping[str, str]:
        return {"TRITON_CACHE_DIR": str(dump / "triton")}


def _origin(reason: str, stated: Stated | None) -> Origin:
    if stated is None or stated.target is None:
        return Origin(reason)
    flags = stated.flags(stated.target)
    note = f"Taken from what Triton recorded: {' '.join([stated.target, *flags])}"
    return Origin(reason, flags, (note,), {"gpu_target": stated.target})


def _metadata(program: Path) -> Stated | None:
    """What the cache says of a compile."""
    ended = program.with_suffix(".json")
    try:
        recorded = json.loads(head(ended if ended.exists() else program.with_name(STARTED)))
        target = target_name(str(recorded["target"]["arch"]))
    except (OSError, ValueError, LookupError, TypeError, SetupError):
        return None
    options = {
        name: value
        for name, value in recorded.items()
        if (name in DEFAULTS or KNOB.fullmatch(name))
        and isinstance(value, int | str)
        and value != ""
    }
    return Stated(target, options)


def reproducers(folder: Path) -> list[Path]:
    """TRITON_REPRODUCER_PATH gets one for each stage that starts, so the last is the likeliest."""
    stages = {
        file: match[1] for file in files_in(folder) if (match := REPRODUCER.fullmatch(file.name))
    }
    return sorted(stages, key=lambda file: PIPELINE_ORDER.index(stages[file]), reverse=True)
