"""Triton as a `Framework`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from reducer.frameworks.protocol import Framework, Recorded, Recording
from reducer.frameworks.triton import recording as hook


class Triton(Framework):
    name = "Triton"

    def hooks(self) -> Mapping[str, Path]:
        return {hook.COMPILER: Path(hook.__file__)}

    def programs(self, recording: Recording) -> Recorded:
        return Recorded()
