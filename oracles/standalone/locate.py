"""Prints where this Python has the named packages, as JSON, without importing them."""

from __future__ import annotations

import importlib.util
import json
import sys


def folder_of(package: str) -> str | None:
    try:
        spec = importlib.util.find_spec(package)
    except ImportError:
        return None
    return next(iter(spec.submodule_search_locations or ()), None) if spec else None


if __name__ == "__main__":
    print(json.dumps({package: folder_of(package) for package in sys.argv[1:]}))
