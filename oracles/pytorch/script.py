"""An exported graph as a plain PyTorch script that goes down the same route."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oracles.pytorch.routes import Route
from oracles.results import INPUTS_FILE
from oracles.standalone import torch_python
from oracles.standalone.torch_text import DTYPES, ExportedGraph, ValueType, as_tuple

MOST_SPELT = 36
"""Arguments of more elements than this stay in their file."""
BACKEND_FLAG = "--iree-hal-target-backends="
SINGLE_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"|\'([^\'"\\]*)\'')
WRONG = "MISMATCH with eager PyTorch"
"""What repro.sh looks for."""


@dataclass(frozen=True)
class TorchScript:
    graph: ExportedGraph
    route: Route
    options: Mapping[str, str]
    oracle: str
    flags: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    only_lowers: bool = False
    """The failure comes before any compiler."""
    values: Sequence[Any] | None = None
    """The arrays that it is run on, if it is to be run."""
    tolerance: float | None = None
    """With this, it compares its results with those of eager PyTorch."""

    @property
    def reads_inputs(self) -> bool:
        return any(self._spelt(index) is None for index, _ in enumerate(self.values or ()))

    def text(self) -> str:
        model = torch_python.model_source(self.graph, spellings=self.route.spellings)
        imports, body = list(model.imports), list(self._arguments())
        if self.graph.has_custom_ops and "imports" in self.options:
            imports += [f"import {name}" for name in self.options["imports"].split(",")]
        lines = model.lines
        if self.route.device:  # The one module runs on the CPU, and then on the route's device.
            lines = [line.replace(torch_python.CPU, "device") for line in lines]
        for line in self._steps():
            (imports if line.startswith(("import ", "from ")) else body).append(line)
        if any("np." in line for line in body):
            imports.append("import numpy as np")
        imports = sorted(set(imports), key=lambda line: (line.startswith("from"), line))
        if variables := self._variables():
            imports = ["import os", "", *variables, *imports]
        text = "\n".join([*imports, "", "", *lines, "", "", *body, ""])
        return SINGLE_QUOTED.sub(lambda m: m[0] if m[1] is None else f'"{m[1]}"', text)

    def _variables(self) -> list[str]:
        lines = [f"os.environ.setdefault({k!r}, {v!r})" for k, v in self.route.environment.items()]
        if self.oracle == "xla" and self.flags:
            lines.append(f'os.environ["XLA_FLAGS"] = {json.dumps(" ".join(self.flags))}')
        return lines

    def _spelt(self, index: int) -> str | None:
        assert self.values is not None
        array, type = self.values[index], self.graph.main.arguments[index][1]
        if array.dtype.isbuiltin != 1:
            array = array.astype(float)
        if array.size and (array == array.flat[0]).all() and array.flat[0] in (0, 1):
            return torch_python.made("ones" if array.flat[0] else "zeros", type, list(array.shape))
        if not 0 < array.size <= MOST_SPELT:
            return None
        return torch_python.made("tensor", type, _nested(array))

    def _arguments(self) -> Iterator[str]:
        types = [type for _, type in self.graph.main.arguments]
        made = list(map(torch_python.arbitrary, types))
        if self.reads_inputs:
            yield f'saved = list(np.load("{INPUTS_FILE}").values())'
        for index, type in enumerate(types if self.values is not None else ()):
            made[index] = self._spelt(index) or _loaded(index, type)
        if len(", ".join(made)) <= 70:
            yield f"model, args = {torch_python.MODEL}(), {as_tuple(made)}"
        else:
            yield f"model = {torch_python.MODEL}()"
            yield from ("args = (", *(f"    {each}," for each in made), ")")

    def _steps(self) -> Iterator[str]:
        has_device = self.route.device and any(
            torch_python.CPU in node.template for node in self.graph.nodes
        )
        if self.tolerance is not None:
            if has_device:
                yield 'device = "cpu"'
            yield (
                "want = model(*[x.clone() for x in args])"
                if self._mutates
                else "want = model(*args)"
            )
        if has_device:
            yield f'device = "{self.route.device}"'
        yield from {
            "turbine": self._turbine,
            "torch-mlir": self._torch_mlir,
            "torchax": self._torchax,
            "torch_xla": self._torch_xla,
            "torch.compile": self._torch_compile,
            "aoti": self._aoti,
        }[self.route.name]()
        if self.tolerance is not None:
            yield from self._comparison()

    @property
    def _mutates(self) -> bool:
        return any(re.search(r"[a-z]_(?:\.|$)", node.target) for node in self.graph.nodes)

    def _comparison(self) -> Iterator[str]:
        is_narrow = any(type.dtype == "bf16" for node in self.graph.nodes for type in node.types)
        as_array = ".detach().cpu().float()" if is_narrow else ".detach().cpu()"
        got = {"torchax": "got.jax()", "turbine": "got.to_host()", "torch-mlir": "got.to_host()"}
        actual = got.get(self.route.name, f"got{as_array}")
        check = (
            f"np.testing.assert_allclose({actual}, want{as_array}, "
            f"atol={self.tolerance:.1g}, err_msg={WRONG!r})"
        )
        if len(self.graph.main.returned) == 1:
            yield check
        else:
            yield from ("for got, want in zip(got, want):", f"    {check}")

    def _dynamic(self) -> str:
        axes = [type.dynamic for _, type in self.graph.main.arguments]
        shapes = (
            "{" + ", ".join(f"{n}: torch.export.Dim.AUTO" for n in each) + "}" for each in axes
        )
        return f", dynamic_shapes={as_tuple(shapes)}" if any(axes) else ""

    def _keywords(self, **options: str) -> str:
        return "".join(
            f", {key}=True" for key, name in options.items() if self.options[name] == "yes"
        )

    def _turbine(self) -> Iterator[str]:
        yield "from iree.turbine import aot"
        subject = f"torch.export.export(model, args{self._dynamic()})"
        if self.options["decompose"] == "yes":
            subject = f"model, args=args{self._dynamic()}"
        keywords = self._keywords(import_symbolic_shape_expressions="symbolic")
        yield f"module = aot.export({subject}{keywords}).mlir_module"
        yield from self._iree()

    def _torch_mlir(self) -> Iterator[str]:
        yield "from torch_mlir import fx"
        keywords = self._dynamic() + self._keywords(
            import_symbolic_shape_expressions="symbolic", experimental_support_mutation="mutation"
        )
        if self.options["decompose"] == "no":
            keywords += ", decomposition_table={}"
        output = self.options["output"]
        yield f"module = fx.export_and_import(model, *args, output_type={output!r}{keywords})"
        yield from self._iree()

    def _iree(self) -> Iterator[str]:
        if self.only_lowers:
            return
        yield "import iree.compiler"
        backends = [f.removeprefix(BACKEND_FLAG) for f in self.flags if f.startswith(BACKEND_FLAG)]
        others = [flag for flag in self.flags if not flag.startswith(BACKEND_FLAG)]
        keywords = f", target_backends={backends}" if backends else ""
        if others:
            yield f"flags = {others}"
            keywords += ", extra_args=flags"
        call = f"iree.compiler.compile_str(str(module){keywords})"
        if self.values is None:
            yield call
            return
        yield from ("import iree.runtime", f"binary = {call}")
        yield 'main = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync").main'
        yield "got = main(*[x.contiguous().numpy() for x in args])"

    def _attributes_moved(self, indent: str = "") -> Iterator[str]:
        for node in self.graph.main.nodes:
            if node.target == "constant":
                yield f"{indent}model.{node.name} = model.{node.name}.to({self.route.device!r})"

    def _torchax(self) -> Iterator[str]:
        yield "import torchax"
        if self.options["accuracy"] == "yes":
            yield "torchax.enable_accuracy_mode()"
        yield "with torchax.default_env():"
        yield from self._attributes_moved("    ")
        if self.options["jit"] == "no":
            yield '    got = model.to("jax")(*[x.to("jax") for x in args])'
            return
        yield "import torchax.interop"
        yield '    jitted = torchax.interop.JittableModule(model.to("jax"))'
        yield '    got = jitted(*[x.to("jax") for x in args])'

    def _torch_xla(self) -> Iterator[str]:
        yield "import torch_xla"
        yield from self._attributes_moved()
        yield 'got = model.to("xla")(*[x.to("xla") for x in args])'
        yield "torch_xla.sync(wait=True)"

    def _torch_compile(self) -> Iterator[str]:
        grad = self.options["grad"]
        for index, (_, type) in enumerate(self.graph.main.arguments):
            yield from (
                f"torch._dynamo.maybe_mark_dynamic(args[{index}], {n})" for n in type.dynamic
            )
            if grad != "no" and type.is_inexact:
                yield f"args[{index}].requires_grad_()"
        options = f", options={dict(self.config)}" if self.config else ""
        call = f"got = torch.compile(model{options})(*args)"
        if grad == "no" and any(node.target == "parameter" for node in self.graph.nodes):
            yield from ("with torch.no_grad():", f"    {call}")
        else:
            yield call
        if grad == "backward" and len(self.graph.main.returned) == 1:
            yield "got.abs().sum().backward()"
        elif grad == "backward":
            yield "sum(x.abs().sum() for x in got).backward()"

    def _aoti(self) -> Iterator[str]:
        yield "import torch._inductor"
        yield f"program = torch.export.export(model, args{self._dynamic()})"
        options = f", inductor_configs={dict(self.config)}" if self.config else ""
        yield f"package = torch._inductor.aoti_compile_and_package(program{options})"
        if self.values is not None:
            yield "got = torch._inductor.aoti_load_package(package)(*args)"


def _nested(array: Any) -> str:
    """With the fewest digits that give the same numbers."""
    if array.ndim:
        return f"[{', '.join(map(_nested, array))}]"
    return re.sub(r"\b(inf|nan)\b", r"torch.\1", str(array))


def _loaded(index: int, type: ValueType) -> str:
    tensor = f"torch.from_numpy(saved[{index}])"
    if type.dtype.startswith(("bf", "f8")):
        tensor += f".to(torch.{DTYPES[type.dtype]})"
    if type.device:
        tensor += f".to({type.device!r})"
    return torch_python.laid_out(tensor, type)
