"""PyTorch as a `Framework`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

from oracles import standalone
from oracles.standalone.torch_text import SUFFIX
from reducer.errors import InputError
from reducer.frameworks.protocol import Framework, Recorded, Recording, Reduced, ReproChecks
from reducer.frameworks.torch import recording as hook
from reducer.frameworks.torch.captured import recorded
from reducer.frameworks.torch.repro import torch_repro
from reducer.inputs import Source
from reducer.output.python_repro import PythonRepro

HOOKED = (
    *("torch.export", "torch._inductor", "torch._inductor.compile_fx", "torch_mlir.fx"),
    *("iree.turbine.aot", "iree.compiler.tools.core", "torchax", "torchax.interop", "torch_xla"),
)


class PyTorch(Framework):
    name = "PyTorch"

    def hooks(self) -> Mapping[str, Path]:
        return dict.fromkeys(HOOKED, Path(hook.__file__))

    def environment(self, recording: Recording, inherited: Mapping[str, str]) -> Mapping[str, str]:
        return {hook.STANDALONE_VARIABLE: str(standalone.FOLDER)}

    def programs(self, recording: Recording) -> Recorded:
        return recorded(recording)

    def repro(self, reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
        return torch_repro(reduced, checks)


def is_exported_program(subject: object) -> bool:
    """Whoever holds one has imported torch."""
    export = sys.modules.get("torch.export")
    return export is not None and isinstance(subject, export.ExportedProgram)


def source_of(program: object, scratch: Path) -> Source:
    from oracles.standalone import torch_dump

    file, label = scratch / f"exported{SUFFIX}", "the exported program"
    try:
        libraries = torch_dump.libraries(program)
        torch_dump.dump(program, file)
    except torch_dump.Unsupported as error:
        raise InputError(
            f"The exported program cannot be reduced as a graph, since {error}. "
            "Give the IR that the compiler gets instead."
        ) from None
    example = file.with_suffix(".npz")
    options = (f"imports={','.join(libraries)}",) if libraries else ()
    settings = {"toolchain": Path(sys.executable), "oracle_options": options}
    return Source(
        file, "fx", label, settings=settings, example=example if example.exists() else None
    )
