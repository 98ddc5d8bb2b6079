"""A task inside a Dask worker. It is given files, and never a path of the coordinator's."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.results import INPUTS_FILE
from oracles.scratch import scratch_folder
from reducer.cluster.transfer import Packed, pack, pack_folder, unpack
from reducer.cluster.visit import Errand, Visit
from reducer.corpus.tasks import Reply, Task
from reducer.corpus.warm import WarmOracles
from reducer.corpus.work import perform
from reducer.output.folder import OutputFolder


@dataclass(frozen=True)
class Shipment:
    task: Task
    case: Packed
    folder: Packed
    inputs: bytes | None


@dataclass
class _Checkpoint:
    folder: Path
    sent_bytes: int = 0

    def if_grown(self) -> Packed | None:
        journal = OutputFolder(self.folder).journal
        with contextlib.suppress(OSError):  # It has not begun, or has just ended.
            if (size := journal.stat().st_size) != self.sent_bytes:
                self.sent_bytes = size
                return pack(self.folder, [journal])
        return None


def perform_shipment(shipment: Shipment, visit: Visit, errand: Errand) -> tuple[Reply, Packed]:
    """With the files of its reduction."""
    warm = visit.kept(WarmOracles, lambda: contextlib.closing(WarmOracles()))
    with scratch_folder() as scratch:
        unpack(shipment.case, scratch / "case")
        task = replace(shipment.task, path=scratch / "case" / shipment.task.path.name)
        if shipment.inputs is not None:
            (scratch / INPUTS_FILE).write_bytes(shipment.inputs)
            task = replace(task, recipe=replace(task.recipe, inputs=scratch / INPUTS_FILE))
        if task.folder is None:
            return perform(task, warm, errand.stop), ()
        folder = scratch / "reduction"
        unpack(shipment.folder, folder)
        errand.progress = _Checkpoint(folder).if_grown
        return perform(replace(task, folder=folder), warm, errand.stop), pack_folder(folder)
