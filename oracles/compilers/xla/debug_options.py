"""The flags in the `.debug_options` file that XLA dumps beside a module.

It lists the fields of `DebugOptions` that are not at their defaults. Most are named as flags.
"""

from __future__ import annotations

import re
from pathlib import Path

from oracles.flags import reaches_out
from oracles.reading import head

FIELD = re.compile(
    r'^(?P<name>xla_\w+):? (?:\{\s*key: "(?P<key>.*)"\s*value: "(?P<entry>.*)"\s*\}'
    r'|"(?P<text>.*)"|(?P<word>[\w.+-]+))$',
    re.MULTILINE,
)
"""One value: an entry of a map, a string, or a number, a truth value or an enum's name."""
NOT_RECOVERED = re.compile(
    # Dumping, and what JAX or our driver sets for every compile.
    r"xla_dump_|xla_enable_dumping|xla_detailed_logging|xla_force_host_platform_device_count"
    r"|xla_gpu_cuda_data_dir|xla_cpu_enable_fast_min_max"
    # Fields that no flag of the same name sets in jaxlib 0.10.2. An unknown flag stops XLA.
    r"|\w+_seconds|xla_gpu_libnvjitlink_mode|xla_cpu_generate_unique_c_style_kernel_entry_points"
    r"|xla_gpu_enable_(?:pipelined_collectives|shared_constants)|xla_allow_scalar_index_dynamic_ops"
    r"|xla_gpu_experimental_autotune_post_fusion|xla_gpu_unsupported_enable_triton_gemm"
)
UNSPELLABLE = re.compile(r"[\s\\]")
EMPTY_LISTS = (
    "A dump does not record a list flag that was set to nothing, as in `--xla_name=`. "
    "If the run had one, give it after `--`."
)


def recorded_flags(file: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The flags that are safe to pass on, and notes."""
    values: dict[str, list[str]] = {}
    for found in FIELD.finditer("\n".join(head(file).decode(errors="replace").splitlines())):
        if not NOT_RECOVERED.match(found["name"]):
            entry = "=".join(filter(None, found.group("key", "entry")))
            values.setdefault(found["name"], []).append(found["word"] or found["text"] or entry)
    flags = [f"--{name}={','.join(each)}" for name, each in values.items()]
    safe = [flag for flag in flags if not (reaches_out((flag,)) or UNSPELLABLE.search(flag))]
    notes = [f"Using the flags in {file}: {' '.join(safe)}"] if safe else []
    notes += [
        f"Left out the recorded flag {flag!r}, which may name a path. "
        "If the failure needs it, give it after `--`."
        for flag in flags
        if flag not in safe
    ]
    return tuple(safe), (*notes, EMPTY_LISTS)
