"""What a worker does with an exported graph, short of compiling it."""

from __future__ import annotations

import contextlib
import importlib
import logging
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from . import torch_driver, torch_dump, torch_routes, torch_shapes, torch_text
else:
    import torch_driver
    import torch_dump
    import torch_routes
    import torch_shapes
    import torch_text

UNREADABLE = 3
MOST_CRASHES = 8
SAMPLE = """# torch graph 1
def main(x0: f32[2, 8]):
    w1: f32[8, 8] = parameter(fill=1)
    v2: f32[2, 8] = aten.linear(x0, w1)
    v3: f32[2, 8] = aten.gelu(v2)
    return (v3,)
"""
MODULES = {"torchax": ("torchax.interop",), "turbine": ("iree.turbine.aot",)}
MODULES |= {"torch-mlir": ("torch_mlir.fx",), "torch_xla": ("torch_xla",)}


def preload(route: str) -> None:
    """Most of torch is imported and set up on first use, which would cost each fork seconds.

    No thread or device may be started here: a fork would lose it.
    """
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for name in MODULES.get(route, ()):
        importlib.import_module(name)
    torch_driver.import_libraries()
    torch_shapes.verify(torch_text.parse(SAMPLE))
    Path("sample.fx").write_text(SAMPLE)
    settings: dict[str, Any] = {
        "options": {"route": route},
        "compiler": [],
        "weights": None,
        "lifts": False,
    }
    settings |= {"device": "", "spellings": {}, "config": {}}
    with contextlib.suppress(Exception):  # The real runs will say what is wrong.
        job = torch_driver.LoadedGraph(Path("sample.fx"), settings, with_values=False).job(False)
        job.export().run_decompositions({})
        if route == "torch.compile":
            torch_routes.inductor(job)
            torch._dynamo.reset()
    logging.disable(logging.NOTSET)


def _read(file: str) -> torch_text.ExportedGraph:
    return torch_text.parse(Path(file).read_text(encoding="utf-8"))


def verify(source: str) -> None:
    torch_shapes.verify(_read(source))


def resize(source: str, target: str, slot: str, limit: str) -> None:
    """A `slot` of "all" makes `limit` a cap."""

    def search(may_try: torch_shapes.MayTry) -> None:
        graph = _read(source)
        if slot == "all":
            graph = torch_shapes.capped(graph, int(limit), may_try)
        else:
            graph = torch_shapes.resized(graph, int(slot), int(limit), may_try)
        Path(target).write_text(torch_text.render(graph), encoding="utf-8")

    _past_crashes(search)
    if not Path(target).exists():
        raise torch_shapes.Invalid("no sizes fit")


def _past_crashes(search: Callable[[torch_shapes.MayTry], None]) -> None:
    """Runs `search` in a fork. After a crash it starts again, and leaves out the fatal trial."""
    trial = multiprocessing.RawValue("i", 0)
    fatal: set[int] = set()

    def may_try() -> bool:
        trial.value += 1
        return trial.value not in fatal

    while len(fatal) < MOST_CRASHES:
        trial.value = 0
        if not (child := os.fork()):
            try:
                search(may_try)
            finally:
                os._exit(0)
        if os.waitpid(child, 0)[1] == 0:
            return
        fatal.add(trial.value)


def unpack(source: str, target: str) -> None:
    """Loading a .pt2 file unpickles parts of it, and so can run code."""
    with open(source, "rb") as stream:  # By name, torch insists on the suffix.
        torch_dump.dump(torch.export.load(stream), Path(target))


TASKS: dict[str, Any] = {task.__name__: task for task in (verify, resize, unpack)}


def main(args: list[str]) -> int:
    logging.disable(logging.WARNING)
    try:
        TASKS[args[0]](*args[1:])
    except Exception as error:
        print(f"{os.linesep}ValueError: {error}", file=sys.stderr)
        return UNREADABLE
    return 0
