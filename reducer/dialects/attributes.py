"""Which attributes an op can do without."""

from __future__ import annotations

from reducer.dialects.placement import is_manual
from reducer.dialects.unverified import is_opaque_kernel, is_unverified
from reducer.ir import Attrs, Op

OPTIONAL = frozenset(
    {
        *("precision_config", "algorithm", "indices_are_sorted", "unique_indices", "is_stable"),
        *("window_reversal", "result_accuracy", "compare_type", "backend_config"),
        *("has_side_effect", "no_inline", "inlining_policy", "tied_operands", "sharding"),
        *("operand_precision", "frontend_attributes", "control-predecessors", "statistics"),
        *("is_scheduled", "input_output_alias", "buffer_donor", "entry_computation_layout"),
        *("parameter_replication", "origin", "original_value", "schedule"),
        "allow_spmd_sharding_propagation_to_parameters",
        "allow_spmd_sharding_propagation_to_output",
    }
)
"""Besides these, any key with a dialect's prefix is optional."""
REQUIRED = frozenset({("sdy.sharding_constraint", "sharding"), ("sdy.reshard", "sharding")})
RECOMPUTED = frozenset({"linalg.memoized_indexing_maps"})
CONTEXT = frozenset(
    {"torch.onnx_meta.opset_version", "torch.onnx_meta.opset_versions", "ttg.target"}
    | {'"ttg.num-warps"', '"ttg.num-ctas"', '"ttg.threads-per-warp"'}
)
"""On a function or a module, they say what the ops and layouts inside mean."""
REMARKS = frozenset({"onnx.name", "torch.onnx.name", "onnx_node_name"})
"""Optional even where nothing would notice a missing attribute."""


def is_optional(op: Op, key: str) -> bool:
    if key in RECOMPUTED or key in CONTEXT or (op.name, key) in REQUIRED:
        return False
    if key == "backend_config" and is_opaque_kernel(op):
        return False
    if is_unverified(op):
        return key in REMARKS
    return (key in OPTIONAL or "." in key) and is_loose(op.attrs, key)


def is_loose(attrs: Attrs, key: str) -> bool:
    """Whether an attribute of an argument or a result can go by itself."""
    return not key.startswith("#") and not is_manual(attrs, key)
