"""Every rewrite, in the order in which they are tried."""

from __future__ import annotations

from reducer.rewrites import (
    barriers,
    decompositions,
    exported,
    indices,
    movement,
    onnx,
    reductions,
    torch_dialect,
    widths,
    windows,
)
from reducer.rewrites.rewrite import Rewrite

CATALOGUE: tuple[Rewrite, ...] = (
    # These take away a rare feature, and so are likely to help wherever they apply.
    reductions.empty_as_constant,
    movement.crop_as_slice,
    windows.window_padding_apart,
    indices.clamped_starts,
    indices.clamped_indices,
    decompositions.top_k_as_sort,
    onnx.explicit_pads,
    torch_dialect.as_reshape,
    exported.as_reshape,
    # Most bugs lie in what a compiler does to two ops together.
    barriers.barrier,
    barriers.util_barrier,
    # Other forms that give the very same results.
    windows.convolution_padding_apart,
    movement.as_reshape,
    movement.merged_transpose,
    movement.pad_as_concatenate,
    movement.concatenate_as_updates,
    movement.reverse_as_slices,
    widths.moved_in_32_bits,
    decompositions.clamp_as_extremes,
    # Those that round differently come last.
    widths.in_f32,
    reductions.merged_reduction,
    reductions.unrolled_reduction,
    reductions.reduction_in_two_steps,
    exported.decomposed,
    decompositions.formula,
    decompositions.fft_as_matmul,
    windows.convolution_by_group,
    torch_dialect.convolution_by_group,
    reductions.dot_as_matmul,
    reductions.dot_in_halves,
    reductions.dot_as_sum,
)
