"""An oracle for exported graphs: a route lowers each, and a compiler's own oracle takes the IR."""

from __future__ import annotations

import ast
import copy
import enum
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.diagnosis import Diagnoser
from oracles.errors import SetupError, Unreadable
from oracles.flags import anchor_paths
from oracles.options import Settings, described_comparison, reject_unused, tolerances_of
from oracles.outcome import Form, Outcome
from oracles.process import Finished, Limits
from oracles.protocol import Oracle, Preparation, Repro
from oracles.pytorch import routes
from oracles.pytorch.hints import with_labels
from oracles.pytorch.script import TorchScript
from oracles.pytorch.toolchain import TASK_LIMITS, TorchToolchain, torch_environment
from oracles.results import INPUTS_FILE
from oracles.results.builds import driver_outcome
from oracles.scratch import scratch_folder
from oracles.standalone import torch_text
from oracles.tracker import Tracker

HEAVY_WEIGHTS = 32 << 20
"""In bytes. More than this would be written into the IR of every large candidate."""

MakeCompiler = Callable[[Settings], Oracle]


class Party(enum.Enum):
    """Whose a failure is."""

    PYTORCH = enum.auto()
    ROUTE = enum.auto()
    COMPILER = enum.auto()
    EITHER = enum.auto()
    """A wrong result, where nothing else can run what the route made."""


PARTIES = {**dict.fromkeys(("export", "decompose", "trace"), Party.PYTORCH), "lower": Party.ROUTE}
"""By the phase in which the driver fails. Any other is the compiler's."""


@dataclass(frozen=True)
class Blamed:
    party: Party = Party.COMPILER
    tolerance: float | None = None
    """For a wrong result: an error that rounding does not explain."""


@dataclass
class _Learned:
    """Shared by the copies of one oracle."""

    latest: Blamed = Blamed()
    """Of the input, or of the result once that is known."""
    checked: dict[bytes, Blamed] = field(default_factory=dict)
    """By the text of each graph that has had a final check."""
    compiler_form: Form | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def inductor_config(flags: Sequence[str]) -> dict[str, Any]:
    config = {}
    for flag in flags:
        name, has_value, text = flag.removeprefix("--").partition("=")
        if not (flag.startswith("--") and has_value):
            raise SetupError(f"{flag}: write an entry of torch._inductor.config as --name=value.")
        try:
            config[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            config[name] = text
    return config


def read_graph(file: Path) -> torch_text.ExportedGraph:
    try:
        return torch_text.parse(file.read_text(encoding="utf-8", errors="replace"))
    except torch_text.Malformed as error:
        raise Unreadable(f"{file.name}:{error}") from None


class RoutedOracle(Oracle):
    options = routes.OPTIONS

    def __init__(self, name: str, settings: Settings, compiler: MakeCompiler | None = None) -> None:
        self.name, self._settings = name, settings
        environment = torch_environment(settings.toolchain)
        given = {key: value for key, value in settings.own.items() if key in routes.OPTIONS}
        self.route = routes.chosen_route(name, given.get("route", routes.AUTOMATIC), environment)
        self.route_options = routes.settled_options(self.route, given)
        if settings.reference or settings.compare or settings.run_with:
            raise SetupError(
                "A PyTorch program is run by its route, against eager PyTorch. Give --run, "
                "without --reference, --compare or --run-with."
            )
        self._tolerances = tolerances_of(settings)
        if self.only_lowers and settings.runs:
            raise SetupError("A graph that is only lowered cannot be run. Leave out --run.")
        self._compiler: Oracle | None = None
        if name in self.route.compiles_for or self.only_lowers:
            reject_unused(name, settings, "toolchain", "run", "inputs", "tolerances")
        elif compiler:
            others = (w for w in settings.oracle_options if w.partition("=")[0] not in given)
            self._compiler = compiler(replace(settings, oracle_options=tuple(others)))
            self.max_jobs = self._compiler.max_jobs
            self.smaller_is_faster = self._compiler.smaller_is_faster
        self.flags = self._compiler.flags if self._compiler else settings.flags
        self.runs, self.can_run = settings.runs, not self._compiler or self._compiler.can_run
        self._config()
        self._learned = _Learned()
        self._input: Path | None = None
        self._toolchain = TorchToolchain(environment, self.route, self.route_options, name)
        if self._compiler:
            self._toolchain.of_compiler = self._compiler.toolchain
        self._toolchain.start()

    @property
    def toolchain(self) -> TorchToolchain:
        return self._toolchain

    @property
    def party(self) -> Party:
        return self._learned.latest.party

    @property
    def only_lowers(self) -> bool:
        return self.route_options.get("compile") == "no"

    @property
    def tracker(self) -> Tracker:  # type: ignore[override]
        if self.party is Party.PYTORCH:
            return routes.PYTORCH
        # IREE holds the conversion of torch's ops too, so a wrong result is most likely its own.
        is_the_compilers = self.party is Party.COMPILER or (
            self.party is Party.EITHER and self.name == "iree"
        )
        return self._compiler.tracker if self._compiler and is_the_compilers else self.route.tracker

    def whose_failure(self) -> str:
        """A sentence on the result, once its `script` has been asked for."""
        route, is_wrong = self.route.name, self._learned.latest.tolerance is not None
        compiler = self._compiler.tracker.compiler or self.name if self._compiler else ""
        if self.party is Party.PYTORCH and route == "torch.compile":
            return "It is not Inductor's failure: the back end aot_eager fails in the same way."
        if self.party is Party.PYTORCH:
            return f"It fails in PyTorch's own decompositions, before {route} lowers it."
        if self.party is Party.ROUTE and is_wrong:
            return f"{route} lowers it wrongly: {compiler} gives what that IR should give."
        if self.party is Party.ROUTE and self.only_lowers:
            return f"It fails in {route}'s lowering. Nothing that follows the lowering was tried."
        if self.party is Party.ROUTE:
            return f"It fails in {route}'s lowering, before any compiler sees it."
        if self.party is Party.EITHER:
            return f"Whether {route}'s lowering or {compiler} is wrong is not known."
        if compiler:
            return f"{route} lowers it without error, and it fails in {compiler}."
        if route == self.route.tracker.compiler:
            return f"It fails in {route}, which has an XLA of its own."
        return f"The failure is in {self.route.tracker.compiler}, reached through {route}."

    def prepare(self, file: Path, form: Form) -> Preparation:
        if form != "fx":
            raise SetupError(
                f"{file.name} is no exported PyTorch program, which {self.route.name} needs. "
                "Give a .pt2 file, or use `reduce capture`."
            )
        self._input, self._toolchain.lifts = file, False
        size = sum(node.types[0].bytes for node in read_graph(file).stored)
        if size <= HEAVY_WEIGHTS:
            return Preparation(form)
        self._toolchain.lifts = True
        probe = self.run(file, TASK_LIMITS)
        if probe.status not in ("failed", "timeout"):
            self._toolchain.lifts = False
            return Preparation(form, calls=probe.calls)
        note = (
            f"It also fails with its large weights ({size >> 20:,} MiB) as arguments, "
            "so the compiler gets them that way, which is faster."
        )
        return Preparation(form, (note,), probe.calls)

    def run(self, file: Path, limits: Limits) -> Outcome:
        with scratch_folder() as folder:
            outcome, blamed = self._run(file, folder, limits)
            if outcome.status in ("passed", "cancelled", "setup"):
                return outcome
            if limits.cold:
                self._learned.checked[file.read_bytes()] = blamed
            elif file == self._input:
                self._learned.latest = blamed
            return replace(outcome, output=with_labels(outcome.output, read_graph(file), folder))

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        from oracles.pytorch.comparison import results_in  # It needs numpy, which is slow.

        with scratch_folder() as folder:
            self._toolchain.drive("evaluate", file, folder, limits)
            return results_in(folder, "eager"), 1

    def versions(self) -> Mapping[str, str]:
        names = ("torch", self.route.distribution.replace("-", "_"))
        own = self._toolchain.environment.versions(*names)
        return {**own, **(self._compiler.versions() if self._compiler else {})}

    def describe(self) -> Mapping[str, Any]:
        described = self._compiler.describe() if self._compiler else {"flags": list(self.flags)}
        own = [f"{name}={value}" for name, value in sorted(self.route_options.items())]
        options = {"oracle_options": [*own, *described.get("oracle_options", ())]}
        return {**described, **described_comparison(self._settings), **options}

    def with_flags(self, flags: Sequence[str]) -> RoutedOracle:
        return self._around(self._compiler and self._compiler.with_flags(flags), flags)

    def portable(self) -> Oracle | None:
        is_compiled = self._compiler and self.party in (Party.COMPILER, Party.EITHER)
        other = self._compiler.portable() if self._compiler and is_compiled else None
        return other and self._around(other, other.flags)

    def programs(self) -> Sequence[Path]:
        return (self._toolchain.environment.python,)

    def script(self, file: Path, flags: Sequence[str] | None = None) -> TorchScript:
        """For the result. It costs no run, unless an earlier process made its final check."""
        if file.read_bytes() not in self._learned.checked:
            self.run(file, replace(TASK_LIMITS, cold=True))
        blamed = self._learned.checked.get(file.read_bytes(), self._learned.latest)
        self._learned.latest = blamed
        flags = self.flags if flags is None else flags
        inputs, values = file.with_name(INPUTS_FILE), None
        if self.runs and inputs.exists():
            from oracles.standalone import arrays

            values = list(arrays.load(inputs).values())
        return TorchScript(
            read_graph(file),
            self.route,
            self.route_options,
            self.name,
            flags,
            inductor_config(flags) if self.name == "inductor" else {},
            only_lowers=blamed.tolerance is None and blamed.party is not Party.COMPILER,
            values=values,
            tolerance=blamed.tolerance,
        )

    def repro(self, file: Path) -> Repro:
        script = self.script(file)
        files = {"repro.py": script.text().encode()}
        if script.reads_inputs:
            files[INPUTS_FILE] = file.with_name(INPUTS_FILE).read_bytes()
        return Repro(("python3", "repro.py"), files=files, public=("repro.py",))

    def split(self, file: Path, folder: Path, limits: Limits) -> Sequence[tuple[Path, Oracle]]:
        reads_mlir = self._learned.compiler_form == "mlir"
        if not (self._compiler and reads_mlir) or self.runs or self.party is not Party.COMPILER:
            return ()
        with scratch_folder() as scratch:
            self._toolchain.drive("lower", file, scratch, limits)
            if not (lowered := next(scratch.glob("lowered.mlir"), None)):
                return ()
            folder.mkdir(parents=True, exist_ok=True)
            return [(Path(shutil.copy(lowered, folder)), self._compiler)]

    def diagnoser(self) -> Diagnoser:
        # XLA, run through a route, would also trace the little programs that move each tensor.
        is_traced = self.party is Party.COMPILER and not self.runs
        is_traced |= self.name == "iree" and self.party in (Party.COMPILER, Party.EITHER)
        if not (self._compiler and is_traced):
            return Diagnoser()
        diagnoser = copy.copy(self._compiler.diagnoser())
        diagnoser.packages = None  # Another release of the compiler comes without torch.
        return diagnoser

    def close(self) -> None:
        self._toolchain.close()
        if self._compiler:
            self._compiler.close()

    def _around(self, compiler: Oracle | None, flags: Sequence[str]) -> RoutedOracle:
        other = copy.copy(self)
        other._compiler, other.flags = compiler, compiler.flags if compiler else tuple(flags)
        other._input = None
        return other

    def _config(self) -> dict[str, Any]:
        return inductor_config(self.flags) if self.name == "inductor" else {}

    def _run(self, file: Path, folder: Path, limits: Limits) -> tuple[Outcome, Blamed]:
        builds = self.name in self.route.compiles_for
        task = "run" if self.runs else "build" if builds else "lower"
        # Importing torch takes seconds, and the repro script is run in a fresh process anyway.
        finished = self._drive(task, file, folder, replace(limits, cold=limits.cold and builds))
        outcome = driver_outcome(finished)
        if outcome.status != "passed":
            phase = (folder / "phase").read_text() if (folder / "phase").exists() else ""
            return outcome, Blamed(PARTIES.get(phase, Party.COMPILER))
        if self.runs:
            return self._compared(finished, folder, limits)
        lowered = next(folder.glob("lowered.*"), None)
        if not (self._compiler and lowered):
            return outcome, Blamed()
        left = limits.seconds and max(limits.seconds - outcome.seconds, limits.seconds / 2)
        compiled = self._compile(self._compiler, lowered, replace(limits, seconds=left))
        seconds, memory = compiled.seconds + outcome.seconds, outcome.peak_memory
        compiled = replace(compiled, seconds=seconds, peak_memory=max(compiled.peak_memory, memory))
        return compiled, Blamed()

    def _drive(self, task: str, file: Path, folder: Path, limits: Limits) -> Finished:
        command, env = [], {}
        if self.name == "iree" and self._compiler:
            command = [
                str(self._compiler.programs()[0]),
                *anchor_paths(self.flags, str(Path.cwd())),
            ]
        elif self.name == "xla" and task != "lower":
            env = {"XLA_FLAGS": " ".join(self.flags)}
        return self._toolchain.drive(task, file, folder, limits, command, self._config(), env)

    def _compile(self, compiler: Oracle, lowered: Path, limits: Limits) -> Outcome:
        form: Form = "pb" if lowered.suffix == ".pb" else "mlir"
        with self._learned.lock:
            if self._learned.compiler_form is None:
                self._learned.compiler_form = compiler.prepare(lowered, form).form
        if self._learned.compiler_form != form:
            compiler.toolchain.mlir_to_proto(lowered, lowered := lowered.with_suffix(".pb"))
        return compiler.run(lowered, limits)

    def _compared(self, finished: Finished, folder: Path, limits: Limits) -> tuple[Outcome, Blamed]:
        from oracles.pytorch.comparison import compared  # It needs numpy, which is slow.

        found = compared(folder, finished, self._tolerances)
        party = Party.EITHER if self._compiler else Party.COMPILER
        is_final = found.outcome.status == "failed" and limits.cold
        if not (is_final and self._compiler and (folder / "lowered.npz").exists()):
            return found.outcome, Blamed(party, found.tolerance)
        # The compiler's own oracle holds it against an evaluator of the very IR.
        (folder / "lowered.npz").rename(folder / INPUTS_FILE)
        lowered, warm = folder / "lowered.mlir", replace(limits, cold=False)
        alone = self._compile(self._compiler, lowered, warm)
        calls = 1 + alone.calls
        if alone.status == "passed":
            meant, runs = self._compiler.evaluate(lowered, warm)
            calls += runs
            party = Party.ROUTE if meant is not None and not found.is_right(meant) else party
        elif alone.signature and alone.signature.kind == "mismatch" and not alone.signature.weak:
            party = Party.COMPILER
        return replace(found.outcome, calls=calls), Blamed(party, found.tolerance)
