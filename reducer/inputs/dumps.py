"""The folders that `JAX_DUMP_IR_TO` and `--xla_dump_to` write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

DUMPED = re.compile(r"jax_ir\d+_|(?:.*[.-])?module_\d+\.")
JAX_DUMP = re.compile(r"jax_ir(\d+)_.*\.mlir(?:bc)?(?:\.gz)?")
XLA_DUMP = re.compile(
    r"(?P<module>(?:.*[.-])?module_(?P<number>\d+)\..*?)"
    r"(?P<stage>before_optimizations|(?:(?<=\.)(?:sm_[\d.]+a?_)?[a-z0-9]+_)?after_optimizations)"
    r"\.(?P<suffix>txt|hlo\.pb)(?:\.gz)?"
)


def is_dump(folder: Path, programs: Sequence[Path]) -> bool:
    """Whether `folder` is a dump, and not one where a dumped file lies among other `programs`."""
    return all(DUMPED.match(file.name) for file in programs) and bool(
        jax_modules(folder) or xla_modules(folder)
    )


def jax_modules(folder: Path) -> list[Path]:
    """The latest first: JAX dumps a module just before it compiles it."""
    numbered = [
        (file.stat().st_mtime_ns, int(found[1]), file)
        for file in _files(folder)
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
    for file in _files(folder):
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


def _files(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_file())
    except OSError:
        return []
