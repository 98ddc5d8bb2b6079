"""Installs the stand-in for neuronx-cc, with jaxlib 0.4.31 standing in for its old XLA."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from filelock import FileLock

OLD_JAXLIB = "0.4.31"
CACHE = Path.home() / ".cache" / "reduce-tests"
PROTO_ONLY, WITH_STABLEHLO = "2.16.372.0", "2.26.0.0"


@pytest.fixture(scope="session")
def old_python() -> Path:
    """The interpreter of that environment, which is made once and kept."""
    folder = CACHE / f"jaxlib-{OLD_JAXLIB}"
    python, ready = folder / "bin" / "python", folder / "ready"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (ready.exists() and python.exists()):
            base = next(_suitable_pythons(), None)
            if base is None:
                pytest.skip(f"jaxlib {OLD_JAXLIB} needs Python 3.10 to 3.12 on PATH")
            subprocess.run([base, "-m", "venv", "--clear", folder], check=True, timeout=300)
            # Loading HLO needs neither SciPy nor jax.
            packages = ["--no-deps", f"jaxlib=={OLD_JAXLIB}", "numpy<3", "ml_dtypes"]
            env = {key: value for key, value in os.environ.items() if key != "PIP_CONSTRAINT"}
            install = [python, "-m", "pip", "install", "--quiet", *packages]
            subprocess.run(install, check=True, timeout=900, env=env)
            ready.touch()
    return python


def install_standin(folder: Path, python: Path, release: str) -> Path:
    """Make `folder` a toolchain whose `bin/neuronx-cc` is the stand-in."""
    command = [str(python), "-I", str(Path(__file__).with_name("neuron_cc.py")), release]
    # NumPy's threads would only slow its start.
    return install_script(folder, f'OPENBLAS_NUM_THREADS=1 exec {shlex.join(command)} "$@"')


def install_script(folder: Path, script: str) -> Path:
    """Make `folder` a toolchain whose `bin/neuronx-cc` is a shell script."""
    program = folder / "bin" / "neuronx-cc"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return folder


def _suitable_pythons() -> Iterator[str]:
    if sys.version_info < (3, 13):
        yield sys.executable
    for version in ("3.12", "3.11", "3.10"):
        python = shutil.which(f"python{version}")
        # A version manager's shim can be on PATH and still refuse to run.
        if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            yield python
