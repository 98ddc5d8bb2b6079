"""Finds an oracle by name: a built-in one, or another package's entry point."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oracles.protocol import Oracle, Settings, SetupError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "reduce.oracles"
BUILT_IN = {
    "xla": ("oracles.xla", "XlaOracle"),
    "iree": ("oracles.iree", "IreeOracle"),
    "neuronx-cc": ("oracles.neuron", "NeuronOracle"),
    "command": ("oracles.command", "CommandOracle"),
    "script": ("oracles.script", "ScriptOracle"),
}


def names() -> list[str]:
    """The built-in oracles, then those of other packages."""
    return [*BUILT_IN, *sorted(_plugins().keys() - BUILT_IN.keys())]


def create(name: str, settings: Settings) -> Oracle:
    """Raises `SetupError` for an unknown name, a missing compiler or a setting out of place."""
    factory: Callable[[Settings], Oracle] = _factory(name)
    return factory(settings)


def _factory(name: str) -> Any:
    if name in BUILT_IN:
        module, attribute = BUILT_IN[name]
        return getattr(importlib.import_module(module), attribute)
    if (plugin := _plugins().get(name)) is None:
        raise SetupError(
            f"There is no oracle called {name!r}. Choose one of: {', '.join(names())}."
        )
    try:
        return plugin.load()
    except Exception as error:
        raise SetupError(
            f"The oracle {name!r} ({plugin.value}) does not load: {error}. Reinstall its package."
        ) from error


def _plugins() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
