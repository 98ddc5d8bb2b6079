"""What is known of each route without running it. `standalone/torch_routes.py` runs them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from oracles.environment import Environment
from oracles.errors import SetupError
from oracles.tracker import Tracker

AUTOMATIC = "auto"
PYTORCH = Tracker("PyTorch", repository="pytorch/pytorch")
INDUCTOR = Tracker("Inductor", repository="pytorch/pytorch")

OPTIONS = {
    "route": "turbine or torch-mlir for iree; torch_xla or torchax for xla and neuronx-cc; "
    "torch.compile or aoti for inductor. By default the first that is installed.",
    "imports": "The modules that define the graph's custom ops, with commas between them.",
    "decompose": "Whether turbine or torch-mlir first decomposes its usual ops.",
    "symbolic": "Whether turbine or torch-mlir imports symbolic shape expressions.",
    "output": "torch-mlir's output_type.",
    "mutation": "torch-mlir's experimental_support_mutation.",
    "compile": "With `no`, the graph is only lowered.",
    "accuracy": "Whether torchax is in its accuracy mode.",
    "jit": "With `no`, torchax may run the graph op by op.",
    "grad": "For torch.compile: no, forward (with gradients required) or backward (and taken).",
}
MODULES = re.compile(r"[\w.]+(?:,[\w.]+)*")
YES_OR_NO = ("yes", "no")


@dataclass(frozen=True)
class Route:
    name: str
    package: str
    """What must be there to import."""
    distribution: str
    oracles: tuple[str, ...]
    tracker: Tracker
    """For a failure while it lowers."""
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values of each of its options, the default first."""
    compiles_for: tuple[str, ...] = ()
    """It holds its own build of these compilers, which must be the one that is tested."""
    takes_program: bool = False
    """It can be given an `ExportedProgram`, and not only a module."""
    device: str = ""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """It lowers these Python functions by other code than the ops that they are exported as."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables that it gets unless the user has set them."""


_TO_MLIR = {"symbolic": ("no", "yes"), "compile": YES_OR_NO}
_OUTPUTS = ("raw", "torch", "linalg-on-tensors", "tosa", "stablehlo")
_FUNCTIONS = {
    **{f"aten.{name}": f"torch.nn.functional.{name}" for name in ("pad", "linear", "one_hot")},
    **{f"aten.{name}": f"torch.{name}" for name in ("angle", "argsort", "diag", "isclose")},
    **{f"aten.{name}": f"torch.{name}" for name in ("logdet", "corrcoef", "eye", "arange")},
    **{f"aten.{name}": f"torch.{name}" for name in ("ones", "zeros", "full")},
    **{f"aten.linalg_{name}": f"torch.linalg.{name}" for name in ("det", "slogdet", "solve")},
    **{f"aten.linalg_{name}": f"torch.linalg.{name}" for name in ("svd", "matrix_power")},
}
ROUTES = (
    Route(
        "turbine",
        "iree.turbine",
        "iree-turbine",
        ("iree",),
        Tracker("turbine", repository="iree-org/iree-turbine"),
        {"decompose": ("no", "yes"), **_TO_MLIR},
        takes_program=True,
    ),
    Route(
        "torch-mlir",
        "torch_mlir",
        "torch-mlir",
        ("iree",),
        Tracker("torch-mlir", repository="llvm/torch-mlir"),
        {"decompose": YES_OR_NO, "output": _OUTPUTS, "mutation": ("no", "yes"), **_TO_MLIR},
        takes_program=True,
    ),
    Route(
        "torch_xla",
        "torch_xla",
        "torch-xla",
        ("xla", "neuronx-cc"),
        Tracker("torch_xla", repository="pytorch/xla"),
        compiles_for=("xla",),
        device="xla",
        # Left to itself, it asks a cloud's metadata server whether there is a TPU.
        environment={"PJRT_DEVICE": "CPU", "TPU_SKIP_MDS_QUERY": "1"},
    ),
    Route(
        "torchax",
        "torchax",
        "torchax",
        ("xla", "neuronx-cc"),
        Tracker("torchax", repository="google/torchax"),
        {"accuracy": ("no", "yes"), "jit": YES_OR_NO},
        device="jax",
        spellings=_FUNCTIONS,
    ),
    Route(
        "torch.compile",
        "torch",
        "torch",
        ("inductor",),
        INDUCTOR,
        {"grad": ("no", "forward", "backward")},
        compiles_for=("inductor",),
    ),
    Route(
        "aoti",
        "torch",
        "torch",
        ("inductor",),
        INDUCTOR,
        compiles_for=("inductor",),
        takes_program=True,
    ),
)


def reaches(oracle: str) -> bool:
    return any(oracle in route.oracles for route in ROUTES)


def chosen_route(oracle: str, name: str, environment: Environment) -> Route:
    possible = [route for route in ROUTES if oracle in route.oracles]
    named = [route for route in possible if name in (route.name, AUTOMATIC)]
    if not named:
        names = " or ".join(route.name for route in possible)
        raise SetupError(f"--oracle-option route={name}: the routes to {oracle} are {names}.")
    for route in named:
        if route.package in environment.folders:
            return route
    packages = " or ".join(route.distribution for route in named)
    raise SetupError(
        f"{environment.python} has no {packages}, which takes PyTorch to {oracle}. "
        "Give --toolchain the environment in which the model fails."
    )


def settled_options(route: Route, given: Mapping[str, str]) -> dict[str, str]:
    """With the defaults, and the route's name."""
    for name, value in given.items():
        if name == "imports" and not MODULES.fullmatch(value):
            raise SetupError(f"--oracle-option imports={value}: write modules, as in a.b,c.")
        if name not in ("route", "imports") and value not in route.choices.get(name, ()):
            choices = ", ".join(route.choices.get(name, ()))
            advice = f"Choose one of: {choices}." if choices else "Leave it out."
            raise SetupError(f"--oracle-option {name}={value} is not for {route.name}. {advice}")
    defaults = {name: values[0] for name, values in route.choices.items()}
    return {**defaults, **given, "route": route.name}
