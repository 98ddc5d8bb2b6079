"""The `inductor` oracle. Its flags are entries of `torch._inductor.config`."""

from __future__ import annotations

from oracles.options import Settings
from oracles.pytorch.oracle import RoutedOracle


class InductorOracle(RoutedOracle):
    def __init__(self, settings: Settings) -> None:
        super().__init__("inductor", settings)
