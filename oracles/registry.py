"""Finds oracles and recognizers by name: built-in ones, or other packages' entry points."""

from __future__ import annotations

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

from oracles.errors import SetupError
from oracles.options import Settings
from oracles.protocol import Oracle
from oracles.pytorch import routes
from oracles.recognition import Recognizer

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "reduce.oracles"
RECOGNIZER_GROUP = "reduce.recognizers"
BUILT_IN = {
    "xla": "xla.oracle:XlaOracle",
    "iree": "iree.oracle:IreeOracle",
    "neuronx-cc": "neuron.oracle:NeuronOracle",
    "triton": "triton.oracle:TritonOracle",
    "inductor": "inductor.oracle:InductorOracle",
    "command": "command.oracle:CommandOracle",
    "script": "command.script:ScriptOracle",
}
ON_DEVICE = "oracles.compilers.command.device:DeviceOracle"
BUILT_IN_RECOGNIZERS = {
    # The most particular first: a Neuron folder holds HLO, and IREE's input may come from JAX.
    "triton": "triton.recognition:TritonRecognizer",
    "neuronx-cc": "neuron.recognition:NeuronRecognizer",
    "iree": "iree.recognition:IreeRecognizer",
    "xla": "xla.recognition:XlaRecognizer",
}


def names() -> list[str]:
    """The built-in oracles, then those of other packages."""
    return [*BUILT_IN, *sorted(_plugins().keys() - BUILT_IN.keys())]


def create(name: str, settings: Settings) -> Oracle:
    """Raises `SetupError` for an unknown name, a missing compiler or a setting out of place."""
    factory: Callable[[Settings], Oracle] = _factory(name)
    known: Mapping[str, str] = getattr(factory, "options", {})
    if "route" in settings.own and name != "inductor" and routes.reaches(name):
        from oracles.pytorch.oracle import RoutedOracle

        known = {**known, **routes.OPTIONS}
        factory = functools.partial(RoutedOracle, name, compiler=factory)
    for word in settings.oracle_options:
        if "=" not in word or word.partition("=")[0] not in known:
            listed = "".join(f"\n  {each}=VALUE: {text}" for each, text in known.items())
            raise SetupError(
                f"--oracle-option {word}: the {name} oracle takes "
                + (f"only these:{listed}" if known else "none. Leave it out.")
            )
    if settings.run_with:
        return cast(Oracle, pkgutil.resolve_name(ON_DEVICE)(factory, settings))
    return factory(settings)


@functools.cache
def recognizers() -> Mapping[str, Recognizer]:
    """By their oracles' names. The first that knows an input has it: other packages' come first."""
    found: dict[str, Recognizer] = {}
    for name, plugin in sorted(_plugins(RECOGNIZER_GROUP).items()):
        # A broken package must not stop work with other compilers.
        with contextlib.suppress(Exception):
            found[name] = plugin.load()()
    return found | {
        name: pkgutil.resolve_name(f"oracles.compilers.{place}")()
        for name, place in BUILT_IN_RECOGNIZERS.items()
    }


def can_split(oracle: Oracle) -> bool:
    """Whether it overrides `split`, which then costs a compiler run."""
    return type(oracle).split is not Oracle.split


def _factory(name: str) -> Any:
    if name in BUILT_IN:
        return pkgutil.resolve_name(f"oracles.compilers.{BUILT_IN[name]}")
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


def _plugins(group: str = ENTRY_POINT_GROUP) -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # Slow to import.

    return {entry.name: entry for entry in entry_points(group=group)}
