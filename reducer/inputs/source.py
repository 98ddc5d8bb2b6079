"""One program found in the user's input."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oracles.outcome import Form, Outcome, Signature
from oracles.pytorch.routes import AUTOMATIC, reaches
from oracles.recognition import EditableModel, Origin, PastRun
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
    model: EditableModel | None = None
    """What `file` was imported from."""
    lacks_data: bool = False
    """Some constants were left out when it was printed, and so have made-up values."""
    past: PastRun | None = None

    was_lowered: bool = False
    """It is a graph, and the script got past the lowering. So a failure there is not the user's."""
    example: Path | None = None
    """Arguments that came with it, for --run without --inputs."""

    def coming_from(self, oracle: str, origin: Origin) -> Source:
        is_graph = self.form == "fx"  # Its torch and its pickles are the same for any compiler.
        return replace(
            self,
            oracle=oracle,
            reason=origin.reason,
            flags=origin.flags,
            settings={**self.settings, **origin.settings} if is_graph else origin.settings,
            needs_consent=self.needs_consent if is_graph else None,
            past=origin.past or (self.past if oracle == self.oracle else None),
        ).noting(*origin.notes)

    def unlike_its_past(self, outcome: Outcome, versions: Mapping[str, str]) -> list[str]:
        """Notes on how today's compile differs from the one that the user's files record."""
        if self.past is None:
            return []
        notes = [
            f"{self.label} was compiled with {name} {release}, and this is {versions[name]}. "
            "For the same release, name its environment with --toolchain."
            for name, release in self.past.versions.items()
            if versions.get(name, release) != release
        ]
        then, errors = self.past.error, [outcome.signature, *outcome.others]
        if then and not any(now and _is_same_error(then, now) for now in errors):
            notes.append(f"{self.past.place} records an error that does not show now: {then.exact}")
            if outcome.signature:
                notes[-1] += f"\nThe failure here may not be yours: {outcome.signature.exact}"
        return notes

    def options_for(self, oracle: str, given: Options) -> Options:
        """The user's options, completed by what was recovered for `oracle`.

        Raises `NeedsConsent` rather than use a command or a path that the user has not allowed.
        """
        if self.form == "fx" and reaches(oracle):
            return self._routed_to(oracle, given)._completed(given)
        has_own_command = given.flags and not trust.takes_compiler_flags(oracle)
        if oracle != self.oracle or (self.needs_consent and has_own_command):
            return given
        if self.needs_consent and not given.allow_commands:
            raise trust.NeedsConsent(
                f"{self.label} was reduced with {self.needs_consent}. If you trust where it comes "
                "from, add --allow-commands. Otherwise name that file alone, with your own options."
            )
        return self._completed(given)

    def _routed_to(self, oracle: str, given: Options) -> Source:
        """An exported graph needs a route and its torch, whichever compiler it goes to."""
        if self.needs_consent and not given.allow_commands:
            verb = "is" if self.binary else "was reduced with"
            raise trust.NeedsConsent(
                f"{self.label} {verb} {self.needs_consent}. If you trust where it comes from, name "
                "that file itself, or add --allow-commands."
            )
        words = tuple(self.settings.get("oracle_options", ()))
        if not any(str(word).startswith("route=") for word in (*words, *given.oracle_options)):
            words += (f"route={AUTOMATIC}",)
        flags = self.flags if oracle == self.oracle else ()
        return replace(self, flags=flags, settings={**self.settings, "oracle_options": words})

    def _completed(self, given: Options) -> Options:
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


def _is_same_error(then: Signature, now: Signature) -> bool:
    """A record may hold only the error's first line, and lacks what the compiler's log added."""
    is_same_pass = then.stage in ("", now.stage)
    return then.code == now.code and (then.weak or (is_same_pass and then.message == now.message))
