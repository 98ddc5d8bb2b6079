"""result.json."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

import msgspec

from oracles import Signature
from reducer.errors import ReduceError

SCHEMA = 1
FILE_NAME = "result.json"

Status = Literal["running", "reduced", "budget", "interrupted"]

# Not a class, since "pass" is a keyword.
DiagnosisFacts = TypedDict(
    "DiagnosisFacts",
    {
        "cause": Literal["confirmed", "unconfirmed"],
        "explanation": str,
        "ends_after": float | None,
        "duration_note": str,
        "pass": str | None,
        "pass_note": str,
        "pass_input": str,
        "pass_change": str,
        "test": dict[str, Any],
        "workarounds": list[dict[str, Any]],
        "workaround_note": str,
        "rewrites": list[dict[str, Any]],
        "fixed": dict[str, Any] | None,
        "rewrite_note": str,
        "changes": list[dict[str, Any]],
        "releases": list[dict[str, str]],
        "releases_note": str,
        "seconds": float,
        "whole_input_seconds": float,
        "unfinished": list[str],
    },
    total=False,
)


@dataclass
class Result:
    """What a reduction found. docs/files.md describes each field."""

    status: Status
    reduced: str
    signature: Signature
    ops_before: int
    ops_after: int
    oracle_calls: int = 0
    seconds: float = 0.0
    elements_before: int = 0
    elements_after: int = 0
    input: str = ""
    oracle: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    readable: str = ""
    confirmed: bool = False
    failure_rate: float | None = None
    jobs: int = 1
    cache_hits: int = 0
    invalid_candidates: int = 0
    early_stops: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    passes: dict[str, dict[str, Any]] = field(default_factory=dict)
    flags: dict[str, list[str]] | None = None
    pipelines: list[dict[str, str]] = field(default_factory=list)
    parts: list[dict[str, Any]] = field(default_factory=list)
    other_failures: list[dict[str, Any]] = field(default_factory=list)
    matters: list[str] = field(default_factory=list)
    private: list[str] = field(default_factory=list)
    source_lines: list[str] = field(default_factory=list)
    bundle: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    folder: Path | None = field(default=None, compare=False)
    """Where the files are. Not stored."""
    text: str = field(default="", compare=False, repr=False)
    """The reduced program as text, unless it is huge. Not stored."""
    faults: list[dict[str, Any]] = field(default_factory=list)
    diagnosis: DiagnosisFacts = field(default_factory=lambda: DiagnosisFacts())
    doubts: list[str] = field(default_factory=list)
    blockers: list[dict[str, Any]] = field(default_factory=list)
    title: str = ""
    comparison: str = ""
    sharing: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        data = {"schema": SCHEMA, **asdict(self), "signature": self.signature.to_json()}
        return {key: value for key, value in data.items() if key not in ("folder", "text")}

    @classmethod
    def load(cls, folder: Path | str) -> Result:
        """The result in an output folder."""
        file = Path(folder) / FILE_NAME
        try:
            data = json.loads(file.read_text(encoding="utf-8"))
            if data["schema"] > SCHEMA:
                raise ReduceError(
                    f"{file} comes from a newer release of reduce. Upgrade to read it."
                )
            result = msgspec.convert({**data, "folder": Path(folder)}, cls)
        except OSError as error:
            raise ReduceError(
                f"{file}: {error.strerror}. Name the output folder of a reduction."
            ) from None
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise ReduceError(f"{file} is no result of reduce ({error!r}).") from None
        result.text = program_text(Path(folder) / result.readable)
        return result


def program_text(file: Path) -> str:
    is_small = file.is_file() and file.stat().st_size < 1 << 24
    return file.read_text(encoding="utf-8", errors="replace") if is_small else ""
