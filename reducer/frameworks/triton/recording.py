"""Runs in the user's script. Triton writes the options of a compile only once that has ended."""

from __future__ import annotations

import contextlib
import json
import sys
import threading
from pathlib import Path
from typing import Any

COMPILER = "triton.compiler.compiler"
STARTED = "started.json"


def record(folder: Path, runs: bool) -> None:
    """Has each compile leave its target and its options in its folder of the cache as it starts."""
    compiler: Any = sys.modules[COMPILER]
    key_of, manager_of = compiler.get_cache_key, compiler.get_cache_manager
    current = threading.local()

    def get_cache_key(source: Any, backend: Any, options: Any, env_vars: Any) -> Any:
        current.settings = {"target": backend.target, **vars(options), **env_vars}
        return key_of(source, backend, options, env_vars)

    def get_cache_manager(key: str) -> Any:
        manager = manager_of(key)
        with contextlib.suppress(Exception):  # The script must not fail because of us.
            text = json.dumps(vars(current).pop("settings"), default=vars)
            manager.put(text, STARTED, binary=False)
        return manager

    compiler.get_cache_key, compiler.get_cache_manager = get_cache_key, get_cache_manager
