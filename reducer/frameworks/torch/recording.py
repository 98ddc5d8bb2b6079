"""Records each graph that the user's script sends down a route. It runs under the user's Python.

Each line of the file `EVENTS` is a JSON object, whose `event` is one of:
graph, no graph, lowered, exported, not exported, iree, compiled and not compiled.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import json
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

EVENTS = "events.jsonl"
STANDALONE_VARIABLE = "REDUCE_STANDALONE_FOLDER"
STANDALONE_PACKAGE = "_reduce_standalone"
MOST_CALLS = 8
"""Of modules on a device. A loop that generates text makes each with another shape."""
DYNAMO_GRAPH = "the graph of torch.compile"
MOST_OUTPUT = 1 << 16
TURBINE_OPTIONS = {"symbolic": "import_symbolic_shape_expressions"}
TORCH_MLIR_OPTIONS = {**TURBINE_OPTIONS, "mutation": "experimental_support_mutation"}


def standalone(name: str) -> Any:
    """On `sys.path`, our modules could hide the script's own."""
    if STANDALONE_PACKAGE not in sys.modules:
        spec = importlib.machinery.ModuleSpec(STANDALONE_PACKAGE, None, is_package=True)
        spec.submodule_search_locations = [os.environ[STANDALONE_VARIABLE]]
        sys.modules[STANDALONE_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{STANDALONE_PACKAGE}.{name}")


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the function that it replaces as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


def cause_of(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0][:300]
    is_ours = type(error).__name__ == "Unsupported" and STANDALONE_PACKAGE in type(error).__module__
    return first_line if is_ours else f"{type(error).__name__}: {first_line}"


def switches(names: dict[str, str], given: dict[str, Any]) -> dict[str, str]:
    return {option: "yes" for option, keyword in names.items() if given.get(keyword)}


class TorchRecorder:
    def __init__(self, folder: Path, runs: bool) -> None:
        self.folder, self.runs = folder, runs
        self.numbers = itertools.count()
        self.installed: set[str] = set()
        self.is_inside = False
        """A route or we ourselves are at work, so nested calls are not the user's."""
        self.on_export: Callable[[Any], None] | None = None
        self.calls: set[Any] = set()
        self.awaiting_backward: list[Callable[[str], None]] = []
        self.piped: bytes | None = None

    def log(self, event: str, **fields: Any) -> None:
        line = json.dumps({"event": event, "python": sys.executable, **fields})
        with (self.folder / EVENTS).open("a", encoding="utf-8") as stream:
            stream.write(line + "\n")

    def new_file(self, suffix: str) -> Path:
        return self.folder / f"{os.getpid()}_{next(self.numbers)}{suffix}"

    @contextlib.contextmanager
    def inside(self, on_export: Callable[[Any], None] | None = None) -> Iterator[None]:
        before = self.is_inside, self.on_export
        self.is_inside, self.on_export = True, on_export
        try:
            yield
        finally:
            self.is_inside, self.on_export = before

    @contextlib.contextmanager
    def harmless(self, label: str) -> Iterator[None]:
        """The script must not fail because of us, so any trouble is only noted."""
        try:
            yield
        except Exception as error:
            with contextlib.suppress(OSError):
                self.log("no graph", label=label, why=cause_of(error))

    def graph(
        self, export: Callable[[], Any], label: str, options: dict[str, str], **more: Any
    ) -> None:
        callers, has_data = more.pop("callers", None), more.pop("has_data", True)
        with self.harmless(label), self.inside(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            file, dumping = self.new_file(".fx"), standalone("torch_dump")
            if libraries := dumping.libraries(program := export()):
                options = {**options, "imports": ",".join(libraries)}
            dumping.dump(program, file, callers or dumping.call_site(), has_data=has_data)
            self.log("graph", file=str(file), label=label, options=options, **more)

    def install(self) -> None:
        """Hooks each module that has been imported by now."""
        hooks = (
            ("torch.export", "export", self.hook_export),
            ("iree.turbine.aot", "export", self.hook_turbine),
            ("iree.compiler.tools.core", "compile_str", self.hook_iree),
            ("torch_mlir.fx", "export_and_import", self.hook_torch_mlir),
            ("torch._inductor.compile_fx", "compile_fx", self.hook_inductor),
            ("torch._inductor", "aoti_compile_and_package", self.hook_aoti),
            ("torchax.interop", "JittableModule", self.hook_jittable),
            ("torchax", "compile", self.hook_modules),
            ("torch_xla", "sync", self.hook_modules),
        )
        for name, attribute, hook in hooks:
            if name not in self.installed and attribute in vars(sys.modules.get(name, self)):
                self.installed.add(name)
                hook(sys.modules[name])

    # Routes that export

    def hook_export(self, module: Any) -> None:
        def export(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
            is_ours = self.is_inside and self.on_export is None
            try:
                with standalone("torch_tracing").whole_stacks():
                    program = original(model, *args, **kwargs)
            except Exception as error:
                if not is_ours:
                    self.log("not exported", label=type(model).__name__, why=cause_of(error))
                raise
            if not is_ours:
                self.log("exported")
            if self.on_export:
                self.on_export(program)
            return program

        around(module, "export", export)

    def lowering(
        self, lower: Callable[[], Any], subject: Any, table: Any, options: dict[str, str]
    ) -> Any:
        """`table` holds decompositions that only the script knows, so they are recorded as made."""
        import torch

        is_exported = isinstance(subject, torch.export.ExportedProgram)
        label = "the exported program" if is_exported else type(subject).__name__

        def record(program: Any) -> None:
            self.graph(
                lambda: program.run_decompositions(table) if table else program, label, options
            )

        if is_exported:
            record(subject)
        elif not isinstance(subject, torch.nn.Module):
            self.log("no graph", label=label, why="it is not one module or exported program")
        with self.inside(record if isinstance(subject, torch.nn.Module) else None):
            lowered = lower()
        self.log("lowered")
        return lowered

    def hook_turbine(self, aot: Any) -> None:
        import torch

        usual = aot.current_aot_decompositions()

        def export(original: Any, subject: Any, *args: Any, **kwargs: Any) -> Any:
            table = aot.current_aot_decompositions() if isinstance(subject, torch.nn.Module) else {}
            options = {"route": "turbine", **switches(TURBINE_OPTIONS, kwargs)}
            if table == usual:
                table, options["decompose"] = {}, "yes"
            return self.lowering(
                lambda: original(subject, *args, **kwargs), subject, table, options
            )

        def compile(original: Any, output: Any, *args: Any, **kwargs: Any) -> Any:
            with self.harmless("the compile of turbine's output"):
                backends = kwargs.get("target_backends", "llvm-cpu") or []
                backends = backends.split(",") if isinstance(backends, str) else backends
                flags = [*output.session.get_flags(non_default_only=True)]
                flags += [f"--iree-hal-target-backends={each}" for each in backends]
                with (file := self.new_file(".mlirbc")).open("wb") as stream:
                    output.mlir_module.write_bytecode(stream)
                self.log("iree", words=flags, piped=str(file), cwd=os.getcwd())
            binary = original(output, *args, **kwargs)
            self.log("compiled")
            return binary

        around(aot, "export", export)
        aot.exporter.export = aot.export
        around(aot.ExportOutput, "compile", compile)

    def hook_torch_mlir(self, fx: Any) -> None:
        def export_and_import(original: Any, *args: Any, **kwargs: Any) -> Any:
            subject, table = args[0] if args else kwargs["f"], kwargs.get("decomposition_table")
            output = fx.OutputType.get(kwargs.get("output_type", "raw")).name
            options = {"route": "torch-mlir", "output": output.lower().replace("_", "-")}
            options |= switches(TORCH_MLIR_OPTIONS, kwargs)
            if table is not None:
                options["decompose"] = "no"
            return self.lowering(lambda: original(*args, **kwargs), subject, table, options)

        around(fx, "export_and_import", export_and_import)

    # IREE

    def hook_iree(self, core: Any) -> None:
        def invoke(original: Any, *args: Any, **kwargs: Any) -> Any:
            self.piped = kwargs.get("immediate_input")
            try:
                binary = original(*args, **kwargs)
            except Exception as error:
                if "Error code: 1\n" in str(error):
                    self.log(
                        "not compiled", why=str(error).partition("Diagnostics:")[2][:MOST_OUTPUT]
                    )
                raise
            finally:
                self.piped = None
            self.log("compiled")
            return binary

        around(core, "invoke_immediate", invoke)

    def audit(self, event: str, details: tuple[Any, ...]) -> None:
        """Sees iree-compile start, whichever way the script starts it."""
        if event not in ("subprocess.Popen", "os.system"):
            return
        with contextlib.suppress(Exception):
            import shlex

            words, cwd = (
                details[1:3] if event == "subprocess.Popen" else (["sh", "-c", *details], None)
            )
            words = list(map(os.fsdecode, words))
            words = shlex.split(words[2]) if words[1:2] == ["-c"] else words
            if os.path.basename(words[0]) != "iree-compile" or "--version" in words:
                return
            file, cwd = None, os.path.abspath(cwd or ".")
            named = (Path(cwd, word) for word in words[1:] if word.endswith((".mlir", ".mlirbc")))
            if self.piped is not None:
                (file := self.new_file(".mlir")).write_bytes(self.piped)
            elif source := next(filter(Path.is_file, named), None):
                import shutil

                # It may lie in a temporary folder.
                file = shutil.copyfile(source, self.new_file(source.suffix))
            self.log("iree", words=words[1:], piped=file and str(file), cwd=cwd)

    # Inductor

    def dynamo_graph(self, given: dict[str, Any]) -> Callable[[str], None]:
        """What records it, if that is ever needed: exporting every graph would slow the script."""
        import torch

        tracing, (graph, examples, *_) = standalone("torch_tracing"), given.values()
        graph, examples = copy.deepcopy(graph), list(examples)  # Inductor changes it.
        flags = tracing.inductor_flags(given.get("config_patches") or {})
        callers = standalone("torch_dump").call_site()
        needs_grad = any(getattr(each, "requires_grad", False) for each in examples)
        needs_grad &= torch.is_grad_enabled()

        def record(grad: str) -> None:
            export = functools.partial(tracing.exported_from_dynamo, graph, examples)
            options = {"route": "torch.compile", "grad": grad if needs_grad else "no"}
            self.graph(export, DYNAMO_GRAPH, options, flags=flags, callers=callers)

        if needs_grad:
            self.awaiting_backward[:] = [*self.awaiting_backward[-MOST_CALLS:], record]
        return record

    def hook_inductor(self, module: Any) -> None:
        signature = inspect.signature(module.compile_fx)

        def compile_fx(original: Any, *args: Any, **kwargs: Any) -> Any:
            if self.is_inside:
                return original(*args, **kwargs)
            record: Callable[[str], None] | None = None
            with self.harmless(DYNAMO_GRAPH):
                record = self.dynamo_graph(dict(signature.bind(*args, **kwargs).arguments))
            if record is not None and self.runs:
                record("forward")
            try:
                with self.inside():
                    return original(*args, **kwargs)
            except Exception as error:
                is_retried = isinstance(error, sys.modules["torch._dynamo.exc"].RestartAnalysis)
                if record is not None and not (self.runs or is_retried):
                    record("forward")
                raise

        def compile_backward(original: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return original(*args, **kwargs)
            except Exception:
                while self.awaiting_backward:
                    self.awaiting_backward.pop()("backward")
                raise

        around(module, "compile_fx", compile_fx)
        if hasattr(module, "compile_fx_backward"):
            around(module, "compile_fx_backward", compile_backward)

    def hook_aoti(self, module: Any) -> None:
        def compile(original: Any, program: Any, *args: Any, **kwargs: Any) -> Any:
            with self.harmless(label := "the exported program"):
                patches = kwargs.get("inductor_configs") or {}
                flags = standalone("torch_tracing").inductor_flags(patches)
                self.graph(lambda: program, label, {"route": "aoti"}, flags=flags)
            with self.inside():
                return original(program, *args, **kwargs)

        around(module, "aoti_compile_and_package", compile)

    # Routes that export nothing

    @contextlib.contextmanager
    def calling(self, record: Callable[[], bool]) -> Iterator[None]:
        is_recorded = False
        with self.harmless("a module on a device"):
            is_recorded = record()
        with self.inside():
            yield
        if is_recorded:
            self.log("lowered")

    def hook_jittable(self, interop: Any) -> None:
        def of_jittable(jittable: Any, method: str, args: Any, kwargs: Any) -> bool:
            state = {**jittable.params, **jittable.buffers}
            return method == "forward" and self.module_called(jittable._model, args, kwargs, state)

        def call(original: Any, jittable: Any, method: str, *args: Any, **kwargs: Any) -> Any:
            with self.calling(lambda: of_jittable(jittable, method, args, kwargs)):
                return original(jittable, method, *args, **kwargs)

        around(interop.JittableModule, "jittable_call", call)

    def hook_modules(self, route: Any) -> None:
        import torch

        def call(original: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
            if self.is_inside or torch.compiler.is_compiling():
                return original(module, *args, **kwargs)
            with self.calling(lambda: self.module_called(module, args, kwargs, None)):
                return original(module, *args, **kwargs)

        if not {"torchax", "torch_xla"} <= self.installed:
            around(torch.nn.Module, "_call_impl", call)

    def module_called(
        self, module: Any, args: Any, kwargs: Any, state: dict[str, Any] | None
    ) -> bool:
        """Returns whether it is new. `state` has the weights, if a wrapper that jits holds them."""
        tracing = standalone("torch_tracing")
        route, shapes = tracing.route_and_shapes((args, kwargs))
        key = id(module), shapes
        if self.is_inside or not route or key in self.calls or len(self.calls) >= MOST_CALLS:
            return False
        self.calls.add(key)
        options, oracle = {"route": route}, "xla"
        if route == "torchax" and sys.modules["jax"].config.jax_enable_x64:
            options["accuracy"] = "yes"
        if route == "torchax" and state is None and tracing.has_values((args, kwargs)):
            options["jit"] = "no"
        if "libneuronxla" in sys.modules or os.environ.get("PJRT_DEVICE") == "NEURON":
            oracle = "neuronx-cc"
        # Reading a value off the device would compile whatever is pending there.
        has_data = self.runs and tracing.has_values((args, kwargs))
        export = functools.partial(
            tracing.exported_call, module, args, kwargs, state or {}, has_data
        )
        callers = standalone("torch_dump").call_site()
        record = functools.partial(
            self.graph, export, type(module).__name__, options, oracle=oracle, callers=callers
        )
        # The route's modes are the thread's, so another thread sees plain PyTorch.
        thread = threading.Thread(target=record, kwargs={"has_data": has_data})
        thread.start()
        thread.join()
        return True


_recorders: list[TorchRecorder] = []


def record(folder: Path, runs: bool) -> None:
    if not _recorders:
        _recorders.append(TorchRecorder(folder, runs))
        sys.addaudithook(_recorders[0].audit)
    _recorders[0].install()
