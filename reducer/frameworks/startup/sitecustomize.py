"""Loads each framework's recording once the user's script has imported that framework.

`reduce capture` puts this folder on PYTHONPATH, so the user's Python imports this as it starts.
Importing a framework here would settle what the script may still want to set.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

HOOKS_VARIABLE = "REDUCE_CAPTURE_HOOKS"
"""JSON: a list with the `module`, `file`, `folder` and `runs` of each hook."""


def install(hook: dict[str, Any]) -> None:
    from pathlib import Path

    try:
        name = f"_reduce_capture_{Path(hook['folder']).name}_{Path(hook['file']).stem}"
        spec: Any = importlib.util.spec_from_file_location(name, hook["file"])
        if name not in sys.modules:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        sys.modules[name].record(Path(hook["folder"]), hook["runs"])
    except Exception as error:  # The script must not fail because of us.
        print(f"reduce cannot record this release of {hook['module']}: {error!r}", file=sys.stderr)


class AfterImport:
    """An import hook that leaves the finding to the others, as an editable install needs."""

    def __init__(self, hooks: list[dict[str, Any]]) -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        hooks = [hook for hook in self.hooks if hook["module"] == name]
        if not hooks:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec: Any = next(
            filter(None, (each.find_spec(name, path, target) for each in others)), None
        )
        if spec and spec.loader:
            spec.loader = LoaderThen(spec.loader, hooks)
        return spec


class LoaderThen:
    """Stands in for a loader until the module is loaded, since one loader may serve many."""

    def __init__(self, loader: Any, hooks: list[dict[str, Any]]) -> None:
        self.loader, self.hooks = loader, hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for hook in self.hooks:
            install(hook)


def run_hidden() -> None:
    """The environment may have a module of this name, which this one hides."""
    others = [each for each in sys.path if each != os.path.dirname(__file__)]
    hidden = importlib.machinery.PathFinder.find_spec(__name__, others)
    if hidden and hidden.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(module)


if __name__ == "sitecustomize":
    if HOOKS_VARIABLE in os.environ:
        import json

        sys.meta_path.insert(0, AfterImport(json.loads(os.environ[HOOKS_VARIABLE])))
    run_hidden()
