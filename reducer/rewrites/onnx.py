"""Rewrites of imported ONNX ops. They change only attributes, so the model itself can follow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from reducer.dialects.names import known_as, named
from reducer.dialects.onnx import PREFIX
from reducer.ir import Op, Program
from reducer.rewrites.rewrite import Rewrite, RewriteSite


def _explicit_pads(program: Program, place: RewriteSite) -> Sequence[Op] | None:
    """Says in `pads` what `auto_pad` or `ceil_mode` leave to the compiler to work out."""
    op = place.op
    fields = {key.removeprefix(PREFIX): value for key, value in program.codec.fields(op).items()}
    mode = fields.get("auto_pad", "NOTSET")
    if not (mode.startswith("SAME") or fields.get("ceil_mode")):
        return None
    # What `ceil_mode` adds is never counted in an average, but `pads` may be.
    if fields.get("ceil_mode") and fields.get("count_include_pad"):
        return None
    sizes, counts = op.operands[0].type.dims[2:], op.results[0].type.dims[2:]
    is_convolution = known_as(op) == "onnx.Conv"
    kernel = op.operands[1].type.dims[2:] if is_convolution else fields.get("kernel_shape", ())
    rank = len(kernel)
    if not rank or len(sizes) != rank or len(counts) != rank:
        return None
    strides, steps = (fields.get(name, (1,) * rank) for name in ("strides", "dilations"))
    pads = list(fields.get("pads", (0,) * 2 * rank))
    for axis, (size, count, width) in enumerate(zip(sizes, counts, kernel, strict=True)):
        if size is None or count is None or width is None:
            return None
        total = max((count - 1) * strides[axis] + (width - 1) * steps[axis] + 1 - size, 0)
        if mode.startswith("SAME"):
            pads[axis] = total // 2 if mode == "SAME_UPPER" else total - total // 2
        pads[rank + axis] = max(total - pads[axis], 0)
        # Opsets and runtimes differ on whether a window that starts in the padding counts.
        if (count - 1) * strides[axis] >= pads[axis] + size:
            return None
    listed = ", ".join(f"{amount} : si64" for amount in pads)
    changes = {"pads": f"[{listed}]", "auto_pad": None, "ceil_mode": None}
    return [replace(op, attrs=op.attrs.updated({PREFIX + k: v for k, v in changes.items()}))]


explicit_pads = Rewrite(
    "explicit-pads",
    "the padding of {op} spelled out",
    _explicit_pads,
    named("onnx", "MaxPool AveragePool Conv"),
    sets_attributes=True,
)
