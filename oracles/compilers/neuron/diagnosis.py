"""The documented options of neuronx-cc that keep a program's meaning, and how users give them."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.compilers.neuron.setup_errors import page_of
from oracles.diagnosis import Diagnoser, Probe, Switch
from oracles.outcome import Signature

MODEL_TYPES, DEFAULT_MODEL_TYPE = ("generic", "transformer", "unet-inference"), "generic"
DEFAULT_LEVEL = 2
MODEL_TYPE = re.compile(r"--model-type[= ](\S+)")
LEVEL = re.compile(r"(?<!\S)(?:--optlevel[= ]|-O ?)(\d)")
TARGET = re.compile(r"(?<!\S)--target[= ](\S+)")
LOGICAL_CORES = re.compile(r"(?<!\S)(?:--logical-nc-config|--?lnc)[= ](\d)")
SINGLE_CORE_TARGETS = ("trn1", "trn1n", "inf2")
"""Later chips join two physical cores into a logical one, unless told otherwise."""
TUNING_FLAG = re.compile(
    r"-O\d?|--(?:optlevel|model-type|distribution-strategy|enable-fast-context-switch"
    r"|enable-fast-loading-neuron-binaries)"
)
"""Not --auto-cast or --enable-saturate-infinity, which change numbers, nor the undocumented."""
ADDED_BY_FRAMEWORKS = "--verbose=35"
ASKED_PACKAGE = re.compile(
    r"(?:aws-)?(?:lib)?neuron.*|(?:torch|jax|transformers|tensorflow|optimum|vllm)-neuronx?"
    r"|nki|torch|torch-xla|torchvision|transformers|jax|jaxlib"
)
"""The bug form asks for all with neuron, torch, transformers or jax in its name. Only public ones
are given, since the name of a user's own package may be private."""
CALLERS = ("framework", "trace", "command")


@dataclass
class NeuronDiagnoser(Diagnoser):
    """The guilty pass is the one that its error or its log names."""

    compiler: Path
    caller: str = "framework"
    target: str = ""
    """Where it is not among the flags."""

    variable = "NEURON_CC_FLAGS"
    source_line_advice = (
        "PyTorch records source lines only under XLA_IR_DEBUG=1 XLA_HLO_DEBUG=1. If your script "
        "ran without these, run it again with them, and reduce the graph that it then gives."
    )

    def switches(self, probe: Probe) -> Sequence[Switch]:
        flags = " ".join(probe.flags)
        given = [DEFAULT_MODEL_TYPE, *MODEL_TYPE.findall(flags)][-1]
        switches = [Switch((f"--model-type={kind}",)) for kind in MODEL_TYPES if kind != given]
        target = [self.target, *TARGET.findall(flags)][-1]
        if target and target not in SINGLE_CORE_TARGETS and not _has_single_cores(probe.flags):
            switches.append(Switch(("--logical-nc-config=1",), ("--lnc", "-lnc")))
        return switches

    def lower_levels(self, flags: Sequence[str]) -> Sequence[Switch]:
        level = int([DEFAULT_LEVEL, *LEVEL.findall(" ".join(flags))][-1])
        short = ("-O", f"-O{level}")
        return [Switch((f"--optlevel={lower}",), short) for lower in range(level - 1, 0, -1)]

    def may_drop(self, flag: Sequence[str]) -> bool:
        return bool(TUNING_FLAG.fullmatch(flag[0].partition("=")[0]))

    def spelt(self, flags: Sequence[str]) -> str:
        """The runtime must be told of the same logical cores as the compiler."""
        if self.caller == "command":
            return ""
        flags = [flag for flag in flags if flag != ADDED_BY_FRAMEWORKS]
        runtime = "NEURON_LOGICAL_NC_CONFIG=1" if _has_single_cores(flags) else ""
        if self.caller == "trace":  # It never reads the variable.
            argument = f"compiler_args={json.dumps(flags, ensure_ascii=False)}"
            return f"{argument}  # and run with {runtime}" if runtime else argument
        return f"{runtime} {super().spelt(flags)}".lstrip()

    def error_page(self, signature: Signature) -> str:
        return page_of(signature)

    def environment(self) -> Mapping[str, str]:
        """Those that are installed beside the compiler, which is a script of their environment."""
        folders = self.compiler.resolve().parent.parent.glob("lib/python*/*-packages")
        releases = {}
        for package in importlib.metadata.distributions(path=list(map(str, folders))):
            name = (package.name or "").lower().replace("_", "-")
            if ASKED_PACKAGE.fullmatch(name) and name != "neuronx-cc":
                releases[name] = package.version
        return dict(sorted(releases.items()))


def _has_single_cores(flags: Sequence[str]) -> bool:
    return LOGICAL_CORES.findall(" ".join(flags))[-1:] == ["1"]
