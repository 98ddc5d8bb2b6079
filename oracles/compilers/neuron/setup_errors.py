"""The failures of neuronx-cc that are not worth reducing, and where to read up on a code."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from oracles.outcome import Outcome, Signature


@dataclass(frozen=True)
class Complaint:
    """A kind of failure, told by any of its codes or phrases."""

    status: Literal["resources", "setup"]
    advice: str
    codes: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()

    def covers(self, error: Signature) -> bool:
        # Releases differ in the letter that they put first, as in LUR015 and ELUR015.
        return any(error.code[-6:] == code[-6:] for code in self.codes) or any(
            phrase in error.message for phrase in self.phrases
        )


_NO_USE = "A smaller program would simply compile, so reducing it shows nothing."

KILLED = Complaint(
    "resources",
    f"neuronx-cc was killed, most likely for lack of memory on this host. {_NO_USE} "
    "Use a host with more memory, or run fewer compiles at once.",
    codes=("F137", "SIGKILL"),
    phrases=("std::bad_alloc", "MemoryError", "Cannot allocate memory"),
)
BROKEN_PIPE = Complaint(
    "setup",
    "neuronx-cc lost the process that it wrote to (a broken pipe), which is no bug in compiling "
    "this program. It follows when the caller is killed or interrupted.",
    phrases=("Broken pipe", "BrokenPipeError"),
)
COMPLAINTS = (
    KILLED,
    Complaint(
        "resources",
        f"The program needs more instructions than neuronx-cc allows. {_NO_USE} "
        "Use a smaller batch or sequence, or split the model over more cores.",
        codes=("LUR015", "EVRF007", "EBVF030", "EXTP003", "EXTP004", "IXTP002"),
        phrases=("Too many instructions",),
    ),
    Complaint(
        "resources",
        f"The program needs more memory than the device has. {_NO_USE} "
        "Use a smaller batch or sequence, or split the model over more cores.",
        codes=("EOOM001", "EOOM002", "EXSP001", "EVRF009", "XCG815"),
        phrases=("peak HBM usage", "exceeds HBM limit"),
    ),
    Complaint(
        "setup",
        "neuronx-cc rejects its command line. Check the flags and the target against "
        "`neuronx-cc compile --help` for this release.",
        codes=("EARG001", "EARG002"),
        phrases=("error: unrecognized arguments", "error: argument "),
    ),
    Complaint(
        "setup",
        "neuronx-cc lacks something that the program refers to, such as an NKI kernel's file. "
        "Reduce on the host, and from the folder, where the model was compiled.",
        codes=("EVRF059", "EVRF064", "EVRF065"),
    ),
    Complaint(
        "setup",
        "An NKI kernel was traced for another --logical-nc-config. Give that one after `--`.",
        codes=("EVRF066",),
    ),
    Complaint(
        "setup",
        "The proto has 64-bit instruction ids, which current jaxlib writes and neuronx-cc cannot "
        "read. Use the module from the Neuron cache, or the jax release of your Neuron SDK.",
        phrases=("unique_id_", "id > INT_MAX"),
    ),
    Complaint(
        "setup",
        "The program uses an op or a dialect that is newer than this neuronx-cc. Use the module "
        "from the Neuron cache, or export it with the jax release that your Neuron SDK names.",
        phrases=(
            "Unknown opcode",
            "unregistered dialect",
            "' is unknown",
            "not found for custom op",
        ),
    ),
    Complaint(
        "setup",
        "neuronx-cc cannot start. Check its installation with `neuronx-cc --version`.",
        phrases=("ModuleNotFoundError", "ImportError", "error while loading shared libraries"),
    ),
    Complaint(
        "setup",
        "neuronx-cc cannot open its files. Check the permissions of TMPDIR, and `ulimit -n`.",
        phrases=("Permission denied", "Read-only file system", "Too many open files"),
    ),
    BROKEN_PIPE,
)

PAGES = "https://awsdocs-neuron.readthedocs-hosted.com/en/latest/compiler/error-codes"
DOCUMENTED = {
    *("EARG001", "EBIR023", "EBVF030", "EDVR003", "EDVR004", "EHCA005", "EMOD025", "ENKI003"),
    *("EOOM001", "EOOM002", "ESFH002", "ESPP004", "ESPP047", "EUOC002", "EXSP001", "EXTP004"),
    *(f"EVRF{n:03}" for n in (1, 4, 5, 6, 7, 9, 10, 11, 13, 15, 16, 17, 18, 19, 22, 24, 31)),
    *(f"EVRF{n:03}" for n in range(35, 67)),
}
"""The codes that have a page in the SDK's manual. Most internal errors have none."""


def page_of(error: Signature) -> str:
    return f"{PAGES}/{error.code}.html" if error.code in DOCUMENTED else ""


def complaint_in(errors: list[Signature]) -> Complaint | None:
    """A telling first error is a bug, whatever follows it. But a kill logs uncoded errors too."""
    first = errors[0]
    if not (first.code or first.place) and any(map(KILLED.covers, errors)):
        return KILLED
    suspects = errors if first.weak or first.frames else [first]
    return next((known for error in suspects for known in COMPLAINTS if known.covers(error)), None)


def unless_every_program_fails(outcome: Outcome, probe: Outcome | None) -> Outcome:
    """`probe` is the run of a program with one `add`, which a sound installation compiles."""
    failure = outcome.signature
    # A release that cannot read the probe ends before any pass, and may say nothing more.
    if not (failure and probe and probe.signature == failure) or (
        failure.weak and not failure.stage
    ):
        return outcome
    advice = (
        f"It fails in the same way on a program with one add ({failure.exact}), so its "
        "installation is broken. Install the versions of its packages that your Neuron SDK names."
    )
    return replace(outcome, status="setup", signature=None, others=(), advice=advice)
