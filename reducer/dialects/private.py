"""Which strings of a program are the compiler's words, and which are mere labels.

A string that is in neither class is taken for the user's, and for part of what its op means.
"""

from __future__ import annotations

import re

from reducer.dialects.names import stablehlo


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# What is harmless

_WORDS = (
    # Visibility, iterators and targets
    "public private nested parallel reduction window default auto none local cpu gpu cuda hip "
    "rocm vulkan metal vmvx host generic little big true false "
    # Triton's stages
    "source gluon ttir ttgir "
    # Shardings, layouts and memory
    "replicated replicate maximal manual unreduced unknown device devices last tile dim dims "
    "shard as like unspecified pinned unpinned main neff input output names "
    # Modes of torch, ONNX and TOSA ops
    "mean sum prod amax amin max min add mul tanh floor ceil trunc round prefer constant "
    "reflect circular edge wrap nearest neighbor linear bilinear bicubic cubic same "
    "valid upper lower notset half pixel align corners asymmetric pytorch avg zeros border "
    "propagate ignore single double inexact forward reverse backward bidirectional ortho "
    "left right dcr crd read only indirect"
)
VOCABULARY = frozenset(_WORDS.split())
"""A string that has only these words, and single letters, tells nothing of anyone."""

PUBLIC_NAME = _any_of(
    r"(?:onnx|torch\.(?:aten|prims?|quantized|torchvision)|aten|llvm|[cm]hlo|stablehlo|sdy)\.[\w.]+",
    r"(?:xla\.sdy|dlti|tt|ttg|ttng|nvvm|rocdl|hal|vmvx)\.[\w.-]+",
    # Targets of custom calls
    r"Sharding|SPMD(?:FullToShard|ShardToFull)Shape|(?:Approx)?TopK|PartialReduce|Qr|Eigh",
    r"LuDecomposition|ProductOfElementaryHouseholderReflectors|LayoutConstraint|AllocateBuffer",
    r"MoveTo(?:Host|Device)|annotate_device_placement|shape_assertion|tpu_custom_call",
    r"Resize(?:Nearest|Bilinear)(?:Grad)?",
    r"(?:lapack|blas|ducc|(?:cu|hip)(?:solver|blas|sparse)?)_[a-z\d]+(?:_ffi)?",
    r"__(?:cublas|cudnn|onednn|gpu)\$[\w$.]+|xla_(?:ffi_)?python_[cg]pu_callback|AwsNeuron\w+",
    # Functions that a linker or a runtime supplies
    r"__(?:nv|ocml|ockl)_\w+|iree_uk_\w+|malloc|free|aligned_alloc|abort|exit|printf|puts",
    r"mem(?:cpy|set|move|refCopy)|print(?:Memref)?[FI]\d+|print(?:Newline|String)",
    r"(?:a?(?:sin|cos|tan)h?|atan2|exp(?:2|m1)?|log(?:2|10|1p)?|pow|sqrt|cbrt|erfc?|fabs|fma)f?",
    # A processor's features, and IREE's access flags and default devices
    r"__device_\d+",
    r"[+-][a-z][\w.-]*(?:,[+-][a-z][\w.-]*)*|ReadOnly(?:\|Indirect)?",
)

NAMES_A_TARGET = re.compile(
    r"(?:\b(?:(?:target_)?(?:triple|cpu|arch|abi)|tune_cpu|chip|data_layout|(?:cpu_)?features"
    r'|ukernels|ttg\.target)"? ?= ?|#hal\.(?:device|executable)\.target<(?:"[\w-]*", )?)\Z'
)
"""What stands before a string that describes the machine to compile for."""

PUBLIC_ADDRESS = re.compile(
    r"https?://(?:github\.com/(?:llvm|openxla|iree-org|jax-ml|google|tensorflow|pytorch|onnx"
    r"|triton-lang|aws-neuron|aws)|awsdocs-neuron\.readthedocs-hosted\.com|jax\.readthedocs\.io"
    r"|(?:\w+\.)?(?:llvm\.org|openxla\.org|jax\.dev|iree\.dev|pytorch\.org|tensorflow\.org))"
    r"(?![\w.@:-]*[\w@-])"
)
"""Where compilers send people for help."""

# What can be changed without changing the program

NAMING = frozenset(
    {
        *("jax.arg_info", "jax.result_info", "mhlo.parameter_name", "tf.entry_function"),
        *("tf_saved_model.index_path", "ml_program.identifier", "iree.abi.name", "onnx.name"),
        *("iree.reflection", "torch.args_schema", "torch.return_schema", "torch.debug_module_name"),
        *("origin", "original_value"),
    }
)
"""Optional attributes that only carry the user's names."""

LABELS = {
    "cf.assert": "msg",
    "torch.runtime.assert": "message",
    "tt.assert": "message",
    "tt.print": "prefix",
    "vector.print": "stringLiteral",
    "shape.cstr_require": "msg",
    "util.status.check_ok": "message",
    "util.unreachable": "message",
    "flow.tensor.trace": "key",
    "stream.tensor.trace": "key",
    "hal.tensor.import": "name",
    "hal.tensor.export": "name",
    "sdy.named_computation": "name",
    "llvm.mlir.global": "value",
    "llvm.mlir.constant": "value",
}
"""By op, the attribute whose text is only shown to people."""
SIZED_LABELS = frozenset({"llvm.mlir.global", "llvm.mlir.constant"})
"""The type of these counts the bytes of the text."""
HOLDS_LABELS = re.compile(r"#llvm\.(?:di_|alias_scope|tbaa_)|\bloc\(|\.parameter\.named<")
"""Every string of an attribute with this is a label: debug information, or a weight's name."""
STARTS_LABEL = re.compile(r"\b(?:struct<|(?:op_name|op_type|source_file)=)\Z")
HOLDS_AXES = re.compile(r"#sdy\.|\bmesh[<\[]|#stablehlo\.(?:mesh|axis_ref|replica_group_mesh)")
"""Every string of an attribute with this names an axis of a mesh."""
ARCHIVED_WEIGHT = ".parameter.named<"

# What must stay

CHOSEN_BY_STRINGS = (
    stablehlo("custom_call composite")
    | {"hlo.custom_call", "torch.operator", "tosa.custom", "llvm.call_intrinsic"}
    | {"llvm.inline_asm", "tt.extern_elementwise", "tt.elementwise_inline_asm"}
)
"""Their attributes say which op they are. With others they can fail in the same words."""
PAYLOADS = frozenset(
    {"backend_config", "mhlo.backend_config", "frontend_attributes", "mhlo.frontend_attributes"}
)
"""They can hold anything, quoted or not, such as a kernel's source or its path."""
