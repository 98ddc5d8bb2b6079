"""Computes what a StableHLO or HLO program should give, without trusting XLA's optimiser.

Usage: xla_references.py WAY [OPTIONS] FILE, and then what xla_driver.py takes.
"""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jax._src.interpreters import mlir
from jaxlib.mlir import passmanager
from jaxlib.mlir.dialects import stablehlo

if TYPE_CHECKING or __package__:
    from . import arrays, execution, xla_driver, xla_run
    from . import stablehlo_edits as edits
    from .evaluator.leeway import Jitter, Leeway, Promises
    from .evaluator.program import NUMPY_READS, functions_of
    from .evaluator.running import Evaluation, require_known_ops
else:
    import arrays
    import execution
    import stablehlo_edits as edits
    import xla_driver
    import xla_run
    from evaluator.leeway import Jitter, Leeway, Promises
    from evaluator.program import NUMPY_READS, functions_of
    from evaluator.running import Evaluation, require_known_ops

ir = mlir.ir

MOST_STEPS = 3e6
"""The interpreter takes about 2 microseconds for each element that it computes or accumulates."""
MOST_NUMPY_STEPS, PRODUCTS_PER_STEP = 3e9, 100
"""Half a minute: numpy computes 1e8 elements in a second, or 1e10 products of a matmul."""
COMPLEX = re.compile(r"complex<(\w+)>")
NO_FUSION = "--xla_disable_hlo_passes=dot-library-rewriter,fusion"


def elements(value: Any) -> int:
    match = edits.TENSOR.fullmatch(str(value.type))
    return math.prod(map(int, re.findall(r"\d+", match[1]))) if match else 1


def steps(op: Any) -> float:
    """About how many elements the interpreter visits, were every loop to run once."""
    sizes = [elements(value) for value in (*op.operands, *op.results)]
    if op.name.endswith((".dot_general", ".dot")):
        return math.sqrt(math.prod(sizes))
    if op.name.endswith(".convolution"):
        return 4 * sizes[2] * sizes[1] / int(max(1, *ir.ShapedType(op.operands[1].type).shape))
    if op.name.endswith(".reduce_window"):
        window = re.findall(r"\d+", str(op.attributes["window_dimensions"]).partition(":")[2])
        return sizes[-1] * math.prod(map(int, window))
    if op.regions and not op.name.endswith(".while"):
        return 4 * max(sizes, default=0)
    return sum(sizes[len(op.operands) :])


def numpy_steps(op: Any) -> float:
    is_matmul = op.name.endswith((".dot_general", ".convolution"))
    return steps(op) / PRODUCTS_PER_STEP if is_matmul else steps(op)


def spell_out(module: Any) -> None:
    """Leaves only the ops of StableHLO's specification, for one device."""
    if not edits.unshard(module):
        raise arrays.CannotRun("Its devices work together.")
    stablehlo.register_stablehlo_passes()
    passes = "chlo-legalize-to-stablehlo,stablehlo-legalize-deprecated-ops{fail-on-unused=false}"
    manager = passmanager.PassManager.parse(f"builtin.module(func.func({passes}))")
    manager.enable_verifier(False)
    manager.run(module.operation)


def evaluator(module: Any, promises: Promises) -> execution.Trial:
    if sum(map(numpy_steps, edits.walk(module.operation))) > MOST_NUMPY_STEPS:
        raise arrays.CannotRun("The tensors are too large for it.")
    functions = functions_of(module)
    require_known_ops(functions)
    types = [arrays.parse_type(str(each)) for each in xla_run.main_of(module).type.results]

    def make(inputs: list[Any], trial: str) -> list[Any]:
        if trial in execution.JITTERS:
            leeway: Leeway = Jitter(promises, execution.JITTERS.index(trial))
        else:
            leeway = Leeway(promises, (execution.GIVEN, *execution.CHOICES).index(trial))
        return Evaluation(functions, leeway).results(inputs, types)

    return make


def real_type(value: Any) -> Any:
    return ir.Type.parse(COMPLEX.sub(r"\1", str(value.type)))


def split_complex_arguments(block: Any) -> None:
    """Python cannot hold a complex attribute, so the imaginary parts follow the arguments."""
    for value in [each for each in block.arguments if real_type(each) != each.type]:
        imaginary = block.add_argument(real_type(value), ir.Location.unknown())
        with ir.InsertionPoint.at_block_begin(block):
            whole = edits.apply("complex", value.type, value, imaginary)
        edits.interpose(value, whole)
        value.set_type(imaginary.type)


def readable(value: Any) -> list[Any]:
    """`value` in types whose attributes numpy can read: two for a complex number."""
    if not (match := edits.TENSOR.fullmatch(str(value.type))):
        raise arrays.CannotRun(f"A result is of type {value.type}.")
    shape, element = match.groups()
    if element.startswith("complex"):
        return [edits.apply(name, real_type(value), value) for name in ("real", "imag")]
    if NUMPY_READS.fullmatch(element):
        return [value]
    wider = ir.Type.parse(f"{shape}{'f32' if 'f' in element else 'i8'}>")
    return [edits.apply("convert", wider, value)]


def literal(array: Any, type: Any) -> Any:
    if not array.size:
        return ir.Attribute.parse(f"dense<> : {type}")
    is_packed = array.dtype == bool or array.dtype.name[-4:] in ("int2", "int4")
    data = array.astype(np.int8).tolist() if is_packed else f'"0x{array.tobytes().hex()}"'
    return ir.Attribute.parse(f"dense<{data}> : {type}")


def interpreter(module: Any) -> execution.Trial:
    if sum(map(steps, edits.walk(module.operation))) > MOST_STEPS:
        raise arrays.CannotRun("The tensors are too large for it.")
    main = xla_run.main_of(module)
    *_, end = main.entry_block.operations
    dtypes = [arrays.parse_type(str(value.type))[1] for value in end.operands]
    with ir.InsertionPoint(end):
        values = [part for value in end.operands for part in readable(value)]
        ir.Operation.create("func.return", [], values)
    end.operation.erase()
    split_complex_arguments(main.entry_block)
    types = [value.type for value in main.arguments]
    edits.set_signature(main, types, [value.type for value in values])

    def joined(parts: Iterator[Any], dtype: Any) -> Any:
        if dtype.kind == "c":
            return np.stack([next(parts), next(parts)], -1).view(dtype)[..., 0]
        return next(parts).astype(dtype)

    def call(inputs: list[Any]) -> list[Any]:
        imaginary = [each.imag for each in inputs if each.dtype.kind == "c"]
        real = [each.real if each.dtype.kind == "c" else each for each in inputs]
        results = stablehlo.eval_module(module, list(map(literal, real + imaginary, types)))
        parts = (np.array(ir.DenseElementsAttr(each)) for each in results)
        return [joined(parts, dtype) for dtype in dtypes]

    return execution.trials_of(call)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("way", choices=["numpy", "interpreter", "apart", "unsharded"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--lean", type=int, default=0, help="1 or -1: round in another way")
    parser.add_argument("--xla", action="store_true", help="XLA's promises hold")
    parser.add_argument("--coarse-products", action="store_true")
    parser.add_argument("--devices", default="1")
    args, rest = parser.parse_known_args(argv)
    try:
        with mlir.make_ir_context() as context, ir.Location.unknown():
            context.enable_multithreading(False)
            module = ir.Module.parse(xla_driver.read_mlir(args.file))
            if args.way in ("numpy", "interpreter"):
                return _evaluate(module, args, rest)
            if "--replicas" in rest or not edits.unshard(module):
                if args.way == "unsharded":
                    raise arrays.CannotRun("Its devices work together.")
                rest += ["--devices", args.devices]
            if args.way == "apart":
                _prepare(module, args)
                edits.keep_apart(module)
                os.environ["XLA_FLAGS"] = NO_FUSION
            edited = Path(f"{args.way}-{os.getpid()}.mlir")
            edited.write_text(str(module))
    except Exception as error:
        return execution.give_up(error)
    return xla_driver.main([str(edited), "--run", *rest])


def _prepare(module: Any, args: argparse.Namespace) -> None:
    edits.mend(module)
    if args.lean:
        edits.loosen(module, xla_run.main_of(module), args.lean, saturates=args.xla)


def _evaluate(module: Any, args: argparse.Namespace, rest: list[str]) -> int:
    execution.add_options(parser := argparse.ArgumentParser())
    types = list(map(str, xla_run.main_of(module).type.inputs))
    spell_out(module)
    if args.way == "numpy":
        make = evaluator(module, Promises(args.xla, args.coarse_products))
    else:
        _prepare(module, args)
        make = interpreter(module)
    return execution.execute(make, types, parser.parse_args(rest))
