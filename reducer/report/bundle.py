"""The files that are attached to an issue. Whatever stage asks for them, they are made here.

Nothing of the user's enters unless the bug needs it, and what does is read back from the zip.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Set
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from oracles.environment import program_folders
from oracles.flags import anchor_paths
from oracles.process.watchdog import watchdog
from oracles.pytorch.oracle import RoutedOracle
from reducer.formats.source_lines import advice_for, source_lines
from reducer.ir import Program
from reducer.output.folder import STATE, OutputFolder
from reducer.output.python_repro import PYTHON_REPROS
from reducer.output.result import FILE_NAME, Result
from reducer.passes.private import GIVEN_BY_XLA, NEUTRAL_SYMBOL, removed_texts
from reducer.report import edits, findings
from reducer.report.archive import mode_of, read_zip, write_zip
from reducer.report.arguments import indices_out_of_range
from reducer.report.audit import Audit
from reducer.report.evidence import Evidence
from reducer.report.failure import with_short_lines
from reducer.report.flags import own_values, traces_of
from reducer.report.issue import PASS_FILES, Issue
from reducer.report.names import OUTPUT, REPORT, SCRIPT, SETTINGS, ZIP
from reducer.report.portable_repro import with_plain_output
from reducer.report.redaction import Redaction
from reducer.report.shared_command import SharedCommand, shared_command
from reducer.report.title import title_of

OUR_NAMES = (SCRIPT, *PYTHON_REPROS, REPORT, edits.NEWER, OUTPUT, SETTINGS, ZIP, FILE_NAME, STATE)
UPLOAD_LIMIT = 25_000_000
NAME_USE = re.compile(r"[@%]([\w$.-]+)|\b([A-Za-z_]\w*(?:\.\w+)+)")


@dataclass(frozen=True)
class Bundle:
    files: list[str]
    """The names of those that are fit to share."""
    private: list[str]
    """All that they still hold of the user's."""
    source_lines: list[str]
    title: str
    sharing: dict[str, Any]
    """What the summary and `reduce attach` need. docs/files.md has its keys."""


def write_bundle(evidence: Evidence, result: Result, folder: OutputFolder) -> Bundle:
    """It may be written again, as more is found. An edited report stays."""
    places = (folder.path, watchdog().folder, *evidence.toolchains)
    redaction = Redaction.here(evidence.source, result.reduced, places)
    files = {name: (folder.path / name).read_bytes() for name in (result.reduced, result.readable)}
    extras = dict(_extras(evidence, result, folder))
    taken = {*files, *extras, *OUR_NAMES}
    shared = shared_command(evidence, result, folder.path / result.reduced, files, redaction, taken)
    _tell_of_script(shared, evidence)

    redaction = replace(redaction, withheld=_withheld(shared, files[result.readable]))
    audit = Audit(evidence, redaction, removed_texts(evidence.original, evidence.program))
    scrubbed = _names(evidence.original) - _names(evidence.program)
    for name, text in extras.items():
        content = redaction.code(text).encode(errors="surrogateescape")
        if _mentions(text, scrubbed & evidence.original.graph.symbols.keys()):
            evidence.note(f"{name} holds names from the input, so it stays out of {ZIP}.")
        elif echoes := audit.echoes(content):
            evidence.note(f"{name} holds {echoes[0]}, so it stays out of {ZIP}.")
        else:
            files[name] = content

    def public(text: str) -> str:
        return _without_names(redaction.prose(text), scrubbed)

    files |= shared.files
    files[SETTINGS] = _settings(evidence, result, shared, redaction).encode()
    output = redaction.prose(with_short_lines(evidence.outcome.output))
    if output.strip():
        files[OUTPUT] = output.encode(errors="replace")
    title, remarks = title_of(evidence, result, output, public), _remarks(evidence, result)
    changes = [each for each in findings.changes(result) if not _mentions(each, scrubbed)]
    issue = Issue(evidence, result, title.text, output, public, files, shared, changes, remarks)
    _publish(files, issue.text().encode(errors="replace"), result, folder, evidence.note)

    shipped = read_zip(folder.path)
    sharing = {
        "options": list(evidence.options),
        "path": _local_path(shared, evidence),
        "tracker": json.loads(json.dumps(asdict(evidence.oracle.tracker))),  # As it is read back.
        "searches": title.searches,
        "remarks": remarks,
        "source_line_advice": advice_for(evidence.original)
        or evidence.oracle.diagnoser().source_line_advice,
    }
    private = audit.still_private(shipped, set(shared.command.own if shared.command else ()))
    lines = source_lines(evidence.program, evidence.original)
    return Bundle([*shipped, ZIP], private, lines, title.text, sharing)


def _extras(evidence: Evidence, result: Result, folder: OutputFolder) -> Iterator[tuple[str, str]]:
    """Files that help, and that the bug can do without. Nothing has scrubbed them."""
    if evidence.python and evidence.python.text:
        yield evidence.python.name, evidence.python.text
    names = (
        result.diagnosis.get("test", {}).get("file"),
        *(result.diagnosis.get(key) for key in PASS_FILES),
        *(part["file"] for part in result.parts),
        evidence.passing,
    )
    for name in filter(None, names):
        yield name, (folder.path / name).read_text(encoding="utf-8", errors="surrogateescape")


def _withheld(shared: SharedCommand, program: bytes) -> frozenset[str]:
    """What was left out of the command, and may still be echoed elsewhere."""
    kept = b"\n".join([program, shared.script]).decode(errors="replace")
    return frozenset(each for each in traces_of(shared.flags_left_out) if each not in kept)


def _remarks(evidence: Evidence, result: Result) -> list[str]:
    """Sentences on the bug that the summary and the report both have."""
    remarks = indices_out_of_range(evidence)
    if isinstance(evidence.oracle, RoutedOracle):
        remarks.append(evidence.oracle.whose_failure())
    if page := evidence.oracle.diagnoser().error_page(result.signature):
        remarks.append(f"The compiler's manual has a page on this error: {page}")
    return remarks


def _settings(
    evidence: Evidence, result: Result, shared: SharedCommand, redaction: Redaction
) -> str:
    """With these, the zip is an input that needs no options."""

    def public(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(public, value))
        return redaction.code(value) if isinstance(value, str) else value

    settings = {**result.settings, "match": evidence.match, "hang": evidence.hang}
    for key, words in shared.oracle.describe().items():
        if key in ("flags", "command") and key in settings:
            settings[key] = anchor_paths(list(with_plain_output(words)), os.getcwd())
    settings = {
        name: value if name == "match" else public(value)
        for name, value in settings.items()
        if value is not None
    }
    recorded = {"oracle": result.oracle, "reduced": result.reduced, "settings": settings}
    return json.dumps(recorded, indent=1) + "\n"


def _publish(
    files: dict[str, bytes],
    report: bytes,
    result: Result,
    folder: OutputFolder,
    note: Callable[[str], None],
) -> None:
    """Into the folder and into the zip."""
    for name, content in files.items():
        if name not in (result.reduced, result.readable):
            with folder.replacing(name) as draft:
                draft.write_bytes(content)
                draft.chmod(mode_of(content))
    write_zip({**files, REPORT: edits.write_report(report, folder)}, folder)
    if (folder.path / edits.NEWER).is_file():
        note(f"{REPORT} has your edits, so it was kept. The new report is in {edits.NEWER}.")
    if (folder.path / ZIP).stat().st_size > UPLOAD_LIMIT:
        note(f"{ZIP} is over the 25 MB that GitHub takes. Share it in another way.")


def _tell_of_script(shared: SharedCommand, evidence: Evidence) -> None:
    if shared.command and shared.command.missing:
        paths = ", ".join(map(str, shared.command.missing.values()))
        evidence.note(f"{SCRIPT} names these, which {ZIP} lacks: {paths}")
    if shared.trouble:
        evidence.note(f"{SCRIPT} is not confirmed: {shared.trouble}. Try it before you share it.")
        flags = [shlex.join(each) for each in shared.flags_left_out if own_values(each)]
        if left_out := [*flags, *shared.files_left_out]:
            evidence.note(f"These may be private, so {ZIP} lacks them: {', '.join(left_out)}")


def _names(program: Program) -> set[str]:
    """Its symbols, and the attributes that a front end may have made up."""
    ops = program.graph.ops
    symbols = {op.symbol for op in ops if op.symbol and not NEUTRAL_SYMBOL.fullmatch(op.symbol)}
    symbols = {each for each in symbols if not GIVEN_BY_XLA.fullmatch(each)}
    return symbols | {key for op in ops for key in op.attrs if "." in key}


def _mentions(text: str, names: Set[str]) -> bool:
    return any(symbol in names or key in names for symbol, key in NAME_USE.findall(text))


def _without_names(text: str, names: Set[str]) -> str:
    return NAME_USE.sub(lambda use: "(a name)" if _mentions(use[0], names) else use[0], text)


def _local_path(shared: SharedCommand, evidence: Evidence) -> list[str] | None:
    """What must lead the user's PATH for the script to run here. None if that is not enough."""
    if shared.trouble or not shared.command:
        return None
    repro, missing = shared.command.repro, shared.command.missing
    arguments = " ".join((*repro.argv[1:], *repro.env.values()))
    if any(name in arguments or not shutil.which(path) for name, path in missing.items()):
        return None
    folders = [path.parent for path in missing.values()]
    ours = shutil.which(repro.argv[0], path=os.pathsep.join(map(str, evidence.search_path)))
    if ours and ours != shutil.which(repro.argv[0]):
        folders.append(Path(ours).parent)
    # A script of the user's may call any of the toolchain's programs.
    tools = (each for root in evidence.toolchains for each in program_folders(root))
    folders += (each for each in tools if any(map(shutil.which, each.glob("*"))))
    # The script runs in its own folder.
    return list(dict.fromkeys(str(each.absolute()) for each in folders))
