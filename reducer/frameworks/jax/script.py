"""The text of jax_repro.py: imports, the function, its arguments, and the line that fails."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracles.protocol import JaxRoute
from oracles.results import INPUTS_FILE
from oracles.standalone.arrays import epsilon, is_inexact, storable, widen
from reducer.frameworks.jax.code import Code, Inexpressible, call, dtype, listed, numpy_type, spell
from reducer.frameworks.jax.writer import NAME, Translation
from reducer.ir import Type

MOST_LINES = 30
LINE_WIDTH = 100
IMPORTS = {
    r"\bos\.": "import os",
    r"\bjax\.": "import jax",
    r"\bjnp\.": "import jax.numpy as jnp",
    r"\bnp\.": "import numpy as np",
    r"\blax\.": "from jax import lax",
    r"(?<!\.)\bshard_map\(": "from jax.experimental.shard_map import shard_map",
    r"\bNamedSharding\(": "from jax.sharding import NamedSharding, PartitionSpec as P",
    r"(?s)\A(?!.*\bNamedSharding\().*\bP\(": "from jax.sharding import PartitionSpec as P",
}
"""Each with the code that needs it."""
USES_MESH = re.compile(r"\bmesh\b")


def shapes(function: Translation) -> list[str]:
    """Arguments for a program that is only compiled."""
    types = (value.type for value in function.arguments.values())
    return _arguments([call("jax.ShapeDtypeStruct", t.dims, dtype(numpy_type(t))) for t in types])


def values(function: Translation, arrays: Mapping[int, Any], *, from_file: bool) -> list[str]:
    """Arguments to run on. An array that is too long to list is read, or else made up."""
    found = []
    for index, value in function.arguments.items():
        code = listed(arrays[index]) if index in arrays else None
        kind = numpy_type(value.type)
        if not code and index in arrays and from_file:
            (key,) = storable({index: arrays[index]})
            code = Code(f"saved[{spell(key)}]" + f".astype({dtype(kind)})" * (kind.isbuiltin != 1))
        found.append(code or _random(value.type))
    sources = {
        "rng.": "rng = np.random.default_rng(0)",
        "saved[": f'saved = np.load(os.path.join(os.path.dirname(__file__), "{INPUTS_FILE}"))',
    }
    needed = [line for use, line in sources.items() if any(use in code for code in found)]
    return needed + _arguments(found)


def _random(type: Type) -> Code:
    kind = numpy_type(type)
    method = "rng.uniform(-1, 1, {})" if is_inexact(kind) else "rng.integers(0, 2, {})"
    return Code(f"{method.format(spell(type.dims))}.astype({dtype(kind)})")


def _arguments(items: Sequence[Code]) -> list[str]:
    lines = ["args = ["]
    for index, item in enumerate(items):
        if index and len(lines[-1]) + len(item) > LINE_WIDTH:
            lines.append(" " * len("args = ["))
        lines[-1] += f"{item}, "
    lines = [line.rstrip() for line in lines]
    return [*lines[:-1], lines[-1].removesuffix(",") + "]"]


def compiling() -> list[str]:
    return [f"{NAME}.lower(*args).compile()"]


def running() -> list[str]:
    return [f"jax.block_until_ready({NAME}(*args))"]


def comparing(function: Translation, compare: str | None, right: Sequence[Any] | None) -> list[str]:
    """Ends in an assertion against the `right` results, or else against another way to get them."""
    kinds = [numpy_type(value.type) for value in function.results]
    known = [listed(np.asarray(each)) for each in right or ()]
    fits = [np.shape(each) for each in right or ()] == [v.type.dims for v in function.results]
    if fits and all(known):
        lines = [f"expected = {known[0] if len(known) == 1 else spell(known)}"]
    elif compare:
        name, _, value = compare.partition("=")
        words = {"true": True, "false": False}
        typed = int(value) if value.isdecimal() else words.get(value.lower(), value)
        lines = [
            f"expected = {NAME}.lower(*args).compile({{{spell(name)}: {spell(typed)}}})(*args)"
        ]
    else:
        lines = ["with jax.disable_jit():", f"    expected = {NAME}(*args)"]
    pair = ["actual", "wanted"] if len(kinds) > 1 else [f"{NAME}(*args)", "expected"]
    if any(kind.isbuiltin != 1 for kind in kinds):
        wide = "complex" if any(kind.kind == "c" for kind in kinds) else "float"
        pair = [f"np.asarray({each}, {wide})" for each in pair]
    check = call("np.testing.assert_array_equal", *map(Code, pair))
    if coarsest := max(map(epsilon, filter(is_inexact, kinds)), default=0):
        # A third of the digits must agree, which rounding alone does not upset.
        tolerance = float(f"{coarsest ** (1 / 3):.1g}")
        sizes = np.concatenate([np.abs(widen(np.asarray(each))).ravel() for each in right or [1]])
        # The lower median, so that a mask of -1e9 does not hide its neighbours.
        sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
        scale = float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0
        margin = float(f"{tolerance * scale:.1g}")
        check = call("np.testing.assert_allclose", *map(Code, pair), rtol=tolerance, atol=margin)
    if len(kinds) > 1:
        return [*lines, f"for actual, wanted in zip({NAME}(*args), expected):", f"    {check}"]
    return [*lines, check]


@dataclass(frozen=True)
class ReproScript:
    function: Translation
    arguments: Sequence[str]
    """The lines that define `args`."""
    route: JaxRoute
    shardy: bool | None = None
    """Which partitioner it asks for, if not the release's default."""

    @property
    def reads_inputs(self) -> bool:
        return any(INPUTS_FILE in line for line in self.arguments)

    def text(self, ending: Sequence[str]) -> str:
        parts = [self._settings(), self.function.lines, [*self.arguments, *ending]]
        code = "\n".join(line for part in parts for line in part)
        parts.insert(0, [line for use, line in IMPORTS.items() if re.search(use, code)])
        blocks = ["\n".join(part) for part in parts if part]
        spaced = "\n\n".join(blocks) + "\n"
        return spaced if spaced.count("\n") <= MOST_LINES else "\n".join(blocks) + "\n"

    def short_text(self, ending: Sequence[str]) -> str:
        text = self.text(ending)
        if (count := text.count("\n")) > MOST_LINES:
            raise Inexpressible(f"it would take {count} lines")
        return text

    def _settings(self) -> list[str]:
        function, mesh, on_cpu = self.function, self.function.mesh, self.route.platform == "cpu"
        has_mesh = any(map(USES_MESH.search, function.lines))
        flags = [f"--xla_force_host_platform_device_count={mesh.size}"] * (has_mesh and on_cpu)
        flags += self.route.flags
        lines = []
        if flags:
            own = spell(" ".join([*flags, ""]))
            lines.append(f'os.environ["XLA_FLAGS"] = {own} + os.environ.get("XLA_FLAGS", "")')
        settings = {
            "jax_platforms": "cpu" if on_cpu else None,
            "jax_enable_x64": function.is_wide or None,
            "jax_use_shardy_partitioner": self.shardy,
        }
        lines += [
            call("jax.config.update", *each) for each in settings.items() if each[1] is not None
        ]
        if has_mesh:
            devices = Code(f"np.reshape(jax.devices()[:{mesh.size}], {mesh.sizes})")
            lines.append(f"mesh = {call('jax.sharding.Mesh', devices, mesh.names)}")
        return lines
