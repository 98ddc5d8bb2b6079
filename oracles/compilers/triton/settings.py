"""The target, the options and the stage: as a user writes them, and as a program shows them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from oracles.errors import SetupError
from oracles.standalone.triton_driver import KNOB, REPRODUCER_PATH

Setting = int | str

DEFAULT_TARGET = "sm_90"
SUFFIX_STAGES = {".ttir": "ttir", ".ttgir": "ttgir", ".glir": "gluon", ".source": "source"}

NVIDIA_TARGET = re.compile(r"(?:sm_?|cuda:)?(\d{2,3})[af]?")
AMD_TARGET = re.compile(r"(?:hip:)?(gfx\d{2,3}[\da-f])(?::\S+)?")
SETTING = re.compile(r"(?:--)?([A-Za-z][\w-]*)=(.*)")

STATED_TARGET = re.compile(
    r'(?:\bttg\.target"? = "|\btarget=)(cuda:\d+|hip:gfx\w+)'
    r"|\b(?:arch|arch-generation-name|gfx-arch)=(gfx\w+)|\bcompute-capability=(\d+)"
)
STATED_OPTIONS = {
    "num_warps": re.compile(r'\bnum-warps(?:"? = |=)(\d+)'),
    "num_ctas": re.compile(r'\bnum-ctas(?:"? = |=)(\d+)'),
    "num_stages": re.compile(r"[{ ]num[-_]stages=(\d+)"),
    "maxnreg": re.compile(r'\bttg\.maxnreg"? = (\d+)'),
    "kpack": re.compile(r"\bkPack=(\d+)"),
    "matrix_instr_nonkdim": re.compile(r"\bmatrix-instruction-size=(\d+)"),
}
DEFAULTS: dict[str, Setting | None] = {
    "num_warps": 4,
    "num_ctas": 1,
    "num_stages": None,  # It depends on the target.
    "maxnreg": None,
    "kpack": 1,
    "matrix_instr_nonkdim": 0,
    "waves_per_eu": 0,
    "enable_fp_fusion": True,
    "enable_reflect_ftz": True,
    "allow_flush_denorm": False,
    "sched4reg": False,
    "ptx_version": None,
    "ptx_options": None,
    "schedule_hint": "none",
}
"""The options that change what becomes of a kernel's IR."""
PIPELINE = re.compile(r'\bmlir_reproducer:[^"]*?\bpipeline: "([^"]*)"')
HAS_LAYOUTS = re.compile(r"\bttg\.num-warps\b")
TO_LLVM = re.compile(r"llvm|\ballocate-|scf-to-cf|membar")
IN_LOWERING = re.compile(r'\bllvm\.func\b|\bttg\.(?:shared|total-num-warps)"? = ')


def target_name(text: str) -> str:
    """`sm_90` or `gfx942`, from any of the ways in which Triton and its users spell them."""
    if match := NVIDIA_TARGET.fullmatch(text.lower()):
        return f"sm_{match[1]}"
    if match := AMD_TARGET.fullmatch(text.lower()):
        return match[1]
    raise SetupError(
        f"--gpu-target {text}: not an architecture that Triton names. "
        "Write an NVIDIA GPU's as in sm_90, and an AMD GPU's as in gfx942."
    )


def by_name(flags: Sequence[str]) -> dict[str, str]:
    """The last value of each. Options are often pasted from a call, with their commas."""
    found = {}
    for flag in flags:
        if not (match := SETTING.fullmatch(flag.removesuffix(","))):
            raise SetupError(
                f"{flag}: not an option of Triton's. After `--`, write them as in num_stages=4."
            )
        name = match[1].replace("-", "_")
        if name[0].isupper() and not (KNOB.fullmatch(name) or name == REPRODUCER_PATH):
            raise SetupError(f"{flag}: set this variable in the environment, not after `--`.")
        found[name] = match[2]
    return found


def default_of(option: str, target: str) -> Setting | None:
    if option == "num_stages":
        return 3 if target.startswith("sm_") else 2
    return DEFAULTS.get(option)


@dataclass(frozen=True)
class Stated:
    """What a module's attributes and its reproducer's pipeline say of how it was compiled."""

    target: str | None
    options: dict[str, Setting]

    @classmethod
    def of(cls, text: str) -> Stated:
        target = STATED_TARGET.search(text)
        matches = {name: pattern.search(text) for name, pattern in STATED_OPTIONS.items()}
        return cls(
            target_name(target[target.lastindex or 0]) if target else None,
            {name: int(match[1]) for name, match in matches.items() if match},
        )

    def flags(self, target: str) -> tuple[str, ...]:
        """The options that are not at their defaults."""
        changed = (item for item in self.options.items() if item[1] != default_of(item[0], target))
        return tuple(f"{name}={value}" for name, value in changed)


def stage_of(text: str, suffix: str) -> str:
    """Where the program must enter the compiler to meet the passes that it met before.

    The wheel cannot run a reproducer's own pipeline, so the whole stage with those passes runs.
    """
    has_layouts = bool(HAS_LAYOUTS.search(text))
    if not (pipeline := PIPELINE.search(text)):
        stage = SUFFIX_STAGES.get(suffix, "ttgir" if has_layouts else "ttir")
        return "gluon" if stage == "source" and has_layouts else stage
    if TO_LLVM.search(pipeline[1]) or IN_LOWERING.search(text):
        return "ttgir"
    if "gluon-" in pipeline[1]:
        return "gluon"
    return "ttir" if has_layouts or "triton-to-tritongpu" in pipeline[1] else "source"
