"""What JAX and XLA leave: their programs, and the folders that they dump them to."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oracles.compilers.xla.debug_options import recorded_flags
from oracles.flags import xla_flags_text
from oracles.reading import files_in, mapped
from oracles.recognition import HeldProgram, Located, Origin, Recognizer

JAX_MARKS = (b"jax.result_info", b"jax.uses_shape_polymorphism", b"mhlo.num_partitions")
DUMPED = re.compile(r"jax_ir\d+_|(?:.*[.-])?module_\d+\.")
JAX_DUMP = re.compile(r"jax_ir(\d+)_.*\.mlir(?:bc)?(?:\.gz)?")
XLA_DUMP = re.compile(
    r"(?P<module>(?:.*[.-])?module_(?P<number>\d+)\..*?)"
    r"(?P<stage>before_optimizations|(?:(?<=\.)(?:sm_[\d.]+a?_)?[a-z0-9]+_)?after_optimizations)"
    r"\.(?P<suffix>txt|hlo\.pb)(?:\.gz)?"
)
NO_RECORD = "The dump does not record XLA_FLAGS. If the run had any, give them after `--`."


class XlaRecognizer(Recognizer):
    names = ("xla", "jax")
    folders = "a JAX_DUMP_IR_TO or --xla_dump_to folder"
    examples = ("reduce model.mlir --oracle xla", "reduce capture --oracle xla -- python train.py")
    flag_prefixes = ("--xla_", "XLA_FLAGS=")
    takes_compiler_flags = True
    recovers_settings = True

    def of_program(self, program: HeldProgram) -> Origin | None:
        if program.form != "mlir":
            return _origin("it is HLO", program.original)
        return Origin("it is StableHLO made by JAX") if _made_by_jax(program) else None

    def of_output(self, described: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
        """A GPU that was described by a file has only that file's name on record."""
        copy = folder / "gpu_target.pbtxt"
        is_file = "." in described.get("gpu_target", "") and copy.is_file()
        return {"gpu_target": str(copy)} if is_file else {}

    def in_folders(self, folders: Sequence[Path]) -> Sequence[Located]:
        from_jax = [
            Located(file, Origin("JAX dumped it", notes=(NO_RECORD,)))
            for folder in folders
            for file in jax_modules(folder)
        ]
        # Beside JAX's dump, XLA's repeats the same programs.
        return from_jax + [
            Located(file, _origin("XLA dumped it", file))
            for folder in folders
            for file in xla_modules(folder, unfinished_only=bool(from_jax))
        ]

    def litter(self, folder: Path, children: Sequence[Path]) -> Sequence[Path]:
        """XLA gives each module a folder too."""
        named = [child for child in children if DUMPED.match(child.name)]
        is_dump = named and any(XLA_DUMP.fullmatch(file.name) for file in files_in(folder))
        return named if is_dump else ()

    def is_case(self, folder: Path, programs: Sequence[Path]) -> bool:
        """A dumped file that lies among other programs makes no dump."""
        return all(DUMPED.match(file.name) for file in programs) and bool(
            jax_modules(folder) or xla_modules(folder)
        )

    def capture_environment(self, dump: Path, environment: Mapping[str, str]) -> Mapping[str, str]:
        """A dump folder of the user's own stays, since they may count on it."""
        variables: dict[str, str] = {}
        if not environment.get("JAX_DUMP_IR_TO"):
            variables |= {"JAX_DUMP_IR_TO": str(dump), "JAX_DUMP_IR_MODES": "stablehlo"}
        own = xla_flags_text(environment.get("XLA_FLAGS", ""))
        if own is not None and "--xla_dump_to" not in own:
            ours = f'--xla_dump_to="{dump}" --xla_dump_hlo_as_proto'
            variables["XLA_FLAGS"] = f"{own.strip()} {ours}".strip()
        return variables


def jax_modules(folder: Path) -> list[Path]:
    """The latest first: JAX dumps a module just before it compiles it."""
    numbered = [
        (file.stat().st_mtime_ns, int(found[1]), file)
        for file in files_in(folder)
        if (found := JAX_DUMP.fullmatch(file.name))
    ]
    numbers = [number for _, number, _ in numbered]
    # Copying scrambles times, so they count only where several runs shared the folder.
    one_run = len(set(numbers)) == len(numbers)
    numbered.sort(key=lambda entry: entry[1:] if one_run else entry, reverse=True)
    return [file for _, _, file in numbered]


def xla_modules(folder: Path, *, unfinished_only: bool = False) -> list[Path]:
    """One file for each module: first those whose optimisation never ended, the latest first."""
    inputs: dict[str, tuple[int, Path]] = {}
    finished = set()
    for file in files_in(folder):
        found = XLA_DUMP.fullmatch(file.name)
        if found is None:
            continue
        if found["stage"] != "before_optimizations":
            finished.add(found["module"])
        elif found["suffix"] == "hlo.pb" or found["module"] not in inputs:
            # The text leaves large constants out, and the proto does not.
            inputs[found["module"]] = int(found["number"]), file
    ranked = sorted(inputs, key=lambda module: (module in finished, -inputs[module][0]))
    return [inputs[module][1] for module in ranked if not (unfinished_only and module in finished)]


def _origin(reason: str, file: Path) -> Origin:
    found = XLA_DUMP.fullmatch(file.name)
    options = file.with_name(f"{found['module']}debug_options") if found else None
    if options and options.is_file():
        return Origin(reason, *recorded_flags(options))
    return Origin(reason, notes=(NO_RECORD,) if found else ())


def _made_by_jax(program: HeldProgram) -> bool:
    """JAX's attributes survive lowering to dialects that XLA does not read."""
    data = mapped(program.file) if program.binary else program.sample
    is_stablehlo = program.uses("vhlo") or (program.uses("stablehlo") and not program.uses("util"))
    return is_stablehlo and any(data.find(mark) >= 0 for mark in JAX_MARKS)
