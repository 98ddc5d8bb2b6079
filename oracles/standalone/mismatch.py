"""Decides whether two builds of a program compute different results.

A difference counts only if it shows for every seed, comes out the same twice, and is far beyond
what the reference itself does when its inputs change in the last place.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import importlib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SEEDS = (0, 1, 2)
NOISE_TRIALS = 2
NOISE_MARGIN = 4
ROUNDING_STEPS = 64
MAX_SEVERITY = 1e6
M_PERTURB = -6
HEAP_FILL = 0xC0
"""New memory gets its complement, which reads as a plausible float."""
TOLERANCES = {"f64": 1e-6, "f32": 1e-2, "f16": 2e-2, "bf16": 5e-2, "f8": 0.25}
"""As a fraction of a result's largest magnitude. Integers must be equal."""
HALF_PRECISION = {"bf16": 2.0**-8, "f16": 2.0**-11}
"""The relative rounding error, coarsest first."""

ELEMENT_TYPE = re.compile(r"(bf|f|ui|si|i)(\d+)(\w*)")
TENSOR_TYPE = re.compile(r"tensor<((?:[\d?]+x)*)(complex<\w+>|\w+)[,>]")

Build = Callable[[list[Any]], list[Any]]
"""Runs one build on a list of arrays."""


class CannotRun(Exception):
    pass


@dataclass(frozen=True)
class Difference:
    result: int
    error: float
    scale: float
    severity: float
    finite: bool


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tolerance", action="append", default=[], metavar="TYPE=FRACTION")
    parser.add_argument("--inputs", help="an .npz file to use in place of seeded inputs")
    parser.add_argument("--write-inputs", help="write the seeded inputs here, and stop")


def dtype_of(element: str) -> Any:
    plain = {"i1": "bool", "index": "int64", "complex<f32>": "F", "complex<f64>": "D"}
    if element in plain:
        return np.dtype(plain[element])
    if match := ELEMENT_TYPE.fullmatch(element):
        family = {"bf": "bfloat", "f": "float", "ui": "uint"}.get(match[1], "int")
        name = f"{family}{match[2]}_{match[3].lower()}".rstrip("_")
        with contextlib.suppress(ImportError, AttributeError):
            module = np if hasattr(np, name) else importlib.import_module("ml_dtypes")
            return np.dtype(getattr(module, name))
    raise CannotRun(f"no inputs can be made of type {element}")


def parse_type(text: str) -> tuple[tuple[int, ...], Any]:
    """The shape and dtype of an MLIR tensor type. A dynamic dimension gets a small size."""
    if not (match := TENSOR_TYPE.match(text)):
        raise CannotRun(f"no inputs can be made of type {text}")
    shape = tuple(4 if size == "?" else int(size) for size in match[1].split("x")[:-1])
    return shape, dtype_of(match[2])


def is_inexact(dtype: Any) -> bool:
    return "float" in dtype.name or dtype.kind == "c"


def seeded_inputs(types: Sequence[str], seed: int) -> list[Any]:
    """Floats from -1 to 1; integers 0 or 1, which are valid as indices and as booleans."""
    generator, inputs = np.random.default_rng(seed), []
    for shape, dtype in map(parse_type, types):
        if is_inexact(dtype):
            values = generator.uniform(-1, 1, shape)
        else:
            values = generator.integers(0, 2, shape)
        if dtype.kind == "c":
            values = values + 1j * generator.uniform(-1, 1, shape)
        inputs.append(np.asarray(values).astype(dtype))
    return inputs


def write_inputs(types: Sequence[str], file: str) -> None:
    arrays = {
        f"seed{seed}_arg{index}": value if value.dtype.isbuiltin == 1 else value.astype("f4")
        for seed in SEEDS
        for index, value in enumerate(seeded_inputs(types, seed))
    }
    np.savez_compressed(file, **arrays)


def inputs_for(types: Sequence[str], seed: int, file: str | None) -> list[Any]:
    if file is None:
        return seeded_inputs(types, seed)
    with np.load(file) as arrays:
        return [arrays[f"seed{seed}_arg{i}"].astype(parse_type(t)[1]) for i, t in enumerate(types)]


def epsilon(dtype: Any) -> float:
    module = np if dtype.isbuiltin == 1 else importlib.import_module("ml_dtypes")
    return float(module.finfo(dtype).eps)


def widen(array: Any) -> Any:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def nudge(inputs: list[Any], trial: int, coarsest: float) -> list[Any]:
    """Move each float by a unit in its last place, or in that of the program's coarsest type."""
    generator, nudged = np.random.default_rng([trial, 1]), []
    for value in inputs:
        if is_inexact(value.dtype):
            step = max(epsilon(value.dtype), coarsest) * generator.choice([-1, 1], value.shape)
            value = np.asarray(widen(value) * (1 + step)).astype(value.dtype)
        nudged.append(value)
    return nudged


def tolerance_for(dtype: Any, chosen: dict[str, float]) -> float:
    name = dtype.name.replace("bfloat", "bf").replace("float", "f").replace("int", "i")
    name = {"complex64": "f32", "complex128": "f64", "bool": "i1"}.get(name, name)
    family, table = name.partition("_")[0], {**TOLERANCES, **chosen}
    return table.get(name.replace("_", ""), table.get(family, 0.0))


def difference(
    index: int, got: Any, want: Any, tolerance: float, nudged: Sequence[Any] = ()
) -> Difference | None:
    """`nudged` are what `want` becomes for slightly other inputs, and so measure the noise."""
    nudged = [other for other in nudged if other.shape == want.shape]
    if got.shape != want.shape:
        return Difference(index, float("inf"), 0.0, MAX_SEVERITY, True)
    if not is_inexact(want.dtype):
        scale = float(np.abs(widen(want)).max(initial=1))
        errors = np.maximum(np.abs(widen(got) - widen(want)), got != want)
        wrong = np.count_nonzero(errors > tolerance * scale)
        if wrong <= NOISE_MARGIN * max((np.count_nonzero(x != want) for x in nudged), default=0):
            return None
        error = float(errors.max())
        return Difference(index, error, scale, error / max(tolerance * scale, 0.5), True)

    # Inputs are near 1, so a result that is nothing but cancellation is not held to its own scale.
    floor = min(ROUNDING_STEPS * epsilon(want.dtype), tolerance)
    got, want = widen(got), widen(want)
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=1e-6))
    usable, noise = np.isfinite(want), 0.0
    for other in map(widen, nudged):
        usable = usable & np.isfinite(other)
        noise = max(noise, float(np.asarray(np.abs(other - want))[usable].max(initial=0)))
    error = float(np.asarray(np.abs(got - want))[usable & np.isfinite(got)].max(initial=0))
    if error > max(tolerance * scale, NOISE_MARGIN * noise, floor):
        severity = min(error / max(tolerance * scale, 1e-300), MAX_SEVERITY)
        return Difference(index, error, scale, severity, True)
    if np.any(usable & ~np.isfinite(got)):
        return Difference(index, float("nan"), scale, MAX_SEVERITY, False)
    return None


def on_dirty_heap(build: Build, inputs: list[Any]) -> list[Any]:
    """Have glibc fill new memory with another byte, so that reading it shows as a change."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
    mallopt(M_PERTURB, HEAP_FILL)
    try:
        return build(inputs)
    finally:
        mallopt(M_PERTURB, 0)


def worst_difference(
    actual: Build, reference: Build, inputs: list[Any], chosen: dict[str, float], coarsest: float
) -> Difference | None:
    got, want = actual(inputs), reference(inputs)
    tolerances = [tolerance_for(result.dtype, chosen) for result in want]

    def differing(one: list[Any], other: list[Any]) -> set[int]:
        return {i for i, limit in enumerate(tolerances) if difference(i, one[i], other[i], limit)}

    if not (suspects := differing(got, want)):
        return None
    suspects -= differing(on_dirty_heap(actual, inputs), got)
    suspects -= differing(on_dirty_heap(reference, inputs), want)
    trials = [reference(nudge(inputs, trial, coarsest)) for trial in range(NOISE_TRIALS)]
    found = [
        difference(i, got[i], want[i], tolerances[i], [trial[i] for trial in trials])
        for i in sorted(suspects)
    ]
    return max(filter(None, found), key=lambda each: (each.finite, each.severity), default=None)


def compare(
    actual: Build,
    reference: Build,
    types: Sequence[str],
    program: str,
    flag: str,
    options: argparse.Namespace,
) -> int:
    """Print the mismatch and return 1, or return 0. `types` are those of the arguments."""
    pairs = (tolerance.partition("=") for tolerance in options.tolerance)
    chosen = {name.lower(): float(value) for name, _, value in pairs}
    coarsest = next((step for name, step in HALF_PRECISION.items() if f"{name}>" in program), 0.0)
    found = []
    with np.errstate(all="ignore"):
        for seed in SEEDS:
            inputs = inputs_for(types, seed, options.inputs)
            if not (worst := worst_difference(actual, reference, inputs, chosen, coarsest)):
                return 0
            found.append(worst)
    # Its own message, and so its own signature: wrong values cannot slide into NaNs.
    what = (
        "results differ from" if all(each.finite for each in found) else "NaN or infinity, unlike"
    )
    severity = min(each.severity for each in found)
    lines = [f"MISMATCH: {what} the build with {flag}; at least {severity:.4g} times the tolerance"]
    lines += [
        f"  seed {seed}: MISMATCH in result {each.result}: "
        f"error {each.error:.3g}, largest expected value {each.scale:.3g}"
        for seed, each in zip(SEEDS, found)  # noqa: B905
    ]
    print("\n".join(lines), file=sys.stderr)
    return 1
