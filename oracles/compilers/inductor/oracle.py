"""The `inductor` oracle. Its flags are entries of `torch._inductor.config`."""

from __future__ import annotations

from collections.abc import Sequence

from oracles.diagnosis import Diagnoser, Probe, Switch
from oracles.options import Settings
from oracles.pytorch.oracle import RoutedOracle, inductor_config

FEATURES = (
    *("pattern_matcher", "joint_graph_constant_folding", "constant_and_index_propagation"),
    *("layout_optimization", "comprehensive_padding", "reorder_for_locality", "epilogue_fusion"),
    *("split_reductions", "inplace_buffers", "allow_buffer_reuse", "cpp.enable_loop_tail_vec"),
)
"""Optimisations that are on by default."""
NO_FUSION, NO_VECTORS = "--max_fusion_size=1", "--cpp.simdlen=1"


class InductorDiagnoser(Diagnoser):
    def switches(self, probe: Probe) -> Sequence[Switch]:
        flags = (*(f"--{name}=False" for name in FEATURES), NO_FUSION, NO_VECTORS)
        return [Switch((flag,)) for flag in flags]

    def spelt(self, flags: Sequence[str]) -> str:
        return f"torch.compile(model, options={inductor_config(flags)})"

    def may_drop(self, flag: Sequence[str]) -> bool:
        return True


class InductorOracle(RoutedOracle):
    def __init__(self, settings: Settings) -> None:
        super().__init__("inductor", settings)

    def diagnoser(self) -> Diagnoser:
        return InductorDiagnoser()
