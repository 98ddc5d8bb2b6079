"""XLA's passes, as its dumps show them, and its switches, as its help lists them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.compilers.xla import hlo_opt
from oracles.diagnosis import Diagnoser, Packages, PassCommand, PassRun, Probe, Role, Switch, Trace
from oracles.environment import find_program

DISABLE = "--xla_disable_hlo_passes="
START, END = "pipeline-start", "pipeline-end"
ELIDED = "constant({...})"
"""XLA parses this into junk values."""
DUMP_NAME = re.compile(r"(module_\d+)\..*\.(\d{4,})\.[^.]+\.after_([^.]+)\.before_([^.]+)\.txt")
VERIFIER_ERROR = re.compile(r"^\s*Failed after (.+?)\s*$", re.M)
SOURCE_TABLE = re.compile(
    r"^(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d.*\n)*\n*", re.M
)
METADATA = re.compile(r', metadata=\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\}')

REQUIRED_PASS = re.compile(
    r"spmd|shard|partition|layout|copy.insert|schedul|verif|check|normaliz|promot|byte|pad|alias"
    r"|offload|stable.sort|determinis|upcast|result.cast|precision|data.type|fp.conver|barrier"
    r"|async|control.dep|flatten|memory",
    re.I,
)
"""Later stages take their work for granted, or they fix numbers. Yet a compile may succeed."""
OPTIONAL_PASS = re.compile(
    r"simp|fold|\b(?:cse|dce)\b|hoist|motion|sink|mover|combiner|merger|unroll|trip.count|reassoc"
    r"|strength|library|fusion|tree.reduction|triton|reorder",
    re.I,
)

OPTION = re.compile(r'^\t(--xla_\w+)=("[^"]*"|\S*) *\t(\w+)\t(.*)', re.M)
FEATURE = re.compile(r"enable|disable|use_|fusion|multi_thread")
NO_FEATURE = re.compile(
    r"fast_m|ftz|precision|determinis|dump|verif|check|crash|hlo_passes|autotun|nccl|test|fuel"
)
LIST_OF_FEATURES = re.compile(r"list of .* to be enabled")
LEVEL = re.compile(r"--xla_backend_optimization_level=(\d)")
DEFAULT_LEVEL = 3
OLDEST_RELEASE = "0.4.31"
CUDA_PACKAGE = re.compile(r"jax-cuda(\d+)-")


@dataclass(frozen=True)
class _Dump:
    after: str
    before: str
    file: Path

    def text(self) -> str:
        return METADATA.sub("", SOURCE_TABLE.sub("", self.file.read_text(errors="replace")))


def _dumps(folder: Path) -> list[_Dump]:
    """In order, those of the module whose compile broke off, or else went through most passes."""
    modules: dict[str, dict[int, _Dump]] = defaultdict(dict)
    for file in sorted(folder.iterdir()):
        if name := DUMP_NAME.fullmatch(file.name):
            modules[name[1]][int(name[2])] = _Dump(name[3], name[4], file)
    ordered = [[dumps[step] for step in sorted(dumps)] for dumps in modules.values()]
    return max(ordered, key=lambda dumps: (dumps[-1].before != END, len(dumps)), default=[])


def read_trace(folder: Path, output: str) -> Trace | None:
    """A nested pipeline changes nothing beyond its passes, so it is never taken for one."""
    if not (dumps := _dumps(folder)):
        return None
    texts = [dump.text() for dump in dumps]
    steps = range(1, len(dumps))
    names = [dumps[n].after for n in steps if dumps[n].after == dumps[n - 1].before]
    changes = {
        n: PassRun(dumps[n].after, texts[n - 1], texts[n])
        for n in steps
        if texts[n] != texts[n - 1] and dumps[n].after != START
    }
    last, failing, since = dumps[-1], None, 0
    if is_invalid := bool(VERIFIER_ERROR.search(output)):
        # The dump comes before the verifier, which may run only after a whole pipeline.
        failing = changes.get(len(dumps) - 1)
        since = max((n for n, dump in enumerate(dumps) if dump.before == last.after), default=0)
    elif last.before != END and "verifier" not in last.before:
        failing = PassRun(last.before, texts[-1])
    changers = [run.name for run in (*changes.values(), failing) if run]
    return Trace(
        "hlo",
        failing,
        () if failing else tuple(run for n, run in changes.items() if n > since),
        tuple(dict.fromkeys(names + changers)),
        tuple(dict.fromkeys(changers)),
        is_invalid,
    )


def switches_in(help_text: str, platform: str) -> list[Switch]:
    """New releases cut their help short, after the flags for the CPU."""
    other = "--xla_gpu_" if platform == "cpu" else "--xla_cpu_"
    values = []
    for name, default, kind, text in OPTION.findall(help_text):
        if name.startswith(other) or not FEATURE.search(name) or NO_FEATURE.search(name):
            continue
        off = "true" if "disable" in name else "false"
        if kind == "bool" and default != off:
            values.append(f"{name}={off}")
        elif kind == "string" and LIST_OF_FEATURES.search(text):
            values.append(f"{name}=")
    return [Switch((value,)) for value in values]


class XlaDiagnoser(Diagnoser):
    variable = "XLA_FLAGS"

    def __init__(self, platform: str, versions: Mapping[str, str], toolchain: Path | None) -> None:
        self._platform, self._toolchain = platform, toolchain
        companions = ["jax=={}"]
        if platform == "cuda":
            cuda = next((m[1] for name in versions if (m := CUDA_PACKAGE.match(name))), "12")
            companions += [f"jax-cuda{cuda}-{part}=={{}}" for part in ("pjrt", "plugin")]
            companions += ["nvidia-cuda-nvcc-cu12" if cuda == "12" else "nvidia-cuda-nvcc"]
        self.packages = Packages({"jaxlib": tuple(companions)}, OLDEST_RELEASE)

    def trace(self, probe: Probe) -> Trace | None:
        folder = probe.new_folder()
        # For the pattern `.*`, XLA leaves out the passes that change nothing.
        output = probe.failing_output(
            f"--xla_dump_to={folder}",
            "--xla_dump_hlo_pass_re=.+",
            "--xla_dump_hlo_as_text=true",
            "--xla_dump_large_constants=true",
        )
        return None if output is None else read_trace(folder, output)

    def alone(self, run: PassRun) -> Sequence[PassCommand]:
        program = find_program(hlo_opt.NAME, self._toolchain) or find_program(hlo_opt.NAME, None)
        platform = hlo_opt.platform_for(run.name, self._platform, can_try=bool(program))
        if not platform or ELIDED in run.before:
            return ()
        arguments = (f"--platform={platform}", f"--passes={run.name}")
        return [PassCommand(hlo_opt.NAME, arguments, program)]

    def role(self, name: str) -> Role:
        if REQUIRED_PASS.search(name):
            return Role.REQUIRED
        return Role.OPTIONAL if OPTIONAL_PASS.search(name) else Role.UNKNOWN

    def without(self, names: Sequence[str], flags: Sequence[str]) -> Switch | None:
        given = [flag.removeprefix(DISABLE) for flag in flags if flag.startswith(DISABLE)]
        return Switch((DISABLE + ",".join(filter(None, (*given, *names))),))

    def switches(self, probe: Probe) -> Sequence[Switch]:
        return switches_in(probe.output("--help"), self._platform)

    def lower_levels(self, flags: Sequence[str]) -> Sequence[Switch]:
        level = int([DEFAULT_LEVEL, *LEVEL.findall(" ".join(flags))][-1])
        lower = [each for each in (1, 0) if each < level]
        return [Switch((f"--xla_backend_optimization_level={each}",)) for each in lower]

    def may_drop(self, flag: Sequence[str]) -> bool:
        name = flag[0].partition("=")[0]
        return f"{name}=" == DISABLE or not NO_FEATURE.search(name)
