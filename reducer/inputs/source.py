"""One program found in the user's input."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.outcome import Form
from oracles.recognition import Model, Origin
from reducer.inputs import trust
from reducer.options import EXCLUSIVE, Options


@dataclass(frozen=True)
class Source:
    """A clean program file, and what its surroundings say about compiling it."""

    file: Path
    """The user's own file if it needed no change, so its suffix may be anything."""
    form: Form
    label: str
    """What messages call it. Line numbers in `file` are those of the user's file."""
    binary: bool = False
    """MLIR bytecode or a StableHLO portable artifact."""
    wrapped: bool = False
    """It came as an `HloProto`; `file` holds the bare module."""
    oracle: str | None = None
    """The oracle's name, where the input makes it plain."""
    reason: str = ""
    """Why that oracle, as a clause: "it is HLO"."""
    flags: tuple[str, ...] = ()
    """Recovered flags. They are for `oracle` and no other."""
    notes: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Other recovered options, by their fields' names. They too are for `oracle` alone."""
    needs_consent: str | None = None
    """A recovered command or path, as it should be quoted, that is not used unless allowed."""
    original: Path | None = None
    """The user's file, which a pasted command or a script may name."""
    uncut: Path | None = None
    """The program with the text around it, in case the toolchain takes that for code too."""
    left_out: str = ""
    """A note on the text that `file` lacks."""
    importer: str | None = None
    """`file` is a model, which the recognizer of this name turns into MLIR."""
    model: Model | None = None
    """What `file` was imported from."""

    def coming_from(self, oracle: str, origin: Origin) -> Source:
        return replace(
            self,
            oracle=oracle,
            reason=origin.reason,
            flags=origin.flags,
            settings=origin.settings,
            needs_consent=None,
        ).noting(*origin.notes)

    def options_for(self, oracle: str, given: Options) -> Options:
        """The user's options, completed by what was recovered for `oracle`.

        Raises `NeedsConsent` rather than use a command or a path that the user has not allowed.
        """
        has_own_command = given.flags and not trust.takes_compiler_flags(oracle)
        if oracle != self.oracle or (self.needs_consent and has_own_command):
            return given
        if self.needs_consent and not given.allow_commands:
            raise trust.NeedsConsent(
                f"{self.label} was reduced with {self.needs_consent}. If you trust where it comes "
                "from, add --allow-commands. Otherwise name that file alone, with your own options."
            )
        unset = Options()
        excluded = {
            name
            for pair in EXCLUSIVE
            for name in pair
            if any(getattr(given, each) for each in pair)
        }
        values: dict[str, Any] = {}
        for name, recovered in {**self.settings, "flags": self.flags}.items():
            own = getattr(given, name)
            if isinstance(recovered, tuple):
                values[name] = (*recovered, *own)  # The later word wins.
            elif own == getattr(unset, name) and name not in excluded:
                values[name] = recovered
        return replace(given, **values)

    def noting(self, *notes: str) -> Source:
        return replace(self, notes=self.notes + notes)

    def calling(self, place: str, name: str) -> Source:
        """With `name` for `place` in all that the user is told."""
        return replace(
            self,
            label=self.label.replace(place, name),
            reason=self.reason.replace(place, name),
            notes=tuple(note.replace(place, name) for note in self.notes),
            left_out=self.left_out.replace(place, name),
        )
