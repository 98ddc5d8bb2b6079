"""The user's model, and what rewrites make of it."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles import Toolchain
from oracles.recognition import EditableModel
from reducer.dialects import onnx
from reducer.dialects.names import known_as
from reducer.formats.loading import load
from reducer.ir import Program
from reducer.ir.rewrite import substitute
from reducer.passes.probes import entry_block
from reducer.rewrites.rewrite import Rewrite, RewriteSite, rewritten

STEM = "fixed"


@dataclass(frozen=True)
class ModelVersion:
    program: Program
    """With the user's names, locations and weights."""
    toolchain: Toolchain
    folder: Path
    model: EditableModel | None = None
    """What `program` was imported from, for as long as that can follow the rewrites."""

    def rewritten(self, rewrite: Rewrite, places: Sequence[RewriteSite]) -> ModelVersion:
        """Raises `Unreadable` if the model cannot be changed."""
        changed = rewritten(self.program, rewrite, places)
        if not (self.model and rewrite.sets_attributes):
            return replace(self, program=changed, model=None)
        changes = _changed_attributes(self.program, changed, known_as(places[0].op))
        return self._imported(self.model.with_attributes(changes, self.folder, STEM))

    def upgrades(self) -> Iterator[tuple[str, ModelVersion]]:
        if self.model:
            for name, model in self.model.upgrades(self.folder, STEM):
                yield name, self._imported(model)

    def _imported(self, model: EditableModel) -> ModelVersion:
        """What is proved is then the model that the user gets."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        model.to_mlir(folder / "imported.mlir")
        program = load(folder / "imported.mlir", "mlir", STEM, self.toolchain, folder)[0]
        # So that it is run on the same arguments.
        pairs = zip(
            entry_block(program).arguments, entry_block(self.program).arguments, strict=True
        )
        heirs = {new: replace(new, copy_of=old.origin) for new, old in pairs}
        return replace(
            self, program=program.with_root(substitute(program.root, heirs)), model=model
        )


def _changed_attributes(old: Program, new: Program, kind: str) -> dict[str, list[dict[str, Any]]]:
    changes = defaultdict(list)
    for op in (op for op in old.graph.ops if known_as(op) == kind):
        before, after = old.codec.fields(op), new.codec.fields(new.graph.op_by_uid[op.uid])
        names = (name for name in {*before, *after} if before.get(name) != after.get(name))
        changes[kind.partition(".")[2]].append(
            {name.removeprefix(onnx.PREFIX): after.get(name) for name in names}
        )
    return changes
