"""The `xla` oracle: compiles with jaxlib, in a fork of the toolchain's worker."""

from __future__ import annotations

import copy
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracles import process, standalone
from oracles.compilers.xla import TRACKER
from oracles.compilers.xla.devices import Devices, read_devices
from oracles.compilers.xla.diagnosis import XlaDiagnoser
from oracles.compilers.xla.foreign import OPTIMISED_ADVICE, Needs, read_needs
from oracles.compilers.xla.gpu_targets import DEFAULT_GPU, installed_gpus, target_config
from oracles.environment import (
    JAX_DISTRIBUTIONS,
    Environment,
    build_stamp,
    find_python,
    inspect,
    own_environment,
    path_with,
)
from oracles.errors import SetupError, Unreadable
from oracles.flag_files import with_private_files
from oracles.flags import anchor_paths, group_flags, xla_flags_in
from oracles.options import (
    RUN_OPTIONS,
    Settings,
    described_comparison,
    reject_unused,
)
from oracles.outcome import Form, Outcome
from oracles.process import Finished, Limits
from oracles.protocol import JaxRoute, Oracle, Preparation, Repro
from oracles.readers import limits_for
from oracles.results.builds import Backend, driver_outcome
from oracles.results.references import References
from oracles.scratch import scratch_folder
from oracles.standalone.convert import BYTECODE_MAGIC
from oracles.toolchain import Toolchain, jax_readers

if TYPE_CHECKING:
    from oracles.results.judge import Judge

DRIVER = standalone.FOLDER / "xla_driver.py"
RUNNER = standalone.FOLDER / "xla_run.py"
GPU_TARGET_FILE = "gpu_target.pbtxt"
NO_AUTOTUNING = "--xla_gpu_autotune_level=0"
MAX_DEVICES = 4096

COMPARED_FLAG = re.compile(r"(?:--)?(xla_\w+=.*)")


def jax_environment(toolchain: Path | None) -> Environment:
    python = find_python(toolchain)
    environment = inspect(python) if python else None
    if toolchain is None and not (environment and environment.has_jax):
        environment = own_environment()
    if not (environment and environment.has_jax):
        where = f"--toolchain {toolchain} has" if toolchain else "There is"
        raise SetupError(
            f"{where} no Python with jax and jaxlib. "
            "Give --toolchain the environment in which the compile fails."
        )
    return environment


def _joined_flags(flags: Sequence[str]) -> tuple[str, ...]:
    """XLA_FLAGS knows only `--k=v`, and is often pasted as one word."""
    words = [word for flag in flags for word in flag.removeprefix("XLA_FLAGS=").split()]
    joined = tuple("=".join(group) for group in group_flags(words))
    for flag in joined:
        if not flag.startswith("--"):
            raise SetupError(
                f"{flag}: not an XLA flag. After `--`, write them as --xla_name=value."
            )
    return joined


class XlaOracle(Oracle):
    name = "xla"
    tracker = TRACKER
    can_run = True

    def __init__(self, settings: Settings) -> None:
        used = ("toolchain", "platform", "devices", "gpu_target")
        reject_unused(self.name, settings, *used, *RUN_OPTIONS)
        _check_settings(settings)
        self._settings = settings
        self.runs, self.can_run = settings.runs, not settings.compare
        self._executes = bool(settings.runs or settings.compare)
        self._inherited = xla_flags_in(os.environ.get("XLA_FLAGS", ""))
        self.flags = (*self._inherited, *_joined_flags(settings.flags))
        self._folder = os.getcwd()
        self._devices = Devices(partitions=settings.devices or 1)
        self._needs = Needs()
        self._gpu_name = settings.gpu_target
        self._gpus = installed_gpus() if settings.platform == "cuda" and not self._gpu_name else []
        self._gpu_config = target_config(self._gpu_name) if self._gpu_name else None
        self._choose_gpu()
        self._environment = jax_environment(settings.toolchain)
        (reader,) = jax_readers(self._environment)
        self._worker = reader.worker
        self._references = References(settings, jax=self._worker)
        self._given_flags = self.flags
        self._toolchain = Toolchain([reader])
        self._toolchain.start()

    @property
    def toolchain(self) -> Toolchain:
        return self._toolchain

    def prepare(self, file: Path, form: Form) -> Preparation:
        found, self._needs = self._read(file, form)
        if self._needs.is_optimised and form != "mlir":
            raise SetupError(f"{file.name} {OPTIMISED_ADVICE}")
        wanted = self._settings.devices
        if wanted is not None and wanted != found.count:
            replicas = found.replicas if wanted % found.replicas == 0 else 1
            found = Devices(replicas, wanted // replicas)
        if found.count > MAX_DEVICES:
            raise SetupError(f"{file.name} seems to need {found.count} devices. Give --devices.")
        self._devices = found
        self._references.start_afresh()
        self._choose_gpu()
        notes = self._needs.notes(self._settings.platform)
        if wanted is None and found.count > 1:
            notes.append(f"The program is for {found.count} devices; --devices overrides that.")
        if self._gpu_config and not self._settings.gpu_target:
            notes.append(
                f"Too few GPUs are here, so compiling for an {DEFAULT_GPU.upper()} without "
                "autotuning; --gpu-target names another."
            )
        if self._inherited:
            notes.append(f"Using XLA_FLAGS from the environment: {' '.join(self._inherited)}")
        return Preparation(form, tuple(notes))

    def run(self, file: Path, limits: Limits) -> Outcome:
        if self._executes:
            outcome = self._judge(file).run(file, limits)
        else:
            with scratch_folder() as folder:
                outcome = driver_outcome(self._drive(file, (), folder, limits))
        return self._needs.judged(outcome, self._settings.platform)

    def evaluate(self, file: Path, limits: Limits) -> tuple[Sequence[Any] | None, int]:
        return self._judge(file).evaluate(file, limits)

    def versions(self) -> Mapping[str, str]:
        versions = self._environment.versions(*JAX_DISTRIBUTIONS)
        if "dev" in versions.get("jaxlib", "dev"):
            libraries = sorted(self._environment.folders["jaxlib"].glob("*.so"))
            stamp = build_stamp(self._environment.folders["jaxlib"], *libraries)
            versions["jaxlib"] = f"{versions.get('jaxlib', '')} {stamp}".strip()
        return versions

    def describe(self) -> Mapping[str, Any]:
        described: dict[str, Any] = {
            "flags": list(self.flags),
            "platform": self._settings.platform,
            "devices": self._devices.count,
            "replicas": self._devices.replicas,
        }
        if self._gpu_config:
            described["gpu_target"] = Path(self._gpu_name or DEFAULT_GPU).name
            described["gpu_target_sha256"] = hashlib.sha256(self._gpu_config.encode()).hexdigest()
        elif self._gpus:
            described["gpu"] = self._gpus[0]
        return described | described_comparison(self._settings)

    def with_flags(self, flags: Sequence[str]) -> Oracle:
        other = copy.copy(self)
        other.flags = _joined_flags(flags)
        return other

    def programs(self) -> Sequence[Path]:
        return (self._environment.python,)

    def repro(self, file: Path) -> Repro:
        files = {"repro.py": DRIVER.read_bytes()}
        argv = ["python3", "repro.py", file.name, *self._driver_args()]
        if self._gpu_config:
            files[GPU_TARGET_FILE] = self._gpu_config.encode()
        if self._executes:
            parts = self._judge(file).repro_parts(file, limits_for(file))
            files |= {RUNNER.name: RUNNER.read_bytes(), **parts.files}
            argv += parts.args
        flags = " ".join(self._all_flags())
        return Repro(
            tuple(argv), {"XLA_FLAGS": flags} if flags else {}, files, public=(GPU_TARGET_FILE,)
        )

    def jax_route(self) -> JaxRoute:
        compare = self._settings.compare
        return JaxRoute(
            self._environment.python,
            self.flags,
            self._devices.count,
            self._settings.platform,
            compare=compare and compare.removeprefix("--"),
            runs=self._executes,
            lowers_only=bool(self._gpu_config),
        )

    def diagnoser(self) -> XlaDiagnoser:
        return XlaDiagnoser(self._settings.platform, self.versions(), self._settings.toolchain)

    def close(self) -> None:
        self._toolchain.close()
        self._references.close()

    def _choose_gpu(self) -> None:
        needs_target = self._settings.platform == "cuda" and len(self._gpus) < self._devices.count
        if needs_target and self._gpu_config is None:
            self._gpu_config = target_config(DEFAULT_GPU)
        if self._gpu_config and self._executes:
            raise SetupError(
                "Running the program needs real GPUs. "
                "Use a machine that has them, without --gpu-target."
            )

    def _read(self, file: Path, form: Form) -> tuple[Devices, Needs]:
        with file.open("rb") as stream:
            is_bytecode = stream.read(4) == BYTECODE_MAGIC
        if form != "pb" and not is_bytecode:
            return read_devices(file), read_needs(file)
        convert = self._toolchain.to_generic if is_bytecode else self._toolchain.proto_to_text
        with scratch_folder() as folder:
            try:
                convert(file, folder / "text")
            except Unreadable:
                return Devices(), Needs()  # Whoever reads the program next will say what is wrong.
            return read_devices(folder / "text"), read_needs(folder / "text")

    def _all_flags(self) -> list[str]:
        # Autotuning needs a device, and without one every program with a matmul would fail.
        return [NO_AUTOTUNING] * bool(self._gpu_config) + list(self.flags)

    def _driver_args(self) -> list[str]:
        args = []
        if self._settings.platform != "cpu":
            args += ["--platform", self._settings.platform]
        if self._gpu_config:
            args += ["--gpu-target", GPU_TARGET_FILE]
        return [*args, *self._device_args(), *["--run"] * self._executes]

    def _device_args(self) -> list[str]:
        counts = {"--devices": self._devices.count, "--replicas": self._devices.replicas}
        return [word for flag, count in counts.items() if count > 1 for word in (flag, str(count))]

    def _judge(self, file: Path) -> Judge:
        unchanged = copy.copy(self)
        unchanged.flags = self._given_flags
        builds = [
            Backend("XLA", each._drive, "xla", flags=each.flags) for each in (self, unchanged)
        ]
        judge = self._references.judge(file, builds[0], builds[1], self._device_args())
        if self._devices.partitions == 1:
            return judge
        return replace(judge, unsharded=Backend("XLA on one device", self._drive_unsharded))

    def _drive_unsharded(
        self, file: Path, extra: Sequence[str], folder: Path, limits: Limits
    ) -> Finished:
        args = ["unsharded", str(file.absolute()), "--platform", self._settings.platform, *extra]
        env = self._variables(folder)
        return self._worker.run("xla_references", args, cwd=folder, limits=limits, env=env)

    def _variables(self, folder: Path) -> dict[str, str]:
        flags = with_private_files(anchor_paths(self._all_flags(), self._folder), folder)
        return {"XLA_FLAGS": " ".join(flags), "TMPDIR": str(folder)}

    def _drive(self, file: Path, extra: Sequence[str], folder: Path, limits: Limits) -> Finished:
        if self._gpu_config:
            (folder / GPU_TARGET_FILE).write_text(self._gpu_config)
        args = [str(file.absolute()), *self._driver_args(), *extra]
        env = self._variables(folder)
        if not limits.cold:
            return self._worker.run(DRIVER.stem, args, cwd=folder, limits=limits, env=env)
        python = self._environment.python
        env |= path_with(python.parent)
        return process.run([python, DRIVER, *args], cwd=folder, limits=limits, env=env)


def _check_settings(settings: Settings) -> None:
    if settings.platform not in ("cpu", "cuda"):
        raise SetupError(f"--platform {settings.platform}: unknown. Choose cpu or cuda.")
    if settings.gpu_target and settings.platform != "cuda":
        raise SetupError("--gpu-target is for GPUs. Add --platform cuda.")
    if settings.devices is not None and not 1 <= settings.devices <= MAX_DEVICES:
        raise SetupError(f"--devices {settings.devices}: give a number from 1 to {MAX_DEVICES}.")
    if settings.compare is not None and not COMPARED_FLAG.fullmatch(settings.compare):
        raise SetupError(f"--compare {settings.compare}: write an XLA flag as xla_name=value.")
