"""The passes that XLA's `hlo-opt` can run alone.

No wheel has that tool, so it can seldom be asked. These are the passes that its source registers,
in opt_lib.cc, compiled_opt_lib.cc and cpu_opt.cc. Others, such as `cse`, it does not have.
"""

from __future__ import annotations

NAME = "hlo-opt"

_FOR_ANY_BACK_END = """
    algsimp all-gather-bcast-reorder all-gather-combiner all-gather-cse all-reduce-combiner
    all-reduce-contiguous all-reduce-folder all-reduce-simp all_to_all_decomposer
    async-collective-creator batch-dot-simplification batched_gather_scatter_normalizer
    bitcast_dtypes_expander broadcast_canonicalizer call-inliner cholesky_expander
    collective-quantizer comparison-expander conditional-canonicalizer conditional-to-select
    constant_folding convert-mover convert_operand_folding convolution-group-converter
    convolution-pred-expander convolution_4d_expander cse_barrier_expander dce dot-merger
    dot_decomposer dot_dimension_merger dynamic-dimension-simplifier dynamic-index-splitter
    eigh_expander flatten-call-graph gather_expander gather_simplifier literal-canonicalizer
    logistic-expander map-inline operand_upcaster qr_expander reduce-decomposer
    reduce-window-rewriter reshape-decomposer reshape-mover result_caster
    rng-bit-generator-expander rng-expander scatter_simplifier select_and_scatter_expander
    sharding-remover shardy-xla simplify-conditional simplify-fp-conversions simplify-sorts
    simplify-while-loops slice-sinker stable-sort-expander stochastic_convert_decomposer
    sub-byte-size-setter topk-decomposer tree_reduction_rewriter triangular_solve_expander
    tuple-simplifier while-loop-constant-sinking while-loop-invariant-code-motion
    while-loop-trip-count-annotator zero_sized_hlo_elimination
"""
_FOR_THE_CPU = """
    batchnorm_expander change-op-data-type convolution-canonicalization copy-insertion
    cpu-parallel-task-assigner dynamic_padder fusion layout-assignment sharding-propagation
    spmd-partitioning transpose-folding
"""


def platform_for(name: str, platform: str, can_try: bool) -> str | None:
    """The `--platform` under which it has the pass that jaxlib ran for `platform`, if any."""
    if name in _FOR_ANY_BACK_END.split():
        return "cpu"  # That needs no device.
    if platform == "cpu":
        return "cpu" if can_try or name in _FOR_THE_CPU.split() else None
    return "gpu" if can_try else None
