"""Programs, models and commands that are for IREE."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from oracles.compilers.iree.importing import IMPORTER, OnnxModel, import_onnx
from oracles.recognition import EditableModel, HeldProgram, Origin, Recognizer, pasted

DIALECTS = (
    *("flow", "stream", "hal", "util", "vm", "iree_codegen", "iree_cpu", "iree_encoding"),
    *("iree_gpu", "iree_input", "iree_linalg_ext", "iree_tensor_ext", "iree_vector_ext"),
)
ONNX_START = re.compile(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]")
"""A `ModelProto`'s `ir_version`, and the tag of one of its fields 2 to 7."""


class IreeRecognizer(Recognizer):
    names = ("iree",)
    examples = ("reduce model.mlir --oracle iree --budget 20m -- --iree-hal-target-device=local",)
    suffixes = (".onnx",)
    flag_prefixes = ("--iree-", "-iree-")
    takes_compiler_flags = True

    def of_program(self, program: HeldProgram) -> Origin | None:
        dialect = next(filter(program.uses, DIALECTS), None)
        return Origin(f"it uses IREE's {dialect} dialect") if dialect else None

    def of_command(self, command: Sequence[str]) -> Origin | None:
        return pasted(command, command[1:]) if Path(command[0]).name == "iree-compile" else None

    def is_model(self, start: bytes) -> bool:
        return ONNX_START.match(start) is not None

    def import_model(self, model: Path, target: Path, toolchain: Path | None) -> str:
        import_onnx(model, target, toolchain)
        return f"The ONNX model was imported with {IMPORTER}, so the result is MLIR."

    def editable(self, model: Path, toolchain: Path | None) -> EditableModel | None:
        return OnnxModel(model, toolchain)
