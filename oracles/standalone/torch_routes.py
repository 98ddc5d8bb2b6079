"""Takes a module to a compiler, as each route's own users do."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

LOWERED = "lowered"
"""The stem of the file that holds what the compiler is to get."""
PHASE = "phase"
"""A file that says how far a run has got, even if it then crashes."""
Call = Callable[[Sequence[Any]], Any]


class NoVerdict(Exception):
    """The trouble is neither the route's nor the compiler's."""


@dataclass(frozen=True)
class RouteJob:
    model: Any
    args: tuple[Any, ...]
    dynamic: Sequence[Sequence[int]]
    """The dynamic axes of each argument."""
    options: Mapping[str, str]
    compiler: Sequence[str]
    """IREE's command, without its input and output."""
    config: Mapping[str, Any]
    """Entries of `torch._inductor.config`."""
    export: Callable[[], Any]
    """Gives the `ExportedProgram`, with any rewrites made."""
    is_rewritten: bool = False
    locations: bool = False
    builds: bool = False
    """Compile it here, and return what calls it. Otherwise lowering is enough."""

    def module(self) -> Any:
        return self.export().module() if self.is_rewritten else self.model


def enter(phase: str) -> None:
    Path(PHASE).write_text(phase)


def leaves(results: Any) -> list[Any]:
    return [each for each in torch.utils._pytree.tree_leaves(results) if each is not None]


def as_numpy(tensor: Any) -> Any:
    tensor = tensor.detach().contiguous()
    if tensor.dtype is not torch.bfloat16:
        return tensor.numpy()
    import ml_dtypes

    return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)


def as_tensor(array: Any) -> Any:
    import numpy as np

    array = np.array(array)
    return torch.from_numpy(array if array.dtype.isbuiltin == 1 else array.astype(np.float32))


def _through_iree(module: Any, job: RouteJob) -> Call | None:
    text = module.operation.get_asm(enable_debug_info=job.locations)
    Path(f"{LOWERED}.mlir").write_text(text, encoding="utf-8")
    enter("compile")
    if not job.builds:
        return None
    from iree import runtime

    if status := subprocess.call([*job.compiler, f"{LOWERED}.mlir", "-o", "module.vmfb"]):
        os._exit(status if status > 0 else 128 - status)
    try:
        main = runtime.load_vm_flatbuffer(
            Path("module.vmfb").read_bytes(), driver="local-sync"
        ).main
    except (RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())[:300]
        raise NoVerdict(f"IREE's runtime does not load it for the CPU: {cause}") from None

    def call(args: Sequence[Any]) -> Any:
        return [as_tensor(each.to_host()) for each in leaves(main(*map(as_numpy, args)))]

    return call


def turbine(job: RouteJob) -> Call | None:
    from iree.turbine import aot

    program = job.export()
    if job.options.get("decompose") == "yes" and not job.is_rewritten:
        enter("decompose")
        program = program.run_decompositions(aot.current_aot_decompositions())
    enter("lower")
    symbolic = job.options.get("symbolic") == "yes"
    output = aot.export(program, import_symbolic_shape_expressions=symbolic)
    return _through_iree(output.mlir_module, job)


def torch_mlir(job: RouteJob) -> Call | None:
    from torch_mlir import fx
    from torch_mlir.extras.fx_decomp_util import get_decomposition_table

    program = job.export()
    if job.options.get("decompose") != "no":
        enter("decompose")
        program = program.run_decompositions(get_decomposition_table())
    enter("lower")
    module = fx.export_and_import(
        program,
        output_type=job.options.get("output", "raw"),
        decomposition_table={},
        import_symbolic_shape_expressions=job.options.get("symbolic") == "yes",
        experimental_support_mutation=job.options.get("mutation") == "yes",
    )
    return _through_iree(module, job)


def _moved(model: Any, device: str) -> Any:
    """`to` leaves behind the tensors that are plain attributes."""
    for name, value in list(vars(model).items()):
        if isinstance(value, torch.Tensor):
            setattr(model, name, value.to(device))
    return model.to(device)


def torchax(job: RouteJob) -> Call | None:
    import jax
    import numpy as np
    import torchax
    from torchax import interop

    if job.options.get("accuracy") == "yes":
        torchax.enable_accuracy_mode()
    model = job.module()
    enter("lower")
    with torchax.default_env():
        model = _moved(model, "jax")
        state = {**dict(model.named_parameters()), **dict(model.named_buffers())}
        held = interop.jax_view(state), interop.jax_view([each.to("jax") for each in job.args])

    def forward(state: Any, args: Any) -> Any:
        return leaves(torch.func.functional_call(model, state, tuple(args)))

    try:
        lowered = jax.jit(interop.jax_view(forward), keep_unused=True).lower(*held)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        if job.options.get("jit") != "no":
            raise
        # Its shapes depend on its data, which the script's own way of running it allows.
        results = interop.jax_view(forward)(*held)
        return lambda args: list(map(as_tensor, results))
    Path(f"{LOWERED}.mlir").write_text(lowered.as_text(), encoding="utf-8")
    enter("compile")
    if not job.builds:
        return None
    np.savez(f"{LOWERED}.npz", *jax.tree.leaves(held))
    compiled = lowered.compile()
    return lambda args: list(map(as_tensor, compiled(*held)))


def torch_xla(job: RouteJob) -> Call | None:
    import torch_xla

    model = job.module()
    enter("lower")
    model = _moved(model, "xla")
    with torch.no_grad():
        results = leaves(model(*(each.to("xla") for each in job.args)))
    results = [each for each in results if each.device.type == "xla"]
    if results:
        Path(f"{LOWERED}.pb").write_bytes(torch_xla._XLAC._get_xla_tensors_hlo_proto(results))
    enter("compile")
    if not job.builds:
        return None
    torch_xla._XLAC._xla_warm_up_cache(results, [])
    return lambda args: [each.cpu() for each in results]


def inductor(job: RouteJob) -> Call:
    model = job.module()
    enter("compile")
    try:
        results = _compiled_results(model, job, options=dict(job.config))
    except Exception as error:
        if type(error).__name__ != "InductorError" and _fails_without_inductor(model, job, error):
            enter("trace")
        raise
    return lambda args: results


def _compiled_results(model: Any, job: RouteJob, **keywords: Any) -> list[Any]:
    grad, args = job.options.get("grad", "no"), [each.clone() for each in job.args]
    for each, axes in zip(args, job.dynamic):  # noqa: B905
        for axis in axes:
            torch._dynamo.maybe_mark_dynamic(each, axis)
    if grad != "no":
        args = [each.requires_grad_(each.is_floating_point() or each.is_complex()) for each in args]
    compiled = torch.compile(model, fullgraph=True, **keywords)
    with torch.set_grad_enabled(grad != "no"):
        results = leaves(compiled(*args))
        sums = [each.abs().sum() for each in results if each.requires_grad]
        if grad == "backward" and sums:
            torch.autograd.backward(sums)
    return results


def _fails_without_inductor(model: Any, job: RouteJob, error: Exception) -> bool:
    """Dynamo and autograd trace the graph first, and their errors name the back end too."""

    def gist(error: Exception) -> tuple[type, str]:
        inner = getattr(error, "inner_exception", error)
        return type(inner), str(inner).strip().partition("\n")[0]

    torch._dynamo.reset()
    try:
        _compiled_results(model, job, backend="aot_eager")
    except Exception as other:
        return gist(other) == gist(error)
    return False


def aot_inductor(job: RouteJob) -> Call:
    program, package = job.export(), os.path.abspath("model.pt2")
    enter("compile")
    options = dict(job.config)
    torch._inductor.aoti_compile_and_package(
        program, package_path=package, inductor_configs=options
    )
    return lambda args: leaves(torch._inductor.aoti_load_package(package)(*args))


ROUTES: dict[str, Callable[[RouteJob], Call | None]] = {
    "turbine": turbine,
    "torch-mlir": torch_mlir,
    "torchax": torchax,
    "torch_xla": torch_xla,
    "torch.compile": inductor,
    "aoti": aot_inductor,
}
