"""The arrays that a program is run on: made from a seed, or read from an .npz file."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

DYNAMIC_SIZE = 4
NARROW_NUDGE, WIDE_NUDGE = 2, 32
"""In last places. From f32 on, compilers approximate functions less exactly than they round."""

ELEMENT_TYPE = re.compile(r"(bf|f|ui|si|i)(\d+)(\w*)")
TENSOR_TYPE = re.compile(r"tensor<((?:[\d?]+x)*)(complex<\w+>|\w+)[,>]")
TORCH_TYPE = re.compile(r"!torch\.v?tensor<\[([\d?, ]*)\], ?(complex<\w+>|\w+)[,>]")
NUMBERED = re.compile(r"(.*?)_?(\d+)")
FURTHER_SEED = re.compile(r"seed[12]_arg\d+")
"""Release 0.1 wrote three sets of arguments into one file."""

Tensor = tuple[tuple[int | None, ...], Any]
"""A shape, with None for a dynamic size, and a dtype."""


class CannotRun(Exception):
    """The trouble is not the compiler's. The message says what it is."""


def dtype_named(name: str) -> Any | None:
    with contextlib.suppress(ImportError, AttributeError, TypeError):
        module = np if hasattr(np, name) else importlib.import_module("ml_dtypes")
        return np.dtype(getattr(module, name))
    return None


def dtype_of(element: str) -> Any:
    plain = {"i1": "bool", "index": "int64", "complex<f32>": "F", "complex<f64>": "D"}
    if element in plain:
        return np.dtype(plain[element])
    if match := ELEMENT_TYPE.fullmatch(element):
        family = {"bf": "bfloat", "f": "float", "ui": "uint"}.get(match[1], "int")
        if (dtype := dtype_named(f"{family}{match[2]}_{match[3].lower()}".rstrip("_"))) is not None:
            return dtype
    raise CannotRun(f"No values can be made of type {element}.")


def parse_type(text: str) -> Tensor:
    if match := TORCH_TYPE.match(text):
        sizes = "".join(f"{size.strip()}x" for size in match[1].split(",") if size)
        text = f"tensor<{sizes}{match[2]}>"
    if not (match := TENSOR_TYPE.match(text)):
        raise CannotRun(f"No values can be made of type {text}.")
    shape = tuple(None if size == "?" else int(size) for size in match[1].split("x")[:-1])
    return shape, dtype_of(match[2])


def describe(shape: Sequence[int | None], dtype: Any) -> str:
    return f"{dtype.name}[{','.join('?' if size is None else str(size) for size in shape)}]"


@functools.cache
def is_inexact(dtype: Any) -> bool:
    return "float" in dtype.name or dtype.kind == "c"


@functools.cache
def limits(dtype: Any) -> Any:
    """Its `finfo` or `iinfo`."""
    module = np if dtype.isbuiltin == 1 else importlib.import_module("ml_dtypes")
    return module.finfo(dtype) if is_inexact(dtype) else module.iinfo(dtype)


def epsilon(dtype: Any) -> float:
    return float(limits(dtype).eps)


def may_flush(dtype: Any) -> bool:
    """Whether its denormals may count as 0. Those of f16 are normal numbers in an f32 unit."""
    return float(limits(dtype).tiny) <= float(np.finfo(np.float32).tiny)


def widen(array: Any) -> Any:
    return np.asarray(array).astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def seeded(tensor: Tensor, *seed: int) -> Any:
    """Floats from -1 to 1; integers 0 or 1, which are valid as indices and as booleans."""
    generator, dtype = np.random.default_rng(seed), tensor[1]
    shape = tuple(DYNAMIC_SIZE if size is None else size for size in tensor[0])
    values = (
        generator.uniform(-1, 1, shape) if is_inexact(dtype) else generator.integers(0, 2, shape)
    )
    if dtype.kind == "c":
        values = values + 1j * generator.uniform(-1, 1, shape)
    return np.asarray(values).astype(dtype)


def nudged(value: Any, seed: int, direction: int) -> Any:
    """Moved in its last places. Small whole numbers are exact, and may be indices, so they stay."""
    if not is_inexact(value.dtype) or epsilon(value.dtype) > 0.01:
        return value
    wide, step = widen(value), epsilon(value.dtype)
    steps = WIDE_NUDGE if value.itemsize > 2 else NARROW_NUDGE
    drawn = direction * np.random.default_rng(seed).uniform(-1, 1, value.shape)
    moved = np.asarray(wide * (1 + steps * step * (drawn + np.sign(drawn)) / 2)).astype(value.dtype)
    is_exact = (wide == np.round(wide)) & (np.abs(wide) < 1 / step)
    return np.where(is_exact | ~np.isfinite(widen(moved)), value, moved)


def storable(arrays: Mapping[int, Any]) -> dict[str, Any]:
    """An .npz file cannot hold types such as bfloat16, so they go in the name of a float32."""
    return dict(
        (f"arr_{number}", array)
        if array.dtype.isbuiltin == 1
        else (f"{array.dtype.name}_{number}", array.astype(np.float32))
        for number, array in arrays.items()
    )


def save(file: Path, arrays: Mapping[int, Any]) -> None:
    np.savez(file, **storable(arrays))


def named(file: Path) -> dict[int, tuple[str, Any]]:
    """Each array with its name, by the number that ends the name."""
    try:
        with np.load(file) as stored:
            held = {name: stored[name] for name in stored if not FURTHER_SEED.fullmatch(name)}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise CannotRun(
            "It is no .npz file of plain arrays. Write it with numpy.savez(path, *arguments)."
        ) from error
    found: dict[int, tuple[str, Any]] = {}
    for name, array in held.items():
        if not (match := NUMBERED.fullmatch(name)):
            raise CannotRun(f"The name of array {name!r} must end in the number of an argument.")
        if (number := int(match[2])) in found:
            raise CannotRun(f"Both {found[number][0]!r} and {name!r} are for argument {number}.")
        dtype = dtype_named(match[1]) if match[1] != "arr" else None
        is_disguised = dtype is not None and dtype.isbuiltin != 1
        found[number] = name, array.astype(dtype) if is_disguised else array
    return found


def load(file: Path) -> dict[int, Any]:
    return {number: array for number, (_, array) in named(file).items()}


def _converted(array: Any, tensor: Tensor) -> Any | None:
    """Floats may be rounded, as JAX rounds numpy's float64. Other values must stay the same."""
    shape, dtype = tensor
    sizes = zip(shape, array.shape)  # noqa: B905
    if len(shape) != array.ndim or any(size not in (None, held) for size, held in sizes):
        return None
    if array.dtype.name.startswith("void"):  # How numpy saves bfloat16 and the like.
        return (
            array.view(dtype) if dtype.isbuiltin != 1 and array.itemsize == dtype.itemsize else None
        )
    if is_inexact(dtype):
        is_alike = is_inexact(array.dtype) and (array.dtype.kind == "c") == (dtype.kind == "c")
        return array.astype(dtype, copy=False) if is_alike else None
    is_whole = "int" in array.dtype.name or array.dtype.kind == "b"
    return array.astype(dtype) if is_whole and (array.astype(dtype) == array).all() else None


def given(file: Path, tensors: Sequence[Tensor]) -> dict[int, Any]:
    """The arguments that `file` holds, in their types."""
    found = {}
    for number, (name, array) in named(file).items():
        if number >= len(tensors):
            raise CannotRun(
                f"Array {name!r} is for argument {number}, but the program takes only "
                f"{len(tensors)}, counted from 0. JAX drops arguments that a function does not use."
            )
        if (converted := _converted(array, tensors[number])) is None:
            raise CannotRun(
                f"Array {name!r} is {describe(array.shape, array.dtype)}, which does not fit "
                f"argument {number}, a {describe(*tensors[number])}."
            )
        found[number] = converted
    return found


def arguments(tensors: Sequence[Tensor], file: Path | None, seed: int = 0) -> list[Any]:
    """Those that `file` leaves out are seeded."""
    held = given(file, tensors) if file else {}
    return [held[i] if i in held else seeded(each, seed, i) for i, each in enumerate(tensors)]
