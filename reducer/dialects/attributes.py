"""Which attributes an op can do without, and which hold the user's names."""

from __future__ import annotations

import re

from reducer.ir import Op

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
NAMING = frozenset(
    {
        *("jax.arg_info", "jax.result_info", "mhlo.parameter_name", "tf.entry_function"),
        *("tf_saved_model.index_path", "ml_program.identifier", "iree.abi.name", "onnx.name"),
        *("iree.reflection", "torch.args_schema", "torch.return_schema", "torch.debug_module_name"),
        *("origin", "original_value"),
    }
)
"""Optional attributes that only carry the user's names."""
OPAQUE_PAYLOADS = frozenset(
    {"backend_config", "mhlo.backend_config", "frontend_attributes", "mhlo.frontend_attributes"}
)
"""They can hold anything, such as a kernel's source or its path."""
FREE_TEXT = {"cf.assert": "msg", "torch.runtime.assert": "message", "sdy.named_computation": "name"}
"""Required attributes whose text is the user's."""
PARAMETER_NAME = re.compile(r'(?<=\.parameter\.named<)"(?:[^"\\]|\\.)*"(?:::"(?:[^"\\]|\\.)*")?')
"""Where IREE names a weight in an archive."""


def is_optional(op: Op, key: str) -> bool:
    if key.startswith("#") or key in RECOMPUTED or (op.name, key) in REQUIRED:
        return False
    return key in OPTIONAL or "." in key
