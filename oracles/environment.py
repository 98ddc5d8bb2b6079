"""Finds the Python environment and the programs of a toolchain."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from oracles import process, standalone
from oracles.errors import SetupError
from oracles.process import Limits
from oracles.scratch import scratch_folder

PACKAGES = (
    "jax",
    "jaxlib",
    "iree.compiler._mlir_libs",
    "iree.runtime",
    "triton",
    "onnx",
    "onnxruntime",
    *("torch", "iree.turbine", "torch_mlir", "torch_xla", "torchax"),
)
JAX_DISTRIBUTIONS = ("jax", "jaxlib", "jax_cuda*")
IREE_DISTRIBUTIONS = ("iree*compiler", "iree*runtime")
PROBE_LIMITS = Limits(seconds=60)
PYTHON_SHEBANG = re.compile(rb"(?:#!|'''exec' \"?)(/[^\s\"]*/python[\d.]*)\b")
VERSION_LINE = re.compile(r"\bversion:? +(\d\S*(?: @ \w+)?)", re.I)
LARGEST_HASHED = 1 << 20


@dataclass(frozen=True)
class Environment:
    """A Python interpreter and the compilers that it can import."""

    python: Path
    folders: Mapping[str, Path]
    """By package, for those of `PACKAGES` that are there."""

    @property
    def has_jax(self) -> bool:
        return "jax" in self.folders and "jaxlib" in self.folders

    @property
    def iree_programs(self) -> Path | None:
        """Where IREE's wheel keeps its binaries."""
        return self.folders.get("iree.compiler._mlir_libs")

    def versions(self, *patterns: str) -> dict[str, str]:
        """The releases of the distributions whose names match one of the glob `patterns`."""
        found = {}
        for package, folder in self.folders.items():
            for record in folder.parents[package.count(".")].glob("*.dist-info"):
                name, _, version = record.stem.partition("-")
                if any(fnmatch(name, pattern) for pattern in patterns):
                    found[name.replace("_", "-")] = version
        return dict(sorted(found.items()))


@functools.cache
def inspect(python: Path) -> Environment:
    # `iree.compiler` is not imported to find its parts: that would load the whole compiler.
    names = [name.removesuffix("._mlir_libs") for name in PACKAGES]
    with scratch_folder() as folder:
        argv = [python, standalone.FOLDER / "locate.py", *map(Path, names)]
        finished = process.run(argv, cwd=folder, limits=PROBE_LIMITS)
    answers = [line for line in finished.output.splitlines() if line.startswith("{")]
    found = json.loads(answers[-1]) if finished.status == 0 and answers else {}
    folders = {name: Path(folder) for name, folder in found.items() if folder}
    if compiler := folders.pop("iree.compiler", None):
        folders["iree.compiler._mlir_libs"] = compiler / "_mlir_libs"
    return Environment(python, folders)


def own_environment() -> Environment:
    return inspect(Path(sys.executable))


def program_folders(toolchain: Path) -> list[Path]:
    """Where `--toolchain` may keep programs: an environment, its `bin`, or a build tree."""
    root = toolchain.expanduser().absolute()
    if not root.exists():
        raise SetupError(
            f"--toolchain {toolchain}: no such folder. Name the environment that holds the "
            "failing compiler, such as a virtual environment."
        )
    return [root.parent] if root.is_file() else [root / "bin", root / "tools", root]


def find_program(name: str, toolchain: Path | None) -> Path | None:
    """Look in `toolchain` if there is one, else on PATH and then beside our own Python."""
    if toolchain is not None:
        folders = list(map(str, program_folders(toolchain)))
    else:
        folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    found = shutil.which(name, path=os.pathsep.join(folders))
    # Links are not resolved: a virtual environment's Python is known by where its link is.
    return Path(found).absolute() if found else None


def named_program(path: Path, option: str) -> Path:
    found = shutil.which(path.expanduser()) or shutil.which(path.expanduser().absolute())
    if not found:
        raise SetupError(f"{option} {path}: no such program. Give the path of an executable file.")
    return Path(found).absolute()


def find_python(toolchain: Path | None) -> Path | None:
    if toolchain is not None and toolchain.is_file():
        return toolchain.absolute()
    return find_program("python", toolchain) or find_program("python3", toolchain)


def environment_of(program: Path) -> Environment | None:
    """The environment that `program` is the interpreter or a console script of."""
    if program.name.startswith("python"):
        return inspect(program)
    try:
        with program.open("rb") as file:
            head = file.read(1024)
    except OSError:
        return None
    match = PYTHON_SHEBANG.search(head) if head.startswith(b"#!") else None
    python = Path(os.fsdecode(match[1])) if match else None
    return inspect(python) if python and python.exists() else None


def path_with(*folders: Path) -> dict[str, str]:
    return {"PATH": os.pathsep.join([*map(str, folders), *os.get_exec_path()])}


def reported_version(program: Path) -> str | None:
    """What `program --version` says. Only for programs known to understand it."""
    with scratch_folder() as folder:
        finished = process.run([program, "--version"], cwd=folder, limits=PROBE_LIMITS)
    match = VERSION_LINE.search(finished.output)
    return match[1] if match else None


def build_stamp(*files: Path) -> str:
    """Changes when one of `files` is rebuilt, which a version number does not."""
    stats = [file.stat() for file in files]
    size, built = sum(stat.st_size for stat in stats), max(stat.st_mtime for stat in stats)
    if size <= LARGEST_HASHED:  # a fresh checkout of a script is the same script
        return f"build {hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:16]}"
    return f"build {size:x}-{int(built):x}"
