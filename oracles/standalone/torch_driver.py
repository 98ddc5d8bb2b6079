"""Sends an exported graph down a route to a compiler, in the working folder.

Usage: torch_driver.py lower|build|run|evaluate|rewrites FILE SETTINGS, the last being JSON.
`lower` leaves the IR for a compiler. `run` and `evaluate` leave .npz files with results.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from . import torch_dump, torch_loading, torch_rewriting, torch_routes, torch_text
    from . import torch_workaround as workaround
    from .torch_routes import NoVerdict
    from .torch_shapes import blank
    from .torch_tracing import whole_stacks
else:
    import torch_dump
    import torch_loading
    import torch_rewriting
    import torch_routes
    import torch_text
    import torch_workaround as workaround
    from torch_routes import NoVerdict
    from torch_shapes import blank
    from torch_tracing import whole_stacks

NO_VERDICT = 3
RUNNING = "Compiled. Running the program."
"""Both as in execution.py."""
NUDGES = 5
NUDGE_STEPS = 2


def _cause(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


class LoadedGraph:
    def __init__(self, file: Path, settings: dict[str, Any], with_values: bool) -> None:
        self.settings, self.options = settings, settings["options"]
        self.weights = torch_loading.Weights(settings["weights"] and Path(settings["weights"]))
        self.graph = torch_text.parse(file.read_text(encoding="utf-8"))
        inputs = Path(settings["inputs"]) if with_values and settings["inputs"] else None
        types = (type for _, type in self.graph.main.arguments)
        if with_values and not inputs:
            args = [torch_loading.seeded(type, seed) for seed, type in enumerate(types)]
        else:
            args = torch_loading.arguments(self.graph, inputs)
        if settings["lifts"]:
            self.graph, large = torch_loading.lifted(self.graph)
            args += [self.weights.of(n) if with_values else blank(n.types[0]) for n in large]
        self.args = tuple(args)
        self.is_rewritten = any(node.rewrites for node in self.graph.nodes)

    def job(self, builds: bool) -> torch_routes.RouteJob:
        device = "" if self.is_rewritten else self.settings["device"]
        spellings = {} if self.is_rewritten else self.settings["spellings"]
        self.model, self.lines = torch_loading.model_of(
            self.graph, self.weights, Path("model.py"), device, spellings
        )
        comments = {line: node.comment for line, node in self.lines.items() if node.comment}
        Path("comments.json").write_text(json.dumps(comments))
        return torch_routes.RouteJob(
            self.model,
            self.args,
            [type.dynamic for _, type in self.graph.main.arguments],
            self.options,
            self.settings["compiler"],
            self.settings["config"],
            self.export,
            self.is_rewritten,
            locations=bool(comments),
            builds=builds,
        )

    def exported(self) -> Any:
        try:
            with whole_stacks():  # The ops of inner functions are known by their lines too.
                return torch_loading.exported(self.model, self.args, self.graph)
        except Exception as error:
            raise NoVerdict(f"Its graph cannot be exported again: {_cause(error)}") from None

    def rewrites(self, program: Any) -> dict[str, list[str]]:
        try:
            return torch_rewriting.lists(program, self.lines, self.options)
        except Exception as error:
            raise NoVerdict(f"It cannot be rewritten: {_cause(error)}") from None

    def export(self) -> Any:
        program = self.exported()
        if not self.is_rewritten:
            return program
        torch_routes.enter("decompose")
        return workaround.apply(program, **self.rewrites(program))

    def eager(self, name: str, graph: torch_text.ExportedGraph, args: Any) -> None:
        """Saves the results. An op may write to an argument or a buffer, so all is made anew."""
        model, _ = torch_loading.model_of(graph, self.weights, Path(f"{name}.py"))
        with torch.no_grad():
            _save(name, model(*(each.clone() for each in args)))

    def reference(self) -> None:
        try:
            self.eager("eager", self.graph, self.args)
        except Exception as error:
            raise NoVerdict(f"Eager PyTorch does not run it: {_cause(error)}") from None

    def variations(self) -> None:
        """Results that only rounding, chance or memory that was never written sets apart."""
        wide = torch_loading.widened(self.graph)
        types = [type for _, type in wide.main.arguments]
        torch.use_deterministic_algorithms(True, warn_only=True)  # It fills `empty` with NaN.
        for number in range(NUDGES):
            with contextlib.suppress(Exception):
                self.eager(f"nudged{number}", self.graph, [_nudged(x, number) for x in self.args])
        torch.set_default_dtype(torch.float64)
        with contextlib.suppress(Exception):  # Some ops have no kernel for doubles.
            self.eager("wide", wide, map(torch_loading.fitted, self.args, types))


def _nudged(tensor: Any, seed: int) -> Any:
    """Moved in its last places. Whole numbers are exact, and may be indices, so they stay."""
    if not tensor.is_floating_point() or tensor.element_size() == 1:
        return tensor
    signs = torch.randint(0, 2, tensor.shape, generator=torch.Generator().manual_seed(seed)) * 2 - 1
    step = NUDGE_STEPS * torch.finfo(tensor.dtype).eps * signs.to(tensor.device, torch.float64)
    moved = (tensor.double() * (1 + step)).to(tensor.dtype)
    return torch.where((tensor == tensor.round()) | ~moved.isfinite(), tensor, moved)


def _save(name: str, results: Any) -> None:
    tensors = map(torch.as_tensor, torch_routes.leaves(results))
    torch_dump.save_arrays(Path(f"{name}.npz"), list(tensors))


def _built(subject: LoadedGraph, builds: bool) -> torch_routes.Call | None:
    try:
        return torch_routes.ROUTES[subject.options["route"]](subject.job(builds))
    except (IndexError, RuntimeError) as error:
        # Some routes can compile only by running, and blank arguments may be out of an op's domain.
        is_an_ops = type(error) in (IndexError, RuntimeError, torch.linalg.LinAlgError)
        if is_an_ops and subject.options["route"] == "torch.compile":
            subject.reference()
        raise


def perform(task: str, file: Path, settings: dict[str, Any]) -> None:
    subject = LoadedGraph(file, settings, with_values=task in ("run", "evaluate"))
    if task == "rewrites":
        subject.job(builds=False)
        Path("rewrites.json").write_text(json.dumps(subject.rewrites(subject.exported())))
    elif task == "evaluate" and subject.is_rewritten:
        with torch.no_grad():
            _save("eager", subject.job(builds=False).module()(*subject.args))
    elif task == "evaluate":
        subject.reference()
    elif task == "run":
        subject.reference()
        call = _built(subject, builds=True)
        assert call is not None
        torch_routes.enter("run")
        print(RUNNING, file=sys.stderr, flush=True)
        _save("compiled", call([each.clone() for each in subject.args]))
        subject.variations()
    else:
        _built(subject, builds=task == "build")


def import_libraries() -> None:
    """Those that define the graph's custom ops."""
    for name in filter(None, os.environ.get(torch_text.IMPORTS_VARIABLE, "").split(",")):
        importlib.import_module(name)


def main(args: list[str]) -> int:
    task, file, settings = args[0], Path(args[1]), json.loads(args[2])
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    tempfile.tempdir = None  # The worker has settled it before this run got a folder of its own.
    import_libraries()
    torch.manual_seed(0)
    torch.set_num_threads(settings["threads"])
    torch_routes.enter("export")
    try:
        perform(task, file, settings)
    except NoVerdict as error:
        print(f"\n{error}", file=sys.stderr)
        return NO_VERDICT
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
