from __future__ import annotations

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def programs() -> Path:
    return HERE / "programs"


@pytest.fixture(scope="session")
def binary_programs(programs: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Plain bytecode is written afresh, since only the release that wrote it can read it."""
    folder = tmp_path_factory.mktemp("binary")
    shutil.copy(programs / "add.portable", folder)
    code = (
        "import sys; from jax._src.interpreters import mlir\n"
        "module = mlir.ir.Module.parse(open(sys.argv[1]).read(), mlir.make_ir_context())\n"
        "with open(sys.argv[2], 'wb') as file: module.operation.write_bytecode(file)"
    )
    argv = [sys.executable, "-c", code, programs / "add.mlir", folder / "add.mlirbc"]
    subprocess.run(argv, check=True, timeout=120)
    return folder


@pytest.fixture(scope="session")
def real_output() -> Callable[[str], str]:
    return lambda name: (HERE / "outputs" / f"{name}.txt").read_text()


@pytest.fixture(scope="session")
def standin_compiler() -> tuple[str, str]:
    return sys.executable, str(HERE / "standins" / "standin_compiler.py")


@pytest.fixture
def write(tmp_path: Path) -> Callable[..., Path]:
    def write_file(name: str, text: str, *, executable: bool = False) -> Path:
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755 if executable else 0o644)
        return file

    return write_file


@pytest.fixture(scope="session")
def eventually() -> Callable[[Callable[[], object]], bool]:
    def holds(condition: Callable[[], object]) -> bool:
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True

    return holds


@pytest.fixture(scope="session")
def is_gone() -> Callable[[int], bool]:
    def gone(pid: int) -> bool:
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return gone
