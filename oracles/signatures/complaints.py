"""Failures that are about the machine or the command line, and so are not bugs."""

from __future__ import annotations

import re
from typing import Literal

from oracles.scratch import DISK_FULL_ADVICE

DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
REJECTED_FLAG = re.compile(
    r"Unknown command line argument.*|for the --?\S+ option: .*|Too many positional arguments.*"
    r"|Unknown flags? in XLA_FLAGS.*|Flag parsing failed.*|Couldn't interpret value .* for flag.*"
    r"|No such compile option.*|While setting option .*|unrecognized (?:arguments|option).*"
    r"|'\S+' does not refer to a registered pass.*"
    r"|no HAL target devices specified.*|target (?:backend|device) '?\S+ not registered.*"
    r"|(?:Unknown|missing) (?:HIP|ROCM|CUDA) target.*|Resolution of CPU to CPU-features failed.*"
)
MISSING_PART = re.compile(
    r"^(?:ModuleNotFoundError|ImportError): .*|error while loading shared libraries.*"
    r"|^cannot (?:get devices|run the program): .*|can't open file '.*",
    re.M,
)
OUT_OF_MEMORY = re.compile(
    r"std::bad_alloc|LLVM ERROR: out of memory|^\w*MemoryError\b|Cannot allocate memory"
    r"|RESOURCE_EXHAUSTED: Out of memory",
    re.M,
)
OUT_OF_MEMORY_ADVICE = (
    "The compiler ran out of memory or was killed. Use fewer --jobs, or a larger machine."
)
MAX_QUOTE = 300


def complaint(output: str) -> tuple[Literal["setup", "resources"], str] | None:
    """The status and the advice, if the output of a failed run is such a complaint."""
    if DISK_FULL.search(output):
        return "setup", DISK_FULL_ADVICE
    if match := REJECTED_FLAG.search(output):
        quote = match[0][:MAX_QUOTE].rstrip(".")
        return "setup", f"The compiler rejects its flags: {quote}. Check what follows `--`."
    if match := MISSING_PART.search(output):
        quote = match[0][:MAX_QUOTE].rstrip(".")
        return "setup", f"The compiler cannot run: {quote}. Check its installation, or --toolchain."
    if OUT_OF_MEMORY.search(output):
        return "resources", OUT_OF_MEMORY_ADVICE
    return None
