"""Compiles one file of Triton IR for a GPU that need not be here.

Needs only triton, 3.6 or later. Exits with 0 if all is well.
"""

from __future__ import annotations

import argparse
import ast
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

STAGES = ("source", "gluon", "ttir", "ttgir")
"""What a file holds: the front end's output (Triton's or Gluon's), or that of a later stage."""
KNOB = re.compile(
    r"AMDGCN_(?:USE|ANALYZE|SCALARIZE)_\w+|DISABLE_(?:MMA_V\d|LLVM_OPT|PTXAS_OPT)"
    r"|TRITON_(?:HIP_USE_\w+|\w+_FP_FUSION|DISABLE_LINE_INFO|PREFER_TMEM_\w+)|ALLOW_LHS_TMEM_\w+"
    r"|PTXAS_OPTIONS"
)
"""The environment variables that change the compile."""
DIVERSION = re.compile(
    r"TRITON_(?:REPRODUCER_PATH|KERNEL_\w+|\w*CACHE_\w+|OVERRIDE_ARCH)|\w+_ENABLE_DUMP|USE_IR_LOC"
)
"""Those that would send the error elsewhere, fill the disk or compile something else."""
REPRODUCER_PATH = "TRITON_REPRODUCER_PATH"
REFUSED = "Triton refuses its options: "


def gpu_target(name: str) -> tuple[str, int | str, int]:
    """The backend, the architecture and the size of a warp, for `sm_90` or `gfx942`."""
    if name.startswith("sm_"):
        return "cuda", int(name[3:]), 32
    return "hip", name, 64 if name.startswith("gfx9") else 32


def split_settings(words: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The options of `triton.compile`, and the environment variables."""
    options, knobs = {}, {}
    for name, _, value in (word.partition("=") for word in words):
        if name[0].isupper():
            knobs[name] = value
            continue
        try:
            options[name] = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (ValueError, SyntaxError):
            options[name] = value
    return options, knobs


def check_options(options: dict[str, Any], defaults: Any) -> None:
    """Triton ignores an unknown option, and fails on a wrong value only inside a stage."""
    for name, value in options.items():
        if not hasattr(defaults, name):
            raise ValueError(f"this target has no option {name}")
        if isinstance(getattr(defaults, name), int) and not isinstance(value, int):
            raise ValueError(f"{name} cannot be {value!r}")


def parse(file: str | Path, backend: Any) -> Any:
    from triton._C.libtriton import ir

    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = ir.parse_mlir_module(str(file), context)
    module.context = context
    return module


def after_first_stage(file: Path, stage: str, backend: Any, options: Any, folder: Path) -> Path:
    """`triton.compile` starts after the stage that a suffix names, so it never runs the first."""
    from triton.backends.compiler import Language

    language, suffix = (Language.GLUON, "ttgir") if stage == "gluon" else (Language.TRITON, "ttir")
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, language)
    result = folder / f"{file.stem}.{suffix}"
    result.write_text(str(stages[suffix](parse(file, backend), {})))
    return result


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("target", help="such as sm_90 or gfx942")
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE", help="such as num_stages=4")
    parser.add_argument("--stage", choices=STAGES, required=True, help="what the file holds")
    args = parser.parse_intermixed_args(argv)
    options, knobs = split_settings(args.settings)
    for name in list(os.environ):
        if KNOB.fullmatch(name) or DIVERSION.fullmatch(name):
            del os.environ[name]
    os.environ.update(knobs)

    import triton
    from triton.backends.compiler import GPUTarget

    target = GPUTarget(*gpu_target(args.target))
    if target.backend == "cuda":  # Triton reads this one as it is imported, which may be long ago.
        options.setdefault("ptx_options", knobs.get("PTXAS_OPTIONS"))
    try:
        backend = triton.compiler.make_backend(target)
        check_options(options, backend.parse_options({}))
        parsed = backend.parse_options(dict(options))
    except Exception as error:
        print(f"{REFUSED}{error}", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        if args.stage in ("source", "gluon"):
            file = after_first_stage(args.file, args.stage, backend, parsed, Path(folder))
        else:
            file = shutil.copyfile(args.file, Path(folder, f"{args.file.stem}.{args.stage}"))
        triton.compile(str(file), target=target, options=options)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
