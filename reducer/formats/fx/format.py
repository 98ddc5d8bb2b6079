"""An exported PyTorch graph as a `Format`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from oracles import Form, Toolchain
from oracles.errors import Unreadable
from oracles.pytorch.oracle import read_graph
from oracles.pytorch.toolchain import TorchToolchain
from oracles.standalone import torch_text
from reducer.formats.format import Format, HandOver, SourceLine, Verification
from reducer.formats.fx import workaround
from reducer.formats.fx.codec import FxCodec
from reducer.formats.fx.conversion import from_type, to_graph, to_program
from reducer.ir import Program, Type


class Fx(Format):
    form: Form = "fx"
    verifications = (Verification.FULL, Verification.NONE)
    parsing_verifies = False
    has_custom_syntax = False

    def load(
        self, file: Path, form: Form, toolchain: Toolchain, folder: Path
    ) -> tuple[Program, list[str]]:
        graph = read_graph(file)
        torch = toolchain if isinstance(toolchain, TorchToolchain) else None
        warnings = []
        if graph.stored and torch and not torch.weights:
            warnings.append("Its weights are not beside it, so they are made up.")
        return to_program(graph, FxCodec(torch)), warnings

    def render(self, program: Program) -> str:
        return torch_text.render(to_graph(program))

    def to_proto(self, source: Path, target: Path, toolchain: Toolchain) -> None:
        raise Unreadable("Only a route can lower an exported graph.")

    def as_given(self, program: Program, converted: bytes) -> bytes:
        return converted

    def hand_over(self, program: Program) -> HandOver | None:
        assert isinstance(program.codec, FxCodec) and program.codec.toolchain
        toolchain = program.codec.toolchain
        text = workaround.workaround_text(toolchain.rewrites(self.render(program)))
        return HandOver(workaround.NAME, text, workaround.call_for(toolchain.route))

    def type_text(self, type: Type) -> str:
        return str(from_type(type.bare))

    def stacks(self, program: Program) -> Callable[[str], Iterator[SourceLine]]:
        return lambda location: ((file, line) for file, line in _origin(location).get("stack", ()))

    def module_of(self, program: Program, location: str) -> str:
        path, kind = _origin(location).get("module", ("", ""))
        return f"{path} ({kind})" if path else kind


def _origin(location: str) -> dict[str, Any]:
    try:
        found = json.loads(location)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
