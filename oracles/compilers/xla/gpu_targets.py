"""Descriptions of GPUs, with which XLA compiles for one that is not there."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import NamedTuple

from oracles import process
from oracles.environment import PROBE_LIMITS
from oracles.errors import SetupError
from oracles.scratch import scratch_folder

DEFAULT_GPU = "a100"


class Gpu(NamedTuple):
    capability: tuple[int, int]
    cores: int
    fpus_per_core: int
    threads_per_core: int
    ghz: float
    block_shared_kib: int
    core_shared_kib: int
    l2_mib: int
    memory_gib: int
    gigabytes_per_second: int


GPUS = {
    "v100": Gpu((7, 0), 80, 64, 2048, 1.53, 96, 96, 6, 16, 900),
    "t4": Gpu((7, 5), 40, 64, 1024, 1.59, 64, 64, 4, 16, 320),
    "a100": Gpu((8, 0), 108, 64, 2048, 1.41, 163, 164, 40, 40, 1555),
    "a6000": Gpu((8, 6), 84, 128, 1536, 1.8, 99, 100, 6, 48, 768),
    "l4": Gpu((8, 9), 58, 128, 1536, 2.04, 99, 100, 48, 24, 300),
    "h100": Gpu((9, 0), 132, 128, 2048, 1.98, 227, 228, 50, 80, 3352),
    "b200": Gpu((10, 0), 148, 128, 2048, 1.965, 227, 228, 126, 179, 8000),
    "rtx5090": Gpu((12, 0), 170, 128, 1536, 2.41, 99, 100, 96, 32, 1792),
}


def target_config(target: str) -> str:
    """The GpuTargetConfigProto, as text, for the name of a GPU or of a file."""
    if gpu := GPUS.get(target.lower()):
        return _describe(target.upper(), gpu)
    try:
        return Path(target).expanduser().read_text()
    except (OSError, UnicodeError) as error:
        raise SetupError(
            f"--gpu-target {target}: not a known GPU or a text file. Give one of "
            f"{', '.join(GPUS)}, or the gpu_target_config.pbtxt that --xla_dump_to writes."
        ) from error


def _describe(name: str, gpu: Gpu) -> str:
    device = {
        "threads_per_block_limit": 1024,
        "threads_per_warp": 32,
        "threads_per_core_limit": gpu.threads_per_core,
        "shared_memory_per_block": 48 << 10,
        "shared_memory_per_block_optin": gpu.block_shared_kib << 10,
        "shared_memory_per_core": gpu.core_shared_kib << 10,
        "core_count": gpu.cores,
        "fpus_per_core": gpu.fpus_per_core,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
        "memory_bandwidth": gpu.gigabytes_per_second * 10**9,
        "l2_cache_size": gpu.l2_mib << 20,
        "clock_rate_ghz": gpu.ghz,
        "device_memory_size": gpu.memory_gib << 30,
        "registers_per_core_limit": 2**16,
        "registers_per_block_limit": 2**16,
    }
    major, minor = gpu.capability
    lines = [
        "gpu_device_info {",
        *(f"  {field}: {value}" for field, value in device.items()),
        f"  cuda_compute_capability {{ major: {major} minor: {minor} }}",
        "}",
        'platform_name: "CUDA"',
        "dnn_version_info { major: 9 minor: 1 }",
        f'device_description_str: "{name}"',
    ]
    return "\n".join(lines) + "\n"


def installed_gpus() -> list[str]:
    """The model of each NVIDIA GPU of this machine."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    with scratch_folder() as folder:
        argv = [program, "--query-gpu=name", "--format=csv,noheader"]
        finished = process.run(argv, cwd=folder, limits=PROBE_LIMITS)
    return finished.output.strip().splitlines() if finished.status == 0 else []
