"""What one run of a compiler showed."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

Form = Literal["mlir", "hlo", "pb", "fx"]
"""MLIR (text or bytecode), HLO text, an HloModuleProto, or a PyTorch graph. Also the suffix."""

Kind = Literal["diagnostic", "check", "signal", "hang", "mismatch", "accepted"]
"""`accepted`: a script, a function or `--match` said yes, and that is all that we know."""

Status = Literal["passed", "failed", "timeout", "memory", "cancelled", "resources", "setup"]
"""`timeout` and `memory` are our limits. `resources` and `setup` are the compiler's complaints."""


def is_named(frame: str) -> bool:
    """Whether a stack frame is a function's name, and not `library+0xoffset`."""
    return "+0x" not in frame


NAN_AS_VALUE = ("NaN or infinity, unlike", "results differ from")


@dataclass(frozen=True)
class Signature:
    """The identity of a failure, free of everything that changes as a program shrinks."""

    kind: Kind
    message: str = ""
    """The error with its varying parts masked."""
    code: str = ""
    """An error code, or a signal's name."""
    stage: str = ""
    """The compiler pass that was running."""
    place: str = ""
    """The compiler's own `file.cc:line`."""
    frames: tuple[str, ...] = ()
    """A few telling stack frames, innermost first: names, else `library+0xoffset`."""
    weak: bool = False
    """Whether unrelated bugs are likely to share this signature."""
    detail: str = ""
    """What the message leaves out: an operator or a call's target, or a reason on the next line."""
    running: bool = False
    """The program had compiled, and failed when it was run."""

    @property
    def named_frames(self) -> tuple[str, ...]:
        """Unlike offsets, these mean the same in another build."""
        return tuple(filter(is_named, self.frames))

    @property
    def exact(self) -> str:
        """The form that is compared while reducing."""
        return self._join(self.place, self.frames)

    @property
    def stable(self) -> str:
        """The form without line numbers and offsets, which follows a bug across releases."""
        return self._join(self.place.partition(":")[0], self.named_frames)

    def _join(self, place: str, frames: tuple[str, ...]) -> str:
        where = (self.kind, "when run" if self.running else "", self.code, self.stage, place)
        return " | ".join(filter(None, (*where, self.message, self.detail, " < ".join(frames))))

    def to_json(self) -> dict[str, Any]:
        unset = [name for name in ("detail", "running") if not getattr(self, name)]
        fields = {name: value for name, value in asdict(self).items() if name not in unset}
        fields["frames"] = list(self.frames)
        return {**fields, "exact": self.exact, "stable": self.stable}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Signature:
        fields = {key: value for key, value in data.items() if key in cls.__dataclass_fields__}
        if fields.get("kind") == "mismatch":  # Stored signatures may have other words for a NaN.
            fields["message"] = fields.get("message", "").replace(*NAN_AS_VALUE)
        return cls(**{**fields, "frames": tuple(data.get("frames", ()))})


@dataclass(frozen=True)
class Outcome:
    """How one run ended."""

    status: Status
    signature: Signature | None = None
    """Set if and only if the status is `failed`."""
    others: tuple[Signature, ...] = ()
    """Further errors of the same run, in order."""
    output: str = ""
    """What the compiler printed; only the start and the end if it was very long."""
    seconds: float = 0.0
    peak_memory: int = 0
    """In bytes, over the whole tree of processes; 0 if unknown."""
    severity: float = 0.0
    """For a mismatch: the error as a multiple of the tolerance, in the mildest seed."""
    advice: str = ""
    """For `resources` and `setup`: the cause and the next step. For a run: what is unchecked."""
    calls: int = 1
    """Compiler runs that this took: two if a crash had to be repeated for its stack trace."""
    shortage: Literal["", "disk", "memory"] = ""
    """For `resources` and `setup`: what this machine lacked, if that was the cause."""
    compared: int = 0
    """Elements of the results that were held against a reference. NaN on both sides is not one."""
    seeded: bool = False
    """It was run, and some of its arguments were made up."""
    uncompared: int = 0
    """Elements that a reference computed too, but that are NaN in both or have no one value."""
