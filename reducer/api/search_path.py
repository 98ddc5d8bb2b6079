"""The PATH on which the repro script finds the very compiler that was reduced against."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from oracles import Oracle
from oracles.environment import find_program, program_folders
from oracles.iree import COMPILER
from oracles.xla import jax_environment
from reducer.api.options import Options


def search_path(oracle: Oracle, options: Options) -> tuple[Path, ...]:
    toolchain = Path(options.toolchain) if options.toolchain else None
    programs: list[Path | str | None] = [options.compiler]
    if oracle.name == "xla":
        programs.append(jax_environment(toolchain).python)
    elif oracle.name == "iree":
        programs.append(find_program(COMPILER, toolchain))
    elif oracle.name in ("command", "script"):
        programs += [word for word in options.flags[:1] if "/" in word]
    found = (shutil.which(os.path.expanduser(program)) for program in programs if program)
    return (
        *(Path(program).absolute().parent for program in found if program),
        *(program_folders(toolchain) if toolchain else ()),
        *(Path(folder).absolute() for folder in os.get_exec_path()),
        Path(sys.executable).parent,
    )
